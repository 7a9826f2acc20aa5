"""This module gives each criterion in `criteria=` a benchmark of its own, on the same rows."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, FiniteFloat

from evalcluster.cell_key import with_criterion
from evalcluster.config.own_data import exists
from evalcluster.config.settings import RatingScaleSettings
from evalcluster.config.texts import read_text
from evalcluster.config.typed import NameList, as_list, build
from evalcluster.errors import UsageError, unknown
from evalcluster.task import CriterionKind

RawSettings = dict[str, Any]

#: A recorded judge's columns end in these words, after the criterion's name.
_SUFFIXES = ("a", "b", "swapped", "verdict")
#: A column of one of these names has another meaning in a table.
_FIELDS = frozenset(
    """
    prompt response response_a response_b chosen rejected question reference messages conversation
    label rater id group subset language parallel_id context rubric author author_a author_b judge
    """.split()  # noqa: SIM905
)
_NAME = re.compile(r"[^\W\d_]\w*(-\w+)*")
_PATH = re.compile(r"[~./]\S*|\S+\.\w{1,4}|([^\s]+ ){0,3}\S+\.(txt|md)")
#: A criterion whose kind is `rating` has this scale, unless the user gives another.
_USUAL_SCALE = (1, 5)
_OF_PASSES = ("pass", "fail", "higher")


@dataclass(frozen=True, kw_only=True)
class CriterionSettings:
    """Criterion settings say what one criterion asks, and where its labels are."""

    #: These columns hold the labels. By default, that is the column with the criterion's name.
    label: NameList = ()
    #: The rubric is a text, or the name of a file that holds one.
    rubric: str = ""
    #: By default, the labels show which kind the criterion is.
    kind: CriterionKind | None = None
    scale: Annotated[tuple[FiniteFloat, ...], BeforeValidator(as_list)] = ()
    labels: dict[str, Any] = field(default_factory=dict)


def chosen_criteria(in_sweep: Any, given: Mapping[str, Any]) -> RawSettings:
    """Return each criterion's section of the sweep file, for the criteria that the command runs.

    `given` holds the command's settings, whose `criteria=` replaces the sweep's list. If neither
    has a list, a key such as `criteria.NAME.rubric` is enough to name a criterion.
    """
    sections = _as_sections(in_sweep)
    if "criteria" in given:
        chosen = _as_sections(given["criteria"])
        sections = {name: own or sections.get(name, {}) for name, own in chosen.items()}
    for key in (key for key in given if key.startswith("criteria.") and sections):
        if (name := key.split(".")[1]) not in sections:
            raise UsageError(f"{key}: {unknown('criterion', name, sections)}")
    return sections


def with_criteria(settings: RawSettings, own: list[str]) -> RawSettings:
    """Return the settings with a benchmark for each criterion in place of the user's own table.

    `own` is a list with that table's name, and is empty if the command has no `data=`.
    """
    sections = settings["criteria"]
    settings = {key: value for key, value in settings.items() if key != "criteria"}
    if not sections:
        return settings
    if not own:
        raise UsageError("criteria is for your own file. Add data=FILE.")
    _check_names(sections)
    [name], benchmarks = own, dict(settings["benchmark"])
    table = benchmarks.pop(name)
    _check_shared_keys(table, settings, next(iter(sections)))
    criteria = {key: _criterion(key, section) for key, section in sections.items()}
    table |= {"criteria": {key: list(one.label) for key, one in criteria.items()}}
    tables = {with_criterion(name, key): _table(key, one, table) for key, one in criteria.items()}
    _check_rubrics_differ(tables.values())

    def expanded(names: list[str]) -> list[str]:
        return [new for old in names for new in (tables if old == name else [old])]

    if isinstance(train := settings["train"], dict) and train.get("benchmark") == name:
        if len(tables) > 1:
            raise UsageError(
                "A model is trained on one criterion at a time. Name it alone, as in "
                f"criteria={next(iter(criteria))}."
            )
        settings["train"] = train | {"benchmark": next(iter(tables))}
    studies = [one | {"benchmark": expanded(one["benchmark"])} for one in settings["studies"]]
    return settings | {"benchmark": benchmarks | tables, "studies": studies}


def flat_bounds(bounds: Any) -> Any:
    """Return `require` or `reject` with each bound on one criterion under "CRITERION.METRIC"."""
    if not isinstance(bounds, dict):
        return bounds
    found: RawSettings = {}
    for key, section in bounds.items():
        inner = section.items() if isinstance(section, dict) else ()
        if scoped := {metric: ends for metric, ends in inner if isinstance(ends, dict)}:
            found |= {f"{key}.{metric}": ends for metric, ends in scoped.items()}
            section = {end: value for end, value in inner if end not in scoped}
        if section or not scoped:
            found[key] = section
    return found


def _as_sections(criteria: Any) -> RawSettings:
    """Return a section for each criterion, given a list of their names or a mapping."""
    sections: RawSettings = {}
    for entry in as_list(criteria):
        for name, section in (entry if isinstance(entry, dict) else {entry: {}}).items():
            if str(name) in sections:
                raise UsageError(f"criteria names {name} twice.")
            sections[str(name)] = section or {}
    return sections


def _check_names(names: Collection[str]) -> None:
    """Raise a UsageError if a criterion's columns could be mistaken for other columns."""
    by_column: dict[str, str] = {}
    for name in names:
        column = re.sub(r"[_-]+", "_", name.casefold())
        if not _NAME.fullmatch(name):
            raise UsageError(
                f"A criterion cannot be named '{name}'. Use letters, digits and underscores, and "
                "name its column with criteria.NAME.label=COLUMN."
            )
        if column in _SUFFIXES or column in _FIELDS:
            meaning = "ends a recorded judge's columns" if column in _SUFFIXES else "is a field"
            raise UsageError(
                f"A criterion cannot be named '{name}', since that word {meaning}. Choose another "
                f"name, and if its labels are in that column, add criteria.NAME.label={name}."
            )
        for taken in (column, *(f"{column}_{suffix}" for suffix in _SUFFIXES)):
            if by_column.setdefault(taken, name) != name:
                raise UsageError(
                    f"The criteria {by_column[taken]} and {name} could not be told apart by their "
                    "columns. Rename one of them."
                )


