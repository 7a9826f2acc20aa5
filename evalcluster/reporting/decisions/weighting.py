"""This module says that figures are weighted by the draw of the labels, and what is withheld."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalcluster.analysis.results import CellResult
from evalcluster.reporting.formatting import join_names


def describe_weighting(results: Sequence[CellResult]) -> Iterator[str]:
    """Yield what a reader must know about how the labels of one benchmark were drawn."""
    finished = [one for one in results if not one.failure]
    if weighted := [one for one in finished if one.rows.is_weighted]:
        yield (
            "Some rows were likelier than others to get a label, so the figures are weighted to "
            "stand for all the rows."
        )
        if withheld := list(dict.fromkeys(name for one in weighted for name in _withheld(one))):
            yield f"This run withholds {join_names(withheld)}, which cannot be weighted."
    if share := max(map(_share_never_drawn, finished), default=0):
        yield (
            f"The labels say nothing about {share:.1%} of the rows, which had no chance of getting "
            "one."
        )


def _withheld(result: CellResult) -> Iterator[str]:
    rows = result.rows
    sets = rows.text("candidate_set")[rows.drawn]
    if result.cell.family == "pairwise":
        has_sets = (rows.text("candidate_b")[rows.drawn] != "").any()
    else:
        has_sets = len(np.unique(named := sets[sets != ""])) < len(named)
    if has_sets:
        yield "the figures on picking the best of several responses"
    if "rater_agreement" in result.estimates():
        yield "the test of whether a judge can replace a rater"
    if rows.scoring.official:
        yield "the benchmark's official scores"


def _share_never_drawn(result: CellResult) -> float:
    chances, drawn = result.rows.numbers("draw_chance"), result.rows.drawn
    return float(((chances == 0) & ~drawn).mean()) if (chances[drawn] > 0).any() else 0
