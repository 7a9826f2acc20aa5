"""This module lines up a benchmark's judges item by item, in a form small enough for report.html.

The page holds every verdict, though it may quote only some texts, so all of its counts are exact.
"""

import base64
import json
import math
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalcluster.analysis.results import CellResult
from evalcluster.calls import Status
from evalcluster.judgments import FAIL, PASS, TIE, A, B
from evalcluster.metrics.error_cases import error_cases, row_credits, scores_as_ratings
from evalcluster.metrics.frame import ITEM_KEY
from evalcluster.metrics.stats.bootstrap import Floats, Mask

Indices = NDArray[np.integer]

# Two cells judged the same thing only if any generated answer and its label are the same too.
_SAME_ITEM = (*ITEM_KEY, "answer", "label")
_VERDICTS = (A, B, TIE, PASS, FAIL)


class PackedColumn(TypedDict):
    """A packed column gives each item of a grid a value, by its position in a list of values.

    Both fields are compressed with zlib, and then written in base 64.
    """

    #: These are the distinct values, as a JSON list.
    values: str
    #: These are little-endian unsigned integers, all of one width.
    codes: str


class JudgmentOutcome(TypedDict):
    """A judgment outcome is what the page knows about a judgment, whether or not it quotes it."""

    status: str
    #: On ratings this is the score, rounded, on the labels' scale.
    verdict: str | float | None
    #: This is what the judgment adds to accuracy, if it has a label and is counted.
    credit: float | None
    counted: bool
    #: These are the kinds of error, as `error_cases` names them.
    errors: list[str]


@dataclass(frozen=True, eq=False)
class JudgeColumn:
    """A judge column holds one cell's judgments, by the items of a grid."""

    result: CellResult
    #: For each order and item, this is the judgment's row in the cell's table, or -1 for none.
    rows: Indices
    #: The value of an item is a list with an outcome, or None, for each order.
    packed: PackedColumn
    #: Each kind of error has a mask of the items on which the judge made it.
    errors: dict[str, Mask]

    @property
    def wrong(self) -> Mask:
        """Return a mask of the items with an error of any kind."""
        return np.asarray(np.any(list(self.errors.values()), axis=0))


