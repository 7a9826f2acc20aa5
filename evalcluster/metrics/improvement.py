"""These metrics say how wrong a judge is on each row, and how much less wrong another judge is."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from evalcluster.config.calibration import ScoreCalibration
from evalcluster.metrics import pairwise, pass_fail
from evalcluster.metrics.comparisons import ComparisonSide, compare
from evalcluster.metrics.families import MetricFamily
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.stats.bootstrap import Estimate, Floats, Statistic, unseen_share
from evalcluster.task import FamilyName

#: A two-sided sign-flip test cannot reach 5% with fewer groups that differ than this.
FEWEST_GROUPS = 6


@dataclass(frozen=True)
class Loss:
    """A loss is 1 for a wrong verdict, or a rating's absolute error on the labels' scale."""

    family: FamilyName
    #: A judge whose scores have no scale is taken to give this rating to every row.
    constant: float | None = None

    def of_rows(self, rows: JudgmentFrame) -> Floats:
        """Return each row's loss. A missing verdict is scored by the setting `unparsed`."""
        if self.family == "pairwise":
            labels, verdicts = pairwise.outcomes(rows)
            return np.asarray(1 - (labels * verdicts).sum(axis=1))
        if self.family == "pass_fail":
            labels, verdicts, _ = pass_fail.outcomes(rows)
            return np.abs(labels - verdicts)
        scale, own_scale = rows.scoring.label_scale, rows.scoring.judge_scale
        assert scale
        assert self.constant is not None
        rating = rows.numbers("rating")
        of_constant = np.abs(self.constant - rating)
        error = of_constant
        if own_scale:
            error = np.abs(np.interp(rows.numbers("score"), own_scale, scale) - rating)
        worst = np.maximum(rating - scale[0], scale[1] - rating)
        return np.where(
            rows.parsed, error, of_constant if rows.scoring.unparsed == "tie" else worst
        )

    def mean(self, rows: JudgmentFrame) -> float:
        """Return the mean loss over the labelled rows, by which candidates are selected.

        Even a failed call counts, so that no candidate gains by skipping hard or long rows.
        """
        counted = rows.labelled & ~rows.left_out_ties
        weights = rows.sample.weights_of(counted)[counted]
        return float(np.average(self.of_rows(rows)[counted], weights=weights))

    def gain(self, candidate: JudgmentFrame, original: JudgmentFrame) -> Estimate | None:
        """Return the original's mean loss minus the candidate's, on the items that both have.

        The interval covers both a bootstrap's over groups and a sign-flip test's, so it excludes 0
        only if both rule that out. The result is None if the two share no labelled item.
        """
        # Under the name "accuracy", `compare` knows that equal verdicts have equal losses.
        name = "closeness" if self.family == "ratings" else "accuracy"

        def statistics(rows: JudgmentFrame) -> dict[str, Statistic]:
            return {name: rows.sample.mean(-self.of_rows(rows), rows.scored, (-span(rows), 0))}

        family = MetricFamily(statistics, (name,))
        sides = [ComparisonSide(rows, family) for rows in (candidate, original)]
        for found in compare(sides, [name]):
            return found.estimate._replace(low=found.test.low, high=found.test.high)
        return None

    def beside_constant(self, rows: JudgmentFrame) -> dict[str, Statistic]:
        """Return the error of a judge of ratings, that of the constant, and the judge's lead."""
        assert self.constant is not None
        errors = self.of_rows(rows), np.abs(self.constant - rows.numbers("rating"))
        own, constant = (rows.sample.mean(x, rows.scored, (0, span(rows))) for x in errors)
        if not rows.scoring.judge_scale:
            return {"constant_error": constant}
        lead = constant.minus(own)
        return {"absolute_error": own, "constant_error": constant, "constant_lead": lead}


def span(rows: JudgmentFrame) -> float:
    """Return the largest loss that a row can have."""
    low, high = rows.scoring.label_scale or (0, 1)
    return high - low


def smallest_gain(groups: float, label_scale: tuple[float, float] | None) -> float:
    """Return about the smallest gain whose interval could exclude 0, with so many test groups."""
    if not label_scale:
        return FEWEST_GROUPS / groups
    unseen = unseen_share(groups)
    return (label_scale[1] - label_scale[0]) * unseen / (1 - unseen)


def median_rating(rows: JudgmentFrame) -> float:
    """Return the one rating for all rows that has the least absolute error."""
    ratings = rows.numbers("rating")[rows.labelled]
    order, weights = np.argsort(ratings), rows.sample.weights_of(rows.labelled)[rows.labelled]
    return float(ratings[order][np.searchsorted(weights[order].cumsum(), weights.sum() / 2)])


def fitted_calibration(rows: JudgmentFrame) -> ScoreCalibration | None:
    """Return the isotonic regression of the ratings on the scores, or None if it is constant."""
    given, scale = rows.parsed & rows.labelled, rows.scoring.label_scale
    if not (scale and given.any()):
        return None
    scores, codes = np.unique(rows.own_numbers("score")[given], return_inverse=True)
    weights = rows.sample.weights_of(given)[given]
    totals = np.bincount(codes, weights)
    means = np.bincount(codes, weights * rows.numbers("rating")[given]) / totals
    fit = isotonic_regression(means, weights=totals, increasing=rows.scoring.higher_is_better)
    ratings = np.clip(fit.x.round(6), *scale)
    if not np.ptp(ratings):
        return None
    steps = np.diff(ratings) != 0
    corners = np.append(steps, True) | np.append(True, steps)
    return ScoreCalibration(
        scores=tuple(scores[corners].tolist()),
        ratings=tuple(ratings[corners].tolist()),
        scale=scale,
    )
