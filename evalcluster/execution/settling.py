"""This module settles what each function of a sweep was asked, from its stored results."""

import dataclasses
from collections import defaultdict

from evalcluster.calls import Status
from evalcluster.execution.replay import ItemCallReplayer
from evalcluster.judges.function import FunctionJudge
from evalcluster.plan.cell import Cell
from evalcluster.plan.functions import settled_judge
from evalcluster.plan.records import sweep_record
from evalcluster.plan.scores import check_score_settings
from evalcluster.plan.sweep import Sweep
from evalcluster.store.calls import CallStore
from evalcluster.store.runs import StoredRun


def settle_run(run: StoredRun, sweep: Sweep, call_store: CallStore) -> Sweep:
    """Return the sweep with its functions settled, and record where its cells stopped."""
    settled = settled_sweep(sweep, call_store)
    if settled is sweep and not (sweep.winners or sweep.stops):
        return sweep
    before, after = run.sweep, sweep_record(settled)
    # A cell's MLflow run was found by its parameters before any call, and must be found again.
    cells = (
        dataclasses.replace(new, parameters=old.parameters)
        for old, new in zip(before.cells, after.cells, strict=True)
    )
    run.write_sweep(dataclasses.replace(after, cells=tuple(cells)))
    return settled


def settled_sweep(sweep: Sweep, call_store: CallStore) -> Sweep:
    """Return the sweep with its functions settled, which is the same object if it has none."""
    if not (settled := settled_cells(sweep, call_store)):
        return sweep
    return dataclasses.replace(sweep, cells=tuple(settled.get(c, c) for c in sweep.cells))


def settled_cells(sweep: Sweep, call_store: CallStore) -> dict[Cell, Cell]:
    """Map each cell of a function to a copy whose judge has the task that its results show.

    A cell and its probes are settled together, since a probe's effect compares their judgments.
    """
    together = defaultdict(list)
    for cell in sweep.cells:
        together[cell.key.with_probe("")].append(cell)
    settled: dict[Cell, Cell] = {}
    for cells in together.values():
        if isinstance(judge := cells[0].judge, FunctionJudge) and judge.open_questions:
            results = [text for cell in cells for text in _results(cell, sweep, call_store)]
            judge = settled_judge(judge, results, sweep.benchmarks[cells[0].key.benchmark])
            settled |= {cell: dataclasses.replace(cell, judge=judge) for cell in cells}
            check_score_settings(settled[cells[0]])
    return settled


def _results(cell: Cell, sweep: Sweep, call_store: CallStore) -> list[str]:
    found = {}
    for item in sweep.items(cell):
        replay = ItemCallReplayer(cell, item, call_store, optimistic=False)
        replay.run()
        for (fingerprint, key), reply in replay.known.items():
            if fingerprint == cell.judge.model.fingerprint and reply.status is Status.OK:
                found[key] = reply.text
    return list(found.values())
