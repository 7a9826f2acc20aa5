"""This module refuses what `action=improve` cannot do, and says what its test could not show."""

from collections.abc import Collection, Iterator
from importlib.util import find_spec
from math import sqrt

from evalcluster.cell_key import DIRECT, OWN_PROMPT
from evalcluster.config.schema import Config
from evalcluster.errors import UsageError
from evalcluster.items import ItemKind
from evalcluster.metrics.improvement import FEWEST_GROUPS, smallest_gain
from evalcluster.plan.cell import Cell
from evalcluster.plan.split import GroupSplit, effective_groups
from evalcluster.plan.sweep import Sweep
from evalcluster.reporting.formatting import join_names
from evalcluster.store.store import Store

_FEWEST_TO_SEARCH = 3
#: With fewer test groups than this, no gain under 10 points could be shown.
_ENOUGH_TEST_GROUPS = 60
# A test at 5% has 80% power for a gain of this many standard errors.
_ERRORS_FOR_POWER, _CHANGED_SHARE = 2.8, 0.2
_GATE = "Bound the exported judge's metrics in a run of its own, or use action=report."
_UNUSED_KEYS = {
    "probes": "Probe the exported judge in a run of its own.",
    "train": "Train the model first, and improve what that gives.",
    "studies": "Name one judge and one benchmark.",
    "reference_judge": "The candidate is compared with the original.",
    "baseline": "The candidate is compared with the original.",
    "stop_early": "Every candidate is compared on the same groups. search_calls bounds the calls.",
    "require": _GATE,
    "reject": _GATE,
}
_USES = {"test": "tested on", "select": "selected on", "learn": "learned from"}


def check_keys(config: Config) -> None:
    """Raise a UsageError for a key that cannot take effect, or for more than one judge."""
    for key, advice in _UNUSED_KEYS.items():
        if getattr(config, key):
            raise UsageError(f"{key} cannot take effect with action=improve. {advice}")
    if config.unlabelled != "all":
        raise UsageError("unlabelled has no effect: action=improve calls only on labelled rows.")
    if config.notes and not config.writer:
        raise UsageError("notes= has no effect without writer=, since only the writer reads them.")
    if len(config.judges) > 1:
        raise UsageError(
            f"action=improve takes one judge, and {join_names(config.judges)} are named. Keep one "
            "in model=, hf=, api=, function= or recorded=. A writer is named only by writer=."
        )
    if len(config.benchmark) > 1:
        criteria = [name for one in config.benchmark.values() if (name := one.get("criterion"))]
        what, key = ("criterion", "criteria") if len(criteria) > 1 else ("benchmark", "benchmark")
        first = criteria[0] if len(criteria) > 1 else next(iter(config.benchmark))
        raise UsageError(f"action=improve takes one {what} at a time, as in {key}={first}.")
    if config.writer and not find_spec("gepa"):
        raise UsageError(
            "writer= needs the library gepa. Install evalcluster's improve extra, or leave out "
            "writer= to try only the changes that need none."
        )


def only_cell(sweep: Sweep) -> Cell:
    """Return the sweep's one cell, or raise a UsageError if it has several, or none to improve."""
    cell, config = sweep.cells[0], sweep.config
    for key in ("model", "mode", "template", "strategy", "rubric"):
        if len(values := {other.key.choices[key] for other in sweep.cells}) > 1:
            if key == "model":
                names = join_names(sorted(values), 4)
                raise UsageError(
                    f"action=improve takes one judge, and the data has {names}. "
                    "Leave the others' rows out, with exclude.COLUMN=NAME."
                )
            plain = {"template": OWN_PROMPT, "strategy": DIRECT}.get(key)
            example = f", as in {key}={plain or cell.key.mode}" if key != "rubric" else ""
            raise UsageError(f"action=improve starts from one judge. Name one {key}{example}.")
    name = cell.key.model
    if cell.kind is ItemKind.QUESTIONS:
        raise UsageError(
            f"action=improve needs responses with labels, and {cell.key.benchmark} has questions."
        )
    if cell.family == "pairwise" and cell.kind is not ItemKind.PAIRS:
        raise UsageError(
            "The labels are on single responses, so action=improve needs mode=pointwise."
        )
    if cell.mode.needs_attention or cell.family not in ("pairwise", "pass_fail", "ratings"):
        raise UsageError("action=improve needs mode=pairwise or mode=pointwise.")
    if (pinned := cell.judge.model.prompt) and pinned.shots:
        raise UsageError(
            f"The config of {name} asks for few-shot examples and does not hold them, so the "
            "original would not be the judge that was exported. Start from the judge that it came "
            "from, with strategy=few_shot if you wish."
        )
    if config.writer and not cell.prompt_builder:
        raise UsageError(f"writer= has no effect, since {name} has no prompt. Leave it out.")
    if config.search_calls and not cell.makes_calls:
        raise UsageError(f"search_calls has no effect, since {name} is recorded. Leave it out.")
    if config.writer and not config.model[config.writer].writes:
        raise UsageError(f"{config.writer} cannot be the writer, since it writes no free text.")
    if cell.family == "pairwise" and not cell.prompt_builder:
        raise UsageError(
            f"There is nothing to try: {name} has no prompt, and pairs take no threshold or "
            "calibration."
        )
    if not any(item.label is not None for item in sweep.inputs.items[cell.key.benchmark]):
        raise UsageError(f"No row of {cell.key.benchmark} has a label. Get some with action=label.")
    if cell.family == "ratings" and not cell.label_scale:
        raise UsageError("action=improve needs the ratings' scale. Set scale.label=LOW,HIGH.")
    return cell


