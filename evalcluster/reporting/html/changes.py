"""This module picks the changed verdicts that report.html quotes, with their items' texts."""

import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from evalcluster.analysis.results import CellResult
from evalcluster.items import Item
from evalcluster.reporting.changed_verdicts import changed_verdicts
from evalcluster.reporting.drift import describe_drifts
from evalcluster.reporting.html.quotes import item_of, item_parts
from evalcluster.reporting.run_report import RunReport

# These limits keep the section under about 2 MB.
_MOST_ROWS, _MOST_ROWS_OF_A_JUDGE = 300, 100
_LONGEST_TEXT = 2000


class ChangedVerdict(NamedTuple):
    """A changed verdict is one row that a judge now judges differently, as the page shows it."""

    id: str
    summary: str
    #: Each part is the heading and the text of a part of the item.
    parts: list[tuple[str, str]]


class JudgeChanges(NamedTuple):
    """Judge changes hold a paragraph on one judge's drift, and some or all of its changed rows."""

    result: CellResult
    paragraph: str
    total: int
    rows: list[ChangedVerdict]


def judge_changes(report: RunReport) -> Iterator[JudgeChanges]:
    """Yield each judge's changes. If its changed rows are too many, a random sample is taken."""
    described = list(describe_drifts(report.result)) if report.result.earlier_run else []
    for result, paragraph in described:
        rows, total = [], 0
        if result.drift:
            table = changed_verdicts(result)
            total, most = (
                len(table),
                min(max(_MOST_ROWS // len(described), 1), _MOST_ROWS_OF_A_JUDGE),
            )
            drawn = random.Random(report.sweep.analysis.seed).sample(range(total), min(total, most))
            sample = [table.slice(n, 1).to_pylist()[0] for n in sorted(drawn)]
            rows = list(_quoted(sample, report.items[result.cell.key.benchmark]))
        yield JudgeChanges(result, paragraph, total, rows)


def _quoted(rows: Sequence[dict[str, Any]], items: Sequence[Item]) -> Iterator[ChangedVerdict]:
    wanted = {row[name] for row in rows for name in ("id", "candidate", "candidate_b")}
    by_id = {item.id: item for item in items if item.id in wanted} if rows else {}
    for row in rows:
        then, now = (_output(row[f"{at}verdict"], row[f"{at}score"]) for at in ("earlier_", ""))
        order = "With the responses swapped, it" if row["swapped"] else "It"
        summary = f"{order} was {then}, and is now {now}."
        if row["label"] or row["rating"] is not None:
            summary += f" The label is {_output(row['label'], row['rating'])}."
        parts = item_parts(item_of(row, by_id.get), None)
        yield ChangedVerdict(row["id"], summary, [(name, cut_text(text)) for name, text in parts])


def _output(verdict: str | None, score: float | None) -> str:
    return verdict or ("no verdict" if score is None else f"{score:.3g}")


def cut_text(text: str) -> str:
    hidden = len(text) - _LONGEST_TEXT
    return text if hidden <= 0 else f"{text[:_LONGEST_TEXT]} [... and {hidden:,} more characters]"
