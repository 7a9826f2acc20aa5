"""The pictures of a benchmark. Each is drawn only where the run has its data."""

from evalcluster.reporting.html.pictures import curves, judges
from evalcluster.reporting.html.pictures.base import Picture
from evalcluster.reporting.html.view import BenchmarkView

_KINDS = (
    *(judges.ranking, judges.asymmetry, judges.changes),
    *(judges.slices, judges.probes, judges.languages, judges.schemes),
    *(curves.attention, curves.best_of_n, curves.calibration, curves.cost),
)


def pictures_of(view: BenchmarkView) -> list[Picture]:
    return [picture for kind in _KINDS for picture in kind(view)]
