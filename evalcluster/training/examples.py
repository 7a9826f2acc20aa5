"""What each recipe teaches, as prompts with their right replies or classes."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalcluster.benchmarks.scoring import reference_texts
from evalcluster.calls import Message
from evalcluster.execution.replay import ItemReplay
from evalcluster.formats.answers import question_prompt
from evalcluster.formats.pair_input import CLASSES, pair_input
from evalcluster.items import Item
from evalcluster.judgments import FAIL, PASS, TIE, A, B
from evalcluster.plan.cell import Cell
from evalcluster.plan.inputs import benchmarks_of
from evalcluster.plan.sweep import Sweep
from evalcluster.plan.training import TrainTarget, settings_of
from evalcluster.store.calls import CallStore
from evalcluster.training.closed_book import ClosedBookMode

_SWAPPED = {A: B, B: A, TIE: TIE}


class TrainingExample(NamedTuple):
    messages: tuple[Message, ...]
    #: The reply, or the class's position.
    target: str | int


class ItemExamples(NamedTuple):
    """One item's lessons. They are taught or left out together, which keeps the labels balanced."""

    item: Item
    examples: tuple[TrainingExample, ...]


def examples_in_budget(sweep: Sweep) -> int:
    """The same for every model: whole batches."""
    settings, items = settings_of(sweep), sweep.inputs.training
    one_pass = 2 * len(_labelled(items)) if items[0].responses else len(items)
    return math.ceil((settings.examples or one_pass) / settings.batch_size) * settings.batch_size


def classes_of(sweep: Sweep) -> tuple[str, ...]:
    """Return the classes that a classifier of pairs is trained on, which may include a tie."""
    ties = benchmarks_of(sweep.config)[str(settings_of(sweep).benchmark)].ties
    return CLASSES if ties and sweep.config.ties is not False else CLASSES[:2]


def closed_book(sweep: Sweep, targets: Sequence[TrainTarget]) -> Sweep:
    """The calls that give these pupils their negatives. Half of the answers may be right."""
    cells = {p.base.name: p.cell for p in targets if p.cell and p.recipe in ("evaluate", "both")}
    questions = {str(settings_of(sweep).benchmark): _asked(sweep)}
    inputs = dataclasses.replace(sweep.inputs, items=questions)
    return Sweep(sweep.config, inputs, tuple(map(_without_passage, cells.values())), ())


def example_streams(
    target: TrainTarget, sweep: Sweep, call_store: CallStore
) -> dict[str, Iterator[ItemExamples]]:
    """They share its budget equally. Each is named by what it needs of an item."""
    cell, items = target.cell, sweep.inputs.training
    if cell is None or target.recipe == "generation_head":
        # Some formats have no way to say that it is a tie.
        sayable = (
            cell.prompt_builder.empty_ballot.labels.values()
            if cell and cell.prompt_builder
            else classes_of(sweep)
        )
        return {"labelled pair": (_comparing(cell, i) for i in items if i.label in sayable)}
    found: dict[str, Iterator[ItemExamples]] = {}
    if target.recipe != "evaluate":
        found["question"] = (_answering(cell, item) for item in items)
    if target.recipe != "generate":
        found["wrong closed-book answer"] = _checking(cell, _asked(sweep), call_store)
    return found


def _answering(cell: Cell, item: Item) -> ItemExamples:
    question = (Message("user", question_prompt(item, cell.benchmark)),)
    return ItemExamples(item, (TrainingExample(question, _gold(item)),))


def _checking(cell: Cell, items: Sequence[Item], call_store: CallStore) -> Iterator[ItemExamples]:
    blind = _without_passage(cell)
    for item in items:
        [attempt] = ItemReplay(blind, item, call_store, optimistic=False).run()
        if attempt.answer and attempt.label == FAIL:
            cases = {PASS: _gold(item), FAIL: attempt.answer}
            yield ItemExamples(item, tuple(_verdict(cell, item, (a,), v) for v, a in cases.items()))


def _comparing(cell: Cell | None, item: Item) -> ItemExamples:
    label = str(item.label)
    orders = ((item.responses, label), (item.responses[::-1], _SWAPPED[label]))
    if cell:
        return ItemExamples(item, tuple(_verdict(cell, item, *order) for order in orders))
    examples = (
        TrainingExample(pair_input(item, *pair).messages, CLASSES.index(v)) for pair, v in orders
    )
    return ItemExamples(item, tuple(examples))


def _verdict(cell: Cell, item: Item, responses: Sequence[str], verdict: str) -> TrainingExample:
    assert cell.prompt_builder
    ballot = cell.prompt_builder.ballot(item, *responses)
    return TrainingExample(ballot.messages, ballot.reply_for(verdict))


def _gold(item: Item) -> str:
    return [*reference_texts(item), "unanswerable"][0]


def _labelled(items: Sequence[Item]) -> list[Item]:
    return [item for item in items if item.label is not None]


def _asked(sweep: Sweep) -> tuple[Item, ...]:
    return sweep.inputs.training[: examples_in_budget(sweep)]


def _without_passage(cell: Cell) -> Cell:
    return dataclasses.replace(
        cell, key=dataclasses.replace(cell.key, mode="closed_book"), mode=ClosedBookMode()
    )
