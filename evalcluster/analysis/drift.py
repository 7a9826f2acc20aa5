"""This module compares a cell with the same judge's cell in the run that `baseline=` names."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from evalcluster.metrics.cell import slices
from evalcluster.metrics.drift import Drift, PairedRuns, unpaired_drifts, with_matches_turned_like
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.rows import ALL_ITEMS, MetricRow
from evalcluster.metrics.threshold import thresholds, with_fixed_threshold, with_verdicts
from evalcluster.store.records import CellRecord

#: If fewer of a cell's rows are in both runs, the two runs are also compared as wholes.
_MOSTLY_SHARED = 0.5
#: These parameters of a cell describe its data, or follow from the other parameters.
_NOT_OF_THE_JUDGE = (
    *("benchmark", "benchmark_class", "items", "items_hash", "official", "variant", "price"),
    *("fingerprint", "prompt_hash", "random_labels", "source_language", "alt_test_margin"),
    *("label_scale", "ties", "ties_left_out", "unanswerable", "criterion"),
    *("unlabelled", "subset_items", "subset_hash"),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class CellDrift:
    """A cell drift holds how one judge's outputs differ from those of an earlier run."""

    paired: PairedRuns
    #: These are the drifts on the rows that both runs have.
    drifts: dict[str, Drift]
    #: These are the differences between the whole runs, which are given if few rows are shared.
    confounded: dict[str, Drift]
    #: Whether most of the rows of each run are missing from the other.
    shares_little: bool
    #: These settings of the judge differ between the runs.
    changed_settings: list[str]
    #: Whether this run took the earlier run's replies from the store, where new ones could differ.
    reused_replies: bool
    #: Whether both runs' scores were held to one run's threshold, in place of the other's own.
    shares_threshold: bool

    def metric_rows(self) -> Iterator[MetricRow]:
        """Yield the drifts and the share of changed verdicts, over all rows and over each slice."""
        for name, drift in self.confounded.items():
            yield MetricRow(ALL_ITEMS, f"{name}_drift_confounded", None, drift.difference)
        for key, members in slices(self.paired.now) if len(self.paired.now.table) else ():
            paired = self.paired.subset(members)
            yield MetricRow(key, "verdict_change_rate", None, paired.change_rate())
            for name, drift in (self.drifts if key == ALL_ITEMS else paired.drifts()).items():
                yield MetricRow(key, f"{name}_drift", None, drift.difference)


def measure_drift(
    cell: CellRecord, now: JudgmentFrame, earlier: CellRecord, judgments: pa.Table
) -> CellDrift:
    """Compare a cell's judgments with the `judgments` of its judge's cell in an earlier run."""
    then = JudgmentFrame(with_matches_turned_like(now.table, judgments), earlier.scoring)
    now, then, shares_threshold = _at_one_threshold(cell, now, earlier, then)
    paired = PairedRuns.of(now, then, cell.family, shares_labels=cell.answers is None)
    few_shared = len(paired.now.table) < _MOSTLY_SHARED * len(now.table)
    old, new = earlier.parameters, cell.parameters
    return CellDrift(
        paired=paired,
        drifts=paired.drifts(),
        confounded=unpaired_drifts(now, then, (cell.family, earlier.family)) if few_shared else {},
        shares_little=few_shared and len(paired.now.table) < _MOSTLY_SHARED * len(then.table),
        changed_settings=sorted(
            name
            for name in {*old, *new}.difference(_NOT_OF_THE_JUDGE)
            # Without a prompt, the task follows from the labels, and is not put to the judge.
            if old.get(name) != new.get(name) and (name != "task" or cell.prompt)
        ),
        reused_replies=cell.model.refreshable and _has_same_calls(paired),
        shares_threshold=shares_threshold,
    )


def _at_one_threshold(
    cell: CellRecord, now: JudgmentFrame, earlier: CellRecord, then: JudgmentFrame
) -> tuple[JudgmentFrame, JudgmentFrame, bool]:
    """Return both runs' judgments, and whether one took the other's threshold.

    A threshold that was fitted anew would follow the scores, and hide that they have moved. So a
    run whose threshold is not fixed takes the other's, and the earlier run's if neither is fixed.
    """
    higher = cell.scoring.higher_is_better
    if not (cell.gives_scores and earlier.gives_scores and higher == then.scoring.higher_is_better):
        return now, then, False

    def at(threshold: float, rows: JudgmentFrame) -> JudgmentFrame:
        return JudgmentFrame(with_fixed_threshold(rows.table, threshold, higher), rows.scoring)

    match cell.fixed_threshold, earlier.fixed_threshold:
        case float(threshold), None:
            return now, at(threshold, then), True
        case None, float(threshold):
            return at(threshold, now), then, True
        case None, None if earlier.fits_threshold and cell.family != "pairwise":
            return _at_thresholds_of(then, now), then, True
        case None, None if cell.fits_threshold:  # The earlier run had no labels to fit one to.
            labelled = PairedRuns.of(now, then, cell.family, shares_labels=True).then
            if labelled.labelled.any():
                fitted = thresholds(labelled.table, cell.scoring.seed, higher)
                source = JudgmentFrame(with_verdicts(labelled.table, fitted, higher), then.scoring)
                return _at_thresholds_of(source, now), _at_thresholds_of(source, then), True
    return now, then, False


def _at_thresholds_of(source: JudgmentFrame, rows: JudgmentFrame) -> JudgmentFrame:
    """Return `rows` with the verdicts that the thresholds of `source` give to its scores.

    A row takes the threshold of the same row in `source`, which was not fitted to that row's label.
    A row that `source` lacks takes the middle one of its thresholds.
    """
    own = rows.matched(source, ("id", "candidate")).own_numbers("threshold")
    known = np.sort(source.table["threshold"].drop_null().to_numpy())
    middle = known[len(known) // 2] if len(known) else np.nan
    by_row = np.where(np.isnan(own), middle, own)
    by_group = dict(zip(rows.text("group").tolist(), by_row.tolist(), strict=True))
    return JudgmentFrame(
        with_verdicts(rows.table, by_group, rows.scoring.higher_is_better), rows.scoring
    )


def _has_same_calls(paired: PairedRuns) -> bool:
    """Return whether two runs have the same verdicts from calls that took the very same times."""
    now, then = (frame.numbers("seconds")[paired.answered] for frame in (paired.now, paired.then))
    return bool(len(now) and (now == then).all() and not paired.changed.any())
