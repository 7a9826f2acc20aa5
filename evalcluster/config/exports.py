"""This module recognises the judges that `action=export` has written to a folder."""

import re
from collections.abc import Iterable

import yaml

from evalcluster.paths import OutputPath

#: An exported judge's config opens with this comment.
HEADING = "# This judge was measured on"
_HEADINGS = (HEADING.encode(), b"# As it judged")  # Format 1 used the second.
_UNESCAPED_REFERENCE = re.compile(r"(?<!\\)(\\\\)*\$\{")


def exported_judges(folder: OutputPath) -> dict[str, tuple[OutputPath, OutputPath]]:
    """Return the YAML and JSON files of each exported judge in a folder, by the judge's name.

    A config counts as exported if it has the export's heading, or has its JSON file. So it is still
    recognised if it was copied by itself, or was saved again without comments.
    """
    configs: Iterable[OutputPath] = folder.glob("model/*.yaml")
    files = {c.stem: (c, folder / f"{c.stem}.json") for c in sorted(configs, key=str)}
    return {
        name: (config, recipe)
        for name, (config, recipe) in files.items()
        if recipe.is_file() or config.read_bytes().startswith(_HEADINGS)
    }


def has_reference(config: OutputPath) -> bool:
    """Return whether a config has a `${...}` that Hydra would replace. An export writes none."""
    scalars = (t for t in yaml.scan(config.read_bytes()) if isinstance(t, yaml.ScalarToken))
    return any(_UNESCAPED_REFERENCE.search(scalar.value) for scalar in scalars)
