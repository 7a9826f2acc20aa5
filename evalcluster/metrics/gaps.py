"""Gaps measure whether a judge does worse in another language, or on hard or adversarial items.

Each gap is the cell's headline metric on one slice, minus that metric on another slice. Intervals
come from a bootstrap over groups of related items.
"""

import re
from collections.abc import Iterator

import numpy as np

from evalcluster.metrics.families import MetricFamily
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.rows import SliceKey
from evalcluster.metrics.stats.bootstrap import Mask, Statistic

GapsBySlice = Iterator[tuple[SliceKey, dict[str, Statistic]]]

_ENGLISH = re.compile(r"(en|eng|english)([_-].*)?", re.IGNORECASE)
_YES_AND_NO = [("yes", "no"), ("true", "false"), ("1", "0")]
_MOST_CROSSINGS = 64


def gaps(rows: JudgmentFrame, family: MetricFamily) -> GapsBySlice:
    """Yield the differences in the headline metric between contrasting slices of a cell.

    Where the cell has such slices, the differences are: each language minus the source language
    (English by default), hard items minus easy items, and adversarial items minus non-adversarial
    items. Each is yielded with the key of the slice before the "minus", such as `language=ko`.
    """
    yield from _of_languages(rows, family)
    for name, by_value in rows.slices.items():
        spelled = {value.lower(): value for value in by_value}
        adversarial = name == "adversarial"
        opposites = _YES_AND_NO if adversarial else [("hard", "easy")]
        for ends in opposites:
            if spelled.keys() >= set(ends):
                harder, easier = (by_value[spelled[end]] for end in ends)
                metric = "adversarial_gap" if adversarial else "difficulty_gap"
                yield (
                    SliceKey.of(name, spelled[ends[0]]),
                    {metric: _gap(rows, family, harder, easier)},
                )


def source_and_targets(rows: JudgmentFrame) -> tuple[Mask, dict[str, Mask]]:
    """Return a mask of the rows in the source language, and a mask for each other language.

    The source language is the one that the others are compared with, and is English by default.
    """
    named, source, targets = rows.scoring.source_language, np.zeros_like(rows.parsed), {}
    for language, members in rows.slices.get("language", {}).items():
        is_source = language.lower() == named.lower() if named else _ENGLISH.fullmatch(language)
        if is_source:
            source = source | members
        else:
            targets[language] = members
    return source, targets


def subsets_within_languages(rows: JudgmentFrame) -> dict[str, Mask]:
    """Return a row mask for each subset, if metrics should be given by language and subset at once.

    The result is empty unless the cell has several languages and several subsets, with at most 64
    combinations, since more would be too many to read.
    """
    languages, subsets = (rows.slices.get(name, {}) for name in ("language", "subset"))
    if min(len(languages), len(subsets)) < 2 or len(languages) * len(subsets) > _MOST_CROSSINGS:
        return {}
    return subsets


def _of_languages(rows: JudgmentFrame, family: MetricFamily) -> GapsBySlice:
    """Yield each language's headline metric minus the source language's, overall and by subset.

    The source language is English by default. If some items appear in both languages, as
    translations, only those are used. The bootstrap resamples an item together with its
    translations, so the difference is paired. If no item appears in both, a gap could come from the
    items and not the language, so the metric is named `language_gap_confounded`.
    """
    (source, targets), twin = source_and_targets(rows), rows.text("parallel_id")
    for language, target in targets.items():
        for subset, within in [(None, source | target), *subsets_within_languages(rows).items()]:
            here, there = target & within, source & within
            if shared := list(
                set(twin[here & rows.scored]) & set(twin[there & rows.scored]) - {""}
            ):
                here, there = (side & np.isin(twin, shared) for side in (here, there))
            metric = "language_gap" if shared else "language_gap_confounded"
            if here.any() and there.any():
                yield (
                    SliceKey.of("language", language, subset),
                    {metric: _gap(rows, family, here, there)},
                )


def _gap(rows: JudgmentFrame, family: MetricFamily, here: Mask, there: Mask) -> Statistic:
    first, second = (
        family.core_statistics(rows.only(side))[family.headline] for side in (here, there)
    )
    return first.minus(second)
