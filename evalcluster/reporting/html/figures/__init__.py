"""This package draws the charts in report.html, omitting any for which the run has no data."""

from evalcluster.reporting.html.figures import curves, judges
from evalcluster.reporting.html.figures.base import ReportFigure
from evalcluster.reporting.html.view import BenchmarkReportView

_IN_PAGE_ORDER = (
    judges.ranking,
    judges.asymmetry,
    judges.changes,
    judges.slices,
    judges.probes,
    judges.languages,
    judges.modes,
    curves.attention,
    curves.best_of_n,
    curves.calibration,
    curves.cost,
)


def benchmark_figures(view: BenchmarkReportView) -> list[ReportFigure]:
    return [figure for draw in _IN_PAGE_ORDER for figure in draw(view)]
