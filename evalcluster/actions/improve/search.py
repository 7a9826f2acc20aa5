"""This module tries changes to a judge, the cheapest first, and chooses one to be tested."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from evalcluster.actions.improve.feedback import dearest_round, mistaken_rows
from evalcluster.actions.improve.trials import Trial, TrialRunner, calls_per_item
from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError
from evalcluster.items import Item
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.improvement import Loss, fitted_calibration, median_rating
from evalcluster.metrics.threshold import fitted_threshold
from evalcluster.plan.candidates import Candidate, PromptChanger
from evalcluster.plan.split import GroupSplit
from evalcluster.reporting.formatting import join_names
from evalcluster.store.improvement import TriedJudge

_MOST_CHEAP_PROMPTS = 8
_DEFAULT_ROUNDS = 8


class SearchOutcome(NamedTuple):
    """A search outcome holds the two judges to be tested, and what else was tried."""

    original: Candidate
    #: This is the best changed judge on the groups to select on, if there was any.
    chosen: Candidate | None
    tried: tuple[TriedJudge, ...]
    constant: float | None
    notes: tuple[str, ...]


class _Scored(NamedTuple):
    candidate: Candidate
    loss: float
    #: This is the same judge before a threshold or a calibration was fitted to it.
    unfitted: Candidate


def default_calls(original: Candidate, split: GroupSplit, has_writer: bool) -> int:
    """Return enough calls for every cheap change and, with a writer, for some rounds of it."""
    each, rows = calls_per_item(original.cell), len(split.learn) + len(split.select)
    if not original.cell.prompt_builder:
        return each * rows
    a_round = dearest_round(each, len(split.select))
    return _MOST_CHEAP_PROMPTS * each * rows + has_writer * _DEFAULT_ROUNDS * a_round


@dataclass
class Search:
    """A search fits and writes changes on `learn`, and compares them on `select`."""

    trials: TrialRunner
    changer: PromptChanger
    learn: Sequence[Item]
    select: Sequence[Item]
    _scored: list[_Scored] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)

    def run(
        self, original: Candidate, writer: ModelSettings | None, notes: Mapping[str, Sequence[str]]
    ) -> SearchOutcome:
        """Try every change that applies to the judge. `notes` has raters' notes by item id."""
        self._each = calls_per_item(original.cell)
        a_round = dearest_round(self._each, len(self.select)) + self._each * len(self.learn)
        for_writer = a_round if writer else 0
        needed = self._each * (len(self.learn) + len(self.select)) + for_writer
        if needed > self.trials.calls_left:
            what = (
                "the original and one round of the writer take" if writer else "the original takes"
            )
            raise UsageError(f"search_calls is too low: {what} up to {needed:,} calls.")
        original, learnt = self._start(Candidate(self.trials.settled()))
        wrong = set(learnt.text("id")[mistaken_rows(learnt, self._loss)].tolist())
        mistakes = [item for item in self.learn if item.id in wrong]
        cheap = list(self.changer.cheap_candidates(original, self.learn, mistakes))
        self._try([original])
        left = self.trials.calls_left
        self._try(self._affordable(cheap, min(left // 2, left - for_writer) if writer else left))
        if writer:
            self._evolve(writer, notes)
        # The first of equals is the cheapest.
        best = min(self._scored[1:], key=lambda one: round(one.loss, 9), default=None)
        tried = tuple(
            TriedJudge(
                change=", and ".join(dict.fromkeys(one.candidate.changes)),
                loss=one.loss,
                is_chosen=one is best,
            )
            for one in self._scored
        )
        chosen = best.candidate if best else None
        return SearchOutcome(original, chosen, tried, self._loss.constant, tuple(self._notes))

    def _start(self, original: Candidate) -> tuple[Candidate, JudgmentFrame]:
        """Return the original as it will be tested, and its judgments on `learn`.

        A judge that needs a threshold gets one from `learn`, as a run would fit it to test labels.
        """
        cell, name = original.cell, original.cell.key.model
        [rows] = self.trials.judge([Trial(cell, self.learn)])
        if rows is None or not (rows.parsed.any() or cell.prompt_builder):
            raise UsageError(f"{name} gave no verdict on any row to learn from.")
        if not (cell.prompt_builder or cell.judge.gives_scores):
            raise UsageError(
                f"There is nothing to try: {name} has no prompt, and gives no scores to which a "
                "threshold or a calibration could be fitted."
            )
        self._loss = Loss(cell.family, median_rating(rows) if cell.family == "ratings" else None)
        has_probabilities = not np.isnan(rows.numbers("p_pass")[rows.parsed]).any()
        self._fits = cell.family != "pairwise" and (cell.judge.gives_scores or has_probabilities)
        needs_threshold = cell.family == "pass_fail" and cell.judge.gives_scores
        if not needs_threshold or cell.judge.model.threshold is not None:
            return original, rows
        if not rows.parsed.any():
            raise UsageError(f"{name} gave no score on any row to learn from.")
        threshold, how = _threshold(rows), "the most accurate on the groups to learn from"
        if not math.isfinite(threshold):
            scores = rows.own_numbers("score")[rows.parsed]
            threshold = float(scores.min() + scores.max()) / 2
            how = "the middle of its scores, since none beats one verdict for all"
        self._notes.append(f"{name} had no threshold, so it is given {threshold:.6g}, {how}.")
        return self._start(original.with_model("", threshold=threshold))

    def _affordable(self, candidates: Sequence[Candidate], calls: int) -> Sequence[Candidate]:
        each = self._each * (len(self.select) + len(self.learn) * self._fits)
        count = calls // max(each, 1)
        if untried := [one.changes[-1] for one in candidates[count:]]:
            self._notes.append(f"search_calls left no room for {join_names(untried)}.")
        return candidates[:count]

    def _try(self, candidates: Sequence[Candidate]) -> None:
        """Score each candidate on `select`, both as it is and with what can be fitted to it."""
        bare = [one.with_model("", calibration=None) for one in candidates] if self._fits else []
        trials = [Trial(one.cell, self.learn) for one in bare]
        trials += [Trial(one.cell, self.select) for one in candidates]
        frames = self.trials.judge(trials, shows_progress=True) if trials else []
        for number, candidate in enumerate(candidates):
            if not (rows := frames[len(bare) + number]):
                if not candidate.changes:
                    raise UsageError("The judge gave no verdict on any row to select on.")
                self._notes.append(f"The judge gave no verdicts with {candidate.changes[-1]}.")
                continue
            self._scored.append(_Scored(candidate, self._loss.mean(rows), candidate))
            if bare and (learnt := frames[number]):
                self._try_fitted(candidate, learnt)

    def _try_fitted(self, candidate: Candidate, learnt: JudgmentFrame) -> None:
        if fitted := _fitted(candidate, learnt):
            [rows] = self.trials.judge([Trial(fitted.cell, self.select)])
            if rows:
                self._scored.append(_Scored(fitted, self._loss.mean(rows), candidate))

    def _evolve(self, writer: ModelSettings, notes: Mapping[str, Sequence[str]]) -> None:
        """Have the writer add guidance to the best prompt so far, and fit the best result."""
        from evalcluster.actions.improve.evolution import GuidanceEvolution

        best = min(self._scored, key=lambda one: round(one.loss, 9))
        # A score needs its threshold to be right or wrong. Anything else is fitted afterwards.
        needs_threshold = (
            self._loss.family == "pass_fail" and best.candidate.cell.judge.gives_scores
        )
        evolution = GuidanceEvolution(
            trials=self.trials,
            changer=self.changer,
            loss=self._loss,
            start=best.candidate if needs_threshold else best.unfitted,
            writer=writer,
            notes=notes,
            reserved_calls=self._each * len(self.learn) * self._fits,
        )
        guided = [_Scored(one, loss, one) for one, loss in evolution.run(self.learn, self.select)]
        self._notes.append(evolution.describe())
        self._scored += guided
        if guided and self._fits:
            leader = min(guided, key=lambda one: one.loss).candidate
            bare = leader.with_model("", calibration=None)
            if learnt := self.trials.judge([Trial(bare.cell, self.learn)])[0]:
                self._try_fitted(leader, learnt)


def _threshold(learnt: JudgmentFrame) -> float:
    """Return the most accurate threshold, without the rounding error that would lengthen it."""
    return float(f"{fitted_threshold(learnt):.14g}")


def _fitted(candidate: Candidate, learnt: JudgmentFrame) -> Candidate | None:
    """Return the candidate with a calibration or a threshold that is fitted to these judgments.

    The result is None if that changes nothing, or would give every row the same verdict or rating.
    """
    model = candidate.cell.judge.model
    if candidate.cell.family == "ratings":
        calibration = fitted_calibration(learnt)
        if calibration in (None, model.calibration):
            return None
        return candidate.with_model("calibrated scores", calibration=calibration, threshold=None)
    threshold = _threshold(learnt)
    if not math.isfinite(threshold) or threshold == model.threshold:
        return None
    return candidate.with_model("a fitted threshold", threshold=threshold, calibration=None)
