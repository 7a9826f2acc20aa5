"""These metrics show which parts of a prompt a model attends to, and which its verdict depends on.

Attention is measured from the prompt's last token to each part, such as the passage or the
question. It is averaged over heads, and also over layers unless a metric is for one layer.
Dependence is measured by changing the judged answer or removing the passage, and judging again.

Intervals come from a bootstrap over groups of related items, and are widened toward a metric's
lowest and highest possible values when groups are few. For attention, the lowest and highest
observed values serve as those limits, since 0 and 1 would make the intervals far too wide.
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
    """Yield (slice key, layer, metrics by name) for a cell that measured attention.

    Layers are numbered from 1, and None stands for the mean over all layers. There are three
    slices: all rows, the rows with a right verdict, and the rows with a wrong verdict.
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
    """Return the attention on each part of a prompt, such as the passage, in three versions.

    `prompt` is "generation" for the prompt in which the model answers a question, or "evaluation"
    for the one in which it judges the answer. Each array has the shape (rows, layers, parts), and
    is valid only in the rows that the mask `given` marks.

    The versions differ in how they treat the prompt's first token, the attention sink, and their
    keys are suffixes for metric names. The key "" counts that token as part of the instructions.
    "_without_sink" drops it and renormalises. "_per_token" drops it and divides by each part's
    number of tokens.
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
    """Return the mean attention on each part of a prompt, over `layers` and the rows in `members`.

    The model sees two prompts: one to answer a question ("generation"), and one to judge the answer
    ("evaluation"). There are metrics for each, and also the attention on the passage when answering
    divided by that when judging. `shares[prompt][suffix]` is an array of attention with the shape
    (rows, layers, parts), whose metrics get `suffix` at the end of their names.
    """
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
    """Return the mean of `above` divided by the mean of `below`, over the rows in `members`.

    When data are few, a 95% interval is widened toward the statistic's lowest and highest possible
    values. Here those limits are the lowest and the highest ratio seen in a single row.
    """
    usable = members & np.isfinite(above) & (below > 0)
    seen = above[usable] / below[usable]
    return rows.sample.ratio(
        above, below, usable, (seen.min(), seen.max()) if len(seen) else (0, 0)
    )


def _counterfactual_statistics(rows: JudgmentFrame, members: Mask) -> dict[str, Statistic]:
    """Return how often a verdict changes when the judge is asked again with an altered prompt.

    One alteration replaces the judged answer with a wrong answer, the decoy, and the other removes
    the passage. The share of decoys that pass is also given. Each rate is over the rows in
    `members` that have a verdict both before and after the alteration.
    """
    sample, verdict = rows.sample, rows.text("verdict")
    decoy, withheld = rows.text("decoy_verdict"), rows.text("withheld_verdict")
    judged = members & rows.parsed
    return {
        "decoy_flip_rate": sample.mean(decoy != verdict, judged & (decoy != "")),
        "decoy_accept_rate": sample.mean(decoy == PASS, judged & (decoy != "")),
        "withheld_flip_rate": sample.mean(withheld != verdict, judged & (withheld != "")),
    }
