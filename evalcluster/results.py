"""What a run leaves, and the Python API returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

JUDGMENTS_FILE = "judgments.parquet"
METRICS_FILE = "metrics.parquet"
COMPARISONS_FILE = "comparisons.parquet"
REPORT_FILE = "report.html"
FIGURES_FOLDER = "report_figures"
CONFIG_FILE = "config.yaml"
LOG_FILE = "evalcluster.log"


class RunStatus(NamedTuple):
    """All that the command line needs, which has no use for the tables in memory."""

    output_dir: Path
    failed: bool
    unmet: bool


@dataclass(frozen=True, eq=False)
class Results:
    """The tables of a run, as docs/outputs.md describes them."""

    output_dir: Path
    metrics: "pd.DataFrame" = field(repr=False)
    judgments: "pd.DataFrame" = field(repr=False)
    comparisons: "pd.DataFrame" = field(repr=False)
    #: Why each failed cell failed, by "model/benchmark/mode". Empty when all went well.
    failures: dict[str, str]
    #: Each way in which the run fell short of `require`. Empty when it passed.
    unmet: list[str]
