"""What the terminal says of each benchmark, and in what order."""

from collections.abc import Mapping

import pyarrow.compute as pc
from rich.console import Console

from evalcluster.analysis.results import BenchmarkResult, CellResult, SweepResult, on_same_items
from evalcluster.config.settings import UnparsedPolicy
from evalcluster.judgments import PASS
from evalcluster.reporting.checks import biases
from evalcluster.reporting.comparisons import findings, together
from evalcluster.reporting.terminal.probes import print_detection, print_probes
from evalcluster.reporting.terminal.tables import (
    CHANGES,
    COLUMNS,
    DEMONSTRATION,
    Estimates,
    JudgeName,
    percent,
    results,
    usage,
)
from evalcluster.reporting.warnings import warnings

_BEST_OF_N = {
    "within_prompt_r": "r within\na prompt",
    "recovery": "gain\nrecovered",
    "top1": "picks\nthe best",
    "score_tie_rate": "tied\nscores",
    "routing_gain": "gain from\nrouting",
    "pick_calls": "calls\nfor a pick",
}
_TOURNAMENTS = {
    "recovery": "round robin:\ngain recovered",
    "pick_calls": "calls\nfor a pick",
    "knockout_recovery": "knockout:\ngain recovered",
    "knockout_pick_calls": "calls\nfor a pick",
}
_RATES = {
    "ppi_rate": "true rate, by\nlabels and judge",
    "label_rate": "by labels\nalone",
    "judge_rate": "by the judge\nalone",
}
_ATTENTION = {
    "context_attention_ratio": "passage: answering\nover judging",
    "candidate_attention": "attention on\nthe answer",
    "decoy_flip_rate": "flips for a\nwrong answer",
    "withheld_flip_rate": "flips with\nno passage",
}
_BASELINES = {
    "baseline_random": "random",
    "baseline_longer": "longer response",
    "baseline_majority": "most common label",
}
_MOST_AUTHORS = 8
_RATERS = {"rater_agreement": "agree", "rater_kappa": "kappa", "rater_pearson": "Pearson"}


def print_summary(console: Console, outcome: SweepResult, unparsed: UnparsedPolicy) -> None:
    """Judges of every kind share a table, wherever their metrics are the same."""
    console.print(
        "\nShares and correlations are out of 100, over their 95% intervals.", style="dim"
    )
    for section in outcome.sections():
        _print_benchmark(console, section, unparsed)


def _print_benchmark(console: Console, section: BenchmarkResult, unparsed: UnparsedPolicy) -> None:
    cell, items = section.cells[0].cell, section.cells[0].cell.item_count
    modes = list(dict.fromkeys(outcome.cell.key.mode for outcome in section.cells))
    console.print(f"\n{cell.key.benchmark}, {' and '.join(modes)}, {items:,} items", style="bold")
    if cell.demonstration:
        console.print(DEMONSTRATION, style="yellow")

    named, probed = (
        {JudgeName.of(outcome, with_mode=len(modes) > 1): outcome for outcome in some}
        for some in (section.cells, section.probed)
    )
    done = {name: outcome for name, outcome in (named | probed).items() if not outcome.failure}
    if finished := {name: done[name].figures() for name in named if name in done}:
        console.print(results(finished, COLUMNS[cell.family]))
        _print_baselines(console, finished)
        _print_raters(console, next(iter(finished.values())))
        _print_left_out(console, [done[name] for name in finished])
        for finding in (*findings({str(n): done[n] for n in finished}), *together(section.across)):
            console.print(finding)
        for columns in (_RATES, _ATTENTION):
            if some := {name: of for name, of in finished.items() if columns.keys() <= of.keys()}:
                console.print()
                console.print(results(some, columns, coverage=False))
        if tuned := {name: of for name, of in finished.items() if CHANGES.keys() & of.keys()}:
            console.print()
            console.print(results(tuned, CHANGES, coverage=False))
        _print_best_of_n(console, finished, named)
        print_probes(console, {name: done[name] for name in probed if name in done})
        print_detection(console, done)
        _print_further_tables(console, finished, by_order=cell.family == "pairwise")

    for name, outcome in (named | probed).items():
        if outcome.failure:
            reason = outcome.failure.removeprefix(f"{name.model}: ")
            console.print(f"{name} failed. {reason}", style="red")
        elif name in named:
            about_rows = warnings(outcome.judgments, outcome.cell.model, unparsed)
            for warning in (*biases(outcome), *about_rows):
                console.print(f"{name}: {warning}", style="yellow")


