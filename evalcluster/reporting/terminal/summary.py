"""This module prints every table of each benchmark in the terminal, for `verbose=true`."""

from collections.abc import Sequence

from rich.console import Console

from evalcluster.analysis.checks import ChecksByCell
from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.ranking import exclusion, rank
from evalcluster.analysis.results import BenchmarkResult, CellResult, on_same_items
from evalcluster.analysis.slices import mean_label_by_author
from evalcluster.metrics.registry import METRIC_SPECS, baselines_of
from evalcluster.reporting.checks import describe_check
from evalcluster.reporting.comparisons import (
    describe_gaps,
    describe_panel,
    describe_ranking,
)
from evalcluster.reporting.decisions.exclusions import describe_exclusion
from evalcluster.reporting.formatting import (
    CHANGE_METRICS,
    DEMONSTRATION,
    MAIN_METRICS,
    JudgeDisplayName,
    describe_items,
    for_sentence,
    join_names,
)
from evalcluster.reporting.run_report import RunReport
from evalcluster.reporting.terminal.probes import print_detection, print_probes
from evalcluster.reporting.terminal.tables import NamedCells, estimates_table, has_rows, usage_table

_BEST_OF_N_METRICS = (
    "within_prompt_r",
    "recovery",
    "top1",
    "score_tie_rate",
    "routing_gain",
    "pick_calls",
)
_TOURNAMENT_METRICS = ("recovery", "pick_calls", "knockout_recovery", "knockout_pick_calls")
_TRUE_RATE_METRICS = ("ppi_rate", "label_rate", "judge_rate")
_ATTENTION_METRICS = (
    "context_attention_ratio",
    "candidate_attention",
    "decoy_flip_rate",
    "withheld_flip_rate",
)
_RATER_METRICS = ("rater_agreement", "rater_kappa", "rater_pearson")
_MOST_AUTHORS = 8


def print_summary(console: Console, report: RunReport) -> None:
    """Print a sweep's tables, comparisons and problems, one benchmark at a time.

    Judges that have the same metrics share a table, even if one is prompted and another is a reward
    model.
    """
    console.print("\nTables give shares out of 100. Brackets hold 95% intervals.", style="dim")
    for section in report.result.sections():
        _print_benchmark(console, section, report.checks)


def _print_benchmark(console: Console, section: BenchmarkResult, checks: ChecksByCell) -> None:
    cell = section.cells[0].cell
    modes = list(dict.fromkeys(result.cell.key.mode for result in section.cells))
    title = f"{cell.key.benchmark}, {' and '.join(modes)}, {describe_items(cell)}"
    console.print(f"\n{title}", style="bold")
    if cell.demonstration:
        console.print(DEMONSTRATION, style="yellow")

    names = {
        result: JudgeDisplayName.of(result, with_mode=len(modes) > 1)
        for result in (*section.cells, *section.probed)
    }
    finished = {result: names[result] for result in section.cells if not result.failure}
    probed = {result: names[result] for result in section.probed if not result.failure}
    if finished:
        _print_main_results(console, section, finished)
        for metrics in (_TRUE_RATE_METRICS, _ATTENTION_METRICS):
            having = {one: names[one] for one in finished if one.estimates().keys() >= set(metrics)}
            _print_table(console, having, metrics)
        tuned = {one: names[one] for one in finished if one.estimates().keys() & CHANGE_METRICS}
        _print_table(console, tuned, CHANGE_METRICS)
        _print_best_of_n(console, finished)
        print_probes(console, probed)
        print_detection(console, finished | probed)
        _print_official_metrics(console, finished)
        _print_usage(console, finished, for_one_order=cell.family == "pairwise")

    for result, name in finished.items():
        for check in checks.get(result, ()):
            if check.state is CheckState.PROBLEM:
                console.print(f"{name}: {describe_check(check, result)}", style="yellow")


def _print_main_results(console: Console, section: BenchmarkResult, finished: NamedCells) -> None:
    """Print a benchmark's main metrics, its baselines, and sentences that compare its judges."""
    first = next(iter(finished))
    console.print(estimates_table(finished, MAIN_METRICS[first.cell.family], with_coverage=True))
    _print_baselines(console, finished)
    _print_raters(console, first)
    if not on_same_items(list(finished)):
        console.print(
            "Some rows are left out, so the figures above are not all on the same items. "
            "Judges are compared on the items that they share.",
            style="yellow",
        )
    metric = first.family.headline
    for result, name in finished.items():
        if (reason := exclusion(result, metric)) and result.rows.labelled.any():
            console.print(describe_exclusion(result, name, reason), style="yellow")
    if (ranking := rank(finished, metric)) and (line := describe_ranking(ranking, finished)):
        console.print(line)
    for line in (*describe_gaps(finished), *describe_panel(section)):
        console.print(line)


