"""This module lists what a judge and the labels say of each response that a system wrote.

A system is whoever wrote a response: its author. A pair gives a row for each of its two responses,
whose value is 1 for a win, 0 for a loss and a half for a tie.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalcluster.judgments import FAIL, PASS, TIE, A, B
from evalcluster.metrics.frame import JudgmentFrame, TextArray
from evalcluster.metrics.stats.bootstrap import Floats, Mask, positions_in
from evalcluster.metrics.stats.influence import Means

Positions = NDArray[np.intp]
_WORTH = {PASS: 1.0, FAIL: 0.0, A: 1.0, B: 0.0, TIE: 0.5}
# Only the ratios of chances matter, so any will do where all the rows had the same.
_EQUAL_CHANCE = 0.5


@dataclass(frozen=True, kw_only=True)
class SystemRows:
    """System rows are one judge's values and the labels for some systems' responses, as arrays."""

    names: Sequence[str]
    group_count: int
    #: Whether the values are wins against other systems.
    are_pairs: bool
    #: Whether the judge's values are passes or wins, and whether the labels are ratings.
    are_verdicts: bool
    are_rated: bool
    judge_bounds: tuple[float, float]
    label_bounds: tuple[float, float]
    shares_scale: bool

    system: Positions
    group: Positions
    prompt: Positions
    #: These three are NaN where they are missing. The prediction is the judge's probability if it
    #: gave one, and otherwise its value.
    judged: Floats
    prediction: Floats
    label: Floats
    #: The row had this chance of getting a label, which is NaN if that is not known.
    chance: Floats
    #: Whether the rows without a label are left out, so that each row stands for several.
    is_sample: bool = False
    #: Each system has so many responses that the judge did not see, of which so many had no chance
    #: of a label.
    unjudged: Sequence[int] = (0,)
    unjudged_out_of_reach: Sequence[int] = (0,)

    @property
    def labelled(self) -> Mask:
        return ~np.isnan(self.label)

    @property
    def label_weights(self) -> Floats:
        """Return how many rows each labelled row stands for, up to a constant factor."""
        return 1 / np.where(self.chance > 0, self.chance, 1)

    @property
    def judge_weights(self) -> Floats:
        return self.label_weights if self.is_sample else np.ones(len(self.label))

    def count(self, rows: Mask | None = None) -> Floats:
        """Return how many rows each system has, in all or in a mask."""
        return np.bincount(self.system, rows, len(self.names)).astype(float)

    def means(self, values: Floats, weights: Floats, bounds: tuple[float, float]) -> Means:
        """Return each system's weighted mean of some values."""
        shape = len(self.names), self.group_count
        return Means.of(values, weights, self.system, self.group, shape, bounds)

    def only(self, kept: Mask) -> "SystemRows":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays: dict[str, Any] = {
            name: x[kept] for name, x in values.items() if isinstance(x, np.ndarray)
        }
        return replace(self, **arrays)

    def labelled_sample(self) -> "SystemRows":
        """Return the labelled rows, as if they were all that the systems wrote."""
        labelled = self.only(self.labelled)
        return replace(labelled, is_sample=True, unjudged=(0,), unjudged_out_of_reach=(0,))


def system_names(rows: JudgmentFrame, unjudged: Iterable[str]) -> dict[str, str]:
    """Map each author to its system's name, which is its most common spelling.

    `unjudged` has the authors of the responses that the cell did not judge.
    """
    if rows.table["candidate_b"].null_count < len(rows.table):
        return {}  # Pairs that were made from single responses have no label where those tie.
    authors, counts = np.unique([rows.text("author"), rows.text("author_b")], return_counts=True)
    by_use = [*unjudged, *authors[np.argsort(counts, kind="stable")].tolist()]
    spellings = {author.casefold(): author for author in by_use}
    return {author: spellings[author.casefold()] for author in by_use if author}