def _print_best_of_n(
    console: Console,
    finished: Mapping[JudgeName, Estimates],
    outcomes: Mapping[JudgeName, CellResult],
) -> None:
    """With the mix of candidates, since one plainly bad author makes any judge look good."""
    picking = {name: found for name, found in finished.items() if "top1" in found}
    if not picking:
        return
    console.print()
    played = any("knockout_recovery" in found for found in picking.values())
    console.print(results(picking, _TOURNAMENTS if played else _BEST_OF_N, coverage=False))
    for line in dict.fromkeys(_mix(found, outcomes[name]) for name, found in picking.items()):
        console.print(line, style="dim")


def _mix(estimates: Estimates, outcome: CellResult) -> str:
    size, random, best = (
        estimates[m]["value"] for m in ("candidates", "random_value", "best_value")
    )
    rows = outcome.rows.table.filter(pc.field("author").is_valid() & pc.field("swapped").is_null())
    worth = pc.coalesce(rows["rating"], pc.equal(rows["label"], PASS).cast("double"))
    means = rows.append_column("worth", worth).group_by("author").aggregate([("worth", "mean")])
    authors = sorted((a["author"], a["worth_mean"]) for a in means.drop_null().to_pylist())
    by_author = ", ".join(f"{author} {mean:.2f}" for author, mean in authors[:_MOST_AUTHORS])
    by_author += ", ..." * (len(authors) > _MOST_AUTHORS)
    return (
        f"Best of {size:.3g}: the mean label is {random:.2f} at random, and {best:.2f} at best."
        + (f" By author: {by_author}." if authors else "")
    )


def _print_further_tables(
    console: Console, finished: Mapping[JudgeName, Estimates], by_order: bool
) -> None:
    metrics = (name for found in finished.values() for name in found if found[name]["n"])
    if official := {m: m.replace("_", "\n", 1) for m in metrics if m.startswith("official_")}:
        console.print()
        console.print(results(finished, official, coverage=False))
    if timed := {name: found for name, found in finished.items() if found["seconds"]["n"]}:
        console.print()
        console.print(usage(timed, "for a verdict" + " (one order)" * by_order))


def _print_raters(console: Console, estimates: Estimates) -> None:
    figures = [
        f"{word} {percent(estimates[m]['value'])}" for m, word in _RATERS.items() if m in estimates
    ]
    if figures:
        console.print(f"The raters among themselves: {', '.join(figures)}", style="dim")


def _print_baselines(console: Console, finished: Mapping[JudgeName, Estimates]) -> None:
    """Once, unless the models' own answers or missing rows make them differ."""
    sharing: dict[str, list[JudgeName]] = {}
    for name, estimates in finished.items():
        given = {
            word: estimates[m]["value"]
            for m, word in _BASELINES.items()
            if estimates.get(m, {}).get("n")
        }
        line = ", ".join(f"{word} {percent(value)}" for word, value in given.items())
        sharing.setdefault(line, []).append(name)
    usual = max(sharing, key=lambda line: len(sharing[line]))
    for line in filter(None, sorted(sharing, key=lambda line: line != usual)):
        most = line == usual and 2 * len(sharing[line]) > len(finished)
        whose = "" if most else f" for {', '.join(map(str, sharing[line]))}"
        console.print(f"Judging baselines{whose}: {line}", style="dim")


def _print_left_out(console: Console, outcomes: list[CellResult]) -> None:
    if not on_same_items(outcomes):
        console.print(
            "Rows are left out, so these judges are not all scored on the same items.",
            style="yellow",
        )
