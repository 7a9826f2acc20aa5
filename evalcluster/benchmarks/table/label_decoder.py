"""This module works out what a table's labels mean. An ambiguous label is never guessed."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.table.columns import MappedRow
from evalcluster.benchmarks.table.label_hints import likely_codes, names_a_fault, names_a_merit
from evalcluster.benchmarks.table.values import BLANKS, as_text, normalize_name, parse_number
from evalcluster.config.typed import as_list
from evalcluster.errors import UsageError, unknown
from evalcluster.judgments import FAIL, PASS, TIE, A, B

_SLOT = ("{}", "model_{}", "response_{}", "output_{}", "answer_{}", "assistant_{}")
_PAIR_WORDS = {
    A: [*(form.format("a") for form in _SLOT), "a>b", "a>>b", "first", "left", "response_1"],
    B: [*(form.format("b") for form in _SLOT), "b>a", "b>>a", "second", "right", "response_2"],
    TIE: [TIE, "a=b", "draw", "equal", "same", "both", "neither", "both_bad", "tie_(bothbad)"],
}
_PASS_WORDS = {
    PASS: [PASS, "passed", "yes", "y", "true", "correct", "good"],
    FAIL: [FAIL, "failed", "no", "n", "false", "incorrect", "wrong", "bad"],
}
#: These labels answer the question that their column's name asks, so they may mark a fault.
_YES = frozenset({"yes", "y", "true", 1.0})
_YES_OR_NO = _YES | {"no", "n", "false", 0.0}
#: The setting `labels.skip` lists the values that stand for no label.
_SKIP = "skip"
#: The setting `labels.higher` says whether a recorded judge's higher score means a pass or a fail.
_HIGHER = "higher"
_NEARLY_ALL = 0.9
#: A preference may run from 1 for A to 2 for B, as in AlpacaEval. This one is then a tie.
_EVEN = 1.5

#: A normalized label is a number, or a word as `normalize_name` gives it.
NormalizedLabel = str | float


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
        self._words = words = _PAIR_WORDS if pairs else _PASS_WORDS
        self._higher = None if pairs else given.get(_HIGHER)
        if self._higher not in (None, PASS, FAIL):
            raise UsageError(f"labels.{_HIGHER} must be {PASS} or {FAIL}.")
        coding = {key: value for key, value in given.items() if pairs or key != _HIGHER}
        rating_keys = [] if pairs else [k for k in map(str, coding) if parse_number(k) is not None]
        meanings = _given_meanings(coding, [*words, _SKIP, *rating_keys])
        self._given = {label: meant for label, meant in meanings.items() if meant in words}
        self._ratings = {label: float(key) for label, key in meanings.items() if key in rating_keys}
        self._skipped = {label for label, meant in meanings.items() if meant == _SKIP}
        if self._given and self._ratings:
            raise UsageError(f"labels gives both ratings and {PASS} or {FAIL}. Give one kind.")
        self._labels = [label for label in labels if not self._is_blank(label)]
        self._distinct = distinct = {label.normalized for label in self._labels}
        self.meanings = self._meanings(distinct)
        others, named = distinct - self.meanings.keys(), distinct & self._given.keys()
        if not pairs and len(others) == 1 == len(named) == len(distinct) - 1:
            [other], [normalized] = others, named
            if type(other) is type(normalized):
                self.meanings[other] = FAIL if self._given[normalized] == PASS else PASS
                note(f"The label '{as_text(other)}' is taken to mean {self.meanings[other]}.")

    def is_ratings(self, scaled: bool) -> bool:
        """Return whether the labels are numeric ratings, as opposed to codes for pass and fail.

        They are never ratings if the user has said which labels mean pass or fail. They always are
        if the user has given a scale (`scaled`), or words for ratings. Otherwise at least half must
        be numbers, and not all known codes such as 0 and 1. A stray word among ratings is thus
        reported as an error when it is decoded.
        """
        if self._given or self._ratings or scaled:
            return not self._given
        numbers = [label for label in self._labels if isinstance(label.normalized, float)]
        more_than_two = not self._distinct <= self.meanings.keys() or not self._labels
        return more_than_two and 2 * len(numbers) >= len(self._labels)

    def label(self, raw: RawLabel, as_rating: bool) -> str | float | None:
        """Return the verdict or rating that a raw label stands for, or None if it is blank."""
        if self._is_blank(raw):
            return None
        if as_rating and raw.normalized in self._ratings:
            return self._ratings[raw.normalized]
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
        unclear = self._unclear(self._distinct - self.meanings.keys(), self._distinct)
        raise raw.error(f"{unclear} {skip}")

    def score(self, raw: RawLabel) -> float | None:
        """Return the score that a judge's bare output is, or that its word stands for."""
        value = raw.normalized
        return value if isinstance(value, float) else self._ratings.get(value)

    def check_polarity(self) -> None:
        """Raise a UsageError if yes, true or 1 was read as a pass, though it may mark a fault.

        It is a pass if the user's `labels.*` settings show that, or if its column's name does.
        """
        if self._given.keys() & _YES_OR_NO:
            return
        doubtful = [
            label
            for label in self._labels
            if label.normalized in _YES_OR_NO and not names_a_merit(label.column)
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
        if self._higher:
            raise UsageError(f"labels.{_HIGHER} is for labels of pass and fail, and not ratings.")
        numbers = {
            value for value in self._distinct - self._ratings.keys() if isinstance(value, float)
        }
        ratings = sorted(
            numbers | {self._ratings[v] for v in self._distinct & self._ratings.keys()}
        )
        if scale:
            codes = [rating for rating in ratings if not scale[0] <= rating <= scale[1]]
            problem = f"is outside the labels' scale, {scale[0]:g} to {scale[1]:g}"
        else:
            codes = [code for code in likely_codes(ratings) if code in numbers]
            problem = "lies apart from the other ratings"
        if codes:
            first = next(label for label in self._labels if self._stands_for(label, codes[0]))
            skipped = ",".join(map(as_text, [*sorted(self._skipped, key=str), *codes[:3]]))
            raise first.error(
                f"{problem}. If it stands for a missing rating, add labels.skip={skipped}. "
                "If it is a rating, give the scale: scale.label=LOW,HIGH."
            )

    def _stands_for(self, raw: RawLabel, rating: float) -> bool:
        return self._ratings.get(raw.normalized, raw.normalized) == rating

    def _is_blank(self, raw: RawLabel) -> bool:
        if raw.normalized in self._given or raw.normalized in self._ratings:
            return False
        return raw.normalized in BLANKS or raw.normalized in self._skipped

    def may_be_verdict(self, raw: RawLabel) -> bool:
        """Return whether a judge's output is a bare number, or a known word for a verdict."""
        value = raw.normalized
        is_usual = any(value in words for words in self._words.values())
        return (
            isinstance(value, float) or is_usual or value in self.meanings or value in self._ratings
        )

    def verdicts(self, outputs: Sequence[RawLabel]) -> list[str | float | None]:
        """Return the verdict or score that each of a recorded judge's outputs stands for.

        `outputs` holds the values of one table column. The result is None for any output that is
        more than a bare number or a known word for a verdict, such as "yes". For a pair, a number
        in the result is the probability that B is better.
        """
        kept = (raw.normalized for raw in outputs if raw.normalized not in self._skipped)
        values = [value for value in kept if isinstance(value, float)]
        numbers, meanings = set(values), self.meanings
        if A in self._words:
            # If the labels are numbers, the judge's numbers mean the same as theirs.
            meanings = self._meanings(self._distinct | numbers) | self.meanings
            if _are_soft_preferences(numbers) and not self._contradicts({1.0: A, 2.0: B}):
                found = (raw.normalized for raw in outputs)
                return [v - 1 if isinstance(v, float) else meanings.get(v) for v in found]
            unclear = numbers - meanings.keys()
            if first := next((raw for raw in outputs if raw.normalized in unclear), None):
                raise first.error(self._unclear(unclear, numbers))
        coded = sum(number in meanings for number in values) >= _NEARLY_ALL * len(values)
        if PASS in self._words:
            self._check_yes_and_no(outputs, numbers <= {0, 1} and not self._higher)
        if coded and all(number.is_integer() or number in meanings for number in values):
            return [meanings.get(raw.normalized) for raw in outputs]
        codes = [] if self._higher else likely_codes(sorted(numbers))
        if codes and numbers.difference(codes) <= meanings.keys():
            raise next(raw for raw in outputs if raw.normalized == codes[0]).error(
                f"is no verdict, as the judge's other outputs are. If it marks a failure, add "
                f"labels.skip={codes[0]:g}. If these are scores, add labels.{_HIGHER}={PASS}."
            )
        sign = self._sign_of_scores(outputs[0].column) if PASS in self._words else 1
        return [
            sign * c.normalized if isinstance(c.normalized, float) else meanings.get(c.normalized)
            for c in outputs
        ]

    def _check_yes_and_no(self, outputs: Sequence[RawLabel], numbers_too: bool) -> None:
        """Raise a UsageError if a recorded judge's yes, true or 1 could mean a pass or a fail."""
        for raw in outputs:
            is_number = isinstance(raw.normalized, float)
            if raw.normalized not in _YES_OR_NO or (is_number and not numbers_too):
                continue
            meant = self.meanings.get(raw.normalized)
            if meant is None and self._contradicts(self._usual({0.0, 1.0})):
                raise raw.error(
                    "may be coded as the labels are, or the other way. Add the judge's own two "
                    "values to labels.pass and labels.fail, as in labels.pass=no,0 "
                    "labels.fail=yes,1."
                )
            if raw.normalized in _YES and meant == PASS and names_a_fault(raw.column):
                raise raw.error(
                    "would be read as a pass, though the column's name suggests a fault. Write the "
                    "column as pass and fail, or say what its values mean, as in labels.pass=no "
                    "labels.fail=yes."
                )

    def _sign_of_scores(self, column: str) -> int:
        """Return 1 if a recorded judge's higher scores mean a pass, and -1 if they mean a fail."""
        if not self._higher and self._contradicts(self._usual({0.0, 1.0})):
            raise UsageError(
                f"the labels mark faults, so a higher score in the column {column} may mean a "
                f"fault too. Say what it means: labels.{_HIGHER}={PASS} or labels.{_HIGHER}={FAIL}."
            )
        return -1 if self._higher == FAIL else 1

    def _meanings(self, distinct: set[NormalizedLabel]) -> dict[NormalizedLabel, str]:
        """Return a mapping from the words and numbers that a table may use as labels to verdicts.

        It combines the user's `labels.*` settings with built-in meanings, such as "yes" for pass.
        Numbers get built-in meanings only if those in `distinct`, the set of the table's labels,
        fit a known code, such as 1 and 2 for A and B. If the user contradicts a built-in meaning,
        as with `labels.fail=yes`, the only built-in ones kept are literal, such as "pass" for pass.
        """
        usual = self._usual(
            {normalized for normalized in distinct if isinstance(normalized, float)}
            - self._given.keys()
        )
        if self._contradicts(usual):
            usual = {normalize_name(meant): meant for meant in self._words}
        return usual | self._given

    def _usual(self, numbers: set[float]) -> dict[NormalizedLabel, str]:
        usual: dict[NormalizedLabel, str] = {
            w: meant for meant, words in self._words.items() for w in words
        }
        if A in self._words and numbers - {1} and all(1 <= number <= 2 for number in numbers):
            usual |= {n: A if n < _EVEN else B if n > _EVEN else TIE for n in {1.0, 2.0, *numbers}}
        elif PASS in self._words and numbers <= {0, 1}:
            usual |= {0.0: FAIL, 1.0: PASS}
        return usual

    def _contradicts(self, usual: Mapping[NormalizedLabel, str]) -> bool:
        return any(
            usual.get(normalized, meant) != meant for normalized, meant in self._given.items()
        )

    def _unclear(
        self, unclear: Collection[NormalizedLabel], distinct: Collection[NormalizedLabel]
    ) -> str:
        found = sorted(map(as_text, distinct))
        keys = " ".join(f"labels.{verdict}=..." for verdict in self._words)
        listed = ", ".join(normalized[:20] for normalized in found[:8])
        if len(found) > 8:
            listed += ", ..."
        if PASS in self._words and len(unclear) > 2:
            keys += " (or for ratings: labels.1=... labels.2=...)"
        return f"could mean several things, among {listed}. Say which is which: {keys}"


def are_all_verdicts(names: Collection[str], pairs: bool) -> bool:
    """Return whether each name is a known word for a verdict, and they are not all for one."""
    usual = {w: meant for meant, ws in (_PAIR_WORDS if pairs else _PASS_WORDS).items() for w in ws}
    meant = [usual.get(normalize_name(name)) for name in names]
    return None not in meant and len(set(meant)) > 1


def coded_values(given: Mapping[str, Any]) -> set[NormalizedLabel]:
    """Return the values that the user's `labels.*` settings give a meaning."""
    coding = {key: values for key, values in given.items() if key != _HIGHER}
    return set(_given_meanings(coding, list(map(str, coding))))


def _are_soft_preferences(numbers: set[float]) -> bool:
    return all(1 <= number <= 2 for number in numbers) and bool(numbers - {1, _EVEN, 2})


def _given_meanings(given: Mapping[str, Any], words: Sequence[str]) -> dict[NormalizedLabel, str]:
    verdicts, distinct = (
        {verdict.lower(): verdict for verdict in words},
        dict[NormalizedLabel, str](),
    )
    for key, values in zip(map(str, given), given.values(), strict=True):
        if key.lower() not in verdicts:
            raise unknown("key of labels, for this shape,", key, verdicts)
        for value in as_list(values):
            # YAML reads a bare yes or no as a truth value.
            spellings = (
                [as_text(value), "yes" if value else "no"] if isinstance(value, bool) else [value]
            )
            for spelling in map(as_text, spellings):
                normalized = (
                    normalize_name(spelling) if (n := parse_number(spelling)) is None else n
                )
                if distinct.setdefault(normalized, verdicts[key.lower()]) != verdicts[key.lower()]:
                    raise UsageError(f"labels gives '{spelling}' two meanings.")
    return distinct
