"""The pictures of a benchmark. Each is drawn only where the run has its data."""

from evalcluster.reporting.html.figures import curves, judges
from evalcluster.reporting.html.figures.base import ReportFigure
from evalcluster.reporting.html.view import BenchmarkView

_KINDS = (
    *(judges.ranking, judges.asymmetry, judges.changes),
    *(judges.slices, judges.probes, judges.languages, judges.schemes),
    *(curves.attention, curves.best_of_n, curves.calibration, curves.cost),
)


def pictures_of(view: BenchmarkView) -> list[ReportFigure]:
    return [picture for kind in _KINDS for picture in kind(view)]
