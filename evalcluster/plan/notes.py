"""This module warns of settings that have no effect on a sweep, or not the expected effect."""

from collections import Counter
from collections.abc import Iterator

from evalcluster.config.settings import ALT_TEST_MARGIN
from evalcluster.formats.strategies import strategies
from evalcluster.formats.template_hints import score_range
from evalcluster.functions.revision import IN_PROCESS
from evalcluster.items import ItemKind
from evalcluster.judges.prompted import PromptedJudge
from evalcluster.judges.recorded import RecordedJudge
from evalcluster.judgments import TIE, A, B
from evalcluster.metrics import alt_test
from evalcluster.models.training_record import training_record_of
from evalcluster.modes.pairwise import Pairwise
from evalcluster.plan.cell import Cell
from evalcluster.plan.criteria import on_criteria
from evalcluster.plan.race import on_races
from evalcluster.plan.scores import on_score_settings
from evalcluster.plan.sweep import Sweep
from evalcluster.plan.unlabelled import on_no_effect
from evalcluster.plan.unread_outputs import on_unread_outputs


def notes(sweep: Sweep) -> list[str]:
    """Return a warning for each setting that has no effect on the sweep, or an unexpected one."""
    found: list[str] = []
    for cell in sweep.cells:
        found += [*_on_order(sweep, cell), *_on_missing_tie(cell)]
        if isinstance(cell.judge, PromptedJudge):
            found += [*_on_prompt(sweep, cell, cell.judge), *_on_task(sweep, cell, cell.judge)]
        elif (model := cell.judge.model).is_function and IN_PROCESS in str(model.revision):
            found.append(
                f"{model.name} holds something that cannot be compared, such as a client or a "
                "lock, so its calls will not be reused after this process ends. To keep them, "
                "define it in a module that you import."
            )
        elif isinstance(cell.judge, RecordedJudge):
            found += on_unread_outputs(sweep, cell, cell.judge)
    for model in sweep.config.model.values():
        found += on_score_settings(model, sweep.cells)
    found += on_criteria(sweep.cells, sweep.config.model.values())
    found += on_races(sweep)
    return list(dict.fromkeys([*found, *_on_keys(sweep), *_on_tuned_models(sweep)]))


def _on_keys(sweep: Sweep) -> Iterator[str]:
    config = sweep.config
    answering = [cell for cell in sweep.cells if cell.kind is ItemKind.QUESTIONS]
    if config.samples > 1 and not answering:
        yield "samples has no effect: it is for benchmarks of questions."
    if config.answers_from and all(cell.family == "self_eval" for cell in answering):
        yield "answers_from has no effect: it is for judging modes on questions."
    if config.source_benchmark not in (None, *sweep.inputs.items):
        yield f"source_benchmark has no effect: {config.source_benchmark} is not in this run."
    if config.ties is not None and all(cell.family != "pairwise" for cell in sweep.cells):
        yield "ties has no effect: it is for judging pairs."
    if config.unlabelled != "all" and config.action != "label":
        yield from on_no_effect(sweep.cells, sweep.subsets, config.unlabelled)
    if config.alt_test_margin != ALT_TEST_MARGIN:
        yield from _on_alt_test_margin(sweep)


def _on_alt_test_margin(sweep: Sweep) -> Iterator[str]:
    rated = []
    for cell in sweep.cells:
        seen = Counter(name for i in sweep.items(cell) if len(i.raters) > 1 for name in i.raters)
        if max(seen.values(), default=0) >= alt_test.FEWEST_ITEMS:
            rated.append(cell)
    if not rated:
        yield (
            f"alt_test_margin has no effect: it needs a rater with {alt_test.FEWEST_ITEMS} items "
            "that another rater labelled too."
        )
    elif not any(alt_test.applies(c.family, c.judge.score_scale, c.label_scale) for c in rated):
        yield (
            "alt_test_margin has no effect: on ratings it needs the judge's scale and the labels'. "
            "Give them as scale.judge=LOW,HIGH and scale.label=LOW,HIGH."
        )


