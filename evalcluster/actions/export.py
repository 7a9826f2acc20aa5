"""`action=export` writes a finished run's tables as CSV, and one of its judges as a config."""

import dataclasses
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from evalcluster.actions.foreign_files import check_export_folder
from evalcluster.actions.run_data import data_files, describe_data
from evalcluster.actions.stored_runs import choose_run
from evalcluster.analysis.choosing import decide
from evalcluster.analysis.compute import compute_results
from evalcluster.analysis.decision import Decision, Purpose, Recommendation
from evalcluster.analysis.improvement import without_set_aside
from evalcluster.analysis.left_out import MOST_LEFT_OUT
from evalcluster.analysis.ranking import share_left_out
from evalcluster.analysis.results import CellResult
from evalcluster.cell_key import DIRECT
from evalcluster.config.exports import exported_criteria
from evalcluster.config.model import ModelSettings, PromptSettings
from evalcluster.config.overrides import ConfigOverrides
from evalcluster.config.schema import Config
from evalcluster.config.typed import as_list, no_new_imports
from evalcluster.errors import PluginNotNamedError, UsageError, blame_plugins, unknown
from evalcluster.formats.strategies import strategies
from evalcluster.functions.revision import BY_SOURCE
from evalcluster.judges.prompted import PromptedJudge
from evalcluster.models.trained_files import trained_files
from evalcluster.paths import OutputPath
from evalcluster.plan.exported import exported_judge
from evalcluster.reporting.export import remove_judges, write_judge, write_sheets
from evalcluster.reporting.export_record import export_record
from evalcluster.reporting.run_report import RunReport
from evalcluster.reporting.terminal.console import make_console
from evalcluster.reporting.terminal.decisions import print_decision
from evalcluster.results import EXPORT_FOLDER
from evalcluster.store.earlier_run import EarlierRun
from evalcluster.store.exports import ExportRecord, JudgeConditions
from evalcluster.store.files import make_ignored_folder
from evalcluster.store.records import CellRecord, DataIdentity
from evalcluster.store.store import Store
from evalcluster.training.folder import MODELS_FOLDER

_JUDGMENTS_SHEET = "judgments.csv"
_HOW_TO_CHOOSE = "Choose by model=, benchmark=, mode=, template=, strategy= or rubric=."


class _ChosenJudge(NamedTuple):
    """A chosen judge holds all that is to be written about one judge of an export."""

    cell: CellRecord
    model: ModelSettings
    record: ExportRecord
    weights: Mapping[str, Sequence[Path]]


def export(
    config: Config,
    overrides: ConfigOverrides,
    data: DataIdentity | None,
    with_decisions: bool = True,
) -> None:
    """Write a finished run's tables as CSV, and its chosen judge as a reusable config.

    Overrides such as `model=` and `benchmark=` limit the cells from which the judge is chosen. If
    there is no single such judge that can be run again, only the tables are written, and the reason
    is printed. Each criterion has a judge of its own. An earlier export is replaced whole, except
    for its judges of the criteria that the filters leave out. If the command names `data`, the run
    is one that read it. `with_decisions` says whether the run's decisions are printed.
    """
    if any(key.startswith(("require.", "reject.", "baseline")) for key in overrides.values):
        raise UsageError(
            "An export has no gate or baseline. To check a finished run, use action=report."
        )
    console, folder = make_console(), config.directory / EXPORT_FOLDER
    run, _, warning, _ = choose_run(Store(config.directory), config.run, data)
    if warning:
        console.print(warning, style="yellow")
    wanted = _matching_cells(run.sweep.cells, overrides)
    result = compute_results(
        run.sweep, run.judgments(), run.marker.failures, EarlierRun.kept_in(run)
    )
    report = RunReport(
        output_dir=str(config.directory),
        number=run.number,
        manifest=run.manifest,
        sweep=run.sweep,
        result=result,
        unmet=[],
        items={},
        served=run.marker.served,
    )
    finished = without_set_aside(
        one for one in result.cells if one.cell in wanted and not one.failure
    )
    # Whatever can refuse a judge comes first, so that a refusal leaves the old export whole.
    choices = {
        criterion: _choose(
            [one for one in finished if one.cell.key.criterion == criterion],
            report,
            config,
            console,
        )
        for criterion in dict.fromkeys(cell.key.criterion for cell in wanted)
    }
    judges = [choice for choice in choices.values() if isinstance(choice, _ChosenJudge)]
    inputs = [
        file for files in data_files(run.manifest.config["benchmark"]).values() for file in files
    ]
    for name in [judge.model.name for judge in judges] or [""]:
        check_export_folder(folder, name or None, inputs)
    exported = exported_criteria(folder)
    # A search has only one criterion, and the others may have had searches of their own.
    known = (
        exported.values() if run.sweep.improvement else (c.key.criterion for c in run.sweep.cells)
    )
    others = set(known) - {"", *choices}
    kept = [name for name, criterion in exported.items() if criterion in others]

    replacing = ", in place of an earlier export" if (folder / _JUDGMENTS_SHEET).exists() else ""
    make_ignored_folder(folder, [_JUDGMENTS_SHEET, "judges"])
    weights = [file for judge in judges for files in judge.weights.values() for file in files]
    remove_judges(folder, keep=weights, except_for=kept)
    write_sheets(folder, report)
    for text in (text for text in report.decisions if text.decision.criterion not in others):
        if with_decisions:
            print_decision(console, text, with_next_step=False)
    console.print()
    console.print(
        f"Wrote the tables of run {run.number} ({describe_data(run)}) to {folder}{replacing}.",
        soft_wrap=True,
    )
    if kept:
        console.print(f"The earlier export's judges of other criteria stay: {', '.join(kept)}.")
    for criterion, choice in choices.items():
        if isinstance(choice, str):
            whose = f" for {criterion}" if criterion else ""
            console.print(f"No judge is exported{whose}. {choice}", style="yellow")
        else:
            _write(choice, folder, report, console, is_alone=len(judges) + len(kept) == 1)


