"""This module has the library `gepa` evolve a judge's guidance, with our own calls and prompts.

GEPA is given no model and no folder, so it makes no call and writes no file. Its choices are
seeded, and every reply comes from the store, so a second search retraces the first.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch
from gepa.proposer.reflective_mutation.reflection_lm import ReflectionProposal
from gepa.strategies.proposal_sampling import IndependentSampling
from gepa.strategies.proposal_selection import BestImprovement

from evalcluster.actions.improve.feedback import (
    MINIBATCH,
    PROPOSALS,
    dearest_round,
    describe_cases,
    read_guidance,
    writer_prompt,
)
from evalcluster.actions.improve.trials import Trial, TrialRunner, calls_per_item
from evalcluster.config.model import ModelSettings
from evalcluster.items import Item
from evalcluster.judges.prompted import PromptedJudge
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.improvement import Loss
from evalcluster.plan.candidates import Candidate, PromptChanger

_PART = "guidance"
#: The search ends after this many rounds in a row in which the writer wrote nothing new.
_MOST_IDLE_ROUNDS = 5
_MOST_UNUSABLE = 8

_Texts = dict[str, str]
_Batch = EvaluationBatch[list[str], None]
_Feedback = Mapping[str, Sequence[Mapping[str, Any]]]


class _Interruption(BaseException):
    """This carries an error past GEPA, which logs any `Exception` of a writer's and goes on."""