def _on_tuned_models(sweep: Sweep) -> Iterator[str]:
    config = sweep.config
    for name in config.judges:
        model = config.model[name]
        if model.tuned_from not in (None, *config.judges):
            yield f"{name} has no change to show: {model.tuned_from} is not a judge in this run."
        record = training_record_of(model) if model.prompted else None
        learnt = record and record.settings.get("wording")
        builders = (cell.prompt_builder for cell in sweep.cells if cell.key.model == name)
        given = {builder.wording for builder in builders if builder}
        if learnt and given and learnt not in given:
            yield (
                f"{name} was trained on other prompts than it gets here. Give it the format, "
                "template and rubric that it was trained with."
            )


def _on_order(sweep: Sweep, cell: Cell) -> Iterator[str]:
    one_order = isinstance(cell.mode, Pairwise) and not cell.mode.both_orders
    if one_order and {item.label for item in sweep.items(cell)} in ({A}, {B}):
        yield (
            f"{cell.key.model} sees the pairs of {cell.key.benchmark} in one order, and the better "
            "response is always in the same position. A position bias will look like accuracy."
        )


def _on_missing_tie(cell: Cell) -> Iterator[str]:
    if cell.tie_is_class and cell.judge.task.question == "compare" and not cell.judge.task.ties:
        yield (
            f"{cell.key.model}'s config offers it no tie, so it is scored as wrong on the rows of "
            f"{cell.key.benchmark} that are labelled as ties. To offer one, add ties=true. "
            "To leave those rows out, add ties=false."
        )


def _on_prompt(sweep: Sweep, cell: Cell, judge: PromptedJudge) -> Iterator[str]:
    config, model, template = sweep.config, judge.model, judge.prompt_builder.template
    if model.prompt and (config.template or config.strategy or config.rubric):
        yield f"{model.name} keeps its own prompt, whatever template, strategy and rubric say."
    elif config.template and (model.template or model.native_scheme):
        yield f"{model.name} keeps its own prompt, and does not take the sweep's templates."
    if model.prompt and model.prompt.shots:
        yield (
            f"{model.name} gets few-shot examples from this data. If it is an exported judge, they "
            "are not those that it was measured with, which only load_judge keeps."
        )
    reasons = any("reason" in strategy.parts for strategy in strategies(config.strategy))
    if reasons and judge.prompt_builder.format.always_reasons and not template:
        yield f"{model.name}'s format always asks for reasons, so `reason` is no cell of its own."
    if config.scale.judge and (scale := judge.score_scale) and scale != config.scale.judge:
        source = template.file if template else f"{model.name}'s format"
        yield f"{source} asks for scores from {scale[0]:g} to {scale[1]:g}, whatever scale.judge."
    named, scale = score_range(template.text) if template else None, judge.score_scale
    if template and named and scale and scale != named.ends:
        yield (
            f"{template.file} seems to ask for scores from {named.ends[0]} to {named.ends[1]}, "
            f"but your keys have them read from {scale[0]:g} to {scale[1]:g}."
        )
    has_context = "context" in sweep.benchmarks[cell.key.benchmark].item_fields
    if has_context and template and "context" not in template.fields:
        yield f"{template.file} has no {{context}}, so {cell.key.benchmark}'s is not shown."


def _on_task(sweep: Sweep, cell: Cell, judge: PromptedJudge) -> Iterator[str]:
    """Yield a warning for each way in which a judge's task differs from what was configured.

    There are two cases. The sweep's settings may override the task that the judge's own config
    names. Or the setting `ties` may have no effect on the prompt, because the text of the judge's
    template or format already fixes whether a tie is offered.
    """
    model, task, ties = judge.model, judge.task, sweep.config.ties
    if (pinned := model.prompt) and (
        pinned.question not in (None, task.question)
        or (task.question == "compare" and pinned.ties not in (None, task.ties))
    ):
        yield (
            f"In mode {cell.key.mode}, {model.name} is asked for {judge.offered_task}, because of "
            "this command's keys. That is not the question that its config names."
        )
    if task.question != "compare" or ties is None:
        return
    builder = judge.prompt_builder
    if builder.template:
        yield f"ties does not change the text of {builder.template.file}."
    elif (TIE in builder.empty_ballot.labels.values()) != ties:
        how = "never" if ties else "always"
        yield f"{model.name}'s format {how} offers a tie, whatever ties says."
