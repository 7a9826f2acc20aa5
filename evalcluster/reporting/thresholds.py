"""This module says how judges' scores were read: at a fitted threshold, or perhaps backwards."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

import numpy as np

from evalcluster.analysis.checks.quality import InvertedCheck
from evalcluster.analysis.decision import Decision, Purpose
from evalcluster.analysis.results import CellResult
from evalcluster.metrics.threshold import fitted_threshold
from evalcluster.reporting.checks import describe_inversion
from evalcluster.reporting.formatting import JudgeDisplayName, join_names

_MOST_LISTED = 3


def describe_scores(
    decision: Decision, names: Mapping[CellResult, JudgeDisplayName]
) -> Iterator[str]:
    """Yield a decision's notes on its judges that look inverted, and on its fitted thresholds."""
    if decision.purpose is not Purpose.JUDGE:
        return
    cells = sorted(decision.cells, key=lambda one: (one is not decision.subject, one.cell.name))
    inverted = (
        describe_inversion(check, one, str(names[one]))
        for one in cells
        for check in decision.checks.get(one, ())
        if isinstance(check, InvertedCheck)
    )
    yield from islice(inverted, _MOST_LISTED)
    if fitted := list(filter(_is_fitted, cells)):
        others = [str(names[one]) for one in fitted[1:]]
        note = _describe_fitted(fitted[0], str(names[fitted[0]]))
        if others:
            note += f" The threshold is also fitted for {join_names(others, _MOST_LISTED)}."
        yield note


def describe_fitted_judges(results: Iterable[CellResult]) -> str:
    """Return sentences that name the judges whose thresholds were fitted, or "" if none was."""
    models = {one.cell.model.name: one.cell.model for one in results if _is_fitted(one)}
    if not models:
        return ""
    return (
        f"The threshold of {join_names(list(models), _MOST_LISTED)} is fitted to this run's "
        "labels, so a shift in the scores would go unseen. To test the threshold that you deploy, "
        f"set {next(iter(models.values())).settings_key}.threshold."
    )


def _is_fitted(result: CellResult) -> bool:
    rows = result.rows
    return result.cell.fits_threshold and not result.failure and any(rows.parsed & rows.labelled)


def _describe_fitted(result: CellResult, name: str) -> str:
    key, threshold = f"{result.cell.model.settings_key}.threshold", fitted_threshold(result.rows)
    opening = f"The threshold of {name} is fitted to these labels, anew on each run"
    if not math.isfinite(threshold):
        return f"{opening}, and none beats one verdict for all. To measure your own, set {key}."
    value = _shortest(threshold, result)
    side = "above" if result.cell.scoring.higher_is_better else "below"
    rows = "those that it saw" if result.cell.race else "all of them"
    return (
        f"{opening}: over {rows}, it passes scores {side} {value}. To measure the threshold "
        f"that you will deploy, fix it, as in {key}={value}."
    )


def _shortest(threshold: float, result: CellResult) -> str:
    """Return the threshold with as few digits, from 3 up, as leave every score on its side."""
    scores = result.rows.own_numbers("score")[result.rows.parsed]
    sides = np.sign(scores - threshold)
    texts = (f"{threshold:.{digits}g}" for digits in range(3, 18))
    return next(text for text in texts if np.array_equal(np.sign(scores - float(text)), sides))