def _check_shared_keys(table: RawSettings, settings: RawSettings, example: str) -> None:
    """Raise a UsageError for a key that would give every criterion the same labels or rubric."""
    columns = table.get("columns")
    columns = columns if isinstance(columns, dict) else {}
    if columns.get("label"):
        raise UsageError(
            "columns.label is one label for every criterion. Name each one's columns instead, as "
            f"in criteria.{example}.label=NAME."
        )
    if settings["rubric"] or table.get("rubric") or columns.get("rubric"):
        key = "columns.rubric" if columns.get("rubric") else "rubric"
        raise UsageError(
            f"{key} is one rubric for every criterion. Give each its own instead, as in "
            f"criteria.{example}.rubric=FILE."
        )


def _criterion(name: str, section: Any) -> CriterionSettings:
    key = f"criteria.{name}"
    if not isinstance(section, dict | None):
        raise UsageError(f"{key} has keys of its own: label, rubric, kind, scale and labels.")
    given = {part: value for part, value in (section or {}).items() if value is not None}
    criterion = build(CriterionSettings, given, key)
    try:
        RatingScaleSettings(label=criterion.scale)
    except ValueError as error:
        raise UsageError(f"{key}.scale: {error}.") from None
    codes_passes = not {"pass", "fail"}.isdisjoint(criterion.labels)
    codes_ratings = bool(criterion.scale or _ratings_in(criterion.labels))
    if (codes_passes or criterion.kind == "pass_fail") and (
        codes_ratings or criterion.kind == "rating"
    ):
        raise UsageError(f"{key} has keys for both ratings and passes. Give it one kind.")
    return criterion


def _table(name: str, criterion: CriterionSettings, table: RawSettings) -> RawSettings:
    """Return the config of one criterion's table. Its own keys win over those that all share."""
    columns, shared = (table.get(key) or {} for key in ("columns", "labels"))
    if not (isinstance(columns, dict) and isinstance(shared, dict)):
        return table  # Building the table says what is wrong with it.
    own, scale = criterion.labels, criterion.scale or table.get("scale")
    if criterion.kind == "rating" or criterion.scale or _ratings_in(own):
        shared = {key: value for key, value in shared.items() if key not in _OF_PASSES}
    if criterion.kind == "pass_fail" or not {"pass", "fail"}.isdisjoint(own):
        shared = {key: value for key, value in shared.items() if not _ratings_in([key])}
        scale = None
    if own.keys() - {"skip", "higher"}:
        shared = {key: value for key, value in shared.items() if key in ("skip", "higher")}
    if criterion.kind == "rating" and not scale:
        worded = _ratings_in(shared | own)
        scale = (min(worded), max(worded)) if len(worded) > 2 else _USUAL_SCALE
    columns = {key: value for key, value in columns.items() if key != "label"}
    return table | {
        "criterion": name,
        "kind": criterion.kind,
        "rubric": _rubric(name, criterion.rubric),
        "scale": list(scale) if scale else None,
        "labels": shared | own,
        "columns": columns | ({"label": list(criterion.label)} if criterion.label else {}),
    }


def _ratings_in(keys: Collection[Any]) -> list[float]:
    return [float(key) for key in keys if re.fullmatch(r"-?\d+(\.\d+)?", str(key))]


def _rubric(criterion: str, given: str) -> str:
    """Return the text of a rubric that is given as a text, or as the name of a file."""
    given = given.strip()
    if given and exists(given) and Path(given).expanduser().is_file():
        return read_text(given)
    if _PATH.fullmatch(given):
        raise UsageError(f"criteria.{criterion}.rubric: there is no file {given}.")
    return given


def _check_rubrics_differ(tables: Collection[RawSettings]) -> None:
    by_rubric: dict[str, str] = {}
    for table in (one for one in tables if one.get("rubric")):
        name = table["criterion"]
        if (other := by_rubric.setdefault(table["rubric"], name)) != name:
            raise UsageError(
                f"The criteria {other} and {name} have the same rubric, so a judge would give one "
                "verdict for both. Give each its own."
            )
