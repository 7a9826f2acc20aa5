"""This module rebuilds an exported judge, with the code that builds the judges of a sweep."""

import dataclasses
from typing import cast

from evalcluster.benchmarks.table import Table
from evalcluster.cell_key import CellKey
from evalcluster.config.model import ModelSettings
from evalcluster.config.settings import RatingScaleSettings
from evalcluster.errors import UsageError
from evalcluster.formats.registry import format_of
from evalcluster.items import Item, ItemKind
from evalcluster.judges.base import Judge, JudgeOutput, ModelCaller
from evalcluster.judgments import PASS
from evalcluster.modes import Pairwise, Pointwise
from evalcluster.modes.answering import AnswerGenerator
from evalcluster.modes.base import EvaluationMode
from evalcluster.plan.benchmark_data import PreparedBenchmark
from evalcluster.plan.cell import Cell
from evalcluster.plan.functions import exported_function_judge
from evalcluster.plan.judges import JudgeSpec, UnsupportedCellError, build_judge
from evalcluster.plan.variants import PromptVariant, pinned_variant
from evalcluster.store.exports import JudgeConditions

_RESPONSES = {ItemKind.QUESTIONS: 0, ItemKind.PAIRS: 2}


def exported_judge(model: ModelSettings, conditions: JudgeConditions) -> Judge:
    """Return the judge that a model config gave under these conditions, whatever its kind."""
    if model.is_function:
        return exported_function_judge(model, conditions.task)
    variant = PromptVariant()
    if model.prompted and model.prompt:
        variant = pinned_variant(model.name, model.prompt)
    spec = JudgeSpec(model=model, format=format_of(model), variant=variant, seed=conditions.seed)
    try:
        return build_judge(spec, _mode(conditions), _stand_in(conditions))
    except UnsupportedCellError as reason:
        raise UsageError(f"The exported judge {model.name} cannot run: {reason}.") from None


def exported_cell(judge: Judge, conditions: JudgeConditions) -> Cell:
    """Return the cell in which an exported judge is shown items that come with their responses."""
    mode = _mode(conditions).adapted_to(judge)
    return (_AnswersCell if conditions.kind is ItemKind.QUESTIONS else Cell)(
        key=CellKey(model=judge.model.name, benchmark="its data", mode=type(mode).__name__.lower()),
        judge=judge,
        answers=cast(AnswerGenerator, None),
        tie_is_class=conditions.tie_is_class,
        benchmark=Table(),
        kind=conditions.kind,
        mode=mode,
    )


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class _AnswersCell(Cell):
    """This cell shows responses as answers to a question, which has prompts of its own."""

    async def evaluate(
        self, call: ModelCaller, item: Item, *shown: tuple[str, ...]
    ) -> list[JudgeOutput]:
        question = dataclasses.replace(item, responses=(), dialogues=())
        return await super().evaluate(call, question, *shown)


def _mode(conditions: JudgeConditions) -> EvaluationMode:
    """Return the mode that shows given responses to an exported judge."""
    if (question := conditions.task.question) == "compare":
        return Pairwise(both_orders=conditions.both_orders)
    return Pointwise(ask_for="score" if question == "rate" else "pass_fail")


def _stand_in(conditions: JudgeConditions) -> PreparedBenchmark:
    """Return a benchmark of one item, which settles what the measured benchmark settled."""
    kind, task, fields = conditions.kind, conditions.task, conditions.item_fields
    item = Item(
        id="",
        prompt="",
        responses=("",) * _RESPONSES.get(kind, 1),
        label=PASS if kind is ItemKind.PASS_FAIL else None,
    )
    for name in ("context", "reference", "rubric"):
        if fields is None or name in fields:
            given = {"references": (name,)} if name == "reference" else {name: name}
            item = dataclasses.replace(item, **given)
    return PreparedBenchmark(
        name="",
        benchmark=Table(ties=task.ties, unanswerable=task.unanswerable),
        all_items=[item],
        selected=[item],
        examples=conditions.examples,
        scale=RatingScaleSettings(label=conditions.label_scale or ()),
        ties=task.ties,
    )
