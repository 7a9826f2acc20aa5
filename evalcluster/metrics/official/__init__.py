"""These scorers follow each benchmark's authors' own conventions, whatever `unparsed` says.

Rows with the status `error` or `too_long` are still left out. docs/benchmarks.md states each
convention.
"""

from collections.abc import Callable

from evalcluster.metrics.frame import JudgmentFrame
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