def _choose(
    finished: list[CellResult], report: RunReport, config: Config, console: Console
) -> _ChosenJudge | str:
    """Return the judge to export among one criterion's cells, or the reason why there is none."""
    decisions = [one for one in decide(finished, report.checks) if one.purpose is Purpose.JUDGE]
    leaders = _leaders(finished, decisions)
    if reason := _reason_for_no_export(leaders, finished, decisions):
        return reason
    record = _record(leaders[0], report, Store(config.directory))
    model = _exported_model(leaders, record.conditions, report.number, console)
    models = config.directory / MODELS_FOLDER
    weights = trained_files(model, models if isinstance(models, Path) else None)
    return _ChosenJudge(leaders[0].cell, model, record, weights)


def _write(
    judge: _ChosenJudge, folder: OutputPath, report: RunReport, console: Console, is_alone: bool
) -> None:
    """Write a judge, and say how to run it. `is_alone` says that the export has no other judge."""
    cell, model, record, weights = judge
    for caveat in (*_warnings(cell, report), *write_judge(folder, model, cell, record, weights)):
        console.print(caveat, style="yellow")
    local, how = folder, "To run it on other data"
    if not isinstance(local, Path):
        local, how = Path(EXPORT_FOLDER), f"{how}, copy it to ./{EXPORT_FOLDER} first"
    arguments, title = repr(str(local)), _title(cell)
    if cell.key.criterion:
        title += f" for {cell.key.criterion}"
    if cell.key.criterion or not is_alone:
        arguments += f", name={cell.key.criterion or model.name!r}"
    if model.is_function and not str(model.revision).startswith(BY_SOURCE):
        console.print(
            f"Exported {title} to {folder}. It cannot be imported, so pass it again: "
            f"judge = evalcluster.load_judge({arguments}, function=...)",
            soft_wrap=True,
        )
        return
    if report.sweep.improvement and record.conditions.examples:
        console.print(f"Exported {title} to {folder}. Only load_judge keeps its examples.")
    else:
        console.print(f"Exported {title} to {folder}. {how}:", soft_wrap=True)
        command = _command(local, model.name, cell, report.sweep.ties)
        console.print(f"  {command} data=FILE", soft_wrap=True)
    if model.is_function:
        arguments += f", plugins={model.path.rpartition('.')[0]!r}"
    console.print(f"In Python: judge = evalcluster.load_judge({arguments})", soft_wrap=True)


