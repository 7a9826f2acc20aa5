"""This module describes a benchmark's label audit in sentences for the user.

The audit looks for flaws in the data itself, such as duplicate rows, unbalanced labels, and labels
that follow a response's length or position.
"""

from collections.abc import Iterator

import numpy as np

from evalcluster.analysis.audit import (
    DuplicateItemCounts,
    LabelAudit,
    LabelShortcut,
    LabelShortcutEstimate,
)
from evalcluster.items import ItemKind

_MOST_LABELS_LISTED = 11
_ITEM_NOUNS = {
    ItemKind.QUESTIONS: "questions",
    ItemKind.PAIRS: "pairs",
    ItemKind.RATINGS: "rated responses",
    ItemKind.PASS_FAIL: "responses that pass or fail",
}


def describe_audit(audit: LabelAudit) -> Iterator[str]:
    """Yield lines that describe a benchmark's data: its size, its duplicates and its labels.

    The last lines say how well a response's length or position predicts its label.
    """
    smallest, largest = audit.smallest_candidate_set, audit.largest_candidate_set
    size = f"There are {audit.items:,} {_ITEM_NOUNS[audit.kind]} in {audit.groups:,} groups"
    if largest > 1:
        span = largest if smallest == largest else f"{smallest} to {largest}"
        size += f", in candidate sets of {span}"
    yield f"{size}."
    yield _describe_duplicates(audit.duplicates)
    if audit.kind is ItemKind.QUESTIONS:
        yield f"The number of unanswerable questions is {audit.unanswerable:,}."
        return
    yield _describe_balance(audit)
    yield from map(_describe_shortcut, audit.shortcuts)


def _describe_duplicates(duplicates: DuplicateItemCounts | None) -> str:
    if duplicates is None:
        return "The data has no responses, so repeated rows and lengths are not checked."
    text = "No row is repeated."
    if duplicates.ids:
        first, second = duplicates.ids[0][:2]
        text = (
            f"The data repeats {_count(len(duplicates.ids), 'row')}, such as {first} and {second}. "
            f"The copies have different labels for {duplicates.conflicting:,} of them."
        )
    if duplicates.identical_pairs:
        text += f" Both responses are the same in {_count(duplicates.identical_pairs, 'pair')}."
    return text


def _describe_balance(audit: LabelAudit) -> str:
    counts, sentences = audit.label_counts, []
    total = sum(counts.values())
    if len(counts) > _MOST_LABELS_LISTED:
        ratings = np.array(sorted(counts))
        up_to = np.cumsum([counts[rating] for rating in ratings])
        middle = [np.searchsorted(up_to, total / 2, side) for side in ("left", "right")]
        low, median, high = ratings[0], ratings[middle].mean(), ratings[-1]
        sentences.append(f"The labels run from {low:g} to {high:g}, with a median of {median:g}.")
    elif counts:
        names = {label: label if isinstance(label, str) else f"{label:.3g}" for label in counts}
        shares = [f"{names[x]} ({counts[x] / total:.0%})" for x in sorted(counts)]
        sentences.append(f"The labels are {', '.join(shares)}.")
    if audit.is_weighted:
        sentences.append("These figures are weighted by each row's chance of getting a label.")
    if audit.without_majority:
        sentences.append(f"The raters have no majority on {_count(audit.without_majority, 'row')}.")
    if audit.unlabelled:
        sentences.append(f"No label is given for {_count(audit.unlabelled, 'row')}.")
    return " ".join(sentences)


def _describe_shortcut(found: LabelShortcutEstimate) -> str:
    value, low, high, _ = found.estimate
    share = f"{value:.0%} [{low:.0%}, {high:.0%}]"
    warning = "The labels follow length."
    match found.shortcut:
        case LabelShortcut.FIRST_WINS:
            text = f"The first response wins {share} of the pairs that have a winner."
            warning = "The labels follow position, so judge both orders."
        case LabelShortcut.LONGER_WINS:
            text = f"Where lengths differ and there is a winner, the longer response wins {share}."
        case LabelShortcut.LENGTH_CORRELATION:
            correlation = f"{value:z.2f} [{low:z.2f}, {high:z.2f}]"
            text = f"Label and length have a rank correlation of {correlation}."
    return f"{text} {warning}" if found.flagged else text


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
