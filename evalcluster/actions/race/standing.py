"""This module keeps one race's standing, and updates it from the stored calls after each round.

The standing depends only on the replies to each round's items. So a run that was killed comes to
the same end when it is resumed, and calls that were made ahead of their round change nothing.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa

from evalcluster.analysis.checks import check_judges
from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.choosing import decide
from evalcluster.analysis.compute import cell_frame, compute_results
from evalcluster.analysis.decision import Finding
from evalcluster.analysis.race import Defeat, Race
from evalcluster.analysis.ranking import missing_rows
from evalcluster.cell_key import CellKey
from evalcluster.execution.judgments import SweepJudgments, collect_judgments
from evalcluster.execution.settling import settled_sweep
from evalcluster.metrics.item_scores import item_scores
from evalcluster.plan.race import RacePlan
from evalcluster.plan.records import sweep_record
from evalcluster.plan.subsets import RaceStop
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
        places, ids, weights = zip(*plan.order, strict=True)
        self._places, self._ids, self._weights = np.array(places), pa.array(ids), np.array(weights)
        self._family = plan.judges[0].family
        self._race = Race(len(self._keys), self._places, self._weights, self._family != "ratings")

    def end_round(self, failures: Mapping[str, str]) -> list[CellKey]:
        """Drop the judges that have lost by the end of this round, and return them."""
        seen = RaceStop(self.plan.items_until(self.round))
        record, judged = self._judgments(dict.fromkeys(self.left, seen), failures)
        ids, weights = (x[: len(seen.subset.items)] for x in (self._ids, self._weights))
        scores, candidates = {}, []
        for cell in (cell for cell in record.cells if cell.name not in judged.failures):
            number, rows = self._keys.index(cell.key), cell_frame(cell, judged.tables)
            scores[number] = item_scores(rows, cell.family, ids, weights)
            if not missing_rows(rows, cell.family):
                candidates.append(number)
        defeats = self._race.drop(scores, candidates) if scores else {}
        for number, defeat in defeats.items():
            self.stops[self._keys[number]] = seen._replace(record=self._record("dropped", defeat))
            del scores[number]
        self.left = [self._keys[number] for number in scores]

        if judged.failures and len(scores) < 2:
            self.is_over = True  # A judge whose rivals have failed has not won.
        elif self._race.are_level(scores, self._sweep.config.margin):
            ended = seen._replace(record=self._record("level" if self.left[1:] else "won"))
            if self.plan.survivors_finish:
                self.is_over = True
            elif self._can_decide(stops := self.stops | dict.fromkeys(self.left, ended), failures):
                self.stops, self.is_over = stops, True
        self.round += 1
        self.is_over |= self.round == len(self.plan.ends) - 1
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
        """Return whether a run that ended here could say if the judges left are good enough.

        To have beaten the others is not enough for that, since they may all be poor.
        """
        record, judged = self._judgments(stops, failures)
        result = compute_results(record, judged.tables, judged.failures)
        decision = decide(result.cells, check_judges(result, record.analysis))[0]
        left = [one for one in decision.cells if one.cell.key in self.left]
        if any("require" in decision.problems(one) for one in left):
            return False
        return decision.finding is Finding.ALL_USELESS or any(
            decision.state(one, "agreement") is not CheckState.TOO_LITTLE_DATA
            for one in left
            if one is decision.chosen and decision.is_positive
        )
