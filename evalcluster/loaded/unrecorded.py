"""This module works out the conditions of a judge whose export, from version 0.1.0, lacks them.

What the export's request shows is read from it, and the caller is asked for the rest.
"""

import dataclasses
from collections.abc import Iterator
from itertools import product
from typing import Any

from evalcluster.config.model import ModelSettings
from evalcluster.errors import PluginNotNamedError, UsageError
from evalcluster.items import ItemKind
from evalcluster.judges.base import Judge
from evalcluster.judges.prompted import PromptedJudge
from evalcluster.judgments import PASS, TIE, A
from evalcluster.loaded.rows import OPTIONAL_FIELDS
from evalcluster.plan.exported import exported_judge
from evalcluster.store.exports import JudgeConditions
from evalcluster.task import Question, TaskSpec

_KINDS = {"compare": ItemKind.PAIRS, "rate": ItemKind.RATINGS, "check": ItemKind.PASS_FAIL}
_NEEDS = {
    "question": ("what the judge is asked", 'question="compare", "rate" or "check"'),
    "ties": ("whether a tie is offered", "ties=True or ties=False"),
    "both_orders": ("whether pairs are shown in both orders", "both_orders=True, as is usual"),
    "seed": ("the seed of its sampling", "seed=N, which is usually 0"),
    "examples": ("its few-shot examples", "examples=ROWS, each with a label"),
}


def unrecorded_conditions(
    model: ModelSettings, recipe: dict[str, Any], given: dict[str, Any]
) -> JudgeConditions:
    """Return the conditions under which a model sends the request in `recipe`, its NAME.json.

    `given` holds the conditions that the caller has set. Raise a UsageError that names each one
    that is needed and is not there.
    """
    prompt = model.prompt
    verdicts = list(recipe.get("grammar", {}).get("labels", {}).values())
    question: Question | None = given.get("question") or (prompt and prompt.question) or None
    if not question and (verdicts or model.classifies):
        compares = A in verdicts or model.kind == "classifier"
        question = "compare" if compares else "check" if PASS in verdicts else "rate"
    ties = given.get("ties", prompt.ties if prompt else None)
    is_needed = {
        "question": not question,
        "ties": question == "compare" and ties is None and not verdicts,
        "both_orders": question == "compare",
        "seed": bool(model.temperature),
        "examples": bool(prompt and prompt.shots),
    }
    if lacking := [_NEEDS[key] for key in _NEEDS if is_needed[key] and key not in given]:
        raise UsageError(
            f"The export of {model.name} does not record {', or '.join(n[0] for n in lacking)}. "
            f"Give load_judge {'; and '.join(n[1] for n in lacking)}. Or export the run again, "
            "with action=export, which records it."
        )
    assert question
    task = TaskSpec(question=question, ties=TIE in verdicts if ties is None else ties)
    usual = JudgeConditions(kind=_KINDS[question], task=task)
    if not (prompt and "messages" in recipe):
        return usual
    plain = dataclasses.replace(model, prompt=dataclasses.replace(prompt, shots=None))
    for conditions in _candidates(usual, recipe):
        try:
            if sends(exported_judge(plain, conditions), conditions, recipe):
                return conditions
        except PluginNotNamedError:
            raise
        except UsageError:
            continue
    return next(_candidates(usual, recipe))


def sends(judge: Judge, conditions: JudgeConditions, recipe: dict[str, Any]) -> bool:
    """Return whether a judge still sends the messages, and reads the labels, in its NAME.json."""
    if not (isinstance(judge, PromptedJudge) and "messages" in recipe):
        return True
    request = judge.request_template(conditions.item_fields or ())
    messages = [message._asdict() for message in request.messages]
    return bool(
        (messages, request.labels) == (recipe["messages"], recipe.get("grammar", {}).get("labels"))
    )


def _candidates(usual: JudgeConditions, recipe: dict[str, Any]) -> Iterator[JudgeConditions]:
    """Yield the conditions that might give the recipe's request, with the likeliest first."""
    shown = tuple(f for f in OPTIONAL_FIELDS if f"{{{f}}}" in str(recipe["messages"]))
    for ties, hidden in product((usual.task.ties, not usual.task.ties), ((), ("rubric",))):
        task, fields = dataclasses.replace(usual.task, ties=ties), (*shown, *hidden)
        yield dataclasses.replace(usual, task=task, item_fields=(*fields, "responses"))
        for unanswerable in (False, True):
            asked = dataclasses.replace(task, unanswerable=unanswerable)
            yield JudgeConditions(kind=ItemKind.QUESTIONS, task=asked, item_fields=fields)