def _matching_cells(cells: Sequence[CellRecord], overrides: ConfigOverrides) -> list[CellRecord]:
    """Return the cells that match all the user's filters, such as `model=a,b` and `mode=pairwise`.

    Cells with a probe are never returned, since they test a judge on altered responses. Raise a
    UsageError if a name in a filter, such as `b`, matches no cell.
    """
    given = {key: as_list(overrides.values.get(key)) for key in ("template", "rubric", "strategy")}
    wanted = {key: overrides.chosen.get(key, []) for key in ("model", "benchmark", "mode")}
    wanted["criteria"] = list(map(str, as_list(overrides.values.get("criteria"))))
    wanted["strategy"] = [strategies([name])[0].name or DIRECT for name in given["strategy"]]
    kept = {cell: cell.key.choices for cell in cells if not cell.probe}
    for key in ("template", "rubric"):  # Each may be given by its file, or by its name in the run.
        known = {values[key] for values in kept.values()}
        wanted[key] = [name if name in known else Path(name).stem for name in given[key]]
    for key, names in wanted.items():
        known = {values[key] for values in kept.values()}
        if absent := set(names) - known:
            noun = "criterion" if key == "criteria" else key
            raise unknown(f"{noun} of this run", min(absent), known - {""})
        kept = {cell: values for cell, values in kept.items() if not names or values[key] in names}
    return list(kept)


def _leaders(results: list[CellResult], decisions: Sequence[Decision]) -> list[CellResult]:
    """Return the judge that each decision among these cells is about.

    If there is none, as on unlabelled data, but all the results come from one judge, return just
    the first result so that this judge can still be exported.
    """
    subjects = [decision.subject for decision in decisions if decision.subject]
    return subjects or (results[:1] if _is_one_judge(results) else [])


def _is_one_judge(results: Sequence[CellResult]) -> bool:
    return len({_title(one.cell) for one in results}) == 1


def _reason_for_no_export(
    leaders: Sequence[CellResult], results: list[CellResult], decisions: Sequence[Decision]
) -> str | None:
    """Return why no judge is exported, given the best of `results`, or None if one judge is."""
    titles = list(dict.fromkeys(_title(one.cell) for one in leaders))
    for result in results:
        share = share_left_out(result)
        if result.headline and share > MOST_LEFT_OUT and titles in ([], [_title(result.cell)]):
            return (
                f"The score of {_title(result.cell)} leaves out {share:.1%} of the rows of "
                f"{result.cell.key.benchmark}, and at most {MOST_LEFT_OUT:.0%} may be left out. "
                "The run's warnings say how to get those rows judged."
            )
    if not titles:
        return f"No judge has finished with a score. {_HOW_TO_CHOOSE}"
    if not _is_one_judge(results) and all(
        one.recommendation is Recommendation.USE_NONE for one in decisions
    ):
        return f"The decision is to use none of these judges. {_HOW_TO_CHOOSE}"
    if len(titles) > 1:
        return f"The best judge differs between benchmarks: {'; '.join(titles)}. {_HOW_TO_CHOOSE}"
    if leaders[0].cell.recorded:
        return f"The outputs of {titles[0]} are recorded, so it has no settings to export."
    return None


def _warnings(exported: CellRecord, report: RunReport) -> Iterator[str]:
    """Yield a warning for each benchmark on which no decision is to use the exported judge."""
    own = [cell for cell in report.sweep.cells if _is_same_judge(cell, exported)]
    chosen = {
        text.decision.chosen.cell
        for text in report.decisions
        if text.decision.chosen and text.decision.is_positive
    }
    for benchmark in (cell.key.benchmark for cell in own if cell not in chosen):
        yield f"The run does not recommend the exported judge on {benchmark}."


def _is_same_judge(cell: CellRecord, other: CellRecord) -> bool:
    return (_title(cell), cell.key.criterion) == (_title(other), other.key.criterion)


def _title(cell: CellRecord) -> str:
    """Return a name for the cell's judge, such as "my_model (pairwise)".

    The parentheses hold what tells two judges with the same model apart: the mode, the variant and,
    for a prompted judge of single responses, the task.
    """
    details = [cell.key.mode, *cell.key.variant.parts]
    if cell.prompt and cell.task.question != "compare":
        details.append(f"asked for {dataclasses.replace(cell.task, unanswerable=False)}")
    return f"{cell.key.model} ({', '.join(details)})"


