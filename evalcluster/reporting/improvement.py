"""This module puts the result of `action=improve` into the words that every output shows."""

import dataclasses
import difflib
from collections.abc import Iterator, Sequence
from functools import cached_property

from evalcluster.analysis.improvement import (
    HELD_OUT_GAIN,
    MovedItem,
    beats_simple_rules,
    leaves_out_rows,
    moved_items,
    tells_less,
)
from evalcluster.analysis.results import CellResult, EstimateWithInterval
from evalcluster.metrics.improvement import Loss
from evalcluster.metrics.registry import MetricUnit
from evalcluster.reporting.decisions import DecisionText
from evalcluster.reporting.decisions.next_step import NextStep, RunLocation, choose_next_step
from evalcluster.reporting.formatting import for_sentence, join_names
from evalcluster.store.improvement import ImprovementRecord
from evalcluster.store.records import CellRecord

_AMOUNT = MetricUnit.AMOUNT


class ImprovementText:
    """An improvement text says what a search tried, what its test showed, and what is kept."""

    def __init__(self, record: ImprovementRecord, results: Sequence[CellResult]) -> None:
        self.record = record
        by_key = {one.cell.key: one for one in results}
        self.original = by_key[record.original]
        self.candidate = by_key[record.candidate] if record.candidate else None
        self.gain = self.candidate.defined(HELD_OUT_GAIN) if self.candidate else None
        self.is_shown = self.original.is_set_aside
        self._name, self._on_ratings = record.original.model, self.original.cell.family == "ratings"
        self._has_failed = any(one.failure for one in results)
        #: Scores with no scale are no ratings, so the gain is then measured from the constant.
        self._is_unscaled = self._on_ratings and not self.original.cell.scoring.judge_scale

    @property
    def question(self) -> str:
        return f"Can {self._name} be improved?"

    @property
    def heading(self) -> str:
        if self._has_failed:
            return "The test did not finish, so it shows nothing."
        if not self.candidate:
            return f"No change was found to test, so {self._name} is kept."
        if not self.is_shown:
            return f"No gain is shown, so {self._name} is kept."
        name = self.candidate.cell.key.model
        if self._is_unscaled:
            return f"{name} turns the scores of {self._name} into useful ratings."
        if not self.is_good_news:
            rule = "a constant" if self._on_ratings else "a simple rule"
            return f"{name} errs less than {self._name}, but may be no better than {rule}."
        return f"{name} is better than {self._name}."

    @property
    def is_good_news(self) -> bool:
        """Return whether a gain is shown and the candidate also beats rules that need no judge."""
        if not (self.candidate and self.is_shown):
            return False
        return self._is_unscaled or beats_simple_rules(self.candidate)

    @property
    def paragraphs(self) -> list[str]:
        return [] if self._has_failed else [*self._on_gain(), *self._on_constant()]

    @property
    def search(self) -> str:
        """Return sentences on the groups and the calls that the search used."""
        record = self.record
        learn, select = (len(record.groups[use]) for use in ("learn", "select"))
        calls = f", with {record.calls:,} of at most {record.most_calls:,} calls" * bool(
            record.calls
        )
        opening = f"The search learned from {learn:,} groups and selected on {select:,}{calls}."
        return " ".join([opening, *record.notes])

    @property
    def selection_heading(self) -> str:
        return f"{'error' if self._on_ratings else 'accuracy'} in selection"

    @property
    def selection_caveat(self) -> str:
        return "The best figure in selection is optimistic, since it was picked for being the best."

    @property
    def tried(self) -> list[tuple[str, str]]:
        """Return each change that was tried, with its figure on the groups to select on."""
        return [
            (
                (one.change or ("one rating for all" if self._is_unscaled else "the original"))
                + " (tested)" * one.is_chosen,
                f"{one.loss:.2f}" if self._on_ratings else f"{100 * (1 - one.loss):.1f}",
            )
            for one in self.record.tried
        ]

    @property
    def diff(self) -> list[str]:
        """Return the lines in which the candidate differs, each after "+", "-" or a space."""
        if not self.candidate:
            return []
        before, after = (list(_lines(one.cell)) for one in (self.original, self.candidate))
        if ids := self.record.example_ids:
            after.append(f"(Its examples are the rows {join_names(ids)}.)")
        lines = list(difflib.unified_diff(before, after, lineterm="", n=1))[3:]
        return [" ..." if line.startswith("@@") else line for line in lines]

    @cached_property
    def moved(self) -> list[MovedItem]:
        if not (self.candidate and self.gain):
            return []
        loss = Loss(self.original.cell.family, self.record.constant)
        return moved_items(self.original, self.candidate, loss)

    @property
    def mended(self) -> list[MovedItem]:
        return [one for one in self.moved if one.gain > 0]

    @property
    def broken(self) -> list[MovedItem]:
        return [one for one in self.moved if one.gain < 0]

    def with_own_step(self, texts: Sequence[DecisionText], run: RunLocation) -> list[DecisionText]:
        """Return the run's decisions with this result, and with next steps that suit it."""
        note = " ".join([self.heading, *self.paragraphs[:1], *self.record.warnings])
        return [
            dataclasses.replace(text, improvement=note, next_step=self._next_step(text, run))
            for text in texts
        ]

    def _next_step(self, text: DecisionText, run: RunLocation) -> NextStep:
        if self._has_failed:
            return NextStep("Run this again, which reuses the stored calls.", run.command)
        usual = choose_next_step(text.decision, run)
        subject = text.decision.subject
        if subject and "inverted" in text.decision.problems(subject):
            return NextStep("Mend the judge's direction. Then run this again.", run.command)
        if text.decision.good_but_unproven and usual.command == run.command:
            return usual
        if not usual.command.startswith("evalcluster action=export"):
            return NextStep(
                "Add labelled rows, which moves no group, or start from a stronger judge. Then "
                "run this again.",
                run.command,
            )
        if self.original.cell.recorded or not text.decision.is_positive:
            return usual
        return usual._replace(
            advice="Use this run's export. If the folder's export is from another run, this "
            "replaces it."
        )

    def _on_gain(self) -> Iterator[str]:
        candidate, gain = self.candidate, self.gain
        if not candidate:
            return
        [change] = (one.change for one in self.record.tried if one.is_chosen)
        if not gain:
            yield f"The change was {change}, but no test row got a verdict from both judges."
            return
        rival = "one rating for all" if self._is_unscaled else self._name
        what = "a fall in the mean absolute error" if self._on_ratings else "a rise in accuracy"
        yield (
            f"The change that was tested is {change}. On {gain.n:,} test rows that the search "
            f"never saw, the gain over {rival} (held_out_gain, {what}) is "
            f"{for_sentence(gain, candidate.unit(HELD_OUT_GAIN))}.{self._reading(gain)}"
        )
        metric, unit = (
            ("absolute_error", _AMOUNT) if self._on_ratings else ("accuracy", MetricUnit.SHARE)
        )
        before, after = (one.defined(metric) for one in (self.original, candidate))
        counts = (
            f"The candidate mended {len(self.mended):,} of the rows and broke {len(self.broken):,}."
        )
        if candidate.rows.is_weighted:
            counts += " Unlike those counts, the gain is weighted to stand for all the rows."
        if before and after:
            counts += (
                f" The candidate's {'error' if self._on_ratings else 'accuracy'} is "
                f"{for_sentence(after, unit)}, and the original's is {for_sentence(before, unit)}."
            )
            if before.n != after.n:
                counts += " Those two are on different rows, since some calls failed."
        yield " ".join([counts, *self._on_error_rates(candidate)])
        model = candidate.cell.model
        if self.is_shown and candidate.cell.recorded and model.threshold is not None:
            key = self.original.cell.model.settings_key
            yield f"To apply the change, set {key}.threshold={model.threshold!r}."

    def _on_error_rates(self, candidate: CellResult) -> Iterator[str]:
        errors = {
            "over_acceptance": "bad responses that pass",
            "over_rejection": "good ones that fail",
        }
        for metric, what in errors.items():
            before, after = (one.defined(metric) for one in (self.original, candidate))
            if before and after:
                yield f"The share of {what} goes from {before.value:.0%} to {after.value:.0%}."

    def _reading(self, gain: EstimateWithInterval) -> str:
        assert self.candidate
        if gain.high < 0:
            return " So the candidate is worse."
        if gain.includes_zero:
            return " That range includes 0, so the candidate may be no better."
        if leaves_out_rows(self.candidate):
            return " But too many of its rows are left out for that to count."
        if not tells_less(self.candidate, self.original):
            return ""
        if self._on_ratings:
            return " But its scores correlate less with the labels, so that does not count."
        return " But it gains only by giving the common label more often, so that does not count."

    def _on_constant(self) -> Iterator[str]:
        subject = self.candidate or self.original
        if not (self._on_ratings and (error := subject.defined("constant_error"))):
            return
        text = (
            f"Giving every row {self.record.constant:g}, the median rating of the groups to learn "
            f"from, has an error of {for_sentence(error, _AMOUNT)}."
        )
        if (lead := subject.defined("constant_lead")) and not self._is_unscaled:
            shown = "beats" if beats_simple_rules(subject) else "is not shown to beat"
            shown = "does worse than" if lead.high < 0 else shown
            text += (
                f" {subject.cell.key.model} {shown} that: its lead is "
                f"{for_sentence(lead, _AMOUNT)}."
            )
        yield text


def _lines(cell: CellRecord) -> Iterator[str]:
    """Yield the lines of a judge's prompt, and then a line for each setting that may change."""
    if cell.prompt and cell.prompt.request:
        for message in cell.prompt.request.messages:
            yield from message.content.splitlines()
        if shots := cell.prompt.settings.shots:
            yield f"(It is first shown {shots} labelled examples.)"
    if (threshold := cell.model.threshold) is not None:
        yield f"(Its threshold is {threshold!r}.)"
    if calibration := cell.model.calibration:
        pairs = zip(calibration.scores, calibration.ratings, strict=True)
        yield f"(Its calibration reads {', '.join(f'{x:.4g} as {y:.3g}' for x, y in pairs)}.)"
