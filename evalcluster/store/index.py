"""Replies by key, in a scratch database that spills to disk, so that memory stays flat."""

import errno
import marshal
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from evalcluster.calls import LEFT_OUT, Reply
from evalcluster.store.schemas import REPLY_FIELDS, reply_of

_SCHEMA = """
PRAGMA cache_size = -32768;
CREATE TABLE replies (model, key, failed, earlier, reply, UNIQUE (model, key));
"""
# The latest success wins; failing that, the latest failure.
_ENTER = """
INSERT INTO replies VALUES (?, ?, ?, ?, ?) ON CONFLICT (model, key) DO UPDATE
SET (failed, earlier, reply) = (excluded.failed, excluded.earlier, excluded.reply)
WHERE failed OR NOT excluded.failed
"""


class ReplyIndex:
    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        weakref.finalize(self, self._database.close)

    def get(self, model: int, key: str) -> tuple[Reply, bool] | None:
        """With whether it is from an earlier run."""
        query = "SELECT reply, earlier FROM replies WHERE model = ? AND key = ?"
        row = self._database.execute(query, (model, key)).fetchone()
        return (reply_of(*marshal.loads(row[0])), row[1]) if row else None

    def enter(self, model: int, calls: pa.Table, earlier: bool) -> None:
        replies = zip(*(calls[name].to_pylist() for name in REPLY_FIELDS), strict=True)
        rows = (
            (model, key, reply[0] in LEFT_OUT, earlier, marshal.dumps(reply))
            for key, reply in zip(calls["key"].to_pylist(), replies, strict=True)
        )
        self._database.executemany(_ENTER, rows)

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        try:
            with self._database:
                yield
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise OSError(errno.ENOSPC, "No space left in the temporary folder") from error
            raise
