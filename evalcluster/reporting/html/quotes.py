"""This module copies items, replies and prompts into report.html, and counts the room they take."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from jinja2.utils import htmlsafe_json_dumps

from evalcluster.benchmarks.scoring import reference_texts
from evalcluster.items import Item
from evalcluster.judgments import FAIL, PASS, TIE, A, B
from evalcluster.reporting.html.verdict_grid import JudgeColumn, VerdictGrid
from evalcluster.store.calls import CallStore
from evalcluster.store.records import CellRecord

#: This dictionary is a row of judgments.parquet, by column.
_JudgmentRow = dict[str, Any]
#: A piece of a prompt is a position in the pool or, if it is -n, the nth text of the prompt's item.
_PromptPieces = tuple[int, ...]

# Without this limit, one item could take all of the page's room.
_LONGEST_TEXT = 200_000
_MOST_REPEATS_IN_PROMPT = 3
_BYTES_FOR_KEY = 12
_ITEM_COLUMNS = ("id", "candidate", "candidate_b", "answer")
_REPLY_COLUMNS = (
    *("verdict", "score", "stated_score", "threshold", "score_a", "score_b", "p_a", "p_b"),
    *("p_tie", "p_pass", "swapped", "length_a", "length_b", "reply", "reply_b", "call", "call_b"),
)


class QuotedItem(NamedTuple):
    """A quoted item is an item's id, and the heading and text of each of its parts."""

    id: str
    #: Both the heading and the text are positions in the pool.
    parts: list[tuple[int, int]]


class QuotedJudgment(NamedTuple):
    """A quoted judgment holds what a judge wrote about an item in one order, and what it was sent.

    Its lists have two entries if the judge scored a pair's responses separately, and otherwise one.
    """

    #: This phrase gives the judge's scores or its probability, if it has any.
    figures: str
    #: The higher this number is, the surer the judge was.
    confidence: float
    #: Each reply is a position in the pool, or None if the judge wrote no text.
    replies: list[int | None]
    #: Each prompt is a position in the pool, or None if it is not in the page.
    prompts: list[int | None]


def size_in_page(value: object) -> int:
    """Return the bytes that a value takes in the page's JSON, where each "<" takes six."""
    return len(htmlsafe_json_dumps(value, ensure_ascii=False, separators=(",", ":")).encode()) + 1


class TextPool:
    """A text pool holds each of the page's texts once, and counts the bytes that are left."""

    def __init__(self, room: int) -> None:
        self.room = room
        self.positions: dict[str | _PromptPieces, int] = {}

    def add(self, text: str | _PromptPieces) -> int:
        """Return the position of a text, or of a prompt's pieces, after adding it if it is new."""
        if isinstance(text, str) and len(text) > _LONGEST_TEXT:
            half, cut = _LONGEST_TEXT // 2, len(text) - _LONGEST_TEXT
            gap = f"[... {cut:,} characters are left out here. The run's folder has them ...]"
            text = f"{text[:half]}\n\n{gap}\n\n{text[-half:]}"
        if text not in self.positions:
            self.positions[text] = len(self.positions)
            self.room -= size_in_page(text)
        return self.positions[text]

    def checkpoint(self) -> tuple[int, int]:
        return len(self.positions), self.room

    def undo_if_full(self, checkpoint: tuple[int, int]) -> bool:
        """Return whether the room is overdrawn, and if so go back to `checkpoint`."""
        if self.room >= 0:
            return False
        count, self.room = checkpoint
        while len(self.positions) > count:
            self.positions.popitem()
        return True


