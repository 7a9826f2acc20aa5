"""This module picks the examples of judges' errors that report.html quotes.

There are three kinds: wrong verdicts or scores, verdicts that change when a pair's responses are
swapped (order flips), and replies without a verdict.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any, NamedTuple, TypedDict

import numpy as np

from evalcluster.analysis.results import CellResult
from evalcluster.benchmarks.scoring import reference_texts
from evalcluster.items import Item
from evalcluster.judgments import TIE, A, B
from evalcluster.metrics.error_cases import error_cases
from evalcluster.reporting.html.view import BenchmarkReportView
from evalcluster.store.calls import CallStore
from evalcluster.store.inputs import ItemsByBenchmark

#: These dictionaries are a row of judgments.parquet and a stored request, by field.
_JudgmentRow = dict[str, Any]
_StoredRequest = dict[str, Any]

# These limits keep a report of 600 cells small enough to send.
_LEAST_BYTES, _MOST_BYTES = 500_000, 3_000_000
_MOST_CASES = 6_000
_MOST_OF_A_KIND = 25
_LONGEST_TEXT = 12_000
_LONGEST_OPENING = 80
_BYTES_BESIDE_TEXTS = 600


class _JudgeErrorCase(NamedTuple):
    """A judge error case is one instance of a judge going wrong, which the report may quote.

    `rows` has one judgment if the verdict or score was wrong or missing. If the verdict changed
    when a pair's responses were swapped, it has two judgments, one for each order.
    """

    view: BenchmarkReportView
    result: CellResult
    kind: str
    rows: list[_JudgmentRow]


class JudgeErrorExample(TypedDict):
    """A judge error example is one error of a judge, in the form that report.html displays.

    It is embedded in the page as data, which the page's script (report.js) renders.
    """

    benchmark: str
    judge: str
    kind: str
    id: str
    summary: str
    #: The opening is the start of the item's prompt.
    opening: str
    #: Each part is a heading, and the position of its text in the list of all texts.
    parts: list[tuple[str, int]]


class JudgeErrorExampleSet(TypedDict):
    """A judge error example set holds the report's examples of errors, and the texts they quote.

    An example refers to a text by its index in `texts`. Each text is thus stored only once, which
    saves space because many judges are sent the same prompt.
    """

    cases: list[JudgeErrorExample]
    texts: list[str]


def error_examples(
    views: Sequence[BenchmarkReportView], items: ItemsByBenchmark, call_store: CallStore, room: int
) -> JudgeErrorExampleSet:
    """Return as many examples of the judges' errors as fit in about `room` bytes of report.html.

    `room` is first clamped to between 0.5 MB and 3 MB. The kinds of error are a wrong verdict or
    score, a verdict that changes when a pair's responses are swapped, and a missing verdict.

    So that all judges share the space, every judge's worst error of each kind is taken first, then
    every judge's second worst, and so on. An error is worse if the judge was more confident of it
    or, on ratings, if the score is further from the label.
    """
    judges = [(view, result) for view in views for result in view.finished]
    most = int(np.clip(_MOST_CASES // (3 * len(judges) or 1), 1, _MOST_OF_A_KIND))
    by_kind = [cases for view, result in judges for cases in _cases_by_kind(view, result, most)]
    cases = [case for case in chain.from_iterable(zip_longest(*by_kind)) if case]
    requests = _stored_requests(cases, call_store)

    ids = {case.rows[0][column] for case in cases for column in ("id", "candidate")}
    by_id = {name: {i.id: i for i in listed if i.id in ids} for name, listed in items.items()}
    texts: dict[str, int] = {}
    examples, room = [], np.clip(room, _LEAST_BYTES, _MOST_BYTES)
    for case in cases:
        row, benchmark_items = case.rows[0], by_id[case.result.cell.key.benchmark]
        # A match between two candidates is not an item, but it has its first candidate's prompt.
        item = benchmark_items.get(row["id"]) or benchmark_items[row["candidate"]]
        parts = [(heading, _shortened(text)) for heading, text in _parts(case, item, requests)]
        new_texts = (text for _, text in parts if text not in texts)
        size = _BYTES_BESIDE_TEXTS + sum(len(text.encode()) for text in new_texts)
        if size <= room:
            room -= size
            example = JudgeErrorExample(
                benchmark=case.view.title,
                judge=str(case.view.name(case.result)),
                kind=case.kind,
                id=row["id"],
                summary=_summary(case),
                opening=item.prompt[:_LONGEST_OPENING],
                parts=[(heading, texts.setdefault(text, len(texts))) for heading, text in parts],
            )
            examples.append(example)
    return JudgeErrorExampleSet(cases=examples, texts=list(texts))


def _cases_by_kind(
    view: BenchmarkReportView, result: CellResult, most: int
) -> Iterator[list[_JudgeErrorCase]]:
    """Yield, for each kind of error, a list of up to `most` of a cell's errors, worst first.

    The kinds are a wrong verdict or score, a verdict that changes when a pair is swapped, and a
    missing verdict.
    """
    for kind, cases in error_cases(result.rows, result.cell.family, most).items():
        # Rows are sliced out singly, because `take` would first copy the whole table.
        yield [
            _JudgeErrorCase(
                view, result, kind, [result.judgments[n : n + 1].to_pylist()[0] for n in rows]
            )
            for rows in cases
        ]


def _stored_requests(
    cases: Sequence[_JudgeErrorCase], call_store: CallStore
) -> dict[str, _StoredRequest]:
    """Return the model requests behind these error cases, loaded from the store, by request key.

    A request's key is a hash of its content, and does not depend on the model. One dictionary
    therefore serves all models, and a request that was sent to several is loaded only once.
    """
    wanted: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        calls = (row[column] for row in case.rows for column in ("call", "call_b"))
        wanted[case.result.cell.fingerprint].update(filter(None, calls))
    found: dict[str, _StoredRequest] = {}
    for fingerprint, keys in wanted.items():
        found |= call_store.requests(fingerprint, keys - found.keys())
    return found


def _summary(case: _JudgeErrorCase) -> str:
    """Return a sentence or two that state what the judge said about an item, and the item's label.

    If the error is that the verdict changed when a pair's responses were swapped, the text states
    the verdict in each order instead.
    """
    if len(case.rows) > 1:
        before, after = (_verdict_in_words(row, row["verdict"]) for row in case.rows)
        if before == after:
            return f"The judge chose {before} both times, though the two were swapped."
        return f"The judge chose {before}, and then {after} once the two were swapped."
    [row] = case.rows
    text = "The judge gave no verdict"
    if row["status"] == "ok":
        if row["verdict"]:
            text = f"The verdict is {_verdict_in_words(row, row['verdict'])}"
        else:
            text = f"The score is {_number(row['score'])}"
        if probabilities := _probabilities(row):
            text += f", with {max(probabilities.values()):.0%} confidence"
    label = _verdict_in_words(row, row["label"]) if row["label"] else _number(row["rating"])
    return f"{text}. The label is {label}." if label else f"{text}."


def _parts(
    case: _JudgeErrorCase, item: Item, requests: dict[str, _StoredRequest]
) -> Iterator[tuple[str, str]]:
    """Yield the heading and text of each block that the report shows for one error of a judge.

    The blocks are each prompt as it was sent and each raw reply, followed where relevant by the
    gold answers or the label.
    """
    for row in case.rows:
        order = ""
        if len(case.rows) > 1:
            order = " (swapped)" if row["swapped"] else " (first order)"
        if case.result.cell.recorded:
            yield f"The item{order}. The judge's prompt was not recorded", _item_text(item, row)
        if row["swapped"] is None and row["length_b"] is not None:
            calls = [
                (f"{order} for response {A}", row["call"], row["reply"], row["score_a"]),
                (f"{order} for response {B}", row["call_b"], row["reply_b"], row["score_b"]),
            ]
        else:
            calls = [(order, row["call"], row["reply"], row["score"])]
        for which, key, reply, score in calls:
            if request := requests.get(key):
                yield f"Prompt as sent{which}", _request_text(request)
            yield f"Raw reply{which}", _reply_text(row, reply, score)
    if not item.responses:
        yield "Gold answers", "\n".join(reference_texts(item)) or "(unanswerable)"
    elif len(case.rows) > 1 and (label := case.rows[0]["label"]):
        yield "Label", f"In the first order, the label is {_verdict_in_words(case.rows[0], label)}."


def _verdict_in_words(row: _JudgmentRow, verdict: str) -> str:
    """Return a verdict or a label as a phrase, such as "a tie" or "the first response".

    The verdicts A and B refer to a pair's original order, but the phrase refers to the order that
    the judge saw in the judgment `row`. So A becomes "the second response" if the pair was swapped.
    If the judge scored the two responses separately, there was no order, and A becomes "response
    A".
    """
    if verdict not in (A, B):
        return "a tie" if verdict == TIE else verdict
    if row["swapped"] is None:
        return f"response {verdict}"
    return "the first response" if (verdict == A) != row["swapped"] else "the second response"


def _probabilities(row: _JudgmentRow) -> dict[str, float]:
    """Return the judge's probability for each verdict, keyed by a phrase such as "a tie"."""
    if row["p_pass"] is not None:
        return {"pass": row["p_pass"], "fail": 1 - row["p_pass"]}
    return {
        _verdict_in_words(row, verdict): row[column]
        for verdict, column in ((A, "p_a"), (B, "p_b"), (TIE, "p_tie"))
        if row[column] is not None
    }


