"""This module builds the tables decisions.parquet and checks.parquet."""

from collections.abc import Sequence

import pyarrow as pa

from evalcluster.cell_key import benchmark_columns
from evalcluster.reporting.checks import describe_check, describe_remedy
from evalcluster.reporting.run_report import RunReport
from evalcluster.results import CHECK_COLUMNS, CHECKS_FILE, DECISION_COLUMNS, DECISIONS_FILE


def decision_tables(report: RunReport) -> dict[str, pa.Table]:
    """Return a run's table of decisions and its table of checks, by the names of their files."""
    decisions = [
        (text.decision.chosen.cell.key.columns if text.decision.chosen else {})
        | benchmark_columns(text.decision.benchmark, text.decision.criterion)
        | {
            "purpose": text.decision.purpose,
            "decision": text.decision.recommendation,
            "reason": text.reason,
            "next_step": text.next_step.command,
        }
        for text in report.decisions
    ]
    checks = [
        result.cell.key.columns
        | {
            "check": check.name,
            "state": check.state,
            "detail": describe_check(check, result),
            "remedy": describe_remedy(check),
        }
        for result, own in report.checks.items()
        for check in own
    ]
    return {
        DECISIONS_FILE: text_table(decisions, DECISION_COLUMNS),
        CHECKS_FILE: text_table(checks, CHECK_COLUMNS),
    }


def text_table(rows: list[dict[str, str]], columns: Sequence[str]) -> pa.Table:
    return pa.Table.from_pylist(rows, pa.schema((name, pa.string()) for name in columns))