class BenchmarkQuotes:
    """Benchmark quotes are the items and judgments of one grid that the page quotes."""

    def __init__(self, grid: VerdictGrid, items: Sequence[Item], pool: TextPool) -> None:
        #: The keys of these dictionaries are the positions of items in the grid.
        self.items: dict[int, QuotedItem] = {}
        self.judgments: dict[JudgeColumn, dict[int, list[QuotedJudgment | None]]] = {
            column: {} for column in grid.columns
        }
        #: Generated answers that are compared in pairs are kept only in the judges' prompts.
        self.answers_in_prompts = not items[0].responses and any(
            column.result.cell.family == "pairwise" for column in grid.columns
        )
        #: This many bytes have been set aside for those prompts.
        self.reserved = 0
        self._source, self._pool = items, pool
        self._tables = {
            column: {name: column.result.judgments[name] for name in _ITEM_COLUMNS + _REPLY_COLUMNS}
            for column in grid.columns
        }
        self._texts: dict[int, list[str]] = {}
        self._prompts: dict[tuple[int, str], int] = {}

    def quote(self, item: int, columns: Iterable[JudgeColumn]) -> bool:
        """Quote an item with these judges' replies to it, or return False if they do not fit."""
        pool, checkpoint = self._pool, self._pool.checkpoint()
        quoted, texts = self.items.get(item), self._texts.get(item, [])
        if quoted is None:
            column = next(one for one in self._tables if one.rows[0, item] >= 0)
            row = self._row(column, column.rows[0, item], _ITEM_COLUMNS)
            parts = dict(item_parts(item_of(row, self._find), row["answer"]))
            name = row["id"]
            if row["candidate"] and name in self._position_by_id:
                name += f" ({' vs '.join(filter(None, (row['candidate'], row['candidate_b'])))})"
            quoted = QuotedItem(name, [(pool.add(a), pool.add(b)) for a, b in parts.items()])
            texts = list(parts.values())
            pool.room -= _BYTES_FOR_KEY + size_in_page(quoted)
        judged, reserved = {}, 0
        for column in dict.fromkeys(columns):
            if item not in self.judgments[column] and column.rows[0, item] >= 0:
                rows = [self._row(column, n) if n >= 0 else {} for n in column.rows[:, item]]
                cell = column.result.cell
                judged[column] = [_quoted_judgment(r, cell, pool) if r else None for r in rows]
                pool.room -= _BYTES_FOR_KEY + size_in_page(judged[column])
                if self.answers_in_prompts:
                    reserved += 3 * sum(
                        (r["length_a"] or 0) + (r["length_b"] or 0) for r in rows if r
                    )
        pool.room -= reserved
        if pool.undo_if_full(checkpoint):
            return False
        self.items[item], self._texts[item] = quoted, texts
        self.reserved += reserved
        for column, judgments in judged.items():
            self.judgments[column][item] = judgments
        return True

    def add_prompts(self, column: JudgeColumn, call_store: CallStore) -> bool:
        """Add the prompts of a judge's quoted judgments, or return False once one does not fit."""
        wanted = [
            (item, judgment.prompts, n, key)
            for item, judgments in self.judgments[column].items()
            for row, judgment in zip(column.rows[:, item], judgments, strict=True)
            if judgment and not column.result.cell.recorded
            for n, key in enumerate(self._row(column, row, ("call", "call_b")).values())
            if key
        ]
        # A request's key does not depend on the model, so another judge may have loaded it.
        keys = {key for item, _, _, key in wanted if (item, key) not in self._prompts}
        requests = call_store.requests(column.result.cell.fingerprint, keys)
        pool = self._pool
        for item, prompts, n, key in wanted:
            checkpoint, position = pool.checkpoint(), self._prompts.get((item, key))
            if position is None and key in requests:
                pieces = _split(_request_text(requests[key]), self._texts[item])
                position = pool.add(tuple(pool.add(x) if isinstance(x, str) else x for x in pieces))
            if position is not None:
                pool.room -= max(len(str(position)) - len("null"), 0)
                if pool.undo_if_full(checkpoint):
                    return False
                prompts[n] = self._prompts[item, key] = position
        return True

    @cached_property
    def _position_by_id(self) -> dict[str, int]:
        return {item.id: position for position, item in enumerate(self._source)}

    def _find(self, id: str) -> Item | None:
        return self._source[self._position_by_id[id]] if id in self._position_by_id else None

    def _row(
        self, column: JudgeColumn, row: int, names: Sequence[str] = _REPLY_COLUMNS
    ) -> _JudgmentRow:
        # Values are read singly, because `take` would first copy whole columns.
        table, row = self._tables[column], int(row)
        return {name: table[name][row].as_py() for name in names}


def item_of(row: _JudgmentRow, find: Callable[[str], Item | None]) -> Item:
    """Return the item that a row judges, given a function that finds an item by its id."""
    if item := find(row["id"]):
        return item
    a, b = find(row["candidate"]), find(row["candidate_b"])  # The row is a match between two items.
    assert a
    assert b
    return replace(a, responses=a.responses + b.responses)


