"""This module names the files that a run leaves, and defines what the Python API returns."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING, NamedTuple

from evalcluster.errors import printable
from evalcluster.paths import OutputPath

if TYPE_CHECKING:
    import pandas as pd

JUDGMENTS_FILE = "judgments.parquet"
METRICS_FILE = "metrics.parquet"
COMPARISONS_FILE = "comparisons.parquet"
DECISIONS_FILE = "decisions.parquet"
CHECKS_FILE = "checks.parquet"
CHANGES_FILE = "changed_verdicts.parquet"
SYSTEMS_FILE = "systems.parquet"
#: Every finished run has these tables. Those of version 0.1.0 have no others.
FIGURE_TABLE_FILES = (JUDGMENTS_FILE, COMPARISONS_FILE, METRICS_FILE)
#: The metrics are written last, since their metadata says which run the tables are from.
TABLE_FILES = (DECISIONS_FILE, CHECKS_FILE, CHANGES_FILE, SYSTEMS_FILE, *FIGURE_TABLE_FILES)
DECISION_COLUMNS = (
    *("benchmark", "criterion", "purpose", "decision"),
    *("model", "mode", "variant", "reason", "next_step"),
)
CHECK_COLUMNS = (
    *("model", "benchmark", "mode", "variant", "criterion"),
    *("check", "state", "detail", "remedy"),
)
CHANGE_COLUMNS = (
    *("model", "benchmark", "mode", "variant", "id", "candidate", "candidate_b", "swapped"),
    *("label", "rating", "earlier_verdict", "verdict", "earlier_score", "score", "criterion"),
)
SYSTEM_COLUMNS = (
    *("model", "benchmark", "mode", "variant", "criterion", "system", "other_system"),
    *("metric", "value", "low", "high", "n"),
)
REPORT_FILE = "report.html"
FIGURES_FOLDER = "report_figures"
CONFIG_FILE = "config.yaml"
LOG_FILE = "evalcluster.log"
EXPORT_FOLDER = "export"
#: The first sheet of `action=label` is this name's CSV file, and later ones add their number.
SHEET_STEM = "to_label"
#: A report on an earlier run goes to a subfolder of this one, named by the run's number.
EARLIER_REPORTS_FOLDER = "reports"
#: These files quote the user's rows, or may do so in an error message.
OUTPUTS_WITH_TEXTS = (JUDGMENTS_FILE, REPORT_FILE, LOG_FILE)
#: evalcluster writes these at the top of an `output_dir`. Its sheets there become the user's own.
OUTPUT_NAMES = (
    *(*TABLE_FILES, REPORT_FILE, FIGURES_FOLDER, CONFIG_FILE, LOG_FILE),
    *(EXPORT_FOLDER, EARLIER_REPORTS_FOLDER, "models", "store"),
)
_JOBS = {
    "best_of_n": ", for picking the best of several responses",
    "rank_systems": ", for ranking the systems",
}


class RunOutcome(NamedTuple):
    """A run outcome says whether anything failed, and where the result tables are.

    One is returned both by running a sweep and by regenerating the report of a finished run.
    """

    output_dir: OutputPath
    tables_folder: OutputPath
    has_failures: bool
    gate_failed: bool


class SheetOutcome(NamedTuple):
    """A sheet outcome names the sheet that `action=label` has written."""

    file: OutputPath


class CheckOutcome(NamedTuple):
    """A check outcome holds a line for each problem that `action=check` has found."""

    problems: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """Results hold the tables of one finished run, as docs/outputs.md describes them."""

    output_dir: OutputPath
    #: The run's number in its `output_dir` is None for tables that do not record one.
    run: int | None
    metrics: "pd.DataFrame"
    judgments: "pd.DataFrame"
    comparisons: "pd.DataFrame"
    #: These two tables are empty for a run that predates them, until `action=report` is run on it.
    decisions: "pd.DataFrame"
    checks: "pd.DataFrame"
    #: This table is empty unless the run was compared with an earlier one, by `baseline=`.
    changed_verdicts: "pd.DataFrame"
    #: This table is empty unless the responses have several authors.
    systems: "pd.DataFrame"
    #: The reason for each failed cell is listed by "model/benchmark/mode", with any criterion
    #: after the benchmark. A benchmark that could not be loaded is listed by its own name.
    failures: dict[str, str]
    #: Each line is one way in which the run failed its gate.
    unmet: list[str]

    def __repr__(self) -> str:
        parts = (
            f"{fill(text, 100, break_on_hyphens=False)}\n  {command}" if command else text
            for text, command in self._paragraphs()
        )
        return printable("\n\n".join(parts))

    def _repr_html_(self) -> str:
        """Return the decisions as HTML, which a notebook shows in place of `repr`."""
        body = "".join(
            f"<p>{escape(text)}</p>" + (f"<pre>{escape(command)}</pre>" if command else "")
            for text, command in self._paragraphs()
        )
        # These classes keep a notebook from reading the text between two dollar signs as TeX.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def _paragraphs(self) -> Iterator[tuple[str, str]]:
        """Yield each paragraph that describes the results, and any command that follows it."""
        run = f"run {self.run}" if self.run else "the run"
        yield f"These are the results of {run} in {self.output_dir}.", ""
        if self.failures:
            yield f"Some of the run failed: {', '.join(self.failures)}. See .failures.", ""
        if self.unmet:
            yield "The gate failed. See .unmet.", ""
        for row in self.decisions.itertuples():
            job = _JOBS.get(str(row.purpose), "")
            where = f"{row.benchmark}/{row.criterion}" if row.criterion else row.benchmark
            yield f"On {where}{job}: {row.reason}", str(row.next_step)
        if self.decisions.empty and self.checks.empty:
            command = ["evalcluster", "action=report", f"output_dir={self.output_dir}"]
            yield "The run has no stored decisions. This makes them.", shlex.join(command)
        yield "The tables are .decisions, .checks, .metrics, .comparisons and .judgments.", ""
        if not self.systems.empty:
            yield "The table .systems has each system's value and rank.", ""
