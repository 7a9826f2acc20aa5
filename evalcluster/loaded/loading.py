"""This module opens an export's files, and builds the judge that they describe."""

import dataclasses
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from evalcluster.benchmarks.selection import SPARE_EXAMPLES
from evalcluster.config.exports import exported_criteria, exported_judges, exported_settings
from evalcluster.config.model import ModelSettings
from evalcluster.config.typed import as_list, build, import_plugin, no_new_imports
from evalcluster.errors import UsageError, blame_plugins, unknown
from evalcluster.formats.registry import format_of
from evalcluster.functions.loading import passed_functions, with_function
from evalcluster.items import ItemKind, kind_of
from evalcluster.loaded.judge import LoadedJudge
from evalcluster.loaded.rows import as_rows, read_items
from evalcluster.loaded.settings import (
    check_permissions,
    overridden_model,
    ready_model,
)
from evalcluster.loaded.unrecorded import sends, unrecorded_conditions
from evalcluster.paths import OutputPath
from evalcluster.plan.exported import exported_cell, exported_judge
from evalcluster.plan.scores import check_score_settings
from evalcluster.privacy import no_telemetry
from evalcluster.results import EXPORT_FOLDER
from evalcluster.store.exports import (
    ExportRecord,
    JudgeConditions,
    copied_folders,
    read_export_record,
)
from evalcluster.store.files import read_json
from evalcluster.task import Question

#: An override of one of these changes the judge's request on purpose.
_PROMPT_KEYS = ("prompt", "format", "pattern", "labels")


@dataclass(frozen=True, kw_only=True)
class _GivenConditions:
    """These keywords give the conditions that an export of version 0.1.0 does not record."""

    question: Question | None = None
    ties: bool | None = None
    both_orders: bool | None = None
    seed: int | None = None
    examples: Any = None


def open_judge(
    folder: OutputPath, name: str | None, plugins: str | Sequence[str], overrides: dict[str, Any]
) -> LoadedJudge:
    """Return the judge in an export. `evalcluster.load_judge` describes the arguments."""
    overrides = dict(overrides)
    function = overrides.pop("function", None)
    with ExitStack() as stack:
        described = stack.enter_context(passed_functions(function))
        judge = _open(folder, name, plugins, overrides, described)
        weakref.finalize(judge, stack.pop_all().close)  # Its engine is created at its first call.
    return judge


def _open(
    folder: OutputPath,
    name: str | None,
    plugins: str | Sequence[str],
    overrides: dict[str, Any],
    functions: Sequence[Any],
) -> LoadedJudge:
    name = _chosen_name(folder, name)
    config, recipe_file = exported_judges(folder)[name]
    record = read_export_record(folder, name)
    recipe = read_json(recipe_file) if recipe_file.is_file() else {}
    own = overrides.keys() & vars(_GivenConditions()).keys()
    given = vars(build(_GivenConditions, {key: overrides[key] for key in own}, "load_judge"))
    given = {key: value for key, value in given.items() if value is not None}
    overrides = {key: value for key, value in overrides.items() if key not in own}
    if record and (recorded := given.keys() - {"both_orders"}):
        raise UsageError(f"The export records its {min(recorded)}, so that cannot be set.")

    exported = exported_settings(config, name) | copied_folders(folder, name, record)
    fitted = record.fitted_threshold if record else recipe.get("passes_above")
    if not record and fitted is not None:
        exported.setdefault("threshold", fitted)
    model = overridden_model(name, exported, overrides)
    for function in functions:
        model = with_function(model, function)
    check_permissions(model, record, overrides)
    _import_named(plugins, overrides)
    with no_new_imports(), no_telemetry():
        model = ready_model(model)
        conditions = record.conditions if record else unrecorded_conditions(model, recipe, given)
        conditions = _with_given(conditions, given, model)
        judge = exported_judge(model, conditions)
        with blame_plugins(format_of(model)):
            is_same = overrides.keys() & _PROMPT_KEYS or sends(judge, conditions, recipe)
    if not is_same:
        raise UsageError(
            f"The judge {name} would now send another request than the measured one, which is in "
            f"{recipe_file}. Its config, its format or evalcluster has changed. Undo that, or "
            f"measure it again with --config-dir {folder} and export that run."
        )
    if keys := overrides.keys() & {"threshold", "higher_is_better"}:
        if conditions.task.question == "compare":
            raise UsageError(f"{min(keys)} has no effect, since {name} gives no scores. Remove it.")
        check_score_settings(
            exported_cell(judge, dataclasses.replace(conditions, kind=ItemKind.PASS_FAIL))
        )
    record = record or ExportRecord(conditions=conditions, fitted_threshold=fitted)
    return LoadedJudge(judge, dataclasses.replace(record, conditions=conditions))


def _chosen_name(folder: OutputPath, name: str | None) -> str:
    if not (names := list(exported_judges(folder))):
        inner = folder / EXPORT_FOLDER
        advice = f"Load {inner}." if exported_judges(inner) else "action=export writes one."
        raise UsageError(f"There is no exported judge in {folder}. {advice}")
    criteria = exported_criteria(folder)
    choices = {criteria.get(judge, judge): judge for judge in names}
    if name is None and len(names) > 1:
        raise UsageError(f"{folder} has the judges {', '.join(choices)}. Choose one with name=.")
    if name is not None and name not in (*names, *choices):
        raise unknown("judge", name, choices)
    return name if name in names else choices.get(name or "", names[0])


def _import_named(plugins: str | Sequence[str], overrides: dict[str, Any]) -> None:
    """Import the modules that the caller has named, in `plugins` or as an engine or a format."""
    for module in as_list(plugins):
        import_plugin(module, "plugins")
    for key in ("engine", "format"):
        value = overrides.get(key)
        target = value.get("_target_") if isinstance(value, dict) else value
        if module := str(target).rpartition(".")[0]:
            import_plugin(module, key)


def _with_given(
    conditions: JudgeConditions, given: dict[str, Any], model: ModelSettings
) -> JudgeConditions:
    if "both_orders" in given and conditions.task.question != "compare":
        raise UsageError(f"both_orders has no effect, since {model.name} compares no pairs.")
    changes: dict[str, Any] = {key: given[key] for key in ("both_orders", "seed") if key in given}
    if "ties" in given:
        changes["tie_is_class"] = given["ties"]
    if "examples" in given:
        if not (model.prompt and model.prompt.shots):
            raise UsageError(f"examples has no effect, since {model.name} is shown none.")
        examples = tuple(read_items(as_rows(given["examples"]), conditions, labelled=True))
        needed = model.prompt.shots + SPARE_EXAMPLES
        if len(examples) < needed or any(example.label is None for example in examples):
            raise UsageError(
                f"examples needs {needed} rows, each with a label: the {model.prompt.shots} that "
                f"are shown, and {SPARE_EXAMPLES} to stand in for any that is related to an item."
            )
        changes |= {"examples": examples, "kind": kind_of(examples)}
        if changes["kind"] is ItemKind.RATINGS:
            changes["label_scale"] = model.prompt.scale
    return dataclasses.replace(conditions, **changes)
