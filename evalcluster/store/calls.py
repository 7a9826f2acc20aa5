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
from evalcluster.store.index import ReplyIndex
from evalcluster.store.schemas import REPLY_FIELDS


class _ModelParts(NamedTuple):
    """One model's parts."""

    #: By which the index knows it.
    number: int
    #: Those that are not in the index yet, oldest first, and whether each is an earlier run's.
    unread: dict[Path, bool]


class CallStore:
    def __init__(self, folder: Path, retry_errors: bool) -> None:
        """With `retry_errors`, calls that failed before this ledger was opened count as unmade."""
        self._folder = folder
        self._retry_errors = retry_errors
        self._index = ReplyIndex()
        #: By fingerprint.
        self._models: dict[str, _ModelParts] = {}

    def get(self, model: Model, key: str) -> Reply | None:
        """The reply that the model would give now, if that is known."""
        model_parts = self._parts_of(model)
        if model_parts.unread:
            self._read(model_parts)
        if not (found := self._index.get(model_parts.number, key)):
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
        model_parts = self._parts_of(model)
        part = next_numbered(self._folder / model.fingerprint, ".parquet")
        write_table(part, calls)
        model_parts.unread[part] = False

    def stop_retrying(self) -> None:
        """An earlier failure that a run did not get to stands as it was."""
        self._retry_errors = False

    def _parts_of(self, model: Model) -> _ModelParts:
        if model.fingerprint not in self._models:
            parts = numbered(self._folder / model.fingerprint, ".parquet")
            self._models[model.fingerprint] = _ModelParts(
                len(self._models), dict.fromkeys(parts, True)
            )
        return self._models[model.fingerprint]

    def _read(self, model_parts: _ModelParts) -> None:
        with self._index.all_or_nothing():
            for part, earlier in model_parts.unread.items():
                self._index.enter(
                    model_parts.number, read_table(part, ["key", *REPLY_FIELDS]), earlier
                )
        model_parts.unread.clear()
