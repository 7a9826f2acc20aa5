"""This module tells each judge the criterion to judge by, and finds those that cannot be told."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence

from evalcluster.benchmarks.base import Benchmark
from evalcluster.benchmarks.table import Table
from evalcluster.benchmarks.table.criterion_columns import with_keys_of
from evalcluster.benchmarks.table.label_hints import names_a_fault
from evalcluster.cell_key import benchmark_columns
from evalcluster.config.model import ModelSettings
from evalcluster.errors import blame_plugins
from evalcluster.functions.loading import signature_of
from evalcluster.judges.base import Judge
from evalcluster.judges.function import FunctionJudge
from evalcluster.judges.prompted import PromptedJudge
from evalcluster.plan.cell import Cell
from evalcluster.plan.judges import JudgeSpec, UnsupportedCellError


def criterion_rubric(benchmark: Benchmark) -> str:
    """Return the rubric of a benchmark's criterion, or "" if the benchmark has no criterion.

    A criterion with no rubric gets one that names it, so that no two criteria share a prompt.
    """
    if not (isinstance(benchmark, Table) and benchmark.criterion):
        return ""
    name = benchmark.criterion.replace("_", " ")
    standard = "is free of this fault" if names_a_fault(name) else "has this quality"
    return benchmark.rubric or f"A good response {standard}: {name}. Judge nothing else."


def is_for(model: ModelSettings, criterion: str) -> bool:
    """Return whether a judge is to run on a criterion, which is "" for data that has none."""
    return not criterion or model.criterion in ("", criterion)


def with_criterion_rubric(spec: JudgeSpec, benchmark: Benchmark) -> JudgeSpec:
    """Return the spec with the criterion's rubric, if the judge takes one and has none yet."""
    model, variant, rubric = spec.model, spec.variant, criterion_rubric(benchmark)
    if model.is_function:
        takes_one = "rubric" in signature_of(model).names
    else:
        shown = [template.fields for template in variant.templates]
        takes_one = model.prompted and (not shown or any("rubric" in fields for fields in shown))
    if not (rubric and takes_one) or variant.rubric:
        return spec
    return dataclasses.replace(spec, variant=dataclasses.replace(variant, rubric=rubric))


def check_is_told(judge: Judge, benchmark: Benchmark) -> None:
    """Raise UnsupportedCellError if a judge would get the same prompt for several criteria."""
    several = isinstance(benchmark, Table) and len(benchmark.criteria) > 1
    is_open = several and isinstance(judge, PromptedJudge) and not judge.model.criterion
    if is_open and (why := _why_not_told(judge, benchmark)):
        raise UnsupportedCellError(
            f"{why}, so it would give one verdict for every criterion. If it is for one of them, "
            f"set model.{judge.model.name}.criterion=NAME"
        )


def on_criteria(cells: Sequence[Cell], models: Iterable[ModelSettings]) -> Iterator[str]:
    """Yield a warning for each judge that is not told its criterion, or is for an absent one."""
    tables = [cell.benchmark for cell in cells if isinstance(cell.benchmark, Table)]
    criteria = {name for table in tables for name in table.criteria}
    for model in models:
        if criteria and model.criterion not in ("", *criteria):
            yield f"{model.name} is for the criterion {model.criterion}, which is not in this run."
    for cell in (cell for cell in cells if cell.key.criterion):
        model, why = cell.judge.model, _why_not_told(cell.judge, cell.benchmark)
        if why and not model.criterion:
            outcome = ", so it gives one output for all of them" if len(criteria) > 1 else ""
            yield (
                f"{model.name} is not told the criteria, since {why}{outcome}. If it is for one "
                f"criterion, set {model.settings_key}.criterion=NAME."
            )
        elif why and getattr(cell.benchmark, "rubric", "") and model.kind != "function":
            yield f"{model.name} is not given criteria.{model.criterion}.rubric, since {why}."


def shared_notes_once(
    notes: Mapping[str, Sequence[str]], benchmarks: Mapping[str, Benchmark]
) -> Iterator[str]:
    """Yield each benchmark's notes. One that every criterion has is given once, for their table."""
    criteria = {n: b.criterion for n, b in benchmarks.items() if isinstance(b, Table) if b.criteria}
    texts = {name: [n.removeprefix(f"{name}: ") for n in notes[name]] for name in notes}
    for name, own in texts.items():
        criterion = criteria.get(name, "")
        for text in own:
            keyed = with_keys_of(criterion, text)
            if not (criterion and all(text in texts[other] for other in criteria)):
                yield f"{name}: {keyed}"
            elif name == next(iter(criteria)):
                table = benchmark_columns(name, criterion)["benchmark"]
                yield f"{table}: {text if len(criteria) > 1 else keyed}"


def _why_not_told(judge: Judge, benchmark: Benchmark) -> str | None:
    """Return why a judge is not given the rubric of the benchmark's criterion, or None if it is."""
    rubric = criterion_rubric(benchmark)
    if isinstance(judge, FunctionJudge):
        if "rubric" not in judge.signature.names:
            return "it has no parameter named rubric"
        return None if judge.rubric == rubric else "its config has a rubric of its own"
    if not isinstance(judge, PromptedJudge):
        return "it takes no rubric" if judge.makes_calls else None
    builder = judge.prompt_builder
    if "rubric" in builder.strategy.withheld:
        return "its strategy hides the rubric"
    if builder.rubric != rubric:
        return (
            "its config has a rubric of its own"
            if builder.rubric
            else "its template has no {rubric}"
        )
    with blame_plugins(builder.format):
        is_shown = any(rubric in message.content for message in builder.empty_ballot.messages)
    return None if is_shown else "its format does not show the rubric"
