"""Settings that apply to less of a sweep than its user may think."""

from collections.abc import Iterator

from evalcluster.formats.strategies import strategies
from evalcluster.items import ItemKind
from evalcluster.judgments import A, B
from evalcluster.models.training_record import training_record_of
from evalcluster.modes.base import Cell
from evalcluster.modes.pairwise import Pairwise
from evalcluster.plan.sweep import Sweep


def notes(sweep: Sweep) -> list[str]:
    config = sweep.config
    found = [note for cell in sweep.cells for note in _of_cell(sweep, cell)]
    answering = [cell for cell in sweep.cells if cell.kind is ItemKind.QUESTIONS]
    if config.samples > 1 and not answering:
        found.append("samples has no effect: it is for benchmarks of questions.")
    if config.answers_from and all(cell.scheme == "self_eval" for cell in answering):
        found.append("answers_from has no effect: it is for judging modes on questions.")
    if config.source_benchmark not in (None, *sweep.inputs.items):
        found.append(
            f"source_benchmark has no effect: {config.source_benchmark} is not in this run."
        )
    for name in config.judges:
        if (base := config.model[name].tuned_from) not in (None, *config.judges):
            found.append(f"{name} has no change to show: {base} is not a judge in this run.")
        record = config.model[name].prompted and training_record_of(config.model[name])
        learnt = record and record.settings.get("wording")
        given = {
            c.prompt_builder.wording
            for c in sweep.cells
            if c.prompt_builder and c.judge.model.name == name
        }
        if learnt and given and learnt not in given:
            found.append(
                f"{name} was trained on other prompts than it gets here. Give it the format, "
                "template and rubric that it was trained with."
            )
    return list(dict.fromkeys(found))


def _of_cell(sweep: Sweep, cell: Cell) -> Iterator[str]:
    config, model, prompt_builder = sweep.config, cell.judge.model, cell.prompt_builder
    one_order = isinstance(cell.mode, Pairwise) and not cell.mode.both_orders
    if one_order and {item.label for item in sweep.items(cell)} in ({A}, {B}):
        yield (
            f"{model.name} sees {cell.benchmark_name} in one order, with the better response "
            "always in one slot, so a bias for that slot will look like accuracy."
        )
    if prompt_builder is None:
        return
    template, scale = prompt_builder.template, prompt_builder.blank.scale
    if model.prompt and (config.template or config.strategy or config.rubric):
        yield f"{model.name} keeps its own prompt, whatever template, strategy and rubric say."
    elif config.template and (model.template or model.native_scheme):
        yield f"{model.name} keeps its own prompt, and does not take the sweep's templates."
    reasons = any("reason" in strategy.parts for strategy in strategies(config.strategy))
    if reasons and prompt_builder.format.always_reasons and not template:
        yield f"{model.name}'s format always asks for reasons, so `reason` is no cell of its own."
    if config.scale.judge and scale and scale != config.scale.judge:
        whose = template.file if template else f"{model.name}'s format"
        yield f"{whose} asks for scores from {scale[0]:g} to {scale[1]:g}, whatever scale.judge."
    has_context = any(item.context for item in sweep.items(cell))
    if has_context and template and "context" not in template.fields:
        yield f"{template.file} has no {{context}}, so {cell.benchmark_name}'s is not shown."
