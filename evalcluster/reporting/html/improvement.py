"""This module picks the mended and broken rows that report.html quotes, with their texts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow.compute as pc

from evalcluster.analysis.results import CellResult
from evalcluster.reporting.html.changes import ChangedVerdict, cut_text
from evalcluster.reporting.html.quotes import item_parts
from evalcluster.reporting.run_report import RunReport

_MOST_ROWS = 50


class MovedRows(NamedTuple):
    """Moved rows are the first of the rows that a candidate mended, or of those that it broke."""

    verb: str
    total: int
    rows: list[ChangedVerdict]


def moved_rows(report: RunReport) -> Iterator[MovedRows]:
    if not ((text := report.improvement) and text.candidate):
        return
    for verb, moved in (("mended", text.mended), ("broke", text.broken)):
        if not (ids := [one.id for one in moved[:_MOST_ROWS]]):
            continue
        before, after = (_judgments(one, ids) for one in (text.original, text.candidate))
        items = {i.id: i for i in report.items[text.record.original.benchmark] if i.id in before}
        rows = []
        for id in ids:
            label = items[id].label
            summary = (
                f"The label is {label if isinstance(label, str) else f'{label:.3g}'}. The original "
                f"said {_said(before[id])}, and the candidate said {_said(after[id])}."
            )
            parts = list(item_parts(items[id], None))
            for whose, judged in (("original", before[id]), ("candidate", after[id])):
                for row in judged:
                    order = ", with the responses swapped" if row["swapped"] else ""
                    replies = filter(None, (row["reply"], row["reply_b"]))
                    parts += [(f"The {whose}'s reply{order}", reply) for reply in replies]
            rows.append(ChangedVerdict(id, summary, [(name, cut_text(x)) for name, x in parts]))
        yield MovedRows(verb, len(moved), rows)


def _judgments(result: CellResult, ids: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    found = defaultdict(list)
    for row in result.judgments.filter(pc.field("id").isin(ids)).to_pylist():
        found[row["id"]].append(row)
    return dict(found)


def _said(rows: Sequence[dict[str, Any]]) -> str:
    """Return a judge's verdict or score on an item, or its verdicts in the two orders."""
    outputs = dict.fromkeys(map(_output, rows))
    return " in one order and ".join(outputs) + " in the other" * (len(outputs) > 1)


def _output(row: dict[str, Any]) -> str:
    if row["score"] is not None and (row["rating"] is not None or not row["verdict"]):
        return f"{row['score']:.3g}"
    return str(row["verdict"] or "nothing that could be read")
