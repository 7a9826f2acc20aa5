"""This module lets only one run at a time write to a store."""

import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import FileLock, Timeout

from evalcluster.errors import UsageError
from evalcluster.paths import OutputPath, RemotePath, RemoteStorage

#: A lease that has not been renewed for this many seconds is taken to be a dead run's.
LEASE_SECONDS = 40.0
_RENEWALS_IN_A_LEASE = 10
# S3 refuses a client whose clock is further than this from its own.
_MOST_CLOCK_SKEW = timedelta(minutes=15)


def write_lock(root: OutputPath, output_dir: OutputPath) -> AbstractContextManager[None]:
    """Return a context that holds the lock on the store in `root`, or raises a UsageError."""
    busy = UsageError(f"Another run is writing to {output_dir}. Wait for it, or set output_dir.")
    return _file_lock(root, busy) if isinstance(root, Path) else Lease(root).held(busy)


@contextmanager
def _file_lock(root: Path, busy: UsageError) -> Iterator[None]:
    """Hold a file lock, which the operating system releases if the process dies."""
    lock = FileLock(root / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise busy from None
    try:
        yield
    finally:
        lock.release()


class Lease:
    """A lease locks a store in a bucket, where nothing would release a dead run's lock.

    The holder keeps rewriting a file of its own under `leases/`. A run takes the lease by writing
    its file and then finding no other there, so of two runs that start together, at least one sees
    the other. It first deletes any file that it has watched stay unchanged for `LEASE_SECONDS`. A
    holder that was cut off for so long finds its file gone, and writes nothing more.
    """

    def __init__(self, root: RemotePath) -> None:
        self._root = root
        # The lease's own files are written through a storage that does not ask for the lease.
        self._folder = replace(root, storage=RemoteStorage(root.storage.files)) / "leases"
        self._file = self._new_file()
        self._renewing = threading.Lock()
        self._renewed_at = 0.0
        self._is_lost = False

    @contextmanager
    def held(self, busy: UsageError) -> Iterator[None]:
        """Hold the lease within the `with` block, or raise `busy` if a live run has it."""
        while not self._take():
            if self._is_renewed(self._others()):
                raise busy
        storage, released = self._root.storage, threading.Event()
        unchecked, storage.check_writable = storage.check_writable, self._check
        heartbeat = threading.Thread(target=self._keep_renewing, args=(released,), daemon=True)
        heartbeat.start()
        try:
            yield
        finally:
            released.set()
            heartbeat.join()
            storage.check_writable = unchecked
            with suppress(OSError):  # The lease then expires by itself.
                self._file.unlink()

    def _new_file(self) -> RemotePath:
        return self._folder / f"{uuid.uuid4().hex}.lease"

    def _take(self) -> bool:
        if self._others():
            return False
        self._write()
        if not self._others():
            return True
        self._file.unlink()
        self._file = self._new_file()  # Only a holder may ever be seen to rewrite its file.
        time.sleep(random.uniform(0, LEASE_SECONDS / _RENEWALS_IN_A_LEASE))
        return False

    def _is_renewed(self, watched: dict[RemotePath, bytes]) -> bool:
        """Watch other runs' files, and return whether one changes. Delete those that do not."""
        long_ago = datetime.now(UTC) - _MOST_CLOCK_SKEW
        if not all((written := file.modified()) and written < long_ago for file in watched):
            deadline = time.monotonic() + LEASE_SECONDS
            while time.monotonic() < deadline:
                time.sleep(LEASE_SECONDS / _RENEWALS_IN_A_LEASE / 4)
                if not (left := watched.keys() & (now := self._others())):
                    return False
                if any(now[file] != watched[file] for file in left):
                    return True
        for file in watched:
            file.unlink(missing_ok=True)
        return False

    def _others(self) -> dict[RemotePath, bytes]:
        """Return the content of each other run's file."""
        found = {}
        for file in set(self._folder.glob("*.lease")) - {self._file}:
            try:
                found[file] = file.read_bytes()
            except OSError:
                if file.exists():  # A file that is deleted while it is read fails in many ways.
                    raise
        return found

    def _keep_renewing(self, released: threading.Event) -> None:
        while not released.wait(LEASE_SECONDS / _RENEWALS_IN_A_LEASE):
            with suppress(OSError):  # The next write meets the same outage, and handles it.
                self._renew()

    def _check(self) -> None:
        """Raise a UsageError if another run has taken the lease."""
        if self._is_overdue():
            self._renew()
        if self._is_lost:
            raise UsageError(
                f"This run was out of touch with {self._root} for so long that another run has "
                "taken it over. The calls that this run had committed are kept."
            )

    def _renew(self) -> None:
        with self._renewing:
            if self._is_lost or not self._file.exists():
                self._is_lost = True
                return
            was_overdue = self._is_overdue()
            self._write()
            # Another run may have taken over between the look at the file and its rewriting.
            self._is_lost = was_overdue and bool(self._others())

    def _write(self) -> None:
        # Unlike the monotonic clock, this one goes on while a laptop sleeps.
        began = time.time()
        with self._file.writing() as file:
            file.write(f"{began:.6f}".encode())  # A reader may rely on the size that it last saw.
        self._renewed_at = began

    def _is_overdue(self) -> bool:
        return time.time() - self._renewed_at > LEASE_SECONDS / 2
