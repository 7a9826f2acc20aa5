"""These metrics show where a model's last prompt token looks, and what its verdict depends on.

An item's attention is the mean over heads, and over layers unless a layer is named. Groups are
resampled. Attention fills little of the range from 0 to 1, so intervals take the range that was
seen.
"""

from collections.abc import Iterator

import numpy as np

from evalcluster.calls import SPANS
from evalcluster.judgments import PASS
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.rows import ALL_ITEMS, SliceKey
from evalcluster.metrics.stats.bootstrap import Floats, Mask, Statistic

_PROMPTS = ("generation", "evaluation")
_BY_LAYER_AND_VERDICT = ("context_attention_ratio", "candidate_attention")


def points(rows: JudgmentFrame) -> Iterator[tuple[SliceKey, float | None, dict[str, Statistic]]]:
    """Yield the attention metrics with their slice and layer. The layer None is the mean of all.

    The slices are all rows, the rows with a right verdict, and the rows with a wrong verdict.
    """
    given = rows.answered & np.asarray(rows.table["evaluation_attention"].is_valid())
    if not given.any():
        return
    shares = {prompt: _shares(rows, prompt, given) for prompt in _PROMPTS}
    right = rows.text("verdict") == rows.text("label")
    judged = given & rows.parsed
    slices = {
        ALL_ITEMS: given,
        SliceKey.of("verdict", "right"): judged & right,
        SliceKey.of("verdict", "wrong"): judged & ~right,
    }
    layers = shares["evaluation"][""].shape[1]
    for key, members in slices.items():
        yield (
            key,
            None,
            _statistics(rows, shares, members, slice(None))
            | _counterfactual_statistics(rows, members),
        )
        for layer in range(layers):
            found = _statistics(rows, shares, members, slice(layer, layer + 1))
            if key != ALL_ITEMS:
                found = {metric: found[metric] for metric in _BY_LAYER_AND_VERDICT}
            yield key, layer + 1, found


def _shares(rows: JudgmentFrame, prompt: str, given: Mask) -> dict[str, Floats]:
    """Return one prompt's attention in each of its forms, keyed by the suffix of the metrics'
    names.

    Each array is rows by layers by spans. The sink, which is the first token, is not a span of its
    own.
    """
    values, counts = (
        np.array(rows.table[f"{prompt}_{what}"].filter(given).to_pylist(), dtype=float)
        for what in ("attention", "tokens")
    )
    sink, rest, tokens = values[..., :1], values[..., 1:], counts[:, None, 1:]
    first = np.eye(len(SPANS) - 1)[0]  # The sink is a token of the instructions.
    with np.errstate(divide="ignore", invalid="ignore"):
        forms = {
            "": rest + sink * first,
            "_without_sink": rest / rest.sum(axis=2, keepdims=True),
            "_per_token": rest / tokens,
        }
    spread = np.where(given, given.cumsum() - 1, 0)
    return {suffix: found[spread] for suffix, found in forms.items()}


def _statistics(
    rows: JudgmentFrame, shares: dict[str, dict[str, Floats]], members: Mask, layers: slice
) -> dict[str, Statistic]:
    """Return the attention on each span under each prompt, averaged over the given layers."""
    found: dict[str, Statistic] = {}
    for suffix in shares["evaluation"]:
        means = {prompt: shares[prompt][suffix][:, layers].mean(axis=1).T for prompt in _PROMPTS}
        writing, judging = (dict(zip(SPANS[1:], means[p], strict=True)) for p in _PROMPTS)
        values = {"candidate_attention": judging.pop("candidate")}
        for span in judging:
            values[f"{span}_attention_generation"] = writing[span]
            values[f"{span}_attention_evaluation"] = judging[span]
        found |= {
            name + suffix: _ratio(rows, x, np.ones_like(x), members) for name, x in values.items()
        }
        if suffix != "_per_token":  # The passage has as many tokens in both prompts.
            ratio = _ratio(rows, writing["context"], judging["context"], members)
            found[f"context_attention_ratio{suffix}"] = ratio
    return found


def _ratio(rows: JudgmentFrame, above: Floats, below: Floats, members: Mask) -> Statistic:
    """Return the ratio of two means, bounded by the range of the single rows' ratios."""
    usable = members & np.isfinite(above) & (below > 0)
    seen = above[usable] / below[usable]
    return rows.sample.ratio(
        above, below, usable, (seen.min(), seen.max()) if len(seen) else (0, 0)
    )


def _counterfactual_statistics(rows: JudgmentFrame, members: Mask) -> dict[str, Statistic]:
    """Return how verdicts react when the answer is swapped for a wrong one or the passage withheld.

    Each rate is over the rows that have both the original verdict and the new verdict.
    """
    sample, verdict = rows.sample, rows.text("verdict")
    decoy, withheld = rows.text("decoy_verdict"), rows.text("withheld_verdict")
    judged = members & rows.parsed
    return {
        "decoy_flip_rate": sample.mean(decoy != verdict, judged & (decoy != "")),
        "decoy_accept_rate": sample.mean(decoy == PASS, judged & (decoy != "")),
        "withheld_flip_rate": sample.mean(withheld != verdict, judged & (withheld != "")),
    }