def check_split(split: GroupSplit) -> None:
    """Raise a UsageError if the labels are too few for any gain to be shown."""
    learn, select, test = (len(hashes) for hashes in split.group_hashes("").values())
    if test < FEWEST_GROUPS or min(learn, select) < _FEWEST_TO_SEARCH:
        raise UsageError(
            f"The labels are too few to show any gain, so no call was made. They give {learn} "
            f"groups to learn from, {select} to select on and {test} to test on, and it takes at "
            f"least {_FEWEST_TO_SEARCH}, {_FEWEST_TO_SEARCH} and {FEWEST_GROUPS}. Rows that share "
            "a prompt or a passage are one group, unless columns.group says otherwise. About 200 "
            "labelled groups make a useful start, and action=label draws them."
        )
    if len({item.label for item in split.learn}) == 1 and len(split.learn[0].responses) == 1:
        raise UsageError(
            "Every row to learn from has the same label, so no call was made. Add rows whose "
            "labels differ."
        )


def describe_split(split: GroupSplit, cell: Cell) -> list[str]:
    """Return sentences on the split and on what it could show, followed by any warnings."""
    learn, select, test = (len(hashes) for hashes in split.group_hashes("").values())
    groups = effective_groups(split.test)
    least = smallest_gain(groups, cell.label_scale)
    power = f"No fall in the mean error of less than about {least:.2g} could be shown."
    if not cell.label_scale:
        likely = max(least, _ERRORS_FOR_POWER * sqrt(_CHANGED_SHARE / groups))
        power = (
            f"No gain of less than about {_points(least)} points could be shown. If a change "
            f"moves a fifth of the verdicts, a true gain of {_points(likely)} points usually is."
        )
    sizes = (
        f"the labels give {learn:,} groups to learn from, {select:,} to select on and {test:,} to "
        f"test on. {power}"
    )
    warnings = []
    if groups < _ENOUGH_TEST_GROUPS:
        weighted = f", which weigh as much as {groups:.0f}" if groups < test - 0.5 else ""
        warnings.append(
            f"The labels are too few to show any but a large gain: there are {test} test "
            f"groups{weighted}. Showing a gain of 10 points takes at least {_ENOUGH_TEST_GROUPS}."
        )
    if split.copies:
        warnings.append(
            f"The search leaves out {split.copies:,} of its rows, which repeat a test row's texts."
        )
    return [sizes, *warnings]


def describe_reuse(store: Store, search: str, test: Collection[str]) -> Iterator[str]:
    """Yield a warning if earlier searches in this folder used some of the test groups.

    A repeat of a search is no new use, so only the runs before its first one count.
    """
    used: dict[str, set[str]] = {use: set() for use in _USES}
    numbers = []
    for run in store.runs():
        if run.manifest.config.get("action") != "improve" or not run.is_finished:
            continue
        if run.marker.failures:  # Its test showed nothing, and it exported nothing.
            continue
        if not (record := run.sweep.improvement) or record.search == search:
            break
        shared = {use: set(record.groups[use]).intersection(test) for use in _USES}
        numbers += [str(run.number)] if any(shared.values()) else []
        used = {use: used[use] | shared[use] for use in _USES}
    if numbers:
        uses = [f"{_USES[use]} {len(found):,}" for use, found in used.items() if found]
        yield (
            f"These test groups have been used before: of the {len(test):,}, an earlier search in "
            f"this folder (run{'s' * bool(numbers[1:])} {join_names(numbers, 6)}) "
            f"{join_names(uses)}. If what it found led you to this search, or you keep the best "
            "of several, the gain may be too high. Only new labels can confirm it."
        )


def _points(share: float) -> str:
    return f"{100 * min(share, 1):.{0 if share >= 0.095 else 1}f}"
