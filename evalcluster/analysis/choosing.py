"""This module decides which judge to use on a benchmark, for each purpose that it can speak to.

Only a judge that is shown to beat its baseline is ever recommended. The terminal, the page, MLflow,
the export and the tables all show the decisions that are made here.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from math import inf

from evalcluster.analysis.checks import ChecksByCell
from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.costs import compare_costs
from evalcluster.analysis.decision import (
    NEGLIGIBLE_DIFFERENCES,
    Decision,
    Finding,
    Purpose,
    Recommendation,
)
from evalcluster.analysis.improvement import without_set_aside
from evalcluster.analysis.ranking import (
    Exclusion,
    exclusion,
    growth_to_confirm,
    has_one_label,
    is_beaten,
    rank,
    round_lost,
)
from evalcluster.analysis.results import CellResult, comparable_cells
from evalcluster.analysis.system_order import SYSTEM_KENDALL

#: If a benchmark is judged in several ways, the first of these that it has decides on its judge.
#: The others judge pairs or answers that were derived from its items.
_FAMILIES_BY_PRECEDENCE = ("ratings", "pass_fail", "pairwise", "self_eval")
_ENOUGH_CANDIDATE_SETS = 30
_HEADLINE_CHECKS = ("baseline", "agreement", "slices", "replaces_rater", "stopped_early")
#: These checks are about other jobs, and so do not bear on a purpose.
_IRRELEVANT_CHECKS = {
    Purpose.JUDGE: ("system_order",),
    Purpose.BEST_OF_N: (*_HEADLINE_CHECKS, "constant", "system_order"),
    Purpose.RANK_SYSTEMS: (*_HEADLINE_CHECKS, "best_of_n", "position"),
}


def decide(results: Iterable[CellResult], checks: ChecksByCell) -> list[Decision]:
    """Return a decision among these cells for each benchmark, and each purpose that it has."""
    by_benchmark: dict[str, dict[str, list[CellResult]]] = defaultdict(dict)
    for (benchmark, family), cells in comparable_cells(without_set_aside(results)).items():
        by_benchmark[benchmark][family] = cells
    return [
        _decide(purpose, metric, cells, checks)
        for by_family in by_benchmark.values()
        for purpose, metric, cells in _purposes(by_family)
    ]


def _purposes(
    by_family: dict[str, list[CellResult]],
) -> Iterator[tuple[Purpose, str, list[CellResult]]]:
    """Yield each purpose of one benchmark, with the metric and the cells to decide by."""
    groups = [by_family[family] for family in _FAMILIES_BY_PRECEDENCE if family in by_family]
    if groups:
        cells = min(groups, key=lambda cells: all(one.failure for one in cells))
        yield Purpose.JUDGE, cells[0].family.headline, cells
    picking = [cells for cells in groups if any(map(_has_candidate_sets, cells))]
    # A self-evaluating model picks among its own answers, so it is no rival to the other judges.
    on_shared_sets = [cells for cells in picking if cells[0].cell.family != "self_eval"]
    if picking:
        yield Purpose.BEST_OF_N, "recovery", list(chain(*(on_shared_sets or picking)))
    if ordering := [cells for cells in groups if any(one.system_order for one in cells)]:
        yield Purpose.RANK_SYSTEMS, SYSTEM_KENDALL, ordering[0]


def _has_candidate_sets(result: CellResult) -> bool:
    """Return whether a judge had real choices to make, and not only a few repeated prompts."""
    recovery, sets = result.defined("recovery"), result.defined("top1")
    if not (recovery and sets):
        return False
    names = result.rows.text("candidate_set")[result.rows.labelled].tolist()
    prompts = len(set(filter(None, names))) + names.count("")
    return recovery.n >= _ENOUGH_CANDIDATE_SETS or 2 * sets.n >= prompts


def _decide(
    purpose: Purpose, metric: str, cells: list[CellResult], checks: ChecksByCell
) -> Decision:
    irrelevant = _IRRELEVANT_CHECKS[purpose]
    decision = Decision(
        purpose=purpose,
        metric=metric,
        cells=cells,
        checks={
            one: [check for check in checks.get(one, ()) if check.name not in irrelevant]
            for one in cells
        },
        excluded={one: reason for one in cells if (reason := exclusion(one, metric))},
        ranking=rank(cells, metric),
    )
    ranked = decision.ranking.cells if decision.ranking else []
    proven = [one for one in ranked if decision.baseline_state(one) is CheckState.NO_PROBLEM_FOUND]
    # A judge that lost a race is of no more use than those that outlasted it.
    standing = [one for one in ranked if round_lost(one, metric) == inf] or ranked
    if any(one in standing for one in proven):
        return _choose(decision, proven)
    return _without_a_choice(decision, standing)


def _choose(decision: Decision, proven: list[CellResult]) -> Decision:
    """Choose among the judges that beat their baselines, which are given from the highest down."""
    eligible = [one for one in proven if "require" not in decision.problems(one)]
    if not eligible and any(one.cell.race for one in decision.cells):
        return replace(decision, finding=Finding.STOPPED_TOO_EARLY)
    if not eligible:
        return replace(
            decision, recommendation=Recommendation.USE_NONE, finding=Finding.BOUNDS_UNMET
        )
    for result, reason in decision.excluded.items():
        if reason is Exclusion.ROWS_LEFT_OUT and is_beaten(eligible[0], [result], decision.metric):
            return replace(decision, excluded_leader=result)
    contenders = _contenders(eligible, decision.metric)
    shortlist = [one for one in contenders if not _has_sounder_rival(decision, one, contenders)]
    decision = replace(
        decision,
        finding=Finding.SEVERAL_BEST if contenders[1:] else Finding.ONE_BEST,
        contenders=contenders,
        shortlist=shortlist,
        costs=compare_costs(shortlist),
        narrowed_by_bounds=eligible[0] is not proven[0],
    )
    decision = replace(decision, chosen=decision.finalists[0])
    # With few systems, one close pair keeps tau uncertain however many labels there are.
    if decision.may_lose_much(decision.finalists) and decision.purpose is not Purpose.RANK_SYSTEMS:
        return replace(decision, growth_needed=_growth_to_separate(decision))
    needs_care = decision.cautions or decision.may_lose_much(contenders)
    recommendation = Recommendation.USE_WITH_CARE if needs_care else Recommendation.USE
    return replace(decision, recommendation=recommendation)


def _contenders(judges: list[CellResult], metric: str) -> list[CellResult]:
    """Return the judges that none of the others beats.

    Models that judge their own answers face different tasks, so none can be said to beat another.
    The one whose figure depends least on that is taken: the highest in balanced accuracy.
    """
    if judges[0].cell.family != "self_eval":
        return [one for one in judges if not is_beaten(one, judges, metric)] or judges[:1]
    fairer = "balanced_accuracy" if metric == "evaluation_accuracy" else metric
    return [max(judges, key=lambda one: one.estimates()[fairer].value or 0)]


def _has_sounder_rival(decision: Decision, result: CellResult, rivals: list[CellResult]) -> bool:
    """Return whether a rival lacks a problem of this judge's, though checked, and has no other."""
    own = decision.problems(result)
    return any(
        decision.state(rival, name) is not CheckState.NOT_MEASURED
        for rival in rivals
        if decision.problems(rival) < own
        for name in own - decision.problems(rival)
    )