def _reply_text(row: _JudgmentRow, text: str | None, score: float | None) -> str:
    if text is not None:
        return text or "(empty)"
    if row["label_mass"] is not None and (probabilities := _probabilities(row)):
        listed = ", ".join(f"{p:.3f} for {name}" for name, p in sorted(probabilities.items()))
        return f"The judge wrote no text. Its probabilities are {listed}."
    if score is None:
        return "The judge gave no text and no score."
    return f"The judge wrote no text. Its score is {_number(score)}."


def _request_text(request: _StoredRequest) -> str:
    turns = list(request["messages"])
    if request.get("lead"):
        turns.append(("assistant", request["lead"]))
    return "\n\n".join(f"[{role}]\n{content}" for role, content in turns)


def _item_text(item: Item, row: _JudgmentRow) -> str:
    """Return an item's passage, prompt and responses as one text, each under a heading.

    A pair's responses are in the order in which the judge saw them for the judgment `row`.
    """
    responses = item.responses[::-1] if row["swapped"] else item.responses
    parts = {"passage": item.context} if item.context else {}
    parts["prompt"] = item.prompt
    if len(responses) < 2:
        parts["response"] = responses[0] if responses else row["answer"] or ""
    elif row["swapped"] is None:
        parts["response A"], parts["response B"] = responses
    else:
        parts["first response"], parts["second response"] = responses
    return "\n\n".join(f"[{name}]\n{text}" for name, text in parts.items())


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3g}"


def _shortened(text: str) -> str:
    """Cut the middle out of a text that is too long to quote whole."""
    if len(text) <= _LONGEST_TEXT:
        return text
    half, cut = _LONGEST_TEXT // 2, len(text) - _LONGEST_TEXT
    return f"{text[:half]}\n\n[... {cut:,} characters are only in the store ...]\n\n{text[-half:]}"
