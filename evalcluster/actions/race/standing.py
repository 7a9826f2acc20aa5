"""This module keeps one race's standing, and updates it from the stored calls after each round.

The standing depends only on the replies to each round's items. So a run that was killed comes to
the same end when it is resumed, and calls that were made ahead of their round change nothing.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa

from evalcluster.analysis.checks import BoundsCheck, check_judges
from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.choosing import decide
from evalcluster.analysis.compute import cell_frame, compute_results
from evalcluster.analysis.decision import Finding
from evalcluster.analysis.race import Defeat, Race
from evalcluster.analysis.ranking import missing_rows, surely_has_enough_rows
from evalcluster.cell_key import CellKey
from evalcluster.execution.judgments import SweepJudgments, collect_judgments
from evalcluster.execution.settling import settled_sweep
from evalcluster.metrics.item_scores import item_scores, shows_spread
from evalcluster.plan.race import RacePlan
from evalcluster.plan.records import sweep_record
from evalcluster.plan.subsets import ItemSubset, RaceStop
from evalcluster.plan.sweep import Sweep
from evalcluster.store.calls import CallStore
from evalcluster.store.records import RaceRecord, SweepRecord


class RaceStanding:
    """A race standing says which of one benchmark's judges are left, and where the rest stopped."""

    def __init__(self, plan: RacePlan, sweep: Sweep, call_store: CallStore) -> None:
        self.plan, self._sweep, self._call_store = plan, sweep, call_store
        self._keys = [cell.key for cell in plan.judges]
        self.left = list(self._keys)
        self.stops: dict[CellKey, RaceStop] = {}
        #: The rounds are counted from 0. Whoever is left for the last one does not stop early.
        self.round = 0
        self.is_over = False
        places, ids, weights, labels = zip(*plan.order, strict=True)
        self._ids, self._weights = pa.array(ids), np.array(weights)
        self._ratings = np.array(labels) if plan.judges[0].family == "ratings" else None
        self._race = Race(len(self._keys), np.array(places), self._weights, self._ratings is None)

    def end_round(self, failures: Mapping[str, str]) -> list[CellKey]:
        """Drop the judges that have lost by the end of this round, and return them."""
        seen, dropped = self.plan.items_until(self.round), []
        if self._ratings is None or shows_spread(self._ratings, len(seen.items)):
            dropped = self._compare(seen, failures)
        self.round += 1
        self.is_over |= self.round == len(self.plan.ends) - 1
        return dropped

    def _compare(self, seen: ItemSubset, failures: Mapping[str, str]) -> list[CellKey]:
        ended = RaceStop(seen, self._record("level"))
        record, judged = self._judgments(dict.fromkeys(self.left, ended), failures)
        ids, weights = (x[: len(seen.items)] for x in (self._ids, self._weights))
        cells = [cell for cell in record.cells if cell.name not in judged.failures]
        scores, candidates, outside = {}, [], _outside_the_gate(record, judged)
        for cell in cells:
            number, rows = self._keys.index(cell.key), cell_frame(cell, judged.tables)
            scores[number] = item_scores(rows, cell.family, ids, weights)
            if not (missing_rows(rows, cell.family) or cell.key in outside):
                candidates.append(number)
        defeats = self._race.drop(scores, candidates) if scores else {}
        for number, defeat in defeats.items():
            self.stops[self._keys[number]] = RaceStop(seen, self._record("dropped", defeat))
            del scores[number]
        self.left = [self._keys[number] for number in scores]

        if judged.failures and len(scores) < 2:
            self.is_over = True  # A judge whose rivals have failed has not won.
        elif self._race.are_level(scores, self._sweep.config.margin):
            ended = RaceStop(seen, self._record("level" if self.left[1:] else "won"))
            stops = self.stops | dict.fromkeys(self.left, ended)
            # A threshold that may be deployed is best fitted on every label.
            fits = any(cell.fits_threshold for cell in cells if cell.key in self.left)
            if self.plan.survivors_finish or fits:
                self.is_over = True
            elif self.plan.has_every_slice(seen) and self._can_decide(stops, failures):
                self.stops, self.is_over = stops, True
        return [self._keys[number] for number in defeats]

    def _record(
        self, outcome: Literal["dropped", "won", "level"], defeat: Defeat | None = None
    ) -> RaceRecord:
        return RaceRecord(
            outcome=outcome,
            round=self.round + 1,
            rounds=len(self.plan.ends),
            margin=self._sweep.config.margin,
            rival=self._keys[defeat.rival] if defeat else None,
            rivals_lead=defeat.lead if defeat else 0,
        )

    def _judgments(
        self, stops: Mapping[CellKey, RaceStop], failures: Mapping[str, str]
    ) -> tuple[SweepRecord, SweepJudgments]:
        cells = tuple(cell for cell in self.plan.judges if cell.key in stops)
        sweep = settled_sweep(replace(self._sweep, cells=cells, stops=stops), self._call_store)
        return sweep_record(sweep), collect_judgments(sweep, self._call_store, failures)

    def _can_decide(self, stops: Mapping[CellKey, RaceStop], failures: Mapping[str, str]) -> bool:
        """Return whether a run that ended here could say whether to use a judge that is left.

        To have beaten the others is not enough for that: it may still be poor, or biased.
        """
        record, judged = self._judgments(stops, failures)
        result = compute_results(record, judged.tables, judged.failures)
        decision = decide(result.cells, check_judges(result, record.analysis))[0]
        left = [one for one in decision.cells if one.cell.key in self.left]
        if decision.finding is Finding.ALL_USELESS:
            return True
        if not decision.is_positive or decision.chosen not in left:
            return False
        unclear = (x.state is CheckState.TOO_LITTLE_DATA for x in decision.checks[decision.chosen])
        return not any(unclear) and surely_has_enough_rows(decision.chosen)


def _outside_the_gate(record: SweepRecord, judged: SweepJudgments) -> set[CellKey]:
    """Return the judges that are not yet shown to meet the user's bounds, if there are any."""
    if not record.analysis.gated_metrics:
        return set()
    checks = check_judges(compute_results(record, judged.tables, judged.failures), record.analysis)
    return {one.cell.key for one in checks if BoundsCheck(CheckState.PROBLEM) in checks[one]}
