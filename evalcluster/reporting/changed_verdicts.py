"""This module builds the table of the verdicts that have changed since an earlier run."""

import pyarrow as pa

from evalcluster.analysis.results import CellResult, SweepResult
from evalcluster.judgments import JUDGMENTS
from evalcluster.results import CHANGE_COLUMNS


def changed_verdicts_table(result: SweepResult) -> pa.Table:
    """Return the table for changed_verdicts.parquet, which is empty if there was no earlier run."""
    empty = _side_by_side(JUDGMENTS.empty_table(), JUDGMENTS.empty_table())
    return pa.concat_tables([empty, *(changed_verdicts(one) for one in result.cells if one.drift)])


def changed_verdicts(result: CellResult) -> pa.Table:
    assert result.drift
    paired = result.drift.paired
    return _side_by_side(*(x.table.filter(paired.changed) for x in (paired.now, paired.then)))


def _side_by_side(now: pa.Table, then: pa.Table) -> pa.Table:
    return pa.table(
        {
            name: then[name.removeprefix("earlier_")] if name.startswith("earlier_") else now[name]
            for name in CHANGE_COLUMNS
        }
    )
