"""These metrics measure how a judge's outputs differ from its outputs in an earlier run.

Each is the value now minus the value then. On the rows that both runs have, the difference is
paired, and both sides use the same bootstrap resamples of groups of related items.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcluster.judgments import PASS, TIE, A, B
from evalcluster.metrics.families import FAMILIES
from evalcluster.metrics.frame import ITEM_AND_ORDER_KEY, JudgmentFrame
from evalcluster.metrics.registry import METRICS_WITH_DRIFT
from evalcluster.metrics.stats.bootstrap import Estimate, Mask, Statistic

# A score has changed if it has moved by more than this many of the earlier standard deviations.
_LEAST_MOVE = 0.1
_ROUNDING = 1e-9
_FEWEST_PAIRED = 3
#: These metrics leave out a reply with no verdict, and so are compared where both runs have one.
_NEED_VERDICTS = ("pearson", "mean_score", "pass_rate", "first_slot_rate", "tie_rate")
#: A row whose verdict has not changed cannot move these metrics, whatever its label.
_BY_VERDICTS_ALONE = ("accuracy", "over_acceptance", "over_rejection")
_OF_THE_ITEM = ("group", "candidate_set", "slices")
_OF_EACH_CANDIDATE = (
    ("candidate", "candidate_b"),
    *((f"{name}_a", f"{name}_b") for name in ("p", "worth", "length")),
)
_LABELS = ("label", "rating", "worth_a", "worth_b", "raters", "draw_chance")


@dataclass(frozen=True)
class Drift:
    """A drift is the difference in one metric between two runs, with its value in each."""

    difference: Estimate
    then: float
    now: float


@dataclass(frozen=True, eq=False)
class PairedRuns:
    """Paired runs hold one judge's judgments in two runs, on the same rows in the same order."""

    now: JudgmentFrame
    then: JudgmentFrame
    family: str
    #: This many of the rows had another label in the earlier run.
    relabelled: int = 0

    @classmethod
    def of(
        cls, now: JudgmentFrame, then: JudgmentFrame, family: str, shares_labels: bool
    ) -> "PairedRuns":
        """Return the rows that both frames have.

        With `shares_labels`, both get today's labels, so that a corrected label is not taken for a
        change in the judge. Answers that each run generated for itself must keep their own labels.
        """
        keys = (frame.key(ITEM_AND_ORDER_KEY) for frame in (now, then))
        positions = pc.index_in(next(keys), value_set=next(keys))
        now = now.subset(positions.is_valid().to_numpy(zero_copy_only=False))
        earlier = then.table.take(positions.drop_null())
        scoring = replace(
            then.scoring,
            unparsed=now.scoring.unparsed,
            ties=now.scoring.ties,
            seed=now.scoring.seed,
            least_unjudged_chance=now.scoring.least_unjudged_chance,
        )
        before = JudgmentFrame(earlier, scoring)
        differ = (before.text("label") != now.text("label")) | ~np.isclose(
            before.numbers("rating"), now.numbers("rating"), equal_nan=True
        )
        for name in (*_OF_THE_ITEM, *(_LABELS if shares_labels else ())):
            earlier = earlier.set_column(earlier.column_names.index(name), name, now.table[name])
        relabelled = int((differ & before.labelled & now.labelled).sum()) if shares_labels else 0
        draw = now.sample.draw if shares_labels else None
        return cls(now, JudgmentFrame(earlier, scoring, draw), family, relabelled)

    @property
    def answered(self) -> Mask:
        return self.now.answered & self.then.answered

    @cached_property
    def changed(self) -> Mask:
        """Return a mask of the rows whose verdict changed, or whose score did if there is none.

        A verdict that appears or disappears has changed too. A call that failed has not.
        """
        now, then = self.now, self.then
        has_verdicts = (now.text("verdict") != "") & (then.text("verdict") != "")
        new, old = (
            np.where(
                np.isnan(x.numbers("stated_score")), x.numbers("score"), x.numbers("stated_score")
            )
            for x in (now, then)
        )
        spread = old[np.isfinite(old)].std() if np.isfinite(old).any() else 0
        moved = np.abs(new - old) > _LEAST_MOVE * spread + _ROUNDING
        differ = np.where(has_verdicts, now.text("verdict") != then.text("verdict"), moved)
        return np.asarray(self.answered & ((now.parsed != then.parsed) | differ))

    def subset(self, kept: Mask) -> "PairedRuns":
        return replace(self, now=self.now.subset(kept), then=self.then.subset(kept))

    def change_rate(self) -> Estimate:
        sample = self.now.sample
        return sample.estimate({"": sample.mean(self.changed, self.answered)})[""]

    def drifts(self, metrics: Collection[str] = METRICS_WITH_DRIFT) -> dict[str, Drift]:
        """Return the drift in each of these metrics that the earlier run had a value of."""
        wanted, parsed = set(metrics), self.now.parsed & self.then.parsed
        # Where few verdicts are left to pair, each run's own show that a metric has been lost.
        with_verdicts = self.subset(parsed) if parsed.sum() >= _FEWEST_PAIRED else self
        counted = self.subset(self.now.kept & self.then.kept)
        return (
            self._drifts(wanted & {"coverage"})
            | counted._drifts(wanted - {"coverage", *_NEED_VERDICTS})
            | with_verdicts._drifts(wanted.intersection(_NEED_VERDICTS))
        )

    def _drifts(self, names: set[str]) -> dict[str, Drift]:
        if not (names and len(self.now.table)):
            return {}
        now, then = (_statistics(frame, self.family, names) for frame in (self.now, self.then))
        sample, found = self.now.sample, {}
        new, old = sample.draws(now), self.then.sample.draws(then)
        for name in (name for name in now if name in then and np.isfinite(old[name][0])):
            difference = now[name].minus(then[name])
            if sample.draw and name in _BY_VERDICTS_ALONE:
                difference = replace(difference, moved_by=self.now.outputs() != self.then.outputs())
            estimate = sample.summarise(difference, new[name] - old[name])
            found[name] = Drift(estimate, float(old[name][0]), float(new[name][0]))
        return found


