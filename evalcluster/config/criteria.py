"""This module gives each criterion in `criteria=` a benchmark of its own, on the same rows."""

from dataclasses import dataclass, field
from typing import Any, Literal

from evalcluster.cell_key import with_criterion
from evalcluster.config.typed import NameList, as_list, build


@dataclass(frozen=True, kw_only=True)
class CriterionSettings:
    """Criterion settings say what one criterion asks, and where its labels are."""

    #: These columns hold the labels. By default, that is the column with the criterion's name.
    label: NameList = ()
    #: The rubric is a text, or the name of a file that holds one.
    rubric: str = ""
    #: By default, the labels show which kind the criterion is.
    kind: Literal["pass_fail", "rating"] | None = None
    scale: NameList = ()
    labels: dict[str, Any] = field(default_factory=dict)


def as_sections(criteria: Any) -> dict[str, Any]:
    """Return the value of `criteria` as a section for each name, even if it only lists names."""
    if isinstance(criteria, dict):
        return {str(name): section or {} for name, section in criteria.items()}
    return {str(name): {} for name in as_list(criteria)}


def benchmarks_by_criterion(
    name: str, table: dict[str, Any], criteria: Any
) -> dict[str, dict[str, Any]]:
    """Return a copy of a table's config for each criterion, or the table alone if there is none."""
    found = {}
    for criterion, section in as_sections(criteria).items():
        settings = build(CriterionSettings, section, f"criteria.{criterion}")
        own: dict[str, Any] = {"criterion": criterion}
        if settings.label:
            own["columns"] = table.get("columns", {}) | {"label": list(settings.label)}
        found[with_criterion(name, criterion)] = table | own
    return found or {name: table}
