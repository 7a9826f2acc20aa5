"""This module recognises the judges that `action=export` has written, and reads their configs."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import yaml

from evalcluster.errors import UsageError, describe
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


def exported_criteria(folder: OutputPath) -> dict[str, str]:
    """Return the criterion of each judge in an export that has one, by the judge's name."""
    found = {}
    for name, (config, _) in exported_judges(folder).items():
        with suppress(UsageError):  # A damaged config must not stop an export that replaces it.
            found[name] = str(exported_settings(config, name).get("criterion") or "")
    return {name: criterion for name, criterion in found.items() if criterion}


def own_folder(folder: OutputPath, name: str) -> OutputPath:
    """Return the folder, within an export, of a judge's record and of its copied weights."""
    return folder / "judges" / name


def exported_settings(config: OutputPath, name: str) -> dict[str, Any]:
    """Return the model settings in an exported config. Hydra is not used, since it is slow."""
    try:
        content = yaml.safe_load(config.read_bytes())
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"Cannot read {config} ({describe(error)}).") from None
    if not (isinstance(content, dict) and isinstance(content.get(name), dict)):
        raise UsageError(f"{config} must hold its keys under one heading, `{name}:`.")
    if has_reference(config):
        raise UsageError(
            f"{config} has a ${{...}} reference, which an export may not have. Remove it, and give "
            "the value to load_judge as a keyword."
        )
    settings: dict[str, Any] = _unescaped(content[name])
    return settings


def _unescaped(value: Any) -> Any:
    """Return a value as it was before `escape_interpolation`."""
    if isinstance(value, list):
        return list(map(_unescaped, value))
    if isinstance(value, dict):
        return {key: _unescaped(inner) for key, inner in value.items()}
    return re.sub(r"(\\*)\1\\\$\{", r"\1${", value) if isinstance(value, str) else value


def has_reference(config: OutputPath) -> bool:
    """Return whether a config has a `${...}` that Hydra would replace. An export writes none."""
    scalars = (t for t in yaml.scan(config.read_bytes()) if isinstance(t, yaml.ScalarToken))
    return any(_UNESCAPED_REFERENCE.search(scalar.value) for scalar in scalars)
