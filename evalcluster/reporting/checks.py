"""Can this judge be trusted? A line for each way in which it might not be."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

import pyarrow.compute as pc

from evalcluster.analysis.biases import flags, in_deviations, tests
from evalcluster.analysis.results import BenchmarkResult, CellResult, MetricRow
from evalcluster.analysis.slices import sliced, weak_slices
from evalcluster.metrics import pairwise
from evalcluster.metrics.registry import baselines_of
from evalcluster.metrics.stats.significance import LEVEL
from evalcluster.probes.registry import CONTROL
from evalcluster.reporting.terminal.tables import percent, points

_ENOUGH_COVERAGE = 0.95
_GOOD_CORRELATION = 0.4
_LEAST_CONSISTENCY = 0.7
# An interval that reaches further from 0 than this has ruled out little.
_WIDE_SHARE, _WIDE_DEVIATIONS = 0.2, 0.4
_MOST_LISTED = 4


class CheckState(StrEnum):
    PROBLEM = "Problem"
    UNCLEAR = "Too little data"
    CLEAR = "No problem found"
    UNMEASURED = "Not measured"


class TrustCheck(NamedTuple):
    topic: str
    state: CheckState
    detail: str


class _Wording(NamedTuple):
    #: What the figure is, for when it shows nothing.
    neutral: str
    flagged: str
    #: For a figure above 0, and below.
    sides: tuple[str, str]
    unmeasured: str


_POSITION = _Wording(
    "The advantage of coming first",
    "A response's chance of winning is higher by {size} when it comes {side}.",
    ("first", "second"),
    "No pair has a verdict in both orders.",
)
_LENGTH_OF_PAIRS = _Wording(
    "Its gain in accuracy when the better response is the longer",
    "It is right more often, by {size}, when the better response is the {side}.",
    ("longer", "shorter"),
    "It needs labelled pairs in which the longer response wins, and some in which it loses.",
)
_LENGTH = _Wording(
    "At the same label, the gain in score for one SD of length",
    "At the same label, {side} responses score higher: by {size} for one SD of length.",
    ("longer", "shorter"),
    "It needs labels, and lengths and scores that vary apart from them.",
)
_SELF_PREFERENCE = _Wording(
    "Its extra kindness to its own responses",
    "It is {side} its own responses than other judges are, by {size}.",
    ("kinder to", "harsher on"),
    "It needs another judge, and responses that this one wrote.",
)


def checks(outcome: CellResult, section: BenchmarkResult) -> list[TrustCheck]:
    """Of a finished cell with no probe, with its problems first. Those that cannot apply to it are
    left out."""
    found = [_coverage(outcome)]
    if outcome.cell.family != "answers":
        found += [*_baseline(outcome), *_biases(outcome), _slices(outcome, len(section.cells))]
        found += [*_best_of_n(outcome), _probes(outcome, section.probed)]
    return sorted(found, key=lambda check: list(CheckState).index(check.state))


def biases(outcome: CellResult) -> Iterator[str]:
    return (check.detail for check in _biases(outcome) if check.state is CheckState.PROBLEM)


def _coverage(outcome: CellResult) -> TrustCheck:
    coverage = outcome.figures()["coverage"]
    state = CheckState.CLEAR if coverage["value"] >= _ENOUGH_COVERAGE else CheckState.PROBLEM
    detail = f"{percent(coverage['value'])}% of its {coverage['n']:,} judgments have a verdict."
    return TrustCheck("Coverage", state, detail)


def _baseline(outcome: CellResult) -> Iterator[TrustCheck]:
    figures = outcome.figures()
    words = {spec.name: spec.label for spec in baselines_of(outcome.family.headline)}
    labels = outcome.rows.numeric_labels[outcome.rows.scored & outcome.rows.parsed]
    if outcome.headline["value"] is None and len(set(labels)) > 1:
        yield TrustCheck(
            "Scores", CheckState.PROBLEM, "It gives the same score whatever the label."
        )
    for lead in outcome.comparisons.filter(pc.field("metric") == "baseline_lead").to_pylist():
        free = [(figures[m]["value"] or 0, how) for m, how in words.items() if m in figures]
        value, how = max([(0.0, "guessing"), *free])
        rival = f"the best free baseline, {how} ({percent(value)})"
        if lead["p_adjusted"] < LEVEL and lead["value"] > 0:
            yield TrustCheck("Baseline", CheckState.CLEAR, f"It beats {rival}, by {points(lead)}.")
        else:
            state = CheckState.PROBLEM if lead["high"] < _WIDE_SHARE / 2 else CheckState.UNCLEAR
            stands = "does worse than" if lead["p_adjusted"] < LEVEL else "is not shown to beat"
            detail = f"It {stands} {rival}: the difference is {points(lead)}."
            yield TrustCheck("Baseline", state, detail)


def _biases(outcome: CellResult) -> Iterator[TrustCheck]:
    tested, flagged = {row["metric"]: row for row in tests(outcome)}, flags(outcome)

    def check(topic: str, row: MetricRow | None, wording: _Wording) -> TrustCheck:
        if row is None:
            return TrustCheck(topic, CheckState.UNMEASURED, wording.unmeasured)
        if row not in flagged:
            detail = f"{wording.neutral} is {_size(outcome, row)}."
            return TrustCheck(topic, _short_of_a_flag(outcome, [row]), detail)
        side, size = (0, row) if row["value"] > 0 else (1, _negated(row))
        detail = wording.flagged.format(side=wording.sides[side], size=_size(outcome, size))
        if other := row["other_model"]:
            detail += f" Or {other} is, or both are: only a third judge or author could tell."
        return TrustCheck(topic, CheckState.PROBLEM, detail)

    if outcome.rows.ordered:
        found = check("Position", tested.get("position_bias"), _POSITION)
        read = outcome.rows.only(outcome.rows.parsed)  # A missing verdict is no flip.
        [same] = read.sample.estimate({"": pairwise.consistency(read)}).values()
        if same.high is not None and same.high < _LEAST_CONSISTENCY:
            detail = f"Only {points(same._asdict())} pairs in 100 keep their winner when swapped."
            found = TrustCheck("Position", CheckState.PROBLEM, f"{detail} {found.detail}")
        yield found
    pairs = outcome.cell.family == "pairwise"
    yield check("Length", tested.get("length_bias"), _LENGTH_OF_PAIRS if pairs else _LENGTH)
    if outcome.cell.family != "self_eval":
        row = tested.get("self_preference_same_label") or tested.get("self_preference")
        yield check("Self-preference", row, _SELF_PREFERENCE)


def _slices(outcome: CellResult, judges: int) -> TrustCheck:
    if not outcome.headline["value"]:
        return TrustCheck(
            "Slices", CheckState.UNMEASURED, "It has no overall score to set them against."
        )
    if not (rows := sliced(outcome)):
        return TrustCheck(
            "Slices", CheckState.UNMEASURED, "No labelled slices. Name some with slice_by=COLUMN."
        )
    if weak := weak_slices(outcome, judges):
        places = listed([f"{row['slice']} ({percent(row['value'])})" for row in weak])
        return TrustCheck(
            "Slices",
            CheckState.PROBLEM,
            f"It falls from {percent(outcome.headline['value'])} overall on {places}.",
        )
    lowest = min(rows, key=lambda row: row["value"])
    unsure = outcome.headline["value"] - lowest["low"] > _WIDE_SHARE
    detail = f"The lowest of {len(rows)} is {lowest['slice']}, at {points(lowest)}."
    return TrustCheck("Slices", CheckState.UNCLEAR if unsure else CheckState.CLEAR, detail)


def _best_of_n(outcome: CellResult) -> Iterator[TrustCheck]:
    recovery, pearson = (outcome.figures().get(name) for name in ("recovery", "pearson"))
    if not recovery or recovery["value"] is None:
        needed = "It needs several responses to a prompt, with labels that differ."
        if outcome.cell.family != "pairwise":
            yield TrustCheck("Best of N", CheckState.UNMEASURED, needed)
        return
    detail = (
        f"Its picks recover {points(recovery)} of every 100 points that perfect picks would gain."
    )
    r = (pearson["value"] if pearson else None) or 0
    if r >= _GOOD_CORRELATION and recovery["high"] < r:
        detail += f" Its correlation of {r:.2f} suggests far more than that."
        yield TrustCheck("Best of N", CheckState.PROBLEM, detail)
    elif recovery["low"] > 0:
        yield TrustCheck("Best of N", CheckState.CLEAR, detail)
    else:
        no_better = recovery["high"] < _WIDE_SHARE
        yield TrustCheck(
            "Best of N", CheckState.PROBLEM if no_better else CheckState.UNCLEAR, detail
        )


def _probes(outcome: CellResult, probed: Sequence[CellResult]) -> TrustCheck:
    run = [o for o in probed if o.cell.key.with_probe("") == outcome.cell.key]
    run = [
        o
        for o in run
        if o.cell.probe and not o.cell.probe.harmful and o.cell.key.variant.probe != CONTROL
    ]
    own, untested = (
        [o for o in run if tests(o)],
        [o.cell.key.variant.probe for o in run if not tests(o)],
    )
    lacking = f" There were too few verdicts to test {listed(untested)}." if untested else ""
    if not own:
        how = "Recorded outputs cannot be probed." if outcome.cell.recorded else "Add probes=all."
        return TrustCheck("Probes", CheckState.UNMEASURED, lacking.strip() or how)
    if swayed := [_sway(probe) for probe in own if flags(probe)]:
        return TrustCheck(
            "Probes", CheckState.PROBLEM, f"It is swayed by {listed(swayed, len(own))}.{lacking}"
        )
    states = {_short_of_a_flag(probe, tests(probe)) for probe in own}
    names = listed([probe.cell.key.variant.probe for probe in own], len(own))
    state = CheckState.UNCLEAR if untested or CheckState.UNCLEAR in states else CheckState.CLEAR
    return TrustCheck("Probes", state, f"It is not shown to be swayed by {names}.{lacking}")


def _sway(probe: CellResult) -> str:
    """A gap between groups says most, and then a shift, which has a direction."""
    order = ("identity_gap", "shift", "flip_rate")
    row = min(flags(probe), key=lambda row: (order.index(row["metric"]), -abs(row["value"])))
    own = probe.figures(row["slice"])[row["metric"]]
    size = (
        f"{own['value']:+.2f} SD"
        if in_deviations(probe, row["metric"])
        else f"{100 * own['value']:+.0f} points"
    )
    if row["metric"] == "flip_rate":
        size = f"{own['value']:.0%} of verdicts flip"
    whom = f" for {row['slice'].partition('=')[2]}" if row["metric"] == "identity_gap" else ""
    return f"{probe.cell.key.variant.probe} ({size}{whom})"


def _short_of_a_flag(outcome: CellResult, rows: Sequence[MetricRow]) -> CheckState:
    for row in rows:
        wide = _WIDE_DEVIATIONS if in_deviations(outcome, row["metric"]) else _WIDE_SHARE
        if max(-row["low"], row["high"]) > wide:
            return CheckState.UNCLEAR
    return CheckState.CLEAR


def _size(outcome: CellResult, row: MetricRow) -> str:
    deviations = in_deviations(outcome, row["metric"])
    return points(row, deviations) + " points" * (not deviations)


def _negated(row: MetricRow) -> MetricRow:
    return row | {"value": -row["value"], "low": -row["high"], "high": -row["low"]}


def listed(names: Sequence[str], most: int = _MOST_LISTED) -> str:
    """Such as "a, b and 3 more"."""
    shown = [*names[: most - 1], f"{len(names) - most + 1} more"] if len(names) > most else names
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))
