"""What a benchmark's labels are like, before any judge is paid to match them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from evalcluster.items import Item, ItemKind, candidate_sets, kind_of
from evalcluster.judgments import PASS, A, B
from evalcluster.metrics.stats.bootstrap import Estimate, GroupBootstrap
from evalcluster.metrics.stats.correlation import spearman

_MOST_CLASSES_SHOWN = 11
_WORTH_A_WARNING = 0.1


def audit(items: Sequence[Item], seed: int) -> Iterator[str]:
    kind, groups = kind_of(items), len({item.group for item in items})
    sizes = sorted(map(len, candidate_sets(items)))
    span = " to ".join(map(str, sorted({sizes[0], sizes[-1]})))
    sets = f", in candidate sets of {span}" if sizes[-1] > 1 else ""
    yield f"{len(items):,} {_NOUNS[kind]} in {groups:,} groups{sets}."
    yield _duplicates(items)
    if kind is ItemKind.QUESTIONS:
        yield f"Unanswerable: {sum(not item.references for item in items):,}."
        return
    yield _balance(items)
    yield from _shortcuts([item for item in items if item.label is not None], kind, seed)


_NOUNS = {
    ItemKind.QUESTIONS: "questions",
    ItemKind.PAIRS: "pairs",
    ItemKind.RATINGS: "rated responses",
    ItemKind.PASS_FAIL: "responses that pass or fail",
}


def _duplicates(items: Sequence[Item]) -> str:
    """A pair is the same pair in either order."""
    copies = defaultdict(list)
    for item in items:
        winner = item.responses[item.label == B] if item.label in (A, B) else item.label
        text = (item.context, item.prompt, item.rubric, *sorted(item.responses))
        copies[text].append((item.id, winner if item.responses else item.references))
    repeated = [found for found in copies.values() if len(found) > 1]
    at_odds = sum(len({label for _, label in found} - {None}) > 1 for found in repeated)
    twins = sum(len(item.responses) == 2 and len(set(item.responses)) == 1 for item in items)
    alike = f" Pairs with the same response twice: {twins:,}." if twins else ""
    if not repeated:
        return f"Duplicates: none.{alike}"
    ids = " and ".join(name for name, _ in repeated[0][:2])
    return (
        f"Duplicates: {len(repeated):,} rows occur more than once, such as {ids}; "
        f"{at_odds:,} of them with different labels.{alike}"
    )


def _balance(items: Sequence[Item]) -> str:
    counts = Counter(item.label for item in items if item.label is not None)
    if len(counts) > _MOST_CLASSES_SHOWN:
        low, middle, high = np.quantile(np.array(list(counts.elements())), [0, 0.5, 1])
        shares = [f"from {low:g} to {high:g}, with a median of {middle:g}"]
    else:
        names = {label: label if isinstance(label, str) else f"{label:.3g}" for label in counts}
        shares = [f"{names[x]}: {counts[x] / counts.total():.0%}" for x in sorted(counts)]
    split = sum(item.label is None and bool(item.raters) for item in items)
    others = {"have no majority": split, "are unlabelled": len(items) - counts.total() - split}
    rest = [f"{count:,} {what}" for what, count in others.items() if count]
    return f"Labels: {', '.join(shares + rest)}."


def _shortcuts(items: Sequence[Item], kind: ItemKind, seed: int) -> Iterator[str]:
    if not items:
        return
    sample, label = (
        GroupBootstrap([item.group for item in items], seed),
        [item.label for item in items],
    )
    lengths = np.array([list(map(len, item.responses)) for item in items], dtype=float)
    if kind is not ItemKind.PAIRS:
        worth = np.array([x == PASS if isinstance(x, str) else x for x in label], dtype=float)
        found = sample.estimate({"r": spearman(sample, lengths[:, 0], worth, worth == worth)})
        yield from _finding("Label and length have a rank correlation of", found["r"], 0, "length")
        return
    first, lead = np.array(label) == A, lengths[:, 0] - lengths[:, 1]
    decided = first | (np.array(label) == B)
    longer = sample.mean((lead > 0) == first, decided & (lead != 0))
    found = sample.estimate({"slot": sample.mean(first, decided), "length": longer})
    yield from _finding(
        "The first response wins", found["slot"], 0.5, "the slot: judge both orders"
    )
    yield from _finding("The longer response wins", found["length"], 0.5, "length")


def _finding(what: str, estimate: Estimate, neutral: float, cue: str) -> Iterator[str]:
    value, low, high, _ = estimate
    if value is not None and low is not None and high is not None:
        show = "{:.0%}".format if neutral else "{:z.2f}".format
        matters = abs(value - neutral) >= _WORTH_A_WARNING and not low <= neutral <= high
        verdict = f" The labels follow {cue}." if matters else ""
        yield f"{what} {show(value)} [{show(low)}, {show(high)}].{verdict}"
