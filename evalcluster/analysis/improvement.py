"""This module measures `held_out_gain`, and decides which judge `action=improve` keeps."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evalcluster.analysis.decision import NEGLIGIBLE_DIFFERENCES
from evalcluster.analysis.left_out import MOST_LEFT_OUT
from evalcluster.analysis.results import CellResult
from evalcluster.metrics.improvement import Loss, span
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow
from evalcluster.store.improvement import ImprovementRecord

HELD_OUT_GAIN = "held_out_gain"
#: A rating is mended or broken if its error moves by at least this share of the scale.
LEAST_RATING_MOVE = 0.1


class MovedItem(NamedTuple):
    """A moved item is one on which the candidate is less wrong than the original, or more."""

    id: str
    #: The gain is above 0 for an item that was mended, and below 0 for one that was broken.
    gain: float


def with_held_out_gain(
    results: Sequence[CellResult], record: ImprovementRecord
) -> list[CellResult]:
    """Return the results with the candidate's gain, and with the judge that is not kept marked.

    The candidate is kept only if the whole interval of its gain is above 0, and the gain does not
    come from leaving out rows or from telling them apart less well.
    """
    loss = Loss(results[0].cell.family, record.constant)
    by_key = {one.cell.key: _beside_constant(one, loss) for one in results}
    if not record.candidate:
        return list(by_key.values())
    original, candidate, is_shown = by_key[record.original], by_key[record.candidate], False
    has_finished = not (original.failure or candidate.failure)
    if has_finished and (gain := loss.gain(candidate.rows, original.rows)):
        candidate = candidate.with_rows([MetricRow(ALL_ITEMS, HELD_OUT_GAIN, None, gain)])
        has_flaw = leaves_out_rows(candidate) or tells_less(candidate, original)
        is_shown = (gain.low or 0) > 0 and not has_flaw
    return [replace(original, is_set_aside=is_shown), replace(candidate, is_set_aside=not is_shown)]


def leaves_out_rows(result: CellResult) -> bool:
    """Return whether too many labelled rows count in no metric, for a gain to be claimed."""
    return result.rows.sample.share(~result.rows.kept, result.rows.labelled) > MOST_LEFT_OUT


def beats_simple_rules(result: CellResult) -> bool:
    lead = result.defined("constant_lead" if result.cell.family == "ratings" else "baseline_lead")
    return bool(lead and lead.low > 0)


def tells_less(candidate: CellResult, original: CellResult) -> bool:
    """Return whether the candidate tells good from bad less well, though it may err less.

    Where one label is rare, a judge gains accuracy just by giving the other more often.
    """
    if candidate.cell.family != "pass_fail":
        return _correlates_less(candidate, original)
    after, before = (one.defined("balanced_accuracy") for one in (candidate, original))
    return bool(after and before and after.value < before.value) and not beats_simple_rules(
        candidate
    )


def _correlates_less(candidate: CellResult, original: CellResult) -> bool:
    """Return whether the candidate follows the ratings less well.

    Scores that all move towards the middle lower the error, and tell less. A calibration's steps
    cost a little correlation too, so a negligible loss does not count.
    """
    if candidate.cell.family != "ratings" or not original.defined("pearson"):
        return False
    if not (lead := candidate.test_of("pearson", original.cell.key)):
        return not candidate.defined("pearson")
    return lead.significant and lead.estimate.value < -NEGLIGIBLE_DIFFERENCES["pearson"]


def without_set_aside(results: Iterable[CellResult]) -> list[CellResult]:
    """Return the results without a judge that `action=improve` set aside, unless it is alone."""
    results = list(results)
    return [one for one in results if not one.is_set_aside] or results


def moved_items(original: CellResult, candidate: CellResult, loss: Loss) -> list[MovedItem]:
    """Return the items that were mended or broken, with the largest changes first."""
    before, after = _losses(original, loss), _losses(candidate, loss)
    least = LEAST_RATING_MOVE * span(original.rows) if loss.family == "ratings" else 0.01
    moved = (MovedItem(id, before[id] - after[id]) for id in before if id in after)
    return sorted((one for one in moved if abs(one.gain) >= least), key=lambda x: -abs(x.gain))


def _losses(result: CellResult, loss: Loss) -> dict[str, float]:
    """Return the mean loss of each item all of whose rows are scored."""
    rows = result.rows
    ids, codes = np.unique(rows.text("id"), return_inverse=True)
    totals = np.bincount(codes, np.where(rows.scored, loss.of_rows(rows), np.nan))
    means = totals / np.bincount(codes)
    return dict(zip(ids[~np.isnan(means)].tolist(), means[~np.isnan(means)].tolist(), strict=True))


def _beside_constant(result: CellResult, loss: Loss) -> CellResult:
    if loss.family != "ratings" or result.failure:
        return result
    estimates = result.rows.sample.estimate(loss.beside_constant(result.rows))
    return result.with_rows([MetricRow(ALL_ITEMS, n, None, x) for n, x in estimates.items()])
