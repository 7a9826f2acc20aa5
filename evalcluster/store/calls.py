"""This module stores calls, with a folder for each model, and looks up their replies."""

import errno
import itertools
import json
import marshal
import sqlite3
import weakref
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from evalcluster.calls import LEFT_OUT, Generate, Reply, Request, Status, key_of
from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError
from evalcluster.paths import OutputPath
from evalcluster.store.files import open_parquet
from evalcluster.store.parts import CallParts, calls_with_keys
from evalcluster.store.schemas import REPLY_FIELDS, reply_of

_CALLS_AT_ONCE = 8192
_REQUESTS_AT_ONCE = 512
_LABELS_IN_REQUEST = r',"labels":(?P<labels>\[(?:"(?:[^"\\]|\\.)*",?)+\])'
_CREATE_INDEX = """
PRAGMA cache_size = -32768;
CREATE TABLE replies (model, key, failed, earlier, reply, UNIQUE (model, key));
"""
# The latest success wins. Where there is none, the latest failure does.
_ADD_REPLY = """
INSERT INTO replies VALUES (?, ?, ?, ?, ?) ON CONFLICT (model, key) DO UPDATE
SET (failed, earlier, reply) = (excluded.failed, excluded.earlier, excluded.reply)
WHERE failed OR NOT excluded.failed
"""


class ServedNames(NamedTuple):
    """This record says under which name a server last answered for a model."""

    latest: str
    #: This many stored replies have another name than the reply before them.
    changes: int


class CallStore:
    """A call store finds a model's stored reply to a request, and stores new calls."""

    def __init__(self, folder: OutputPath, retry_errors: bool) -> None:
        """Open the calls that are stored in `folder`.

        With `retry_errors`, a call that failed in an earlier run is treated as missing, so that it
        is made again.
        """
        self._folder = folder
        self._retry_errors = retry_errors
        self._index = _StoredReplyLookup()
        self._model_numbers = itertools.count()
        self._by_fingerprint: dict[str, _ModelCallFiles] = {}

    def get(self, model: ModelSettings, key: str) -> Reply | None:
        """Return the model's stored reply to the request with this key, or None if it has none.

        Three cases are special. If the call does not fit in the model's current `max_length`,
        return a `too_long` reply in place of the stored one. If the call was too long when it was
        stored but fits now, return None, so that it is made again. Also return None for a call that
        failed in an earlier run, if this store was opened to retry such calls.

        If the server has answered as several models, only the latest model's replies are found.
        """
        files = self._indexed_files_of(model)
        if not (found := self._index.get(files.numbers[files.served_as], key)):
            return None
        reply, from_earlier_run = found
        if self._retry_errors and from_earlier_run and reply.worth_retrying:
            return None
        # max_length is not part of a call's key, because changing it affects only the calls whose
        # length lies between the old limit and the new one.
        if not model.fits(reply.window):
            return Reply(status=Status.TOO_LONG, window=reply.window)
        return None if reply.status is Status.TOO_LONG and reply.window else reply

    def get_with_other_labels(self, model: ModelSettings, request: Request) -> Reply | None:
        """Return a stored reply to a request that differs from this one only in its labels.

        The labels never reach a server, so a new way to read its reply needs no new call. The reply
        is returned without its probabilities, which are those of the other labels.
        """
        if not (isinstance(request, Generate) and request.labels):
            return None
        files = self._indexed_files_of(model)
        if files.label_lists is None:
            files.label_lists = sorted({x for f in files.parts.files() for x in _label_lists(f)})
        for labels in files.label_lists:
            if labels != request.labels:
                reply = self.get(model, key := key_of(replace(request, labels=labels)))
                if reply and reply.status not in LEFT_OUT:
                    return replace(reply, spots=(), stored_key=key)
        return None

    def served_names(self, model: ModelSettings) -> "ServedNames":
        """Return the name that the server last gave for the model, and how often it has changed."""
        files = self._indexed_files_of(model)
        return ServedNames(files.served_as, files.changes)

    def use_served_name(self, model: ModelSettings, name: str) -> None:
        """Find only the replies that the server gave under `name`, until it answers as another."""
        self._indexed_files_of(model).number_for(name, self._model_numbers)

    def requests(self, fingerprint: str, keys: Collection[str]) -> dict[str, dict[str, Any]]:
        """Return the requests with these keys, as sent to the model with this fingerprint."""
        found: dict[str, dict[str, Any]] = {}
        for file in CallParts(self._folder / fingerprint).files() if keys else ():
            for calls in calls_with_keys(file, list(keys), "request"):
                found |= {row["key"]: json.loads(row["request"]) for row in calls.to_pylist()}
        return found

    def commit(self, model: ModelSettings, calls: pa.Table) -> None:
        """Write a table of the model's calls to a new Parquet file.

        The file is not read into the lookup index until `get` is next called for this model.
        """
        files = self._files_of(model)
        files.unread[files.parts.add(calls)] = False

    def compact(self, model: ModelSettings, fewest_parts: int) -> None:
        """Merge the model's files from this run's latest commits, if there are enough of them."""
        if len(self._files_of(model).parts.unmerged) >= fewest_parts:
            self._indexed_files_of(model).parts.merge()

    def stop_retrying(self) -> None:
        """Make `get` return the failed calls of earlier runs, and not treat them as missing.

        A run calls this method when it has finished making calls. Any earlier failure that the run
        did not retry is then reported with its stored error.
        """
        self._retry_errors = False

    def _files_of(self, model: ModelSettings) -> "_ModelCallFiles":
        if model.fingerprint not in self._by_fingerprint:
            parts = CallParts(self._folder / model.fingerprint)
            self._by_fingerprint[model.fingerprint] = _ModelCallFiles(
                parts, dict.fromkeys(parts.files(), True), {"": next(self._model_numbers)}
            )
        return self._by_fingerprint[model.fingerprint]

    def _indexed_files_of(self, model: ModelSettings) -> "_ModelCallFiles":
        files = self._files_of(model)
        while files.unread:
            file, from_earlier_run = next(iter(files.unread.items()))
            try:
                self._index_file(files, file, from_earlier_run)
            except UsageError:
                if file in (listed := files.parts.files()):
                    raise
                # `action=plan` takes no lock, so a run may have merged the file meanwhile.
                files.unread = dict.fromkeys(listed, True)
            else:
                del files.unread[file]
        return files

    def _index_file(self, files: "_ModelCallFiles", file: OutputPath, is_earlier: bool) -> None:
        with self._index.transaction():
            for calls in _read_replies(file):
                names = calls["served_as"].to_pylist()
                numbers = [files.number_for(name, self._model_numbers) for name in names]
                self._index.add(numbers, calls, is_earlier)


