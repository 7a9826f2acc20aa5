"""This module builds a Config: it reads config files, applies overrides and checks the result."""

import dataclasses
import os
import re
from collections.abc import Sequence
from typing import Any

from evalcluster.config import files, own_data
from evalcluster.config.criteria import (
    chosen_criteria,
    flat_bounds,
    with_criteria,
)
from evalcluster.config.keys import check_keys
from evalcluster.config.model import DERIVED_SETTINGS
from evalcluster.config.overrides import LIST_GROUPS, SINGLE_GROUPS, ConfigOverrides
from evalcluster.config.schema import EVERY_WRITER, FIRST_WRITER, RULE_ORACLES, Config
from evalcluster.config.studies import complete_studies, studies_of
from evalcluster.config.typed import as_list, build
from evalcluster.config.writer import with_writer
from evalcluster.errors import UsageError, unknown

STANDARD_MODES = ["self_eval", "pairwise", "pointwise"]
_MODEL_DEFAULTS = ("engine", "format", "verdict")


def compose(overrides: ConfigOverrides) -> Config:
    """Return the checked Config that the config files and the user's overrides describe."""
    check_keys(overrides.values)
    if overrides.config_dir:
        files.check_folder(overrides.config_dir)
    choices: dict[str, str | list[str]] = {**_single_choices(overrides)}
    sweep = files.read(choices, overrides.config_dir)
    names = {group: _chosen_names(group, sweep, overrides) for group in LIST_GROUPS}
    overrides = with_writer(overrides, sweep, names["model"])
    studies, modes_named = studies_of(sweep, overrides), bool(names["mode"])
    # The models and modes that a study adds apply only to that study. A sweep that lists no models
    # uses the models of all its studies.
    usual = {"mode": names["mode"]} if modes_named else {}
    usual |= {"model": names["model"]} if sweep.get("model") or "model" in overrides.chosen else {}
    names["mode"] = names["mode"] or STANDARD_MODES
    for group in LIST_GROUPS:
        added = (name for study in studies for name in study.get(group, []))
        names[group] = list(dict.fromkeys([*names[group], *added]))
    data = own_data.files_of(overrides.values.get("data", sweep["data"]))
    recorded = list(map(str, as_list(overrides.values.get("recorded", sweep["recorded"]))))
    own = {"benchmark": [own_data.name_of(data[0])] if data else [], "model": recorded}
    for group, taken in own.items():
        if clashes := set(taken).intersection(names[group]):
            raise UsageError(f"Two {group}s would both be named '{min(clashes)}'.")
    if not (names["model"] or names["benchmark"] or data or recorded) and "sweep" not in choices:
        _check_quickstart_is_meant(overrides)
        named = {group: options for group, options in overrides.chosen.items() if options}
        chosen = named | {"sweep": ["quickstart"]}
        return compose(dataclasses.replace(overrides, chosen=chosen))

    everywhere = [*recorded, *filter(None, [_single_value("reference_judge", sweep, overrides)])]
    judges = list(dict.fromkeys([*names["model"], *everywhere]))
    studies = complete_studies(studies, [*names["benchmark"], *own["benchmark"]], usual, everywhere)
    derived = {"judges": judges, "modes_named": modes_named, "studies": studies}
    models = dict.fromkeys([*judges, *_helper_models(sweep, studies, overrides)])
    names["model"] = [name for name in models if name not in recorded]

    for group in LIST_GROUPS:
        on_file = files.options(group, overrides.config_dir)
        without_file = overrides.by_path if group == "model" else {}
        choices[group] = [n for n in names[group] if n in on_file and n not in without_file]
        for name in choices[group]:
            files.check_option(on_file[name], headed=True)
    settings = files.read(choices, overrides.config_dir)
    for group in LIST_GROUPS:
        settings[group] = _entries(group, names[group], settings, overrides)
    settings["model"] |= {
        name: own_data.recorded_model(escape_interpolation(name)) for name in recorded
    }
    settings["benchmark"] |= {name: {} for name in own["benchmark"]}
    if settings["name"] == "default":
        settings["name"] = escape_interpolation(
            choices.get("sweep") or [*own["benchmark"], "default"][0]
        )

    settings["criteria"] = chosen_criteria(settings["criteria"], overrides.values)

    # A section is set before its keys, so `format=json` cannot undo `format.score_field=x`.
    for key, value in sorted(overrides.values.items(), key=lambda pair: pair[0].count(".")):
        if key != "criteria":
            _assign(settings, _split_key(key, settings), escape_interpolation(value))
    settings = files.resolve(settings)
    if isinstance(mlflow := settings["mlflow"], dict) and mlflow.get("experiment") is None:
        mlflow["experiment"] = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "evalcluster"
    table = own_data.take_benchmark(settings, data)
    settings["benchmark"] |= {
        name: table | settings["benchmark"][name] for name in own["benchmark"]
    }
    if settings["action"] == "train" or settings["train"] is not None:
        settings["train"] = _training_settings(settings, own["benchmark"])
    settings = with_criteria(settings | {"studies": studies}, own["benchmark"])
    derived["studies"] = settings["studies"]
    settings |= {key: flat_bounds(settings[key]) for key in ("require", "reject")}
    check_keys(settings)
    _check_sources(overrides, settings["data_dir"])
    defaults = {key: settings[key] for key in _MODEL_DEFAULTS}
    for name, model in settings["model"].items():
        if model.get("name", name) != name:
            raise UsageError(f"model.{name}.name cannot be set: a model's heading is its name.")
        if derived_keys := model.keys() & DERIVED_SETTINGS:
            raise UsageError(f"model.{name}.{min(derived_keys)} is evalcluster's to set.")
        if model.get("kind") == "function":
            model = {"engine": "function", "verdict": "text", **model}
        for benchmark in (one for one in settings["benchmark"].values() if one.get("criterion")):
            own_data.check_direction(name, model, benchmark)
        own_data.check_direction(name, model, table)
        settings["model"][name] = {**defaults, **model, "name": name}
    return build(Config, settings | derived)


