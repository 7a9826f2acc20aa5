"""This module decides what the sections on mistakes and disagreements in report.html hold.

They hold the verdict on every item, and the texts of as many items as fit. Items are quoted in the
grid's random order and none is skipped, so a long item is as likely to be quoted as a short one.
"""

import heapq
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np

from evalcluster.analysis.results import CellResult
from evalcluster.mapped_files import release_mapped_pages
from evalcluster.metrics.error_cases import rates_in_steps, rating_tolerance
from evalcluster.metrics.stats.bootstrap import Mask
from evalcluster.reporting.html.quotes import BenchmarkQuotes, TextPool, size_in_page
from evalcluster.reporting.html.verdict_grid import JudgeColumn, VerdictGrid, packed
from evalcluster.reporting.html.view import BenchmarkReportView
from evalcluster.reporting.run_report import RunReport
from evalcluster.store.calls import CallStore

#: These files make up the page's script, in this order.
SCRIPTS = ("evidence_data.js", "evidence_list.js", "mistakes.js", "disagreements.js", "report.js")

#: This dictionary is embedded in the page as JSON, and is read by the page's script.
_PageData = dict[str, Any]

_LEAST_BYTES = 500_000
_SHARE_FOR_VERDICTS, _SHARE_FOR_PROMPTS = 0.6, 0.05
# A slice or a kind of error gets a sample of this size, even if the main sample misses it.
_SMALL_SAMPLE = 10
# This limit bounds the time taken where texts are short. It does not hold for the chosen judges.
_MOST_OTHER_QUOTES = 40_000


class _QuoteQueue(NamedTuple):
    """A quote queue is a list of items to quote in order, with some judges' replies to them."""

    quotes: BenchmarkQuotes
    items: Iterator[int]
    columns: Sequence[JudgeColumn]
    #: The queues that are not yet empty share the room in proportion to their weights.
    weight: float
    of_chosen_judge: bool


class _BenchmarkEvidence:
    """Benchmark evidence holds the grid of one section of the page, and the data made from it."""

    def __init__(self, view: BenchmarkReportView, seed: int) -> None:
        self.view = view
        #: The judges that the decision is about come first.
        self.results = list(dict.fromkeys([*view.featured, *view.finished]))
        self.grid = grid = VerdictGrid(self.results, seed)
        self.data: _PageData = {
            "title": view.title,
            "chosen": bool(view.featured),
            "ownAnswers": view.cell.family == "self_eval",
            "weighted": any(one.rows.is_weighted for one in self.results),
            "size": grid.size,
            "labels": grid.labels(),
            "slices": [
                {"name": name, "values": values, "column": packed([*range(len(values)), -1], codes)}
                for name, (values, codes) in grid.slices.items()
            ],
            "scores": _score_rules(grid) if grid.compares_scores else None,
            "judges": [],
            "items": {},
            "answersInPrompts": False,
        }

    def add_judge(self, result: CellResult, room: int) -> int:
        """Add a judge's verdicts if they fit in `room`, and return the bytes that they took."""
        judge = {
            "name": str(self.view.name(result)),
            "ordered": result.rows.ordered,
            "recorded": result.cell.recorded,
            "mistakeRule": _mistake_rule(result) if self.grid.has_ratings else "",
            "column": self.grid.add_column(result).packed,
            "quotes": {},
        }
        size = size_in_page(judge) + (0 if self.data["judges"] else size_in_page(self.data))
        if size > room:
            self.grid.columns.pop()
            return 0
        self.data["judges"].append(judge)
        return size


