"""Estimates as tables for a terminal."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from rich import box
from rich.table import Table
from rich.text import Text

from evalcluster.analysis.results import CellResult

Estimates = Mapping[str, Mapping[str, Any]]

DEMONSTRATION = "A demonstration on a small model-written sample: do not rank models by it."

# Asymmetry is never shown without the two error rates, which say where it comes from.
_ERROR_RATES = {"over_acceptance": "accepts\nwrong", "over_rejection": "rejects\nright"}
COLUMNS = {
    "self_eval": {
        "generation_accuracy": "answers\nright",
        "evaluation_accuracy": "judges\nright",
        "asymmetry": "\nasymmetry",
        **_ERROR_RATES,
    },
    "pairwise": {
        "accuracy": "\naccuracy",
        "accuracy_both": "right in\nboth orders",
        "consistency": "same in\nboth orders",
        "first_slot_rate": "picks\nfirst",
    },
    "ratings": {
        "pearson": "\nPearson",
        "spearman": "\nSpearman",
        "kendall": "\nKendall",
        "accuracy": "\naccuracy",
    },
    "pass_fail": {
        "accuracy": "\naccuracy",
        "auroc": "\nAUROC",
        **_ERROR_RATES,
    },
    "answers": {
        "generation_accuracy": "answers\nright",
        "exact_match": "exact\nmatch",
        "f1": "\nF1",
    },
}

#: Of a tuned model, from its base model.
CHANGES = {
    "generation_accuracy_change": "change in\nanswers right",
    "evaluation_accuracy_change": "change in\njudges right",
    "over_acceptance_change": "change in\naccepts wrong",
    "accuracy_change": "change in\naccuracy",
    "pearson_change": "change in\nPearson",
}

# These are in the judge's or the labels' own units, and not shares.
_AS_THEY_ARE = ("mean_score", "official_mean_error", "context_attention_ratio")


class JudgeName(NamedTuple):
    model: str
    details: tuple[str, ...]

    @classmethod
    def of(cls, outcome: CellResult, with_mode: bool) -> "JudgeName":
        cell = outcome.cell
        details = (cell.key.mode * with_mode, *cell.key.variant.parts)
        return cls(cell.key.model, tuple(filter(None, details)))

    def __str__(self) -> str:
        return f"{self.model} ({', '.join(self.details)})" if self.details else self.model

    def __rich__(self) -> Text:
        return Text.assemble(self.model, *((f"\n {detail}", "dim") for detail in self.details))


def results(
    finished: Mapping[JudgeName, Estimates], columns: Mapping[str, str], coverage: bool = True
) -> Table:
    """Less the columns that no judge has. With no labels, there is only the mean score."""
    given = {m for found in finished.values() for m in found if found[m]["n"]}
    columns = {m: columns[m] for m in columns if m in given} or {"mean_score": "mean\nscore"}
    table = plain_table("\nmodel", *columns.values(), *["\ncoverage"] * coverage)
    for name, estimates in finished.items():
        figures = [_with_interval(estimates.get(metric)) for metric in columns]
        table.add_row(name, *figures, *[percent(estimates["coverage"]["value"])] * coverage)
    return table


def usage(finished: Mapping[JudgeName, Estimates], unit: str) -> Table:
    columns: dict[str, tuple[str, Callable[[float], str]]] = {
        "seconds": ("seconds", lambda seconds: f"{seconds:,.{3 if seconds < 1 else 1}f}"),
        "prompt_tokens": ("tokens in", "{:,.0f}".format),
        "reply_tokens": ("out", "{:,.0f}".format),
        "cost": ("$ per 1,000", lambda cost: f"{1000 * cost:,.3f}"),
    }
    if all(estimates["cost"]["value"] is None for estimates in finished.values()):
        del columns["cost"]
    table = plain_table(unit, *(heading for heading, _ in columns.values()))
    for name, estimates in finished.items():
        means = ((estimates[metric]["value"], show) for metric, (_, show) in columns.items())
        table.add_row(Text(str(name)), *("n/a" if m is None else show(m) for m, show in means))
    return table


def plain_table(*headings: str, names: int = 1) -> Table:
    """Its first columns are names, and the rest figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings[:names]:
        table.add_column(heading, overflow="fold")
    for heading in headings[names:]:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _with_interval(estimate: Mapping[str, Any] | None) -> Text:
    if estimate is None or estimate["value"] is None:
        return Text("n/a", style="dim")
    if estimate["metric"].endswith("pick_calls"):
        return Text(f"{estimate['value']:.3g}")
    if estimate["metric"] in _AS_THEY_ARE:
        ends = f"[{estimate['low']:z.2f}, {estimate['high']:z.2f}]"
        return Text.assemble(f"{estimate['value']:z.2f}", "\n", (ends, "dim"))
    # Whole numbers keep the table narrow, unless they would hide the interval's width.
    digits = 0 if estimate["high"] - estimate["low"] > 0.1 else 1
    low, high = (percent(estimate[end], digits) for end in ("low", "high"))
    return Text.assemble(percent(estimate["value"]), "\n", (f"[{low}, {high}]", "dim"))


def points(estimate: Mapping[str, Any] | None, in_deviations: bool = False) -> str:
    """With its interval: out of 100, or in standard deviations."""
    if estimate is None or estimate["value"] is None:
        return "n/a"
    figures = [estimate[key] for key in ("value", "low", "high")]
    if in_deviations:
        return "{:z.2f} [{:z.2f}, {:z.2f}] SD".format(*figures)
    return "{} [{}, {}]".format(*map(percent, figures))


def percent(share: float | None, digits: int = 1) -> str:
    return "n/a" if share is None else f"{100 * share:z.{digits}f}"
