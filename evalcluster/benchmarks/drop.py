"""This module loads and scores DROP (Dua et al., 2019)."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from evalcluster.benchmarks.published import HubRow, PublishedBenchmark, as_tuple
from evalcluster.benchmarks.scoring import Score, best_score, without_articles, without_punctuation
from evalcluster.items import Item

_PARTS = ("number", "date", "spans")
_FORMATTED_NUMBER = re.compile(r"\$?(\d{1,3}(?:,\d{3})+|\d*)(\.\d+)? ?(?:%|percent)?")


class Drop(PublishedBenchmark):
    """DROP is a reading comprehension benchmark whose answers are numbers, dates or text spans.

    It has its own scorer, which compares numbers by value and accepts answers of several spans.
    """

    answer_hint = "Write numbers in digits, and separate several answers with semicolons."

    def rows(self, native: Any) -> Iterator[HubRow]:
        for section in native.values():
            for question in section["qa_pairs"]:
                answers = question.get("validated_answers", [])
                columns = {part: [answer[part] for answer in answers] for part in _PARTS}
                yield {**question, "passage": section["passage"], "validated_answers": columns}

    def item(self, row: HubRow) -> Item:
        main = _gold(*(row["answer"][part] for part in _PARTS))
        validated = zip(*(row["validated_answers"][part] for part in _PARTS), strict=True)
        golds = [main, *(_gold(*parts) for parts in validated)]
        golds = [(kind, spans) for kind, spans in golds if spans[0].strip()]
        return Item(
            id=row["query_id"],
            prompt=row["question"],
            context=row["passage"].strip(),
            references=tuple(dict.fromkeys(spans for _, spans in golds)),
            slices={"answer_type": golds[0][0] if golds else "none"},
        )

    def prediction(self, answer: str, item: Item) -> str:
        """Strip currency signs, percent signs and thousands separators from a numeric answer.

        DROP's gold numbers are bare, and its official scorer would read "12.5%" as 125.
        """
        number = _FORMATTED_NUMBER.fullmatch(answer)
        if number and item.slices.get("answer_type") == "number":
            return number[1].replace(",", "") + (number[2] or "")
        return answer

    def score(self, answer: str, item: Item) -> Score:
        spans = [span.strip() for span in answer.split(";") if span.strip()]
        return score_spans(spans or [""], item)


def score_spans(spans: Sequence[str], item: Item) -> Score:
    """Return DROP's exact match and F1 for an answer's spans, against the best reference."""
    golds = [[gold] if isinstance(gold, str) else gold for gold in item.references]
    given = [_tokens(span) for span in spans]
    return best_score([Score(0.0, 0.0), *(_compare(given, [_tokens(s) for s in g]) for g in golds)])


def _gold(number: str, date: HubRow, spans: list[str]) -> tuple[str, tuple[str, ...]]:
    """Return the type and the texts of one gold answer, from the three fields that DROP gives it.

    The type is "number", "span", "spans" or "date". Only "spans" has more than one text.
    """
    if number != "":
        return "number", (str(number),)
    if spans:
        return "span" if len(spans) == 1 else "spans", as_tuple(spans)
    return "date", (f"{date['day']} {date['month']} {date['year']}".strip(),)


def _compare(given: list[tuple[str, ...]], gold: list[tuple[str, ...]]) -> Score:
    from scipy.optimize import linear_sum_assignment

    exact = set(given) == set(gold) and len(given) == len(gold)
    f1 = np.array([[_span_f1(set(span), set(wanted)) for span in given] for wanted in gold])
    matched = f1[linear_sum_assignment(f1, maximize=True)].sum()
    return Score(float(exact), float(np.round(matched / max(len(given), len(gold)), 2)))


def _span_f1(given: set[str], gold: set[str]) -> float:
    numbers = set(filter(_is_number, gold))
    if numbers and not numbers & given:
        return 0.0
    precision = len(given & gold) / len(given) if given else 1.0
    recall = len(given & gold) / len(gold) if gold else 1.0
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _tokens(span: str) -> tuple[str, ...]:
    tokens: list[str] = []
    for token in re.split("[ -]", span.lower()):
        bare = token if _is_number(token) else without_punctuation(token)
        tokens += without_articles(str(float(bare)) if _is_number(bare) else bare).split()
    return tuple(tokens)


def _is_number(token: str) -> bool:
    try:
        float(token)
    except ValueError:
        return False
    return True