def _without_a_choice(decision: Decision, ranked: list[CellResult]) -> Decision:
    """Say why no judge can be recommended, where none is shown to beat its baseline."""
    states = {
        one: state
        for one in decision.cells
        if (state := decision.baseline_state(one)) is CheckState.NOT_MEASURED
        or one in ranked
        or one in decision.excluded
    }
    if possible := [one for one in ranked if states[one] is CheckState.TOO_LITTLE_DATA]:
        if decision.purpose is Purpose.RANK_SYSTEMS:
            leader = next((one for one in possible if _may_rank_systems(decision, one)), None)
            return replace(decision, finding=Finding.NONE_PROVEN, chosen=leader)
        baseline = decision.baseline(possible[0])
        assert baseline
        return replace(
            decision,
            finding=Finding.NONE_PROVEN,
            chosen=possible[0] if baseline.lead.estimate.value > 0 else None,
            growth_needed=growth_to_confirm(baseline.lead),
        )
    if all(state is CheckState.PROBLEM for state in states.values()):
        return replace(
            decision, recommendation=Recommendation.USE_NONE, finding=Finding.ALL_USELESS
        )
    finished = [one for one in decision.cells if not one.failure]
    if finished and all(has_one_label(one) or not one.rows.labelled.any() for one in finished):
        return replace(decision, finding=Finding.LABELS_SAY_NOTHING)
    return decision


def _may_rank_systems(decision: Decision, result: CellResult) -> bool:
    check = decision.order_check(result)
    return bool(check and check.follows_labels and check.state is not CheckState.PROBLEM)


def _growth_to_separate(decision: Decision) -> float | None:
    """Return how many times the items would show a winner, or that the difference is negligible."""
    _, lead = decision.strongest_rival(decision.finalists) or (None, None)
    if lead is None:
        return None
    size = lead._replace(estimate=lead.estimate._replace(value=abs(lead.estimate.value)))
    room = NEGLIGIBLE_DIFFERENCES[decision.metric] + lead.estimate.value
    to_narrow = (lead.adjusted.half_width / room) ** 2 if room > 0 else inf
    growth = min(growth_to_confirm(size) or inf, to_narrow)
    return growth if growth < inf else None


def most_versatile(decisions: Sequence[Decision]) -> tuple[list[CellResult], int]:
    """Return the judges that are on the shortlist of the most benchmarks, and the number of those.

    A judge is a model with a variant, and is represented by one of its cells. Only the decisions
    for the purpose of judging count.
    """
    found: dict[tuple[str, str], dict[str, CellResult]] = defaultdict(dict)
    for decision in (one for one in decisions if one.purpose is Purpose.JUDGE):
        for result in decision.shortlist:
            key = result.cell.key
            found[key.model, str(key.variant)][key.benchmark] = result
    most = max(map(len, found.values()), default=0)
    best = (found[judge] for judge in sorted(found) if len(found[judge]) == most)
    return [next(iter(cells.values())) for cells in best], most
