"""This module works out what a recorded judge's bare words and numbers mean."""

from collections.abc import Sequence

from evalcluster.benchmarks.table.label_coding import EVEN, HIGHER, YES, YES_OR_NO
from evalcluster.benchmarks.table.label_decoder import RawLabel, RawLabelDecoder
from evalcluster.benchmarks.table.label_hints import likely_codes, names_a_fault
from evalcluster.errors import UsageError
from evalcluster.judgments import FAIL, PASS, A, B

_NEARLY_ALL = 0.9


class BareOutputDecoder:
    """A bare output decoder reads outputs such as "yes" or "4" as the table's labels are read."""

    def __init__(self, labels: RawLabelDecoder) -> None:
        self._coding, self._distinct, self._meanings = (
            labels.coding,
            labels.distinct,
            labels.meanings,
        )

    def score(self, raw: RawLabel) -> float | None:
        """Return the score that a judge's bare output is, or that its word stands for."""
        value = raw.normalized
        return value if isinstance(value, float) else self._coding.ratings.get(value)

    def may_be_verdict(self, raw: RawLabel) -> bool:
        """Return whether a judge's output is a bare number, or a known word for a verdict."""
        value = raw.normalized
        is_usual = any(value in words for words in self._coding.words.values())
        return (
            isinstance(value, float)
            or is_usual
            or value in self._meanings
            or value in self._coding.ratings
        )

    def verdicts(self, outputs: Sequence[RawLabel]) -> list[str | float | None]:
        """Return the verdict or score that each of a recorded judge's outputs stands for.

        `outputs` holds the values of one table column. The result is None for any output that is
        more than a bare number or a known word for a verdict, such as "yes". For a pair, a number
        in the result is the probability that B is better.
        """
        kept = (raw.normalized for raw in outputs if raw.normalized not in self._coding.skipped)
        values = [value for value in kept if isinstance(value, float)]
        numbers, meanings = set(values), self._meanings
        if A in self._coding.words:
            # If the labels are numbers, the judge's numbers mean the same as theirs.
            meanings = self._coding.meanings(self._distinct | numbers) | self._meanings
            if _are_soft_preferences(numbers) and not self._coding.contradicts({1.0: A, 2.0: B}):
                found = (raw.normalized for raw in outputs)
                return [float(v) - 1 if v in numbers else meanings.get(v) for v in found]
            unclear = numbers - meanings.keys()
            if first := next((raw for raw in outputs if raw.normalized in unclear), None):
                raise first.error(self._coding.request_for_keys(unclear, numbers))
        coded = sum(number in meanings for number in values) >= _NEARLY_ALL * len(values)
        if PASS in self._coding.words:
            self._check_yes_and_no(outputs, numbers <= {0, 1} and not self._coding.higher)
        if coded and all(number.is_integer() or number in meanings for number in values):
            return [meanings.get(raw.normalized) for raw in outputs]
        codes = [] if self._coding.higher else likely_codes(sorted(numbers))
        if codes and numbers.difference(codes) <= meanings.keys():
            raise next(raw for raw in outputs if raw.normalized == codes[0]).error(
                f"is no verdict, as the judge's other outputs are. If it marks a failure, add "
                f"labels.skip={codes[0]:g}. If these are scores, add labels.{HIGHER}={PASS}."
            )
        sign = self._sign_of_scores(outputs[0].column) if PASS in self._coding.words else 1
        return [
            sign * c.normalized if isinstance(c.normalized, float) else meanings.get(c.normalized)
            for c in outputs
        ]

    def scores(self, outputs: Sequence[RawLabel]) -> list[str | float | None]:
        """Return what `verdicts` does, for a judge whose numbers are known to be scores."""
        sign = -1 if self._coding.higher == FAIL else 1
        values = (raw.normalized for raw in outputs)
        return [sign * v if isinstance(v, float) else self._meanings.get(v) for v in values]

    def _check_yes_and_no(self, outputs: Sequence[RawLabel], numbers_too: bool) -> None:
        """Raise a UsageError if a recorded judge's yes, true or 1 could mean a pass or a fail."""
        for raw in outputs:
            is_number = isinstance(raw.normalized, float)
            if raw.normalized not in YES_OR_NO or (is_number and not numbers_too):
                continue
            meant = self._meanings.get(raw.normalized)
            if meant is None and self._coding.marks_faults:
                raise raw.error(
                    "may be coded as the labels are, or the other way. Add the judge's own two "
                    "values to labels.pass and labels.fail, as in labels.pass=no,0 "
                    "labels.fail=yes,1."
                )
            if raw.normalized in YES and meant == PASS and names_a_fault(raw.column):
                raise raw.error(
                    "would be read as a pass, though the column's name suggests a fault. Write the "
                    "column as pass and fail, or say what its values mean, as in labels.pass=no "
                    "labels.fail=yes."
                )

    def _sign_of_scores(self, column: str) -> int:
        """Return 1 if a recorded judge's higher scores mean a pass, and -1 if they mean a fail."""
        if not self._coding.higher and self._coding.marks_faults:
            raise UsageError(
                f"the labels mark faults, so a higher score in the column {column} may mean a "
                f"fault too. Say what it means: labels.{HIGHER}={PASS} or labels.{HIGHER}={FAIL}."
            )
        return -1 if self._coding.higher == FAIL else 1


def _are_soft_preferences(numbers: set[float]) -> bool:
    return all(1 <= number <= 2 for number in numbers) and bool(numbers - {1, EVEN, 2})
