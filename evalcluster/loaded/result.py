"""This module defines what a loaded judge returns for one row."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from evalcluster.calls import Status
from evalcluster.judges.base import Judge
from evalcluster.judges.threshold import verdict_at
from evalcluster.judgments import TIE, Judgment
from evalcluster.modes.pointwise import worst_status


@dataclass(frozen=True, kw_only=True)
class JudgeResult:
    """A judge result is what a judge made of one response, or of one pair.

    Unless the status is "ok", it has no verdict, score or probability.
    """

    status: Status
    #: The verdict is "pass" or "fail", or for a pair "A", "B" or "tie". A score has a verdict only
    #: if the judge has a threshold.
    verdict: str | None = None
    #: The score is on the judge's own scale. A pass or a fail scores the probability of a pass, or
    #: else 1 or 0. A pair has no score.
    score: float | None = None
    #: This is the probability of a pass, or that A is the better of a pair, if the judge gives one.
    probability: float | None = None
    #: This is the text that the judge wrote, if any. A pair has the first of its two replies.
    reply: str | None = None
    error: str | None = None
    #: If a pair's responses were scored separately, these are their scores.
    score_a: float | None = None
    score_b: float | None = None
    #: If a pair was compared, these are the results in the given order and then in the swapped one.
    #: In both, A means `response_a`.
    orders: tuple["JudgeResult", ...] = ()


def result_of(judgments: Sequence[Judgment], judge: Judge) -> JudgeResult:
    """Return the result of an item's only judgment, or of its judgments in each order.

    Two orders that disagree are a tie, and their probabilities are averaged. If either order has no
    verdict, the pair has none.
    """
    results = tuple(_result(judgment, judge) for judgment in judgments)
    if judgments[0].swapped is None:
        return results[0]
    status = worst_status(*(result.status for result in results))
    if status is not Status.OK:
        failed = next(result for result in results if result.status is status)
        return JudgeResult(status=status, reply=failed.reply, error=failed.error, orders=results)
    verdicts = {result.verdict for result in results}
    shares = [result.probability for result in results if result.probability is not None]
    return JudgeResult(
        status=status,
        verdict=verdicts.pop() if len(verdicts) == 1 else TIE,
        probability=fmean(shares) if len(shares) == len(results) else None,
        reply=results[0].reply,
        orders=results,
    )


def _result(judgment: Judgment, judge: Judge) -> JudgeResult:
    if judgment.status is not Status.OK:
        return JudgeResult(status=judgment.status, reply=judgment.reply, error=judgment.error)
    verdict, score, threshold = judgment.verdict, judgment.score, judge.model.threshold
    if score is not None and threshold is not None:
        verdict = verdict_at(score, threshold, judge.higher_is_better)
    return JudgeResult(
        status=judgment.status,
        verdict=verdict,
        score=score,
        probability=judgment.p_a if judgment.p_pass is None else judgment.p_pass,
        reply=judgment.reply,
        score_a=judgment.score_a,
        score_b=judgment.score_b,
    )
