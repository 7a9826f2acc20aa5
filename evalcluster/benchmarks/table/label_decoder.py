"""This module works out what a table's labels mean. An ambiguous label is never guessed."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.table.columns import MappedRow
from evalcluster.benchmarks.table.label_coding import (
    HIGHER,
    YES_OR_NO,
    LabelCoding,
    NormalizedLabel,
)
from evalcluster.benchmarks.table.label_hints import likely_codes, names_a_merit
from evalcluster.benchmarks.table.values import BLANKS, as_text, normalize_name
from evalcluster.errors import UsageError
from evalcluster.judgments import FAIL, PASS


class RawLabel(NamedTuple):
    """A raw label is a label or a judge's output as the file has it, with its row and column."""

    record: MappedRow
    column: str
    normalized: NormalizedLabel
    text: str

    def error(self, problem: str) -> UsageError:
        """Return an error that quotes this label, and names its row and column."""
        return UsageError(f"{self.record.location(self.column)}: {self.text[:40]!r} {problem}")


def read_raw_label(record: MappedRow, column: str, value: Any) -> RawLabel:
    number = record.number(column, value)
    normalized = normalize_name(as_text(value)[:200]) if number is None else number
    return RawLabel(record, column, normalized, as_text(value))


class RawLabelDecoder:
    """A raw label decoder maps a table's labels, as written, to verdicts such as "A" or "pass".

    What a label such as "1" means depends on which other labels the table has, and on the user's
    `labels.*` settings, such as `labels.pass=good`.
    """

    def __init__(self, labels: Iterable[RawLabel], given: Mapping[str, Any], pairs: bool) -> None:
        self.coding = LabelCoding(given, pairs)
        self._labels = [label for label in labels if not self._is_blank(label)]
        self.distinct = distinct = {label.normalized for label in self._labels}
        self.meanings = self.coding.meanings(distinct)
        others, named = distinct - self.meanings.keys(), distinct & self.coding.given.keys()
        # A sheet asks for the words pass and fail, whichever two the data has.
        rest = distinct - others - named - {PASS, FAIL}
        if not pairs and len(others) == 1 == len(named) and not rest:
            [other], [normalized] = others, named
            if type(other) is type(normalized):
                self.meanings[other] = FAIL if self.coding.given[normalized] == PASS else PASS
                note(f"The label '{as_text(other)}' is taken to mean {self.meanings[other]}.")

    def is_ratings(self, scaled: bool) -> bool:
        """Return whether the labels are numeric ratings, as opposed to codes for pass and fail.

        They are never ratings if the user has said which labels mean pass or fail. They always are
        if the user has given a scale (`scaled`), or words for ratings. Otherwise at least half must
        be numbers, and not all known codes such as 0 and 1. A stray word among ratings is thus
        reported as an error when it is decoded.
        """
        if self.coding.given or self.coding.ratings or scaled:
            return not self.coding.given
        numbers = [label for label in self._labels if isinstance(label.normalized, float)]
        more_than_two = not self.distinct <= self.meanings.keys() or not self._labels
        return more_than_two and 2 * len(numbers) >= len(self._labels)

    def label(self, raw: RawLabel, as_rating: bool) -> str | float | None:
        """Return the verdict or rating that a raw label stands for, or None if it is blank."""
        if self._is_blank(raw):
            return None
        if as_rating and raw.normalized in self.coding.ratings:
            return self.coding.ratings[raw.normalized]
        if as_rating and isinstance(raw.normalized, float):
            return raw.normalized
        if not as_rating and raw.normalized in self.meanings:
            return self.meanings[raw.normalized]
        word = shlex.quote(raw.text.strip()[:40])
        skip = f"If it is no vote, add it to labels.skip, as in labels.skip={word}."
        if as_rating:
            raise raw.error(
                f"is not a number, as other labels are. If it stands for a rating, say which, as "
                f"in labels.3={word}. {skip}"
            )
        unclear = self.coding.request_for_keys(self.distinct - self.meanings.keys(), self.distinct)
        raise raw.error(f"{unclear} {skip}")

    def check_polarity(self) -> None:
        """Raise a UsageError if yes, true or 1 was read as a pass, though it may mark a fault.

        It is a pass if the user's `labels.*` settings show that, or if its column's name does.
        """
        if self.coding.given.keys() & YES_OR_NO:
            return
        doubtful = [
            label
            for label in self._labels
            if label.normalized in YES_OR_NO and not names_a_merit(label.column)
        ]
        if doubtful:
            spelling = {self.meanings.get(label.normalized): label.text for label in doubtful}
            yes, no = spelling.get(PASS, "yes").strip(), spelling.get(FAIL, "no").strip()
            raise UsageError(
                f"the name of the column {doubtful[0].column} does not say whether '{yes}' marks "
                f"a good response or a fault. Say which label is the good one: labels.pass={yes} "
                f"or labels.pass={no}."
            )

    def check_ratings(self, scale: tuple[float, float] | None) -> None:
        """Raise a UsageError if a rating looks like a code for a missing one, such as -1 or 99."""
        if self.coding.higher:
            raise UsageError(
                f"labels.{HIGHER} is for labels of pass and fail, and not ratings or unlabelled "
                "rows. For a score that marks a fault, set model.NAME.higher_is_better=false."
            )
        numbers = {
            value
            for value in self.distinct - self.coding.ratings.keys()
            if isinstance(value, float)
        }
        ratings = sorted(
            numbers | {self.coding.ratings[v] for v in self.distinct & self.coding.ratings.keys()}
        )
        if scale:
            codes = [rating for rating in ratings if not scale[0] <= rating <= scale[1]]
            problem = f"is outside the labels' scale, {scale[0]:g} to {scale[1]:g}"
        else:
            codes = [code for code in likely_codes(ratings) if code in numbers]
            problem = "lies apart from the other ratings"
        if codes:
            first = next(label for label in self._labels if self._stands_for(label, codes[0]))
            skipped = ",".join(map(as_text, [*sorted(self.coding.skipped, key=str), *codes[:3]]))
            raise first.error(
                f"{problem}. If it stands for a missing rating, add labels.skip={skipped}. "
                "If it is a rating, give the scale: scale.label=LOW,HIGH."
            )

    def _stands_for(self, raw: RawLabel, rating: float) -> bool:
        return self.coding.ratings.get(raw.normalized, raw.normalized) == rating

    def _is_blank(self, raw: RawLabel) -> bool:
        if raw.normalized in self.coding.given or raw.normalized in self.coding.ratings:
            return False
        return raw.normalized in BLANKS or raw.normalized in self.coding.skipped