def _check_quickstart_is_meant(overrides: ConfigOverrides) -> None:
    """Raise a UsageError if a command with no model and no benchmark names a run or sets a gate.

    The user then probably left out `action=report`. The quickstart would run in that run's folder,
    and the gate would be applied to the quickstart's results.
    """
    given = overrides.values
    about_a_run = ("name", "output_dir", "require", "reject", "baseline")
    keys = [key for key in given if key.partition(".")[0] in about_a_run]
    if given.get("name") == "quickstart" or given.get("action") in ("report", "export", "list"):
        return
    if keys:
        raise UsageError(
            f"{keys[0]} is set, but no model, benchmark or data is named. To check a finished "
            "run, add action=report. To run the quickstart, add +sweep=quickstart."
        )


def _single_choices(overrides: ConfigOverrides) -> dict[str, str]:
    choices = {}
    for group in SINGLE_GROUPS:
        names = overrides.chosen.get(group, [])
        if len(names) > 1:
            raise UsageError(f"Choose one {group}, not {', '.join(names)}.")
        if names:
            on_file = files.options(group, overrides.config_dir)
            if names[0] not in on_file:
                raise unknown(group, names[0], on_file)
            files.check_option(on_file[names[0]], headed=False)
            choices[group] = names[0]
    return choices


def _single_value(key: str, sweep: dict[str, Any], overrides: ConfigOverrides) -> str | None:
    value = overrides.values.get(key, sweep[key])
    if not isinstance(value, str | None):
        raise UsageError(f"{key}={value}: choose one.")
    return value


def _helper_models(
    sweep: dict[str, Any], studies: list[dict[str, Any]], overrides: ConfigOverrides
) -> list[str]:
    """Return the names of the models that the settings `answers_from`, `oracle` and `writer` name.

    These models write the answers to be judged, label them, or write a judge's guidance. They may
    also be judges.
    """
    given = [overrides.values.get("answers_from", sweep["answers_from"])]
    given += [study.get("answers_from") for study in studies]
    authors = (str(name) for listed in given for name in as_list(listed))
    helpers = [name for name in authors if name not in (EVERY_WRITER, FIRST_WRITER)]
    helpers += filter(None, [_single_value("writer", sweep, overrides)])
    oracle = _single_value("oracle", sweep, overrides)
    return helpers + ([oracle] if oracle and oracle not in RULE_ORACLES else [])


def _chosen_names(group: str, sweep: dict[str, Any], overrides: ConfigOverrides) -> list[str]:
    section = _section(group, sweep)
    # Setting an option of a standard mode does not count as choosing that mode.
    standard = STANDARD_MODES if group == "mode" else []
    in_sweep = [n for n in section if n not in standard or "_target_" in (section[n] or {})]
    listed = [*overrides.chosen.get(group, in_sweep), *overrides.added.get(group, [])]
    repeated = [name for name in overrides.by_path if listed.count(name) > 1]
    if group == "model" and repeated:
        raise UsageError(
            f"hf=, api= or function= gives a second model the name '{repeated[0]}'. Use a config."
        )
    return list(dict.fromkeys(listed))


