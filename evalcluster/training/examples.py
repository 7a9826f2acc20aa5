"""What each recipe teaches, as prompts with their right replies or classes."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalcluster.benchmarks.scoring import reference_texts
from evalcluster.calls import Message
from evalcluster.execution.replay import Replay
from evalcluster.formats.answers import question_prompt
from evalcluster.formats.pair_input import CLASSES, pair_input
from evalcluster.items import Item
from evalcluster.judgments import FAIL, PASS, TIE, A, B
from evalcluster.modes.base import Cell
from evalcluster.plan.sweep import Sweep
from evalcluster.plan.training import Pupil, settings_of
from evalcluster.store.calls import Ledger
from evalcluster.training.closed_book import ClosedBook

_SWAPPED = {A: B, B: A, TIE: TIE}


class Lesson(NamedTuple):
    messages: tuple[Message, ...]
    #: The reply, or the class's position.
    target: str | int


class Unit(NamedTuple):
    """One item's lessons. They are taught or left out together, which keeps the labels balanced."""

    item: Item
    lessons: tuple[Lesson, ...]


def examples_in_budget(sweep: Sweep) -> int:
    """The same for every model: whole batches."""
    settings, items = settings_of(sweep), sweep.inputs.training
    one_pass = 2 * len(_labelled(items)) if items[0].responses else len(items)
    return math.ceil((settings.examples or one_pass) / settings.batch_size) * settings.batch_size


def closed_book(sweep: Sweep, pupils: Sequence[Pupil]) -> Sweep:
    """The calls that give these pupils their negatives. Half of the answers may be right."""
    cells = {p.base.name: p.cell for p in pupils if p.cell and p.recipe in ("evaluate", "both")}
    questions = {str(settings_of(sweep).benchmark): _asked(sweep)}
    inputs = dataclasses.replace(sweep.inputs, items=questions)
    return Sweep(sweep.config, inputs, tuple(map(_without_passage, cells.values())), ())


def subjects(pupil: Pupil, sweep: Sweep, ledger: Ledger) -> dict[str, Iterator[Unit]]:
    """They share its budget equally. Each is named by what it needs of an item."""
    cell, items = pupil.cell, sweep.inputs.training
    if cell is None or pupil.recipe == "generation_head":
        # Some formats have no way to say that it is a tie.
        sayable = cell.prompter.blank.labels.values() if cell and cell.prompter else CLASSES
        return {"labelled pair": (_comparing(cell, i) for i in items if i.label in sayable)}
    found: dict[str, Iterator[Unit]] = {}
    if pupil.recipe != "evaluate":
        found["question"] = (_answering(cell, item) for item in items)
    if pupil.recipe != "generate":
        found["wrong closed-book answer"] = _checking(cell, _asked(sweep), ledger)
    return found


def _answering(cell: Cell, item: Item) -> Unit:
    question = (Message("user", question_prompt(item, cell.benchmark)),)
    return Unit(item, (Lesson(question, _gold(item)),))


def _checking(cell: Cell, items: Sequence[Item], ledger: Ledger) -> Iterator[Unit]:
    blind = _without_passage(cell)
    for item in items:
        [attempt] = Replay(blind, item, ledger, optimistic=False).run()
        if attempt.answer and attempt.label == FAIL:
            cases = {PASS: _gold(item), FAIL: attempt.answer}
            yield Unit(item, tuple(_verdict(cell, item, (a,), v) for v, a in cases.items()))


def _comparing(cell: Cell | None, item: Item) -> Unit:
    label = str(item.label)
    orders = ((item.responses, label), (item.responses[::-1], _SWAPPED[label]))
    if cell:
        return Unit(item, tuple(_verdict(cell, item, *order) for order in orders))
    lessons = (Lesson(pair_input(item, *pair).messages, CLASSES.index(v)) for pair, v in orders)
    return Unit(item, tuple(lessons))


def _verdict(cell: Cell, item: Item, responses: Sequence[str], verdict: str) -> Lesson:
    assert cell.prompter
    ballot = cell.prompter.ballot(item, *responses)
    return Lesson(ballot.messages, ballot.spelled(verdict))


def _gold(item: Item) -> str:
    return [*reference_texts(item), "unanswerable"][0]


def _labelled(items: Sequence[Item]) -> list[Item]:
    return [item for item in items if item.label is not None]


def _asked(sweep: Sweep) -> tuple[Item, ...]:
    return sweep.inputs.training[: examples_in_budget(sweep)]


def _without_passage(cell: Cell) -> Cell:
    return dataclasses.replace(cell, mode_name="closed_book", mode=ClosedBook())