def _label_lists(part: OutputPath) -> Iterator[tuple[str, ...]]:
    """Yield the lists of verdict labels that the requests in a file have, with few repeats."""
    with open_parquet(part) as file:
        for calls in file.iter_batches(_REQUESTS_AT_ONCE, columns=["request"]):
            found = pc.extract_regex(calls["request"], _LABELS_IN_REQUEST).drop_null()
            yield from (tuple(json.loads(x)) for x in found.field("labels").unique().to_pylist())


def _read_replies(part: OutputPath) -> Iterator[pa.RecordBatch]:
    """Yield the keys and replies in a file, with nulls for the columns that format 1 lacked."""
    with open_parquet(part, ["key", "status", "text"]) as file:
        for calls in file.iter_batches(_CALLS_AT_ONCE, columns=["key", *REPLY_FIELDS]):
            for name in REPLY_FIELDS:
                if name not in calls.column_names:
                    calls = calls.append_column(name, pa.nulls(len(calls)))
            yield calls


@dataclass
class _ModelCallFiles:
    """This class tracks which of one model's Parquet files of calls have yet to be indexed.

    Replies are looked up in a temporary SQLite index, into which the files are read on demand.
    """

    parts: CallParts
    #: Each file that is not indexed yet, oldest first, is listed with whether it predates this run.
    unread: dict[OutputPath, bool]
    #: The index keeps the replies apart by the name that the server gave, with a number for each.
    numbers: dict[str, int]
    #: This is the name in the latest indexed reply that has one.
    served_as: str = ""
    changes: int = 0
    #: These lists of verdict labels are in the stored requests. They are read at the first need.
    label_lists: list[tuple[str, ...]] | None = None

    def number_for(self, name: str | None, unused_numbers: Iterator[int]) -> int:
        """Return the number under which to index the next reply, in which the server gave `name`.

        A reply with no name counts as the same model's as the reply before it. Those before the
        first name count as that first model's.
        """
        if name and name != self.served_as:
            if name not in self.numbers:
                self.numbers[name] = next(unused_numbers) if self.served_as else self.numbers[""]
            self.changes += bool(self.served_as)
            self.served_as = name
        return self.numbers[self.served_as]


class _StoredReplyLookup:
    """A reply index looks up stored replies by model and request key.

    It keeps them in a temporary SQLite database on disk, so that memory use does not grow with the
    number of calls.
    """

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_CREATE_INDEX)
        weakref.finalize(self, self._database.close)

    def get(self, model: int, key: str) -> tuple[Reply, bool] | None:
        """Return (reply, whether an earlier run stored it) for a request's key, or None if absent.

        `model` is the integer that identifies the model in this index.
        """
        query = "SELECT reply, earlier FROM replies WHERE model = ? AND key = ?"
        row = self._database.execute(query, (model, key)).fetchone()
        return (reply_of(*marshal.loads(row[0])), row[1]) if row else None

    def add(self, models: Sequence[int], calls: pa.RecordBatch, from_earlier_run: bool) -> None:
        """Index a table of calls. `models` has the model's number for each of its rows."""
        replies = zip(*(calls[name].to_pylist() for name in REPLY_FIELDS), strict=True)
        rows = (
            (model, key, reply[0] in LEFT_OUT, from_earlier_run, marshal.dumps(reply))
            for model, key, reply in zip(models, calls["key"].to_pylist(), replies, strict=True)
        )
        self._database.executemany(_ADD_REPLY, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run the `with` block as one SQLite transaction, which adds all its replies or none.

        SQLite's "database or disk is full" error is raised as the usual OSError for a full disk.
        """
        try:
            with self._database:
                yield
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise OSError(errno.ENOSPC, "No space left in the temporary folder") from error
            raise
