"""This module turns a sweep's `studies` setting into one dict of settings for each study.

An entry of `studies` is either the name of another sweep config, or a mapping that lists some
benchmarks and the settings to use for them.
"""

import dataclasses
from typing import Any

from evalcluster.config import files
from evalcluster.config.overrides import LIST_GROUPS, ConfigOverrides
from evalcluster.config.schema import StudySettings
from evalcluster.config.typed import as_list
from evalcluster.errors import UsageError, unknown

RawSettings = dict[str, Any]

_KEYS = [field.name for field in dataclasses.fields(StudySettings)]


def studies_of(sweep: RawSettings, overrides: ConfigOverrides) -> list[RawSettings]:
    """Return the settings of each of a sweep's studies, with the user's overrides applied.

    An override, such as `model=a`, replaces that setting in every study. `benchmark=` is the
    exception: each study keeps only those of its own benchmarks that are named, and a study with
    none left is dropped.
    """
    found = []
    for entry in as_list(overrides.values.get("studies", sweep["studies"])):
        found += (
            [_inline_study(entry)]
            if isinstance(entry, dict)
            else _studies_of_sweep(str(entry), overrides)
        )
    return [
        study for study in (_apply_overrides(s, overrides) for s in found) if study["benchmark"]
    ]


def complete_studies(
    studies: list[RawSettings], benchmarks: list[str], usual: RawSettings, everywhere: list[str]
) -> list[RawSettings]:
    """Return the settings of each study, with the sweep's defaults filled in.

    If some of the sweep's `benchmarks` belong to no study, an extra study is added for them.
    `usual` holds the defaults. `everywhere` names the judges that take part in every study, such as
    recorded judges, and they are added to each study's models. If `studies` is empty, return [].
    """
    studied = {name for study in studies for name in study["benchmark"]}
    rest = [name for name in benchmarks if name not in studied]
    if studies and rest:
        studies = [{"benchmark": rest}, *studies]
    found = [usual | study for study in studies]
    for study in found:
        if "model" in study:
            study["model"] = list(dict.fromkeys([*study["model"], *everywhere]))
    return found


def _inline_study(entry: RawSettings) -> RawSettings:
    if not entry.get("benchmark"):
        raise UsageError(f"The study {entry} names no benchmark.")
    return entry | {key: list(map(str, as_list(entry[key]))) for key in entry.keys() & LIST_GROUPS}


def _studies_of_sweep(name: str, overrides: ConfigOverrides) -> list[RawSettings]:
    on_file = files.options("sweep", overrides.config_dir)
    if name not in on_file:
        raise unknown("sweep among the studies", name, on_file)
    sweep = files.read({"sweep": name}, overrides.config_dir)
    if not all(isinstance(entry, dict) for entry in as_list(sweep["studies"])):
        raise UsageError(f"The sweep {name} is made of other sweeps. Name those instead.")
    lists = {group: list(sweep[group]) for group in LIST_GROUPS if sweep.get(group)}
    own = {key: sweep[key] for key in _KEYS if key not in LIST_GROUPS} | lists
    inner = [own | _inline_study(entry) for entry in as_list(sweep["studies"])]
    taken = {benchmark for study in inner for benchmark in study["benchmark"]}
    return [own | {"benchmark": [b for b in own.get("benchmark", []) if b not in taken]}, *inner]


def _apply_overrides(study: RawSettings, overrides: ConfigOverrides) -> RawSettings:
    replaced = {*overrides.values, *overrides.chosen} - {"benchmark"}
    study = {key: value for key, value in study.items() if key not in replaced}
    kept = overrides.chosen.get("benchmark") or study["benchmark"]
    study["benchmark"] = [name for name in study["benchmark"] if name in kept]
    for group in study.keys() & {"model", "mode"}:
        study[group] = list(dict.fromkeys([*study[group], *overrides.added.get(group, [])]))
    return study
