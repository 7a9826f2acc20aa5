"""The rows that a reader should see: confident mistakes, order flips and missing verdicts."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np

from evalcluster.analysis.results import CellResult
from evalcluster.benchmarks.scoring import reference_texts
from evalcluster.items import Item
from evalcluster.judgments import TIE, A, B
from evalcluster.metrics.error_cases import error_cases
from evalcluster.reporting.html.view import BenchmarkView
from evalcluster.store.calls import CallStore
from evalcluster.store.inputs import ItemsByBenchmark

Row = dict[str, Any]

# These keep a report of 600 cells small enough to send.
_BYTES = (500_000, 3_000_000)
_MOST_CASES = 6_000
_MOST_OF_A_KIND = 25
_LONGEST_TEXT = 12_000
_OPENING = 80


class _ErrorCase(NamedTuple):
    view: BenchmarkView
    outcome: CellResult
    kind: str
    rows: list[Row]


class Evidence(NamedTuple):
    #: Each names its texts by their positions, since many judges are sent one prompt.
    cases: list[dict[str, Any]]
    texts: list[str]


def evidence(
    views: Sequence[BenchmarkView], items: ItemsByBenchmark, call_store: CallStore, room: int
) -> Evidence:
    """Every judge's worst case of each kind, then its second worst, while there is room."""
    judges = [(view, outcome) for view in views for outcome in view.finished]
    each = int(np.clip(_MOST_CASES // (3 * len(judges) or 1), 1, _MOST_OF_A_KIND))
    queues = [queue for view, outcome in judges for queue in _queues(view, outcome, each)]
    cases = [case for case in chain.from_iterable(zip_longest(*queues)) if case]
    requests = _requests(cases, call_store)

    by_id = {name: {item.id: item for item in listed} for name, listed in items.items()}
    texts: dict[str, int] = {}
    found, room = [], np.clip(room, *_BYTES)
    for case in cases:
        # Two candidates that were compared are no item, but both have the first one's prompt.
        row, of_benchmark = case.rows[0], by_id[case.outcome.cell.key.benchmark]
        item = of_benchmark.get(row["id"]) or of_benchmark[row["candidate"]]
        parts = [(head, _elided(text)) for head, text in _parts(case, item, requests)]
        size = 600 + sum(len(text.encode()) for _, text in parts if text not in texts)
        if size <= room:
            room -= size
            about = {"benchmark": case.view.title, "judge": str(case.view.name(case.outcome))}
            about |= {"kind": case.kind, "id": row["id"], "summary": _summary(case)}
            about["opening"] = item.prompt[:_OPENING]
            numbered = [(head, texts.setdefault(text, len(texts))) for head, text in parts]
            found.append({**about, "parts": numbered})
    return Evidence(found, list(texts))


def _queues(view: BenchmarkView, outcome: CellResult, most: int) -> Iterator[list[_ErrorCase]]:
    for kind, found in error_cases(outcome.rows, outcome.cell.family).items():
        yield [
            # Not `take`, which would first copy the whole table.
            _ErrorCase(
                view, outcome, kind, [outcome.judgments[n : n + 1].to_pylist()[0] for n in rows]
            )
            for rows in found[:most]
        ]


def _requests(cases: Sequence[_ErrorCase], call_store: CallStore) -> dict[str, Row]:
    """By key, which names a request whatever its model."""
    models = {case.outcome.cell.model.fingerprint: case.outcome.cell.model for case in cases}
    wanted: dict[str, set[str]] = {fingerprint: set() for fingerprint in models}
    for case in cases:
        calls = (row[column] for row in case.rows for column in ("call", "call_b"))
        wanted[case.outcome.cell.model.fingerprint].update(filter(None, calls))
    found: dict[str, Row] = {}
    for fingerprint, keys in wanted.items():
        found |= call_store.requests(models[fingerprint], keys - found.keys())
    return found


def _summary(case: _ErrorCase) -> str:
    first, *second = case.rows
    if second:
        once, again = (_chose(row, row["verdict"]) for row in case.rows)
        twice = f"{once} both times" if once == again else f"{once}, and then {again}"
        return f"It chose {twice}, with the two swapped."
    label = _chose(first, first["label"]) if first["label"] else _number(first["rating"])
    said = "It gave no verdict"
    if first["status"] == "ok":
        said = (
            f"Its verdict is {_chose(first, first['verdict'])}" if first["verdict"] else "It scored"
        )
        said += f" {_number(first['score'])}" * (not first["verdict"])
        if chances := _chances(first):
            said += f", {max(chances.values()):.0%} sure"
    return f"{said}. The label is {label}." if label else f"{said}."


def _parts(case: _ErrorCase, item: Item, requests: dict[str, Row]) -> Iterator[tuple[str, str]]:
    recorded = case.outcome.cell.recorded
    for row in case.rows:
        order = f" ({'swapped' if row['swapped'] else 'first order'})" * (len(case.rows) > 1)
        if recorded:
            yield f"The item{order}. Its prompt was not recorded", _as_text(item, row)
        scores = (
            [row["score_a"], row["score_b"]]
            if row["swapped"] is None and row["length_b"] is not None
            else [row["score"]]
        )
        for suffix, score, name in zip(("", "_b"), scores, (A, B), strict=False):
            which = order + f" for response {name}" * (len(scores) > 1)
            if request := requests.get(row[f"call{suffix}"]):
                yield f"Prompt as sent{which}", _as_sent(request)
            yield f"Raw reply{which}", _reply(row, row[f"reply{suffix}"], score)
    if not item.responses:
        yield "Gold answers", "\n".join(reference_texts(item)) or "(unanswerable)"
    elif len(case.rows) > 1 and (label := case.rows[0]["label"]):
        yield "Label", f"In the first order: {_chose(case.rows[0], label)}."


def _chose(row: Row, verdict: str) -> str:
    """In the judge's own terms, which are those of the prompt beside it."""
    if verdict not in (A, B):
        return "a tie" if verdict == TIE else verdict
    if row["swapped"] is None:
        return f"response {verdict}"
    return "the first response" if (verdict == A) != row["swapped"] else "the second response"


def _chances(row: Row) -> dict[str, float]:
    if row["p_pass"] is not None:
        return {"pass": row["p_pass"], "fail": 1 - row["p_pass"]}
    columns = {A: "p_a", B: "p_b", TIE: "p_tie"}
    return {_chose(row, v): row[column] for v, column in columns.items() if row[column] is not None}


def _reply(row: Row, text: str | None, score: float | None) -> str:
    if text is not None:
        return text or "(empty)"
    if row["label_mass"] is not None and (chances := _chances(row)):
        return "No text. Probabilities: " + ", ".join(
            f"{v} {p:.3f}" for v, p in sorted(chances.items())
        )
    return f"No text. Score: {_number(score) or 'none'}"


def _as_sent(request: Row) -> str:
    turns = [
        *request["messages"],
        *([("assistant", request["lead"])] if request.get("lead") else []),
    ]
    return "\n\n".join(f"[{role}]\n{content}" for role, content in turns)


def _as_text(item: Item, row: Row) -> str:
    responses = item.responses[:: -1 if row["swapped"] else 1] or (row["answer"] or "",)
    names = (
        ("first response", "second response")
        if row["swapped"] is not None
        else ("response A", "response B")
    )
    parts = {"passage": item.context, "prompt": item.prompt}
    parts |= dict(zip(names if len(responses) == 2 else ("response",), responses, strict=True))
    return "\n\n".join(
        f"[{name}]\n{text}" for name, text in parts.items() if text or name != "passage"
    )


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3g}"


def _elided(text: str) -> str:
    if len(text) <= _LONGEST_TEXT:
        return text
    half, cut = _LONGEST_TEXT // 2, len(text) - _LONGEST_TEXT
    return f"{text[:half]}\n\n[... {cut:,} characters are in the store alone ...]\n\n{text[-half:]}"