class VerdictGrid:
    """A verdict grid has a row for each item that any of some cells judged, and a column for each.

    An item here is one thing to judge, so each generated answer and each pair of candidates is one.
    The items are shuffled, which makes the first few of any selection a uniform sample of it.
    """

    def __init__(self, results: Sequence[CellResult], seed: int) -> None:
        self.columns: list[JudgeColumn] = []
        self._results = results
        # Most cells have the same rows in the same order, and then share one array of positions.
        layouts: list[tuple[pa.Array, CellResult]] = []
        alike: dict[CellResult, CellResult] = {}
        for result in results:
            keys = result.rows.key(_SAME_ITEM)
            alike[result] = next((one for seen, one in layouts if seen.equals(keys)), result)
            if alike[result] is result:
                layouts.append((keys, result))
        items = pa.chunked_array([keys for keys, _ in layouts]).unique().sort()
        items = items.take(np.random.default_rng(seed).permutation(len(items)))
        self.size = len(items)
        self._layouts = {one: _rows_by_item(one, keys, items) for keys, one in layouts}
        self._rows = {result: self._layouts[one] for result, one in alike.items()}
        self._lowest, self._highest = np.full((2, self.size), np.nan)

    @cached_property
    def compares_scores(self) -> bool:
        """Return whether the judges are compared by their scores, and not by their verdicts."""
        return any(
            one.cell.family == "ratings" and (one.cell.gives_scores or one.rows.labelled.any())
            for one in self._results
        )

    @cached_property
    def tolerance(self) -> float:
        """Return how far apart two scores may be and still agree: half a standard deviation.

        That is of the labels or, if they do not vary, of all the judges' scores.
        """
        if not self.compares_scores:
            return 0
        spread = _spread([self._ratings]) or _spread(map(self._scores, self._results)) or 1
        return float(f"{spread / 2:.2g}")

    @property
    def decimals(self) -> int:
        """Return the number of decimals to which scores are rounded."""
        return -math.floor(math.log10((self.tolerance or 1) / 2.5))

    @property
    def contested(self) -> Mask:
        """Return a mask of the items on which any column has an error, or any two disagree."""
        differ = self._highest - self._lowest > self.tolerance
        return np.asarray(np.any([differ, *(column.wrong for column in self.columns)], axis=0))

    @cached_property
    def slices(self) -> dict[str, tuple[list[str], Indices]]:
        """Return each slice name's values, and each item's position among them, or -1 for none."""
        listed: dict[str, set[str]] = {}
        for result in self._layouts:
            for name, by_value in result.rows.slices.items():
                listed.setdefault(name, set()).update(by_value)
        found = {name: (sorted(values), np.full(self.size, -1)) for name, values in listed.items()}
        for result, rows in self._layouts.items():
            for name, by_value in result.rows.slices.items():
                values, codes = found[name]
                for value, members in by_value.items():
                    codes[_any_order(members, rows)] = values.index(value)
        return found

    def labels(self) -> PackedColumn:
        """Return each item's label or rating, which is None if it has neither."""
        if self.compares_scores:
            numbers = self._ratings.round(self.decimals + 2)
        else:
            numbers = self._by_item(_numbered(one.rows.text("label")) for one in self._layouts)
        values, codes = np.unique(numbers, return_inverse=True)
        return packed(list(map(self._verdict, values)), codes)

    def add_column(self, result: CellResult) -> JudgeColumn:
        """Work out a cell's column, and add it to `columns`."""
        frame, family, rows = result.rows, result.cell.family, self._rows[result]
        if self.compares_scores:
            said = self._scores(result).round(self.decimals)
        else:
            said = np.where(frame.parsed, _numbered(frame.text("verdict")), np.nan)
        credit, errors = row_credits(frame, family), error_cases(frame, family)
        # A score that no threshold turned into a verdict is in no metric of verdicts.
        counted = frame.counted & ~(frame.parsed & np.isnan(said))

        def outcome(row: int) -> JudgmentOutcome:
            return JudgmentOutcome(
                status=str(frame.status[row]),
                verdict=self._verdict(said[row]),
                credit=None if np.isnan(credit[row]) else float(credit[row]),
                counted=bool(counted[row]),
                errors=[kind for kind, found in errors.items() if found[row]],
            )

        flags = [counted, *errors.values(), *(frame.status == status for status in Status)]
        bits = sum(flag.astype(np.int64) << n for n, flag in enumerate(flags))
        examples, by_row = _distinct([said, credit, np.asarray(bits)])
        outcomes = [*map(outcome, examples), None]
        by_order = np.append(by_row, -1)[rows]
        examples, codes = _distinct(list(by_order))
        values = [[outcomes[code] for code in by_order[:, item]] for item in examples]

        for order in np.append(said, np.nan)[rows]:
            self._lowest = np.fmin(self._lowest, order)
            self._highest = np.fmax(self._highest, order)
        by_item = {kind: _any_order(found, rows) for kind, found in errors.items()}
        self.columns.append(JudgeColumn(result, rows, packed(values, codes), by_item))
        return self.columns[-1]

    @cached_property
    def has_ratings(self) -> bool:
        return not np.isnan(self._ratings).all()

    @cached_property
    def _keeps_own_scale(self) -> bool:
        """Return whether the judges share a scale, and there are no labels to map it to."""
        scales = {one.cell.scoring.judge_scale for one in self._results}
        directions = {one.cell.scoring.higher_is_better for one in self._results}
        return len(scales) == len(directions) == 1 and None not in scales and not self.has_ratings

    @cached_property
    def _ratings(self) -> Floats:
        return self._by_item(one.rows.numbers("rating") for one in self._layouts)

    def _scores(self, result: CellResult) -> Floats:
        rows = result.rows
        if self._keeps_own_scale:
            return np.where(rows.parsed, rows.own_numbers("score"), np.nan)
        return scores_as_ratings(rows)

    def _by_item(self, by_layout: Iterable[Floats]) -> Floats:
        found = np.full(self.size, np.nan)
        for values, rows in zip(by_layout, self._layouts.values(), strict=True):
            found = np.fmax(found, np.append(values, np.nan)[rows[0]])
        return found

    def _verdict(self, number: float) -> str | float | None:
        if not math.isfinite(number):
            return None
        return float(number) if self.compares_scores else _VERDICTS[int(number)]


def packed(values: Sequence[object], codes: Indices) -> PackedColumn:
    """Return the column in which item n has the value `values[codes[n]]`."""
    width = np.min_scalar_type(len(values)).newbyteorder("<")
    # The codes are in a random order, where a search for repeated sequences only does harm.
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    compressed = (
        compressor.compress((codes % len(values)).astype(width).tobytes()) + compressor.flush()
    )
    return PackedColumn(
        values=base64.b64encode(zlib.compress(json.dumps(values).encode())).decode(),
        codes=base64.b64encode(compressed).decode(),
    )


def _rows_by_item(result: CellResult, keys: pa.Array, items: pa.Array) -> Indices:
    rows = np.full((result.rows.orders, len(items)), -1, dtype=np.int32)
    order = (result.rows.numbers("swapped") == 1).astype(int)
    rows[order, pc.index_in(keys, value_set=items).to_numpy()] = np.arange(len(keys))
    return rows


def _any_order(mask: Mask, rows: Indices) -> Mask:
    """Turn a mask of a cell's rows into a mask of the items that have such a row."""
    return np.asarray(np.append(mask, False)[rows].any(axis=0))


def _numbered(verdicts: NDArray[np.str_]) -> Floats:
    return np.select([verdicts == one for one in _VERDICTS], range(len(_VERDICTS)), np.nan)


def _distinct(columns: Sequence[Floats | Indices]) -> tuple[Indices, Indices]:
    """Return one row for each distinct combination of the columns, and each row's combination."""
    combined = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        combined = combined * len(values) + codes
    _, examples, combinations = np.unique(combined, return_index=True, return_inverse=True)
    return examples, combinations


def _spread(columns: Iterable[Floats]) -> float:
    values = np.concatenate([column[np.isfinite(column)] for column in columns])
    return float(values.std()) if len(values) else 0
