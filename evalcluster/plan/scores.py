"""This module checks a judge's `threshold` and `higher_is_better` against what it is asked.

A setting that would be misread is refused. One that merely has no use in a sweep is pointed out,
since an exported judge carries both settings to data of every kind.
"""

from collections.abc import Iterator, Sequence

from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError
from evalcluster.plan.cell import Cell
from evalcluster.task import FAMILIES_WITH_THRESHOLD


def check_score_settings(cell: Cell) -> None:
    """Raise a UsageError if the cell's judge has a threshold or a direction that cannot suit it."""
    judge, model = cell.judge, cell.judge.model
    if model.calibration and not judge.gives_scores:
        raise UsageError(
            f"{model.name} gives no scores on {cell.key.benchmark}, so there are none to "
            f"calibrate. Remove {model.settings_key}.calibration."
        )
    if judge.task.question == "compare" or not judge.gives_verdicts:
        return
    key, threshold = model.settings_key, model.threshold
    passes = f"{model.name} gives passes and fails on {cell.key.benchmark}, and no scores"
    ask = ""
    if cell.prompt_builder and cell.family != "self_eval":
        ask = ", or ask it for scores with mode.pointwise.ask_for=score"
    if not (model.higher_is_better or judge.gives_scores):
        raise UsageError(
            f"{passes}. Remove {key}.higher_is_better{ask}. To say which of its words is the pass, "
            f"set {key}.labels.pass and {key}.labels.fail."
        )
    if not model.higher_is_better and cell.prompt_builder and cell.prompt_builder.shots:
        raise UsageError(
            f"The examples of few_shot give better responses higher scores. Choose another "
            f"strategy, or remove {key}.higher_is_better."
        )
    if threshold is None or cell.family not in FAMILIES_WITH_THRESHOLD:
        return
    if judge.gives_scores:
        low, high = cell.score_scale or (-float("inf"), float("inf"))
        if not low <= threshold <= high or threshold == (high if judge.higher_is_better else low):
            raise UsageError(
                f"{key}.threshold={threshold:g} would give every response the same verdict: "
                f"{model.name} scores from {low:g} to {high:g}, and a score that equals the "
                "threshold fails. Give a threshold within that scale."
            )
    elif not (cell.prompt_builder and model.verdict == "probabilities"):
        raise UsageError(f"{passes} or probabilities. Remove {key}.threshold{ask}.")
    elif not 0 < threshold < 1:
        raise UsageError(
            f"{passes}, so {key}.threshold is a probability of a pass. Give one between 0 and 1"
            f"{ask}."
        )


def on_score_settings(model: ModelSettings, cells: Sequence[Cell]) -> Iterator[str]:
    """Yield a warning if a model's threshold or direction does little or nothing in these cells."""
    key, own = model.settings_key, [cell for cell in cells if cell.key.model == model.name]
    if model.threshold is not None:
        if not any(cell.family in FAMILIES_WITH_THRESHOLD for cell in own):
            yield f"{key}.threshold has no effect: it is for mode pointwise, on single responses."
        elif not any(cell.family == "pass_fail" for cell in own):
            yield (
                f"{key}.threshold gives verdicts and accept_rate here. To measure whether they are "
                "right takes labels of pass and fail."
            )
    if model.higher_is_better:
        return
    if not any(cell.judge.gives_scores for cell in own):
        yield f"{key}.higher_is_better has no effect: {model.name} gives no scores in this run."
    builders = (cell.prompt_builder for cell in own if cell.judge.gives_scores)
    if any(builder and not builder.template for builder in builders):
        yield (
            f"{key}.higher_is_better changes no prompt, and the built-in formats ask for a higher "
            f"score for a better response. To ask for the opposite, set {key}.template."
        )
