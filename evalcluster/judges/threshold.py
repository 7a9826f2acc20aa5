"""This module holds the one rule by which a fixed threshold turns a score into a verdict."""

from evalcluster.judgments import FAIL, PASS


def verdict_at(score: float, threshold: float, higher_is_better: bool) -> str:
    """Return "pass" if the score is on the better side of the threshold, and otherwise "fail".

    Both numbers are on the judge's own scale. A score that equals the threshold fails.
    """
    return PASS if (score > threshold if higher_is_better else score < threshold) else FAIL