def item_parts(item: Item, answer: str | None) -> Iterator[tuple[str, str]]:
    """Yield the heading and text of each part of an item, starting with its prompt."""
    if item.textless:
        yield from _known_parts(item)
        return
    yield "Prompt", item.prompt
    yield from (part for part in (("Passage", item.context), ("Rubric", item.rubric)) if part[1])
    headings = (f"Response {A}", f"Response {B}") if len(item.responses) > 1 else ("Response",)
    yield from zip(headings, item.responses, strict=False)
    if answer:
        yield "Answer", answer
    if item.references or not item.responses:
        yield "Gold answers", "\n".join(reference_texts(item)) or "(unanswerable)"


def _known_parts(item: Item) -> Iterator[tuple[str, str]]:
    """Yield what the data says of an item whose responses it does not have."""
    sides = (f"{A} is by ", f"{B} is by ") if len(item.responses) > 1 else ("It is by ",)
    authors = [f"{side}{name}." for side, name in zip(sides, item.authors, strict=False) if name]
    yield from (part for part in (("Prompt", item.prompt), ("Passage", item.context)) if part[1])
    missing = "The responses are" if len(item.responses) > 1 else "The response is"
    yield "What was judged", " ".join([f"{missing} not in the data.", *authors])


def _quoted_judgment(row: _JudgmentRow, cell: CellRecord, pool: TextPool) -> QuotedJudgment:
    scored_apart = row["swapped"] is None and (row["length_b"], row["reply_b"]) != (None, None)
    texts = [row["reply"], row["reply_b"]][: 1 + scored_apart]
    replies = [None if text is None else pool.add(text) for text in texts]
    figures, confidence = _figures(row, "fitted threshold" if cell.fits_threshold else "threshold")
    if figures and not cell.scoring.higher_is_better:
        figures += "; lower is better"
    return QuotedJudgment(figures, float(f"{confidence:.4g}"), replies, [None] * len(replies))


def _figures(row: _JudgmentRow, threshold_name: str) -> tuple[str, float]:
    """Return a phrase with a judgment's scores or its verdict's probability, and its confidence.

    The confidence is that probability, or the gap between a pair's two scores, or the gap between
    one score and the pass threshold.
    """
    a, b, score, stated = (row[name] for name in ("score_a", "score_b", "score", "stated_score"))
    threshold = row["threshold"]
    if a is not None and b is not None:
        return f"scores {a:.6g} for {A} and {b:.6g} for {B}", abs(a - b)
    if stated is not None and score is not None:
        phrase = f"score {stated:.6g}"
        if score != stated:
            phrase += f", or {score:.6g} when weighted by probability"
        if threshold is None:
            return phrase, 0
        return f"{phrase}; {threshold_name} {threshold:.6g}", min(abs(score - threshold), 1e300)
    if threshold is not None and (p_pass := row["p_pass"]) is not None:
        phrase = f"probability of a pass {p_pass:.6g}; threshold {threshold:.6g}"
        return phrase, abs(p_pass - threshold)
    chances = {A: row["p_a"], B: row["p_b"], TIE: row["p_tie"]}
    if row["p_pass"] is not None:
        chances = {PASS: row["p_pass"], FAIL: 1 - row["p_pass"]}
    chance = chances.get(row["verdict"])
    return ("", 0) if chance is None else (f"probability {chance:.1%}", chance)


def _request_text(request: dict[str, Any]) -> str:
    turns = list(request["messages"])
    if request.get("lead"):
        turns.append(("assistant", request["lead"]))
    return "\n\n".join(f"[{role}]\n{content}" for role, content in turns)


def _split(prompt: str, texts: Sequence[str]) -> list[str | int]:
    """Return a prompt in pieces, with -n in place of the nth of its item's texts.

    What is left is mostly the template, which the page then holds once for all items.
    """
    pieces: list[str | int] = [prompt]
    for n, text in sorted(enumerate(texts, 1), key=lambda entry: -len(entry[1])):
        if text and 0 < prompt.count(text) <= _MOST_REPEATS_IN_PROMPT:
            pieces = [
                part
                for piece in pieces
                for part in (_around(piece, text, -n) if isinstance(piece, str) else [piece])
            ]
    return pieces


def _around(piece: str, text: str, mark: int) -> list[str | int]:
    return [part for between in piece.split(text) for part in (mark, between) if part][1:]
