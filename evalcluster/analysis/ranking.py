"""Which of a benchmark's judges is best, and which of the others it is not shown to beat."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from scipy.special import ndtri

from evalcluster.analysis.results import CellResult, MetricRow
from evalcluster.metrics.cell import SIDE
from evalcluster.metrics.stats.significance import LEVEL

_POWER = 0.8


class RunnerUp(NamedTuple):
    outcome: CellResult
    #: The best judge's, on the items that both have. None if they share none.
    lead: MetricRow | None

    @property
    def beaten(self) -> bool:
        return bool(self.lead and self.lead["value"] > 0 and self.lead["p_adjusted"] < LEVEL)


@dataclass(frozen=True)
class Ranking:
    metric: str
    best: CellResult
    #: From the highest down.
    rivals: list[RunnerUp]

    @property
    def level(self) -> list[RunnerUp]:
        return [rival for rival in self.rivals if not rival.beaten]

    @property
    def nearest(self) -> RunnerUp:
        """Of those that it has not beaten, if there are any."""
        return min(
            self.level or self.rivals, key=lambda rival: rival.lead["value"] if rival.lead else 2
        )

    def more_items(self, rival: RunnerUp) -> float | None:
        """About how many more would show its lead four times in five, if that is as large as it
        looks. None where it has no lead."""
        if rival.lead is None or rival.lead["value"] <= 0:
            return None
        lead, judges = rival.lead, len(self.rivals) + 1
        error = (lead["high"] - lead["low"]) / 2 / ndtri(1 - LEVEL / 2)
        errors_needed = ndtri(1 - LEVEL / (judges * (judges - 1))) + ndtri(_POWER)
        return float(lead["n"] * max((errors_needed * error / lead["value"]) ** 2 - 1, 0.1))


def rank(outcomes: Iterable[CellResult]) -> Ranking | None:
    """Of cells with the same metrics. None if none has a value, as when nothing is labelled."""
    valued = [o for o in outcomes if not o.failure and o.headline["value"] is not None]
    if not valued:
        return None
    valued.sort(key=lambda outcome: -outcome.headline["value"])
    # A judge that skipped the hard items may score higher than one that beats it on the rest.
    best = next((o for o in valued if not _is_beaten(o, valued)), valued[0])
    leads = _leads(best)
    return Ranking(
        best.family.headline,
        best,
        [RunnerUp(o, leads.get(_key(o))) for o in valued if o is not best],
    )


def _is_beaten(outcome: CellResult, rivals: list[CellResult]) -> bool:
    leads = map(_leads(outcome).get, map(_key, rivals))
    return any(lead and lead["value"] < 0 and lead["p_adjusted"] < LEVEL for lead in leads)


def _leads(outcome: CellResult) -> dict[tuple[str, ...], MetricRow]:
    return {
        tuple(row[f"other_{name}"] for name in SIDE): row
        for row in outcome.comparisons.to_pylist()
        if row["metric"] == outcome.family.headline
    }


def _key(outcome: CellResult) -> tuple[str, ...]:
    return tuple(outcome.cell.key.columns[name] for name in SIDE)
