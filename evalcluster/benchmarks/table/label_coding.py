"""This module holds the usual meanings of labels, and those that the user gives as `labels.*`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from evalcluster.benchmarks.table.values import as_text, normalize_name, parse_number
from evalcluster.config.typed import as_list
from evalcluster.errors import UsageError, unknown
from evalcluster.judgments import FAIL, PASS, TIE, VERDICT_WORDS, A, B

_USUAL = {meant: list(map(normalize_name, words)) for meant, words in VERDICT_WORDS.items()}
_SLOT = ("model_{}", "response_{}", "output_{}", "answer_{}", "assistant_{}")
_PAIR_WORDS = {
    A: [*_USUAL[A], *(form.format("a") for form in _SLOT)],
    B: [*_USUAL[B], *(form.format("b") for form in _SLOT)],
    TIE: [*_USUAL[TIE], TIE, "both_bad", "tie_(bothbad)"],
}
_PASS_WORDS = {
    PASS: [*_USUAL[PASS], PASS, "passed", "correct"],
    FAIL: [*_USUAL[FAIL], FAIL, "failed", "incorrect"],
}
#: These labels answer the question that their column's name asks, so they may mark a fault.
YES = frozenset({"yes", "y", "true", 1.0})
YES_OR_NO = YES | {"no", "n", "false", 0.0}
#: The setting `labels.skip` lists the values that stand for no label.
_SKIP = "skip"
#: The setting `labels.higher` says whether a recorded judge's higher score means a pass or a fail.
HIGHER = "higher"
#: A preference may run from 1 for A to 2 for B, as in AlpacaEval. This one is then a tie.
EVEN = 1.5

#: A normalized label is a number, or a word as `normalize_name` gives it.
NormalizedLabel = str | float


class LabelCoding:
    """A label coding says which verdict or rating each word or number stands for."""

    def __init__(self, given: Mapping[str, Any], pairs: bool) -> None:
        """`given` holds the user's `labels.*` settings, such as {"pass": "good"}."""
        self.words = words = _PAIR_WORDS if pairs else _PASS_WORDS
        self.higher = None if pairs else given.get(HIGHER)
        if self.higher not in (None, PASS, FAIL):
            raise UsageError(f"labels.{HIGHER} must be {PASS} or {FAIL}.")
        coding = {key: value for key, value in given.items() if pairs or key != HIGHER}
        rating_keys = [] if pairs else [k for k in map(str, coding) if parse_number(k) is not None]
        meanings = _given_meanings(coding, [*words, _SKIP, *rating_keys])
        self.given = {label: meant for label, meant in meanings.items() if meant in words}
        self.ratings = {label: float(key) for label, key in meanings.items() if key in rating_keys}
        self.skipped = {label for label, meant in meanings.items() if meant == _SKIP}
        if self.given and self.ratings:
            raise UsageError(f"labels gives both ratings and {PASS} or {FAIL}. Give one kind.")

    def meanings(self, distinct: set[NormalizedLabel]) -> dict[NormalizedLabel, str]:
        """Return a mapping from the words and numbers that a table may use as labels to verdicts.

        It combines the user's `labels.*` settings with built-in meanings, such as "yes" for pass.
        Numbers get built-in meanings only if those in `distinct`, the set of the table's labels,
        fit a known code, such as 1 and 2 for A and B. If the user contradicts a built-in meaning,
        as with `labels.fail=yes`, the only built-in ones kept are literal, such as "pass" for pass.
        """
        usual = self._usual(
            {normalized for normalized in distinct if isinstance(normalized, float)}
            - self.given.keys()
        )
        if self.contradicts(usual):
            usual = {normalize_name(meant): meant for meant in self.words}
        return usual | self.given

    def _usual(self, numbers: set[float]) -> dict[NormalizedLabel, str]:
        usual: dict[NormalizedLabel, str] = {
            w: meant for meant, words in self.words.items() for w in words
        }
        if A in self.words and numbers - {1} and all(1 <= number <= 2 for number in numbers):
            usual |= {n: A if n < EVEN else B if n > EVEN else TIE for n in {1.0, 2.0, *numbers}}
        elif PASS in self.words and numbers <= {0, 1}:
            usual |= {0.0: FAIL, 1.0: PASS}
        return usual

    @property
    def marks_faults(self) -> bool:
        """Return whether the user has said that yes, true or 1 is a fail."""
        return self.contradicts(self._usual({0.0, 1.0}))

    def contradicts(self, usual: Mapping[NormalizedLabel, str]) -> bool:
        """Return whether the user has given any of these labels another meaning."""
        return any(
            usual.get(normalized, meant) != meant for normalized, meant in self.given.items()
        )

    def request_for_keys(
        self, unclear: Collection[NormalizedLabel], distinct: Collection[NormalizedLabel]
    ) -> str:
        """Return the end of a sentence about an `unclear` label, which asks what it means."""
        found = sorted(map(as_text, distinct))
        keys = " ".join(f"labels.{verdict}=..." for verdict in self.words)
        listed = ", ".join(normalized[:20] for normalized in found[:8])
        if len(found) > 8:
            listed += ", ..."
        if PASS in self.words and len(unclear) > 2:
            keys += " (or for ratings: labels.1=... labels.2=...)"
        return f"could mean several things, among {listed}. Say which is which: {keys}"


def are_all_verdicts(names: Collection[str], pairs: bool) -> bool:
    """Return whether each name is a known word for a verdict, and they are not all for one."""
    usual = {w: meant for meant, ws in (_PAIR_WORDS if pairs else _PASS_WORDS).items() for w in ws}
    meant = [usual.get(normalize_name(name)) for name in names]
    return None not in meant and len(set(meant)) > 1


def verdict_words(pairs: bool) -> set[str]:
    """Return the known words for the verdicts on a pair, or else for a pass and a fail."""
    return {word for words in (_PAIR_WORDS if pairs else _PASS_WORDS).values() for word in words}


def coded_values(given: Mapping[str, Any]) -> set[NormalizedLabel]:
    """Return the values that the user's `labels.*` settings give a meaning."""
    coding = {key: values for key, values in given.items() if key != HIGHER}
    return set(_given_meanings(coding, list(map(str, coding))))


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
