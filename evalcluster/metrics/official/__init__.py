"""This package scores each public benchmark by the rules that its own authors use.

The authors' rules also decide how a reply with no verdict is scored, so the setting `unparsed` has
no effect here. Rows with the status `error` or `too_long` are still left out. docs/benchmarks.md
states each benchmark's rules.
"""

from collections.abc import Callable

import pyarrow as pa

from evalcluster.judgments import JUDGMENTS
from evalcluster.metrics.frame import JudgmentFrame, ScoringSpec
from evalcluster.metrics.official import pairs, rewardbench, singles
from evalcluster.metrics.stats.bootstrap import Statistic

#: Each scorer is listed with the metric family whose judgments it can score.
SCORERS: dict[str, tuple[str, Callable[[JudgmentFrame], dict[str, Statistic]]]] = {
    "llmbar": ("pairwise", pairs.llmbar),
    "pandalm": ("pairwise", pairs.pandalm),
    "judgelm": ("pairwise", pairs.judgelm),
    "autoj": ("pairwise", pairs.autoj),
    "mt_bench": ("pairwise", pairs.mt_bench),
    "judgebench": ("pairwise", pairs.judgebench),
    "kudge_pairwise": ("pairwise", pairs.kudge),
    "rewardbench": ("pairwise", rewardbench.rewardbench),
    "rm_bench": ("pairwise", rewardbench.rm_bench),
    "rewardbench2": ("pass_fail", rewardbench.rewardbench2),
    "prometheus": ("ratings", singles.prometheus),
    "kudge_pointwise": ("ratings", singles.kudge),
    "halueval": ("pass_fail", singles.halueval),
    "toxicchat": ("pass_fail", singles.toxicchat),
}


def official_metrics(scorer: str) -> list[str]:
    """Return the names of the metrics that a scorer gives, which do not depend on the rows."""
    blank = pa.Table.from_pylist([{"slices": []}], JUDGMENTS)
    found = SCORERS[scorer][1](JudgmentFrame(blank, ScoringSpec(unparsed="wrong", seed=0)))
    return [f"official_{name}" for name in found]