def _print_table(console: Console, cells: NamedCells, metrics: Sequence[str]) -> None:
    if cells:
        console.print()
        console.print(estimates_table(cells, metrics))


def _print_best_of_n(console: Console, finished: NamedCells) -> None:
    """Print a table of how well each judge picks the best response from a candidate set.

    Below it, print the candidates' mean label, overall and by author. That matters because any
    judge looks good if one author's responses are plainly bad, and so easy to avoid.
    """
    picking = {result: name for result, name in finished.items() if "top1" in result.estimates()}
    if any("knockout_recovery" in result.estimates() for result in picking):
        _print_table(console, picking, _TOURNAMENT_METRICS)
        console.print("The columns that do not say knockout are for a round robin.", style="dim")
    elif picking:
        _print_table(console, picking, _BEST_OF_N_METRICS)
        console.print(
            "In this table, a judge picks one of several responses to a prompt. Routing passes "
            "its closest picks to a perfect judge.",
            style="dim",
        )
    for line in dict.fromkeys(filter(None, map(_describe_candidates, picking))):
        console.print(line, style="dim")


def _describe_candidates(result: CellResult) -> str | None:
    size, random, best = map(result.defined, ("candidates", "random_value", "best_value"))
    if not (size and random and best):
        return None
    text = (
        f"Among {size.value:.3g} candidates, a random pick has a mean label of {random.value:.2f}, "
        f"and the best pick has {best.value:.2f}."
    )
    means = [f"{mean:.2f} for {author}" for author, mean in mean_label_by_author(result).items()]
    if means:
        text += f" By author, the mean label is {join_names(means, _MOST_AUTHORS)}."
    return text


def _print_official_metrics(console: Console, finished: NamedCells) -> None:
    official = dict.fromkeys(
        metric
        for result in finished
        for metric in result.estimates()
        if metric.startswith("official_") and has_rows(result, metric)
    )
    if official:
        _print_table(console, finished, list(official))


def _print_usage(console: Console, finished: NamedCells, for_one_order: bool) -> None:
    if timed := {result: name for result, name in finished.items() if has_rows(result, "seconds")}:
        title = "for a verdict (one order)" if for_one_order else "for a verdict"
        console.print()
        console.print(usage_table(timed, title))


def _print_raters(console: Console, result: CellResult) -> None:
    clauses = [
        f"{METRIC_SPECS[metric].label} is {for_sentence(estimate.value, result.unit(metric))}"
        for metric in _RATER_METRICS
        if (estimate := result.defined(metric))
    ]
    if clauses:
        console.print(f"The {', and the '.join(clauses)}.", style="dim")


def _print_baselines(console: Console, finished: NamedCells) -> None:
    """Print the accuracy of each baseline, such as always choosing the longer response.

    Baselines are computed on each judge's own items, so they are usually the same for all judges,
    and take one line. They differ if each judge judged its own answers, or if some judges lack
    judgments of some items. Then each distinct set of values gets a line. A line names the judges
    that it applies to, unless it applies to more than half of them.
    """
    judges_by_text: dict[str, list[str]] = {}
    for result, name in finished.items():
        parts = [
            f"{for_sentence(estimate.value, spec.unit)} by {spec.label}"
            for spec in baselines_of("accuracy")
            if (estimate := result.defined(spec.name))
        ]
        judges_by_text.setdefault(join_names(parts) if parts else "", []).append(str(name))
    usual = max(judges_by_text, key=lambda text: len(judges_by_text[text]))
    for text in filter(None, sorted(judges_by_text, key=lambda text: text != usual)):
        judges = judges_by_text[text]
        if text == usual and 2 * len(judges) > len(finished):
            console.print(f"The baseline accuracy is {text}.", style="dim")
        else:
            whose = join_names(judges)
            console.print(f"For {whose}, the baseline accuracy is {text}.", style="dim")
