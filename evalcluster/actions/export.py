"""`action=export`: the latest run's tables as CSV, and one of its judges as a config."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from evalcluster.analysis.compute import compute_results
from evalcluster.analysis.ranking import rank
from evalcluster.analysis.results import CellResult, comparable_cells
from evalcluster.config.overrides import Overrides
from evalcluster.config.schema import Config
from evalcluster.config.typed import as_list
from evalcluster.errors import UsageError, unknown
from evalcluster.formats.strategies import DIRECT, strategies
from evalcluster.items import ItemKind
from evalcluster.modes.base import Cell
from evalcluster.plan.sweep import build_sweep
from evalcluster.plan.variants import OWN_PROMPT
from evalcluster.reporting.export import write_judge, write_sheets
from evalcluster.reporting.files import read_results
from evalcluster.reporting.terminal.console import make_console
from evalcluster.store.store import Store

_FOLDER = "export"
_HOW_TO_CHOOSE = "Choose by model=, benchmark=, mode=, template=, strategy= or rubric=."


def export(config: Config, overrides: Overrides) -> None:
    if any(key.startswith("require.") for key in overrides.values):
        raise UsageError("An export has no gate. To check a finished run, use action=report.")
    console, store = make_console(), Store(config.directory)
    manifest, results = store.latest_manifest(), read_results(config.directory)
    sweep, folder = build_sweep(manifest.config, store.inputs(manifest)), config.directory / _FOLDER
    wanted = _narrowed(sweep.cells, overrides)
    write_sheets(folder, results)
    console.print(f"The tables are in {folder}.", soft_wrap=True)

    outcomes = compute_results(sweep, store.call_store(retry_errors=False), {}).cells
    leaders = _leaders([o for o in outcomes if o.cell in wanted and not o.failure])
    ways = list(dict.fromkeys(_way(outcome.cell) for outcome in leaders))
    if len(ways) != 1:
        why = (
            f"The highest differs: {'; '.join(ways)}" if ways else "None has finished with a score"
        )
        console.print(f"No judge is exported. {why}. {_HOW_TO_CHOOSE}", style="yellow")
    elif (cell := leaders[0].cell).recording:
        console.print(
            f"No judge is exported. {ways[0]} is recorded. {_HOW_TO_CHOOSE}", style="yellow"
        )
    else:
        for caveat in write_judge(folder, leaders[0], sweep.items(cell)):
            console.print(caveat, style="yellow")
        console.print(f"So is {ways[0]}. To run it on other data:", soft_wrap=True)
        console.print(f"  {_command(folder, cell)} data=FILE", soft_wrap=True)


def _narrowed(cells: Sequence[Cell], overrides: Overrides) -> list[Cell]:
    """Those that have every value that the user named."""
    given = {key: as_list(overrides.values.get(key)) for key in ("template", "rubric", "strategy")}
    wanted = {key: overrides.chosen.get(key, []) for key in ("model", "benchmark", "mode")}
    wanted |= {key: [Path(file).stem for file in given[key]] for key in ("template", "rubric")}
    wanted["strategy"] = [strategies([name])[0].name or DIRECT for name in given["strategy"]]
    plain = {"template": OWN_PROMPT, "strategy": DIRECT, "rubric": ""}
    kept = {cell: plain | cell.columns | cell.axes for cell in cells if not cell.probe}
    for key, names in wanted.items():
        known = {values[key] for values in kept.values()}
        for name in set(names) - known:
            raise unknown(f"{key} of this run", name, known - {""})
        kept = {cell: values for cell, values in kept.items() if not names or values[key] in names}
    return list(kept)


def _leaders(outcomes: list[CellResult]) -> list[CellResult]:
    """The highest of each benchmark. A sole choice needs no score."""
    rankings = filter(None, map(rank, comparable_cells(outcomes).values()))
    sole = outcomes[:1] if len({_way(outcome.cell) for outcome in outcomes}) == 1 else []
    return [ranked.best for ranked in rankings] or sole


def _way(cell: Cell) -> str:
    """All that can differ between one model's exports."""
    scale = "scores {:g} to {:g}".format(*cell.judge_scale) if cell.judge_scale else ""
    details = ", ".join(filter(None, (cell.mode_name, cell.variant, scale)))
    return f"{cell.judge.model.name} ({details})"


def _command(folder: Path, cell: Cell) -> str:
    """With the sweep's own keys that bear on its calls."""
    keys: dict[str, object] = {"model": cell.judge.model.name, "mode": cell.mode_name}
    keys |= {"seed": cell.judge.seed} if cell.judge.seed else {}
    if cell.kind is ItemKind.QUESTIONS:
        keys |= {"samples": cell.answering.samples, "answer_tokens": cell.answering.tokens}
    settings = (f"{key}={value}" for key, value in keys.items())
    return shlex.join(["evalcluster", "--config-dir", str(folder), *settings])