def _section(group: str, settings: dict[str, Any]) -> dict[str, Any]:
    section = settings.get(group) or {}
    if not isinstance(section, dict):
        raise UsageError(
            f"A sweep file lists its {group}s under `defaults`, as `- override /{group}: [a, b]`."
        )
    return section


def _entries(
    group: str, names: Sequence[str], settings: dict[str, Any], overrides: ConfigOverrides
) -> dict[str, Any]:
    """Return the settings of each of `names` in a config group: "model", "benchmark" or "mode".

    `settings` holds the merged config files. A name that is defined only by the user's overrides,
    such as a model from `hf=`, gets an empty dict, which the caller fills in later. A name that is
    defined nowhere raises a UsageError.
    """
    section, on_file = _section(group, settings), files.options(group, overrides.config_dir)
    entries: dict[str, Any] = {}
    for name in names:
        if group == "model" and name in overrides.by_path:
            entries[name] = {}
        elif isinstance(section.get(name), dict):
            entries[name] = section[name]
        elif name in on_file:
            raise UsageError(f"The sweep gives the {group} {name} no keys. Remove that entry.")
        elif any(f"{group}.{name}.{key}" in overrides.values for key in ("path", "_target_")):
            entries[name] = {}
        elif group == "model" and name == overrides.values.get("oracle", settings["oracle"]):
            raise unknown("oracle", str(name), {*RULE_ORACLES, *on_file, *names} - {name})
        elif group == "model" and "/" in name:
            raise UsageError(f"model= takes a config's name. For a Hub id or a folder: hf={name}")
        else:
            raise unknown(group, name, {*on_file, *names} - {name})
    return entries


def _split_key(key: str, settings: dict[str, Any]) -> list[str]:
    """Split a dotted key into its parts, allowing for dots inside a model's name."""
    group, _, rest = key.partition(".")
    if group == "exclude" and rest:  # A column's name may have dots.
        return [group, rest]
    if group not in LIST_GROUPS:
        return key.split(".")
    for name in sorted(settings[group], key=len, reverse=True):
        if rest.startswith(f"{name}."):
            return [group, name, *rest.removeprefix(f"{name}.").split(".")]
    if "." not in rest:
        raise UsageError(f"{key} is not a setting. Write {group}.NAME.KEY=VALUE.")
    raise unknown(f"{group} of this sweep", rest.partition(".")[0], settings[group])


def _assign(settings: dict[str, Any], path: Sequence[str], value: Any) -> None:
    for part in path[:-1]:
        inner = settings.get(part)
        if not isinstance(inner, dict):
            # The arguments `format=my.Class format.field=1` set a field of that format class.
            settings[part] = {"_target_": inner} if part == "format" and inner else {}
        settings = settings[part]
    settings[path[-1]] = value


def escape_interpolation(value: Any) -> Any:
    """Escape each `${` in a value, so that OmegaConf does not interpolate what the user typed."""
    if isinstance(value, list):
        return list(map(escape_interpolation, value))
    if isinstance(value, dict):
        return {key: escape_interpolation(inner) for key, inner in value.items()}
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _training_settings(settings: dict[str, Any], own: list[str]) -> Any:
    """Return the `train` section of the settings, with the benchmark to train on filled in.

    If the user did not set `train.benchmark`, it defaults to the benchmark made from the user's
    `data=` files, or failing that to the sweep's first benchmark. `own` is a list with the name of
    the `data=` benchmark, and is empty if there is none.
    """
    given, names = settings["train"] or {}, [*own, *settings["benchmark"]]
    if not (isinstance(given, dict) and names):
        return given
    name = given.get("benchmark") or names[0]
    if name not in names:
        raise unknown("benchmark of this sweep for train.benchmark", name, set(names))
    return given | {"benchmark": name}


def _check_sources(overrides: ConfigOverrides, data_dir: str | None) -> None:
    """Raise a UsageError if the user sets a data location that a built-in benchmark would ignore.

    If `data_dir` is set, built-in benchmarks are read from local files, so their download settings
    (`source` and `url`) are ignored. If it is not set, their local settings (`files` and `folder`)
    are ignored. Without this check, the run would silently use data that the user did not mean.
    """
    shipped = files.options("benchmark", None)
    unused = ("source", "url") if data_dir else ("files", "folder")
    for key in overrides.values:
        parts = key.split(".")
        if parts[0] == "benchmark" and parts[2] in unused and parts[1] in shipped:
            raise UsageError(f"{key} has no effect {'with' if data_dir else 'without'} data_dir.")
