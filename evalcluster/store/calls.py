"""The stored calls: append-only Parquet parts, a folder for each model's fingerprint."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from evalcluster.calls import Reply, Status
from evalcluster.config.model import Model
from evalcluster.store.files import next_numbered, numbered, read_table, write_table
from evalcluster.store.index import Index
from evalcluster.store.schemas import REPLY_FIELDS


class _Shelf(NamedTuple):
    """One model's parts."""

    #: By which the index knows it.
    number: int
    #: Those that are not in the index yet, oldest first, and whether each is an earlier run's.
    unread: dict[Path, bool]


class Ledger:
    def __init__(self, folder: Path, retry_errors: bool) -> None:
        """With `retry_errors`, calls that failed before this ledger was opened count as unmade."""
        self._folder = folder
        self._retry_errors = retry_errors
        self._index = Index()
        #: By fingerprint.
        self._shelves: dict[str, _Shelf] = {}

    def get(self, model: Model, key: str) -> Reply | None:
        """The reply that the model would give now, if that is known."""
        shelf = self._shelf(model)
        if shelf.unread:
            self._read(shelf)
        if not (found := self._index.get(shelf.number, key)):
            return None
        reply, earlier = found
        if self._retry_errors and earlier and reply.worth_retrying:
            return None
        # max_length is no part of a key, since it changes only the calls that it crosses.
        if not model.fits(reply.window):
            return Reply(status=Status.TOO_LONG, window=reply.window)
        return None if reply.status is Status.TOO_LONG and reply.window else reply

    def requests(self, model: Model, keys: Collection[str]) -> dict[str, dict[str, Any]]:
        """As they were sent. The index has only replies, so the parts are read again."""
        found: dict[str, dict[str, Any]] = {}
        for part in numbered(self._folder / model.fingerprint, ".parquet") if keys else ():
            calls = read_table(part, ["key", "request"]).filter(pc.field("key").isin(list(keys)))
            found |= {row["key"]: json.loads(row["request"]) for row in calls.to_pylist()}
        return found

    def commit(self, model: Model, calls: pa.Table) -> None:
        """They are indexed when one is asked for, so that a running pool does not wait on it."""
        shelf = self._shelf(model)
        part = next_numbered(self._folder / model.fingerprint, ".parquet")
        write_table(part, calls)
        shelf.unread[part] = False

    def stop_retrying(self) -> None:
        """An earlier failure that a run did not get to stands as it was."""
        self._retry_errors = False

    def _shelf(self, model: Model) -> _Shelf:
        if model.fingerprint not in self._shelves:
            parts = numbered(self._folder / model.fingerprint, ".parquet")
            self._shelves[model.fingerprint] = _Shelf(
                len(self._shelves), dict.fromkeys(parts, True)
            )
        return self._shelves[model.fingerprint]

    def _read(self, shelf: _Shelf) -> None:
        with self._index.all_or_nothing():
            for part, earlier in shelf.unread.items():
                self._index.enter(shelf.number, read_table(part, ["key", *REPLY_FIELDS]), earlier)
        shelf.unread.clear()