def _record(leader: CellResult, report: RunReport, store: Store) -> ExportRecord:
    """Return the record of the judge of `leader`, with its results on every benchmark."""
    same = (one for one in report.result.cells if _is_same_judge(one.cell, leader.cell))
    results = [leader, *(one for one in same if one is not leader and not one.failure)]
    name, manifest = leader.cell.key.benchmark, report.manifest
    own_examples = manifest.examples.get(leader.cell.name) or manifest.examples.get(name)
    items, examples = (
        store.load_items({name: hash})[name] if hash else ()
        for hash in (manifest.items.get(name), own_examples)
    )
    return export_record(results, report, items, examples)


def _exported_model(
    leaders: Sequence[CellResult], conditions: JudgeConditions, run: int, console: Console
) -> ModelSettings:
    """Return the model config that reproduces the judge of `leaders`, for writing to an export.

    `leaders` holds that judge's cell on each benchmark, and `run` is the number of their run.
    """
    cell = leaders[0].cell
    if Path(cell.model.name).name != cell.model.name:
        raise UsageError(f"The judge's name, {cell.model.name}, cannot be the name of a file.")
    model = _pinned_model(cell)
    if (criterion := cell.key.criterion) and not model.criterion:
        model = dataclasses.replace(model, name=f"{model.name}_{criterion}", criterion=criterion)
    if cell.family == "self_eval":  # No threshold gave its verdicts, so none may give them later.
        model = dataclasses.replace(model, threshold=None)
    try:
        _check_request(model, cell, conditions, run)
    except PluginNotNamedError as error:
        console.print(f"The judge's prompt is not checked for changes. {error}", style="yellow")
    if model.prompt and len({one.cell.task.ties for one in leaders}) > 1:
        # The judge was measured both with and without ties, so the labels go on deciding that.
        return dataclasses.replace(model, prompt=dataclasses.replace(model.prompt, ties=None))
    return model


def _pinned_model(cell: CellRecord) -> ModelSettings:
    """Return the cell's model, with the task and the prompt that it was measured with."""
    if cell.model.classifies and cell.task.question == "compare":  # A classifier keeps its classes.
        task = PromptSettings(question="compare", ties=cell.task.ties)
        return dataclasses.replace(cell.model, prompt=task)
    if not cell.prompt:
        return cell.model
    format = cell.model.format
    if cell.prompt.wordings:
        settings = {"_target_": format} if isinstance(format, str) else format
        format = settings | {"wordings": cell.prompt.wordings}
    return dataclasses.replace(cell.model, format=format, prompt=cell.prompt.settings)


def _check_request(
    model: ModelSettings, cell: CellRecord, conditions: JudgeConditions, run: int
) -> None:
    """Raise a UsageError if the model would now send another request than the cell recorded.

    The run's metrics would then not describe the exported judge.
    """
    if not cell.prompt:
        return
    with no_new_imports():
        judge = exported_judge(model, conditions)
    assert isinstance(judge, PromptedJudge)
    with blame_plugins(judge.prompt_builder.format):
        request = judge.request_template(cell.prompt.item_fields)
    if request != cell.prompt.request:
        raise UsageError(
            f"{_title(cell)} is not exported, because its format would now send another request "
            f"than the one that run {run} measured. Run the sweep again, and export that run."
        )


def _command(folder: Path, name: str, cell: CellRecord, ties: bool | None) -> str:
    """Return the shell command that runs the judge that was exported to `folder`.

    The command repeats those of the original run's settings that affect results but are not in the
    exported config, such as `seed=`. `ties` is that run's value of `ties=`.
    """
    keys: dict[str, object] = {"model": name, "mode": cell.key.mode}
    if criterion := cell.key.criterion:
        keys["criteria"] = criterion
        if cell.family == "pass_fail":
            keys[f"criteria.{criterion}.kind"] = "pass_fail"
        elif scale := cell.scoring.label_scale:
            keys[f"criteria.{criterion}.scale"] = "{:g},{:g}".format(*scale)
    if cell.scoring.seed:
        keys["seed"] = cell.scoring.seed
    if ties is False and cell.family == "pairwise":
        keys["ties"] = "false"
    if cell.parameters.get("both_orders") is False:
        keys[f"mode.{cell.key.mode}.both_orders"] = "false"
    if cell.answers:
        keys |= {"samples": cell.answers.samples, "answer_tokens": cell.answers.tokens}
    settings = (f"{key}={value}" for key, value in keys.items())
    return shlex.join(["evalcluster", "--config-dir", str(folder), *settings])
