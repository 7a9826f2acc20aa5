"""This module names the files that a run leaves, and defines what the Python API returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from evalcluster.paths import OutputPath

if TYPE_CHECKING:
    import pandas as pd

JUDGMENTS_FILE = "judgments.parquet"
METRICS_FILE = "metrics.parquet"
COMPARISONS_FILE = "comparisons.parquet"
#: The metrics are written last, since their metadata says which run the tables are from.
TABLE_FILES = (JUDGMENTS_FILE, COMPARISONS_FILE, METRICS_FILE)
REPORT_FILE = "report.html"
FIGURES_FOLDER = "report_figures"
CONFIG_FILE = "config.yaml"
LOG_FILE = "evalcluster.log"
EXPORT_FOLDER = "export"
#: A report on an earlier run goes to a subfolder of this one, named by the run's number.
EARLIER_REPORTS_FOLDER = "reports"
#: These files quote the user's rows, or may do so in an error message.
OUTPUTS_WITH_TEXTS = (JUDGMENTS_FILE, REPORT_FILE, LOG_FILE)
#: These are all the files and folders that evalcluster writes at the top of an `output_dir`.
OUTPUT_NAMES = (
    *(*TABLE_FILES, REPORT_FILE, FIGURES_FOLDER, CONFIG_FILE, LOG_FILE),
    *(EXPORT_FOLDER, EARLIER_REPORTS_FOLDER, "models", "store"),
)


class RunOutcome(NamedTuple):
    """A run outcome says whether anything failed, and where the result tables are.

    One is returned both by running a sweep and by regenerating the report of a finished run.
    """

    output_dir: OutputPath
    tables_folder: OutputPath
    has_failures: bool
    gate_failed: bool


class CheckOutcome(NamedTuple):
    """A check outcome holds a line for each problem that `action=check` has found."""

    problems: list[str]


@dataclass(frozen=True, eq=False)
class Results:
    """Results hold the tables of one finished run, as docs/outputs.md describes them."""

    output_dir: OutputPath
    #: The run's number in its `output_dir` is None for tables that do not record one.
    run: int | None
    metrics: "pd.DataFrame" = field(repr=False)
    judgments: "pd.DataFrame" = field(repr=False)
    comparisons: "pd.DataFrame" = field(repr=False)
    #: The reason for each failed cell is listed by "model/benchmark/mode". A benchmark that could
    #: not be loaded is listed by its own name.
    failures: dict[str, str]
    #: Each line is one way in which the run fell short of `require`.
    unmet: list[str]