def system_rows(
    rows: JudgmentFrame,
    systems: Mapping[str, str],
    groups: pa.Array,
    *,
    are_pairs: bool,
    unjudged: Mapping[str, tuple[int, int]],
) -> SystemRows:
    """Return a cell's rows by system. `groups` names the groups of all the cells to be compared.

    `unjudged` counts each author's other responses, and those that had no chance of a label.
    """
    names = sorted(set(systems.values()))
    absent = np.zeros((len(names), 2), dtype=int)
    for author, counts in unjudged.items():
        absent[names.index(systems[author])] += counts
    verdict, rating = _worth(rows.text("verdict")), rows.numbers("rating")
    are_rated = not np.isnan(rating).all()
    are_verdicts = are_pairs or not (are_rated or np.isnan(verdict).all())
    judged = np.where(rows.parsed, verdict if are_verdicts else rows.numbers("score"), np.nan)
    of_first = rows.numbers("p_a") + np.nan_to_num(rows.numbers("p_tie")) / 2
    probability = of_first if are_pairs else rows.numbers("p_pass")
    prediction = np.where(np.isnan(probability), judged, probability)
    label = rating if are_rated else _verdict_labels(rows)
    chance = rows.numbers("draw_chance")
    if rows.scoring.random_labels and np.isnan(chance).all():
        chance = np.full(len(label), _EQUAL_CHANCE)

    system = _positions(rows.text("author"), systems, names)
    source = np.arange(len(label))
    if are_pairs:
        other = _positions(rows.text("author_b"), systems, names)
        once = np.flatnonzero((rows.numbers("swapped") != 1) & (system != other))
        judged, prediction, label = (
            _for_both_sides(x[once], x[rows.other_order[once]]) for x in (judged, prediction, label)
        )
        system, source = np.concatenate([system[once], other[once]]), np.tile(once, 2)

    judge_scale = (0.0, 1.0) if are_verdicts else rows.scoring.judge_scale
    label_scale = rows.scoring.label_scale if are_rated else (0.0, 1.0)
    prompts = rows.table["candidate_set"]
    return SystemRows(
        names=names,
        group_count=len(groups),
        are_pairs=are_pairs,
        are_verdicts=are_verdicts,
        are_rated=are_rated,
        judge_bounds=judge_scale or _range(judged),
        label_bounds=label_scale or _range(label),
        shares_scale=are_verdicts or bool(are_rated and judge_scale and judge_scale == label_scale),
        system=system,
        group=positions_in(groups, rows.sample.names)[rows.sample.group_of][source],
        prompt=positions_in(prompts.unique(), prompts)[source],
        judged=judged,
        prediction=prediction,
        label=label,
        chance=chance[source],
        is_sample=bool(unjudged),
        unjudged=absent[:, 0].tolist(),
        unjudged_out_of_reach=absent[:, 1].tolist(),
    ).only(system >= 0)


def _worth(verdicts: TextArray) -> Floats:
    return np.select([verdicts == name for name in _WORTH], list(_WORTH.values()), np.nan)


def _verdict_labels(rows: JudgmentFrame) -> Floats:
    """Return each label's worth, or the mean of the votes where the raters have no majority.

    Such rows are the close calls, so leaving them out would bias a system's value.
    """
    label = _worth(rows.text("label"))
    split = np.flatnonzero(np.isnan(label) & rows.has_votes)
    votes = map(json.loads, rows.table["raters"].take(split).to_pylist())
    label[split] = [fmean(_WORTH[vote] for vote in cast.values()) for cast in votes]
    return label


def _positions(authors: TextArray, systems: Mapping[str, str], names: list[str]) -> Positions:
    """Return the position of each author's system among `names`, or -1 if it has none."""
    distinct, inverse = np.unique(authors, return_inverse=True)
    found = [names.index(systems[one]) if one in systems else -1 for one in distinct.tolist()]
    return np.array(found, dtype=np.intp)[inverse]


def _for_both_sides(one_order: Floats, other_order: Floats) -> Floats:
    """Return the first responses' values, averaged over the orders, and then the second's."""
    first = (np.fmin(one_order, other_order) + np.fmax(one_order, other_order)) / 2
    return np.concatenate([first, 1 - first])


def _range(values: Floats) -> tuple[float, float]:
    given = values[~np.isnan(values)]
    return (float(given.min()), float(given.max())) if len(given) else (0.0, 1.0)
