"""This module defines a judgment, and the table of judgments that all metrics are computed from."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from evalcluster.calls import Status

A, B, TIE = "A", "B", "tie"
PASS, FAIL = "pass", "fail"

#: These words stand for each verdict, both in a table's labels and in a pattern's group.
VERDICT_WORDS = {
    A: ("a", "a>b", "a>>b", "first", "left", "response 1"),
    B: ("b", "b>a", "b>>a", "second", "right", "response 2"),
    TIE: ("a=b", "draw", "equal", "same", "both", "neither"),
    PASS: ("yes", "true", "y", "good"),
    FAIL: ("no", "false", "n", "bad", "wrong"),
}

# These messages explain a row whose status is `error` although no call failed. A rerun would not
# fix such a row.
NO_LABEL = "The oracle gave no verdict."
NO_ANSWER = "Its author gave no answer."


class CallUsage(NamedTuple):
    """Call usage is the tokens, time and money that a judge's calls took. None means unknown.

    It does not include the calls to other models, such as an oracle.
    """

    prompt_tokens: float | None = None
    reply_tokens: float | None = None
    seconds: float | None = None
    cost: float | None = None

    def plus(self, other: "CallUsage") -> "CallUsage":
        """Return the sum of two usages. An amount that is unknown in either stays unknown."""
        pairs = zip(self, other, strict=True)
        return CallUsage(*(None if a is None or b is None else a + b for a, b in pairs))


# The class is not frozen, because a frozen one takes six times as long to construct.
@dataclass(slots=True, kw_only=True)
class Judgment:
    """A judgment is one judge's result on one item, and becomes one row of the judgments table.

    In every field, A is the response that the item lists first and B is the other, even if the
    judge was shown them in the swapped order.
    """

    status: Status
    candidate: str | None = None
    candidate_b: str | None = None
    author: str | None = None
    author_b: str | None = None
    changed: str | None = None
    arm: str | None = None
    label: str | None = None
    rating: float | None = None
    worth_a: float | None = None
    worth_b: float | None = None
    verdict: str | None = None
    score: float | None = None
    stated_score: float | None = None
    score_a: float | None = None
    score_b: float | None = None
    p_a: float | None = None
    p_b: float | None = None
    p_tie: float | None = None
    p_pass: float | None = None
    label_mass: float | None = None
    swapped: bool | None = None
    length_a: int | None = None
    length_b: int | None = None
    answer: str | None = None
    answer_cut_off: bool | None = None
    exact_match: float | None = None
    f1: float | None = None
    contains_reference: bool | None = None
    decoy_verdict: str | None = None
    withheld_verdict: str | None = None
    generation_attention: tuple[tuple[float, ...], ...] | None = None
    evaluation_attention: tuple[tuple[float, ...], ...] | None = None
    generation_tokens: tuple[int, ...] | None = None
    evaluation_tokens: tuple[int, ...] | None = None
    reply: str | None = None
    reply_b: str | None = None
    error: str | None = None
    call: str | None = None
    call_b: str | None = None
    usage: CallUsage = field(default_factory=CallUsage)


def _columns(kind: pa.DataType, *names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, kind) for name in names]


CELL_FIELDS = _columns(pa.string(), "model", "benchmark", "mode", "variant")
#: This column comes last in the tables that version 0.1.0 wrote without it.
CRITERION_FIELD = ("criterion", pa.string())

JUDGMENTS = pa.schema(
    [
        *CELL_FIELDS,
        *_columns(pa.string(), "id", "group", "candidate_set", "parallel_id"),
        ("slices", pa.list_(pa.string())),
        *_columns(pa.string(), "candidate", "candidate_b", "author", "author_b", "changed", "arm"),
        *_columns(pa.string(), "status", "label", "raters", "verdict"),
        *_columns(pa.float64(), "rating", "worth_a", "worth_b"),
        *_columns(pa.float64(), "score", "stated_score", "threshold", "score_a", "score_b"),
        *_columns(pa.float64(), "p_a", "p_b", "p_tie", "p_pass", "label_mass"),
        ("swapped", pa.bool_()),
        *_columns(pa.int64(), "length_a", "length_b"),
        ("answer", pa.string()),
        ("answer_cut_off", pa.bool_()),
        *_columns(pa.float64(), "exact_match", "f1"),
        ("contains_reference", pa.bool_()),
        *_columns(pa.string(), "decoy_verdict", "withheld_verdict"),
        *_columns(pa.list_(pa.list_(pa.float64())), "generation_attention", "evaluation_attention"),
        *_columns(pa.list_(pa.int64()), "generation_tokens", "evaluation_tokens"),
        *_columns(pa.int64(), "prompt_tokens", "reply_tokens"),
        *_columns(pa.float64(), "seconds", "cost"),
        *_columns(pa.string(), "reply", "reply_b", "error", "call", "call_b"),
        ("draw_chance", pa.float64()),
        CRITERION_FIELD,
    ]
)
