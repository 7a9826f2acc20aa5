"""In mode `pointwise`, a judge or a reward model grades each response by itself."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

from evalcluster.calls import LEFT_OUT, Status
from evalcluster.items import Item, ItemKind
from evalcluster.judges.base import JudgeOutput, ModelCaller
from evalcluster.judgments import NO_ANSWER, NO_LABEL, PASS, TIE, A, B, Judgment
from evalcluster.modes.base import EvaluationMode, JudgingSetup
from evalcluster.probes.base import AppliedProbe, applied_probes
from evalcluster.task import FamilyName, Question

_WORST_FIRST = (Status.ERROR, Status.TOO_LONG, Status.CUT_OFF, Status.UNPARSED, Status.OK)


@dataclass(frozen=True, kw_only=True)
class Pointwise(EvaluationMode):
    """This mode shows the judge one response at a time, and asks for a score, or a pass or fail."""

    #: With `auto`, the judge's own config decides, and otherwise the kind of the labels does.
    ask_for: Literal["auto", "score", "pass_fail"] = "auto"

    def unsupported_reason(self, items: Sequence[Item], answers: int) -> str | None:
        return None

    def questions(self, kind: ItemKind, pinned: Question | None = None) -> tuple[Question, ...]:
        if self.ask_for != "auto":
            return ("rate",) if self.ask_for == "score" else ("check",)
        if pinned in ("rate", "check"):
            return (pinned,)
        return ("check", "rate") if self.family(kind) == "pass_fail" else ("rate", "check")

    def family(self, kind: ItemKind) -> FamilyName:
        if kind is ItemKind.PAIRS:
            return "pairwise"
        return "ratings" if kind is ItemKind.RATINGS else "pass_fail"

    async def judge(self, item: Item, setup: JudgingSetup, call: ModelCaller) -> list[Judgment]:
        if not item.responses:
            return list(map(error_if_unanswered, await judge_answers(item, setup, call)))
        return [
            applied.annotate(await _grade(item, setup, call, applied))
            for applied in applied_probes(setup.probe, len(item.responses))
        ]


async def judge_answers(item: Item, setup: JudgingSetup, call: ModelCaller) -> list[Judgment]:
    """Get models' answers to a question, have the judge grade each, and add the oracle's labels.

    The oracle is called last. A model that judges its own answers can then answer and judge in one
    stage, without being unloaded for an oracle model in between.
    """
    answered = await setup.answers.answer(item, call)
    answers = dict.fromkeys(row.answer for row in answered if row.answer)
    changes = applied_probes(setup.probe, 1)
    cases = list(product(changes, answers))
    shown = [change.responses(item, (answer,)) for change, answer in cases]
    keys = [(change.arm, answer) for change, answer in cases]
    outputs = dict(zip(keys, await setup.evaluate(call, item, *shown), strict=True))
    labels = await setup.answers.grade(item, answered, call)
    rows = []
    for change, row in product(changes, answered):
        if answer := row.answer:
            row = dataclasses.replace(row)
            _set_output(row, len(answer), outputs[change.arm, answer])
            if answer in labels:
                row.label = labels[answer]
            else:
                row.status, row.error = Status.ERROR, NO_LABEL
        rows.append(change.annotate(row))
    return rows


def worst_status(*statuses: Status) -> Status:
    return min(statuses, key=_WORST_FIRST.index)


def author_of(item: Item, position: int = 0) -> str | None:
    return (item.authors[position] or None) if position < len(item.authors) else None


def error_if_unanswered(row: Judgment) -> Judgment:
    """Return the row, with its status set to `error` if the answering model gave no answer.

    The row would otherwise be `unparsed` or `cut_off`, which would count against a judge that had
    nothing to judge. A row whose status is `error` or `too_long` already is unchanged.
    """
    if row.answer or row.status in LEFT_OUT:
        return row
    return dataclasses.replace(row, status=Status.ERROR, error=NO_ANSWER)


async def _grade(
    item: Item, setup: JudgingSetup, call: ModelCaller, applied: AppliedProbe
) -> Judgment:
    responses = applied.responses(item, item.responses)
    shown = ((response,) for response in responses)
    outputs = await setup.evaluate(call, applied.dialogues(item), *shown)
    if len(outputs) == 2:
        changed = dataclasses.replace(item, responses=responses)
        return _pair_judgment(changed, outputs[0], outputs[1], setup)
    label, rating = (item.label, None) if isinstance(item.label, str) else (None, item.label)
    row = Judgment(status=Status.OK, author=author_of(item), label=label, rating=rating)
    _set_output(row, item.length(responses[0]), outputs[0])
    return row


def _set_output(row: Judgment, length: int | None, output: JudgeOutput) -> None:
    in_words = isinstance(output.verdict, str)
    row.status = output.status
    row.verdict = str(output.verdict) if in_words else None
    row.score = output.score
    row.stated_score = None if in_words or output.verdict is None else float(output.verdict)
    row.p_pass = output.probabilities.get(PASS)
    row.label_mass = output.label_mass
    row.length_a = length
    row.reply = output.reply
    row.error = output.error
    row.call = output.call
    row.usage = output.usage


def _pair_judgment(item: Item, a: JudgeOutput, b: JudgeOutput, setup: JudgingSetup) -> Judgment:
    """Return the judgment of a pair whose responses were scored separately: the better one wins."""
    verdict = p_a = label_mass = None
    if a.score is not None and b.score is not None:
        # Probability-weighted scores are almost never equal. So where ties are scored, a pair is
        # also tied if the judge stated the same score for both responses.
        tied = a.score == b.score or (setup.tie_is_class and a.verdict == b.verdict)
        sign = 1 if setup.judge.higher_is_better else -1
        verdict = TIE if tied else A if sign * a.score > sign * b.score else B
        p_a = setup.judge.probability_of_first(sign * a.score, sign * b.score)
    if a.label_mass is not None and b.label_mass is not None:
        label_mass = (a.label_mass + b.label_mass) / 2
    return Judgment(
        status=worst_status(a.status, b.status),
        author=author_of(item),
        author_b=author_of(item, 1),
        label=item.label if isinstance(item.label, str) else None,
        verdict=verdict,
        score_a=a.score,
        score_b=b.score,
        p_a=p_a,
        p_b=None if p_a is None else 1 - p_a,
        label_mass=label_mass,
        length_a=item.length(item.responses[0]),
        length_b=item.length(item.responses[1]),
        reply=a.reply,
        reply_b=b.reply,
        error=a.error or b.error,
        call=a.call,
        call_b=b.call,
        usage=a.usage.plus(b.usage),
    )