@dataclass(kw_only=True)
class GuidanceEvolution:
    """A guidance evolution is GEPA's adapter, sampler, writer and rule for stopping."""

    trials: TrialRunner
    changer: PromptChanger
    loss: Loss
    start: Candidate
    writer: ModelSettings
    #: The raters' notes are listed by the ids of items to learn from.
    notes: Mapping[str, Sequence[str]]
    #: This many calls must be left when the evolution ends.
    reserved_calls: int

    #: GEPA looks for this attribute of an adapter. Without it, `reflect_many` writes the texts.
    propose_new_texts: None = None
    #: This list says of each of the writer's replies whether it held guidance.
    _usable: list[bool] = field(default_factory=list)
    _texts: set[str] = field(default_factory=set)
    #: This list says how many different texts had been written before each round.
    _texts_by_round: list[int] = field(default_factory=list)
    _select_losses: dict[str, float] = field(default_factory=dict)
    _ending: str = ""

    def run(self, learn: Sequence[Item], select: Sequence[Item]) -> list[tuple[Candidate, float]]:
        """Return the judge with each guidance that was scored on `select`, and its loss there."""
        assert self.start.cell.prompt_builder
        self._select, self._random = select, random.Random(self.changer.seed)
        self._learnt = {item.id for item in learn}
        first = self.start.cell.prompt_builder.guidance
        adapter: Any = self
        try:
            optimize(
                seed_candidate={_PART: first},
                trainset=list(learn),
                valset=list(select),  # Without this, GEPA would select on the training set.
                adapter=adapter,
                reflection_strategy=self,
                batch_sampler=self,
                sampling_strategy=IndependentSampling(PROPOSALS),
                selection_strategy=BestImprovement(),
                perfect_score=0,
                stop_callbacks=lambda gepa_state: self._should_stop(),
                logger=self,
                track_best_outputs=False,
                seed=self.changer.seed,
            )
        except _Interruption as interruption:
            raise interruption.args[0] from None
        written = [(text, loss) for text, loss in self._select_losses.items() if text != first]
        return [
            (self._guided(text, f"guidance {number} by {self.writer.name}"), loss)
            for number, (text, loss) in enumerate(written, 1)
        ]

    def describe(self) -> str:
        """Return sentences on what the writer did, and on why it stopped."""
        name, asked = self.writer.name, len(self._usable)
        if not asked:
            return f"{name} was never asked for guidance, {self._ending}."
        unusable = ""
        if count := self._usable.count(False):
            unusable = f" {count} of its replies failed, were cut off, or were empty or too long."
            unusable += f" If they were cut off, raise model.{name}.max_tokens."
        return (
            f"{name} was asked for guidance {asked} time{'s' * (asked > 1)}, and "
            f"{len(self._select_losses) - 1} of its texts did well enough on the groups to learn "
            f"from to be compared.{unusable} It stopped {self._ending}."
        )

    def log(self, message: str) -> None:
        """Discard a line of GEPA's log, which would quote the writer's texts."""

    def next_minibatch_ids(self, loader: Any, state: Any) -> list[int]:
        """Draw rows to learn from. GEPA's own sampler repeats most of a round's in the next."""
        return self._random.sample(range(len(loader)), min(MINIBATCH, len(loader)))

    def evaluate(
        self, batch: list[Item], candidate: _Texts, capture_traces: bool = False
    ) -> _Batch:
        return self.batch_evaluate([(candidate, batch)])[0]

    def batch_evaluate(self, items: list[tuple[_Texts, list[Item]]]) -> list[_Batch]:
        """Judge each list of items under its guidance, all in one job."""
        trials = [Trial(self._guided(texts[_PART]).cell, batch) for texts, batch in items]
        found = []
        for (texts, batch), rows in zip(items, self.trials.judge(trials), strict=True):
            cases: list[str] = []
            if batch[0].id not in self._learnt:
                if rows and texts[_PART] not in self._select_losses:
                    self._select_losses[texts[_PART]] = self.loss.mean(rows)
                    self._print_progress()
            elif rows:
                cases = describe_cases(batch, rows, self.loss, self.notes)
            traces = [cases] * len(batch) if cases else None
            found.append(EvaluationBatch([None] * len(batch), self._scores(batch, rows), traces))
        return found

    def make_reflective_dataset(
        self, candidate: _Texts, eval_batch: _Batch, components_to_update: list[str]
    ) -> _Feedback:
        return {_PART: [{"case": case} for case in (eval_batch.trajectories or [[]])[0]]}

    def reflect(
        self, candidate: _Texts, reflective_dataset: _Feedback, components_to_update: list[str]
    ) -> tuple[ReflectionProposal, Self]:
        return self.reflect_many([(candidate, reflective_dataset, components_to_update)])[0]

    def reflect_many(
        self, jobs: list[tuple[_Texts, _Feedback, list[str]]]
    ) -> list[tuple[ReflectionProposal, Self]]:
        """Ask the writer for new guidance on each job's cases, all in one job of its own."""
        try:
            judge = self._guided("").cell.judge
            assert isinstance(judge, PromptedJudge)
            request = judge.request_template(self.changer.data.item_fields)
            prompts = [
                writer_prompt(request, texts[_PART], [one["case"] for one in feedback[_PART]])
                for texts, feedback, _ in jobs
            ]
            written = list(map(read_guidance, self.trials.write(self.writer, prompts)))
        except Exception as error:
            raise _Interruption(error) from None
        self._usable += map(bool, written)
        self._texts.update(filter(None, written))
        return [(ReflectionProposal({_PART: text} if text else {}), self) for text in written]

    def _print_progress(self) -> None:
        trials, number = self.trials, len(self._select_losses) - 1
        step = f"Guidance {number} has been compared" if number else "The writer begins"
        used = f"{trials.calls:,} of at most {trials.most_calls:,} calls"
        trials.console.print(f"{step}, after {used}.", style="dim")

    def _guided(self, guidance: str, change: str = "") -> Candidate:
        return self.changer.with_guidance(self.start, change, guidance)

    def _scores(self, batch: Sequence[Item], rows: JudgmentFrame | None) -> list[float]:
        """Return each item's loss, negated and weighted by its chance of a label. 0 is perfect."""
        low, high = self.start.cell.label_scale or (0, 1)
        losses = [high - low] * len(batch)
        if rows:
            ids, of_rows = rows.text("id"), self.loss.of_rows(rows)
            losses = [float(np.mean(of_rows[ids == item.id])) for item in batch]
        return [-loss / (item.draw_chance or 1) for item, loss in zip(batch, losses, strict=True)]

    def _should_stop(self) -> bool:
        """Return whether to stop, which is so unless the dearest possible round is affordable."""
        dearest = dearest_round(calls_per_item(self.start.cell), len(self._select))
        self._texts_by_round.append(len(self._texts))
        if 0 in self._select_losses.values():
            self._ending = "since a judge made no mistake on the groups to select on"
        elif self._usable[-_MOST_UNUSABLE:].count(False) == _MOST_UNUSABLE:
            self._ending = f"after {_MOST_UNUSABLE} such replies in a row"
        elif self.trials.calls_left < dearest + self.reserved_calls:
            self._ending = f"since search_calls left no room for a round of {dearest:,} calls"
        elif self._texts_by_round.count(len(self._texts)) > _MOST_IDLE_ROUNDS:
            self._ending = f"since {_MOST_IDLE_ROUNDS} rounds in a row brought no new text"
        return bool(self._ending)