def with_matches_turned_like(now: pa.Table, then: pa.Table) -> pa.Table:
    """Return earlier judgments in which each match has its two candidates in today's order.

    Which of two candidates is A follows from their ids, which a reordered file changes.
    """
    turned_id = pc.binary_join_element_wise(then["candidate_b"], then["candidate"], " vs ")
    turned = pc.is_in(turned_id, value_set=now["id"].unique())
    if not pc.any(turned).as_py():
        return then
    columns = {"id": turned_id, "swapped": pc.invert(then["swapped"])}
    for first, second in _OF_EACH_CANDIDATE:
        columns |= {first: then[second], second: then[first]}
    for name in ("verdict", "label"):
        columns[name] = pa.array(
            [{A: B, B: A}.get(x, x) for x in then[name].to_pylist()], pa.string()
        )
    for name, values in columns.items():
        merged = pc.if_else(turned, values, then[name])
        then = then.set_column(then.column_names.index(name), name, merged)
    return then


def unpaired_drifts(
    now: JudgmentFrame, then: JudgmentFrame, families: tuple[str, str]
) -> dict[str, Drift]:
    """Return the difference in each metric between two runs on different rows.

    The two runs are resampled independently. A difference may come from the rows, and not from the
    judge. `families` names each run's set of metrics, which differ if only one has labels.
    """
    frames, found = (now, then), {}
    statistics = [
        _statistics(*one, set(METRICS_WITH_DRIFT)) for one in zip(frames, families, strict=True)
    ]
    new, old = (frame.sample.draws(own) for frame, own in zip(frames, statistics, strict=True))
    fewer = int(len(then.sample.names) < len(now.sample.names))
    for name in (name for name in new if name in old and np.isfinite(old[name][0])):
        # With one seed, runs with equally many groups would be resampled in step.
        draws = new[name] - np.append(old[name][0], old[name][:0:-1])
        statistic = statistics[fewer][name]
        estimate = frames[fewer].sample.summarise(statistic.minus(statistic), draws)
        found[name] = Drift(estimate, float(old[name][0]), float(new[name][0]))
    return found


def _statistics(rows: JudgmentFrame, family: str, names: set[str]) -> dict[str, Statistic]:
    found = rows.status_shares()
    if names != {"coverage"}:
        metrics = FAMILIES[family]
        found |= metrics.statistics(rows) if "recovery" in names else metrics.core_statistics(rows)
    if family != "pairwise":
        verdict = rows.text("verdict")
        passes = np.where(verdict == TIE, 0.5, verdict == PASS)
        found["pass_rate"] = rows.sample.mean(passes, rows.parsed & (verdict != ""))
        if not np.isnan(rows.numbers("stated_score")).all():
            found["mean_score"] = rows.mean_amount("score", rows.scoring.judge_scale)
    return {name: found[name] for name in METRICS_WITH_DRIFT if name in names and name in found}
