"""This module says which model gave each served model's replies, and when."""

from collections.abc import Iterator
from datetime import UTC, datetime

from evalcluster.reporting.run_report import RunReport
from evalcluster.store.records import ServedRepliesRecord


def describe_served(report: RunReport) -> Iterator[str]:
    """Yield a line for each served model, since its id may stand for another model by now."""
    for name, record in report.served.items():
        text = f"{name}: {_when(record)}"
        if record.served_as:
            text += f" Its server answered as {record.served_as!r}."
        yield text


def _when(record: ServedRepliesRecord) -> str:
    if record.first is None or record.last is None:
        return "Its replies were made by an earlier evalcluster, which did not record when."
    first, last = (
        f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}"
        for time in (record.first, record.last)
    )
    span = f"at {first} UTC" if first == last else f"from {first} to {last} UTC"
    undated = ", except for older ones with no recorded time" if record.some_undated else ""
    return f"Its replies were made {span}{undated}."
