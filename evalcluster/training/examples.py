"""This module turns items into training examples: prompts, with the right reply or class."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from evalcluster.benchmarks.scoring import reference_texts
from evalcluster.calls import Message
from evalcluster.formats.answers import question_prompt
from evalcluster.formats.pair_input import CLASSES, pair_input
from evalcluster.items import Item
from evalcluster.judgments import FAIL, PASS, TIE, A, B
from evalcluster.plan.cell import Cell
from evalcluster.plan.training import ModelToTrain

_SWAPPED = {A: B, B: A, TIE: TIE}


class TrainingExample(NamedTuple):
    """A training example is a prompt, with what the model is to learn to give for it."""

    messages: tuple[Message, ...]
    #: The target is the right reply, or for a classifier the position of the right class.
    target: str | int


class ItemTrainingExamples(NamedTuple):
    """This record holds all the training examples that were made from one item.

    They are used or skipped together, so that the labels stay balanced. For example, a pair gives
    one example whose answer is A, and a swapped one whose answer is B.
    """

    item: Item
    examples: tuple[TrainingExample, ...]


def example_streams(
    target: ModelToTrain, wrong_answers: Iterable[tuple[Item, str]]
) -> dict[str, Iterator[ItemTrainingExamples]]:
    """Return an iterator of training examples for each skill that the model `target` is to learn.

    The skills are comparing pairs, answering questions and checking answers. Training takes equally
    many examples from each iterator. Each key names the data that its iterator needs, such as
    "labelled pair", for the error message if there is none.
    """
    cell, items = target.cell, target.spec.items
    if cell is None or target.recipe == "generation_head":
        verdicts: Iterable[object] = target.spec.classes
        if cell and cell.prompt_builder:  # Some formats have no way to say that a pair is a tie.
            verdicts = cell.prompt_builder.empty_ballot.labels.values()
        return {"labelled pair": (_comparing(cell, i) for i in items if i.label in verdicts)}
    streams: dict[str, Iterator[ItemTrainingExamples]] = {}
    if target.recipe != "evaluate":
        streams["question"] = (_answering(cell, item) for item in items)
    if target.learns_to_check:
        streams["wrong closed-book answer"] = (_checking(cell, *wrong) for wrong in wrong_answers)
    return streams


def _answering(cell: Cell, item: Item) -> ItemTrainingExamples:
    """Return one training example that teaches a model to answer the item's question.

    Its prompt is the question, and its target reply is the gold answer.
    """
    question = (Message("user", question_prompt(item, cell.benchmark)),)
    return ItemTrainingExamples(item, (TrainingExample(question, _gold_answer(item)),))


def _checking(cell: Cell, item: Item, wrong_answer: str) -> ItemTrainingExamples:
    """Return two training examples that teach a judge to check answers to the item's question.

    One shows the gold answer, and its target verdict is pass. The other shows `wrong_answer`, and
    its target verdict is fail.
    """
    accept = _verdict(cell, item, (_gold_answer(item),), PASS)
    return ItemTrainingExamples(item, (accept, _verdict(cell, item, (wrong_answer,), FAIL)))


def _comparing(cell: Cell | None, item: Item) -> ItemTrainingExamples:
    """Return two training examples for a labelled pair, one for each order of its responses.

    To train a generative judge, pass the `cell` whose prompt it is to learn. Each example's target
    is then a reply that gives the right verdict. To train a classifier, pass None. Each target is
    then the index of the right class.
    """
    label = str(item.label)
    orders = ((item.responses, label), (item.responses[::-1], _SWAPPED[label]))
    if cell:
        return ItemTrainingExamples(item, tuple(_verdict(cell, item, *order) for order in orders))
    examples = (
        TrainingExample(pair_input(item, *pair).messages, CLASSES.index(verdict))
        for pair, verdict in orders
    )
    return ItemTrainingExamples(item, tuple(examples))


def _verdict(cell: Cell, item: Item, responses: Sequence[str], verdict: str) -> TrainingExample:
    assert cell.prompt_builder
    ballot = cell.prompt_builder.ballot(item, *responses)
    return TrainingExample(ballot.messages, ballot.reply_for(verdict))


def _gold_answer(item: Item) -> str:
    return [*reference_texts(item), "unanswerable"][0]