def page_evidence(
    views: Sequence[BenchmarkReportView], report: RunReport, call_store: CallStore, room: int
) -> _PageData:
    """Return the verdicts and the texts that fit in `room` bytes, or in 0.5 MB if that is more."""
    analysis, room = report.sweep.analysis, max(room, _LEAST_BYTES)
    judged = [view for view in views if view.finished and view.cell.family != "answers"]
    benchmarks = [_BenchmarkEvidence(view, analysis.seed) for view in judged]
    for_prompts = int(room * _SHARE_FOR_PROMPTS)
    pool = TextPool(room - _add_judges(benchmarks, int(room * _SHARE_FOR_VERDICTS)) - for_prompts)
    quoted = {
        one: BenchmarkQuotes(one.grid, report.items[one.view.cell.key.benchmark], pool)
        for one in benchmarks
        if one.grid.columns
    }
    data: _PageData = {
        "seed": analysis.seed,
        "unparsed": analysis.unparsed,
        "judgesLeftOut": sum(len(one.results) - len(one.grid.columns) for one in benchmarks),
        "benchmarks": [],
        "texts": [],
    }
    for one, quotes in quoted.items():
        one.data |= {"items": quotes.items, "answersInPrompts": quotes.answers_in_prompts}
        for judge, column in zip(one.data["judges"], one.grid.columns, strict=True):
            judge["quotes"] = quotes.judgments[column]
    pool.room -= size_in_page(data)

    _serve([queue for one, quotes in quoted.items() for queue in _queues(one, quotes)], pool)
    pool.room += for_prompts + sum(quotes.reserved for quotes in quoted.values())
    by_rank = zip_longest(*([(one, c) for c in one.judgments] for one in quoted.values()))
    for quotes, column in filter(None, chain.from_iterable(by_rank)):
        if not quotes.add_prompts(column, call_store):
            break
    release_mapped_pages()
    return data | {"benchmarks": [one.data for one in quoted], "texts": list(pool.positions)}


def _mistake_rule(result: CellResult) -> str:
    """Return a sentence that says which of a judge's ratings are mistakes."""
    if rates_in_steps(result.rows):
        return "As in its accuracy, a mistake is a stated score more than 0.5 from the label."
    return (
        "Its scores are shown on the labels' scale, and a mistake is more than one standard "
        f"deviation ({rating_tolerance(result.rows):.3g}) from the label."
    )


def _score_rules(grid: VerdictGrid) -> _PageData:
    return {"tolerance": grid.tolerance, "decimals": grid.decimals, "labelled": grid.has_ratings}


def _add_judges(benchmarks: Sequence[_BenchmarkEvidence], room: int) -> int:
    """Add each benchmark's first judge, then its second and so on, and return the bytes taken."""
    taken, full = 0, set()
    by_rank = zip_longest(*([(one, result) for result in one.results] for one in benchmarks))
    for benchmark, result in filter(None, chain.from_iterable(by_rank)):
        if benchmark not in full:
            taken += (size := benchmark.add_judge(result, room - taken))
            if not size:
                full.add(benchmark)
    return taken


def _queues(benchmark: _BenchmarkEvidence, quotes: BenchmarkQuotes) -> Iterator[_QuoteQueue]:
    """Yield a benchmark's queues, of which the chosen judges' errors get most of the room."""
    grid, count = benchmark.grid, len(benchmark.view.featured) or 1
    chosen, others = grid.columns[:count], grid.columns[count:]

    def queue(
        items: Mask, weight: float, also: Sequence[JudgeColumn] = (), most: int | None = None
    ) -> _QuoteQueue:
        listed = np.flatnonzero(items)[:most].astype(np.int32)
        return _QuoteQueue(quotes, map(int, listed), [*chosen, *also], weight, not also)

    for column in chosen:
        parts = len(column.errors) + sum(len(values) for values, _ in grid.slices.values())
        wrong = column.wrong
        yield queue(wrong, 10 / len(chosen))
        slices = (codes == n for values, codes in grid.slices.values() for n in range(len(values)))
        for part in chain(column.errors.values(), slices):
            yield queue(wrong & part, 2 / parts, most=_SMALL_SAMPLE)
    contested = grid.contested
    yield queue(contested, 2, grid.columns if quotes.answers_in_prompts else grid.columns[:2])
    if len(leaders := grid.columns[:2]) > 1:
        yield queue(leaders[0].wrong | leaders[1].wrong, 2, leaders)
    for column in others:
        yield queue(column.wrong, 1.5 / len(others), [column], _MOST_OTHER_QUOTES)
        yield queue(contested, 0.5 / len(others), [column], _MOST_OTHER_QUOTES)


def _serve(queues: Sequence[_QuoteQueue], pool: TextPool) -> None:
    """Quote the next item of whichever queue has had the least of its share, until none can go on.

    A queue ends at its first item that does not fit, since to skip it would favour short texts.
    """
    waiting, other_quotes = [(0.0, n) for n in range(len(queues))], 0
    while waiting:
        served, n = heapq.heappop(waiting)
        queue, room = queues[n], pool.room
        item = next(queue.items, None)
        if item is None or (other_quotes >= _MOST_OTHER_QUOTES and not queue.of_chosen_judge):
            continue
        if queue.quotes.quote(item, queue.columns):
            other_quotes += pool.room < room and not queue.of_chosen_judge
            heapq.heappush(waiting, (served + (room - pool.room) / queue.weight, n))
