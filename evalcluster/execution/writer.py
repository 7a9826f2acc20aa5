"""This module saves calls to the store as workers finish them, without waiting for a job's end.

It runs on the driver, which is the only process that writes to the store.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Self

import pyarrow as pa

from evalcluster.config.model import ModelSettings
from evalcluster.errors import DISK_FULL, ModelError, RemoteStorageError, UsageError, log_exception
from evalcluster.store.calls import CallStore
from evalcluster.store.schemas import CALLS

_SUMMED = ("characters", "prompt_tokens", "reply_tokens", "cost")
#: Call counts give, for each cell, its number of "calls", its calls by status, and the sums of
#: their "characters", "prompt_tokens", "reply_tokens" and "cost".
CallCounts = dict[str, Counter[str]]

# This interval trades the calls that a killed driver loses against the files that a run leaves.
COMMIT_SECONDS = 3.0
# The files of this many commits are merged into one while a job runs, and when it has ended.
_PARTS_TO_MERGE, _LAST_PARTS_TO_MERGE = 64, 8


class CallWriter:
    """A call writer saves one model's finished calls to the store every few seconds.

    It also keeps each cell's running totals of calls, tokens and cost, for reporting progress.
    """

    def __init__(
        self,
        call_store: CallStore,
        model: ModelSettings,
        patience: float,
        announce: Callable[[str], None],
    ) -> None:
        """Set up a writer that waits up to `patience` seconds for a full disk or a lost bucket.

        `announce` is called with a message for the user when such a wait begins.
        """
        self.counts: CallCounts = defaultdict(Counter)
        self._call_store, self._model = call_store, model
        self._patience, self._announce = patience, announce
        self._waiting: list[pa.Table] = []
        self._due = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        # A run does not wait for room if it was interrupted, or if it has waited already.
        self._commit(self._patience if kind is None or issubclass(kind, ModelError) else 0)
        if kind is None:
            self._compact(_LAST_PARTS_TO_MERGE)

    def add(self, calls: pa.Table) -> None:
        """Add finished calls to the running totals, and buffer them to be saved to the store."""
        if calls.num_rows:
            self._waiting.append(calls.select(CALLS.names))
        sums = [("key", "count"), *((name, "sum") for name in _SUMMED)]
        for row in calls.group_by(["cell", "status"]).aggregate(sums).to_pylist():
            counts = dict.fromkeys(("calls", row["status"]), row["key_count"])
            self.counts[row["cell"]].update(counts | {n: row[f"{n}_sum"] or 0 for n in _SUMMED})

    def commit_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self._commit(self._patience)

    def _compact(self, fewest_parts: int) -> None:
        try:
            self._call_store.compact(self._model, fewest_parts)
        except (OSError, UsageError):  # The calls are safe in their parts.
            log_exception(f"The files of {self._model.name} were not merged.")

    def _commit(self, patience: float) -> None:
        deadline, told = time.monotonic() + patience, False
        while self._waiting:
            try:
                self._call_store.commit(self._model, pa.concat_tables(self._waiting))
            except OSError as error:
                is_outage = isinstance(error, RemoteStorageError)
                if not (is_outage or error.errno in DISK_FULL) or time.monotonic() >= deadline:
                    raise
                if not told and is_outage:
                    self._announce(f"{error} Waiting up to {patience:g} s for it")
                elif not told:
                    self._announce(f"the disk is full. Waiting up to {patience:g} s for room")
                told = True
                time.sleep(1)
            else:
                self._waiting.clear()
                if patience:
                    self._compact(_PARTS_TO_MERGE)
                self._due = time.monotonic() + COMMIT_SECONDS
