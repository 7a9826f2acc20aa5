"""This module rebuilds an exported judge, with the code that builds the judges of a sweep."""

import dataclasses

from evalcluster.benchmarks.table import Table
from evalcluster.config.model import ModelSettings
from evalcluster.config.settings import RatingScaleSettings
from evalcluster.errors import UsageError
from evalcluster.formats.registry import format_of
from evalcluster.items import Item, ItemKind
from evalcluster.judges.base import Judge
from evalcluster.judgments import PASS
from evalcluster.modes import Pairwise, Pointwise
from evalcluster.modes.base import EvaluationMode
from evalcluster.plan.benchmark_data import PreparedBenchmark
from evalcluster.plan.judges import JudgeSpec, UnsupportedCellError, build_judge
from evalcluster.plan.variants import PromptVariant, pinned_variant
from evalcluster.store.exports import JudgeConditions

_RESPONSES = {ItemKind.QUESTIONS: 0, ItemKind.PAIRS: 2}


def exported_mode(conditions: JudgeConditions) -> EvaluationMode:
    """Return the mode that shows given responses to an exported judge."""
    if (question := conditions.task.question) == "compare":
        return Pairwise(both_orders=conditions.both_orders)
    return Pointwise(ask_for="score" if question == "rate" else "pass_fail")


def exported_judge(model: ModelSettings, conditions: JudgeConditions) -> Judge:
    """Return the judge that a model config gave under these conditions, whatever its kind."""
    variant = PromptVariant()
    if model.prompted and model.prompt:
        variant = pinned_variant(model.name, model.prompt)
    spec = JudgeSpec(model=model, format=format_of(model), variant=variant, seed=conditions.seed)
    try:
        return build_judge(spec, exported_mode(conditions), _stand_in(conditions))
    except UnsupportedCellError as reason:
        raise UsageError(f"The exported judge {model.name} cannot run: {reason}.") from None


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
