"""This module finds poison items, which are the items that crash the worker that runs them.

A crash also loses the worker's other items, so the culprit has to be told apart from those.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa

from evalcluster.calls import Reply, Status
from evalcluster.execution.pending import ModelStageJob
from evalcluster.execution.replay import ItemCallReplayer
from evalcluster.store.calls import CallStore
from evalcluster.store.schemas import CALLS, call_row

# An item may be lost twice by chance. It then runs alone, and is blamed after two more losses.
_LOSSES_TO_GO_ALONE, _LOSSES_TO_BLAME = 2, 4
_CRASHED = Reply(
    status=Status.ERROR, error="The item crashed its worker twice, with no other item there."
)


class PoisonItemTracker:
    """This tracker finds poison items, which are the items that crash the worker that runs them.

    It counts how often each item of each cell is lost with a worker. An item that is lost
    repeatedly is run alone, and if it is still lost, its calls are stored as errors.
    """

    def __init__(self, call_store: CallStore) -> None:
        self._call_store = call_store
        #: Losses are counted by the model's fingerprint and the key of the item's first call.
        self._losses: Counter[tuple[str, str]] = Counter()

    def job_of_suspects(self, job: ModelStageJob) -> ModelStageJob | None:
        """Return a copy of the job with only the items suspected of crashing a worker, or None.

        An item is suspected once several attempts at it have ended with no reply stored, as happens
        when its worker dies. The caller runs the suspects one at a time, so that the next crash
        identifies the item that causes it.
        """
        fingerprint = job.model.fingerprint
        suspects = job.cell_items.only(
            key for key in job.cell_items if self._losses[fingerprint, key] >= _LOSSES_TO_GO_ALONE
        )
        calls = {key: job.calls[key] for key in suspects}
        return replace(job, cell_items=suspects, calls=calls) if suspects else None

    def count_losses(self, job: ModelStageJob, started: Collection[tuple[str, str]]) -> None:
        """Count one loss against each item that an ended job failed to get any reply for.

        An item is lost, as happens when its worker dies, if the first call that the job had to make
        for it is still not in the store. Once an item has been lost too often, the calls that it
        needs next are stored as errors, so that the run stops retrying it.

        `started` holds the (cell name, item id) of the items that a worker began. Unless it is
        empty, no other item is counted, since an item that never ran cannot have caused a crash.
        """
        model = job.model
        for key, (cell, item) in job.cell_items.items():
            if self._call_store.get(model, key) or (
                started and (cell.name, item.id) not in started
            ):
                continue
            self._losses[model.fingerprint, key] += 1
            if self._losses[model.fingerprint, key] >= _LOSSES_TO_BLAME:
                replay = ItemCallReplayer(cell, item, self._call_store, optimistic=False)
                replay.run()
                calls = (call for call in replay.missing_calls if call.stage == 0)
                rows = [call_row(call.key, call.request, _CRASHED) for call in calls]
                self._call_store.commit(model, pa.Table.from_pylist(rows, CALLS))
