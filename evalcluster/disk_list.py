"""This module has the sequences that keep a benchmark's rows and items out of memory.

Their values are read from disk at each access, and are freed when the caller drops them. To sort,
group or filter them, work on their positions, and wrap the positions in a `ListView`.
"""

import os
import pickle
import tempfile
import weakref
from abc import abstractmethod
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from operator import eq
from typing import TypeVar, overload

T = TypeVar("T")

#: A disk list keeps its first values in memory, up to this size, so a small one needs no file.
BYTES_IN_MEMORY = 8_000_000
#: Later values are written once they add up to this size, since each write has a fixed cost.
BYTES_WRITTEN_AT_ONCE = 250_000


class _LazySequence(Sequence[T]):
    """A lazy sequence fetches each value when it is asked for. Its slices are tuples."""

    @abstractmethod
    def _value_at(self, position: int) -> T: ...

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> tuple[T, ...]: ...

    def __getitem__(self, index: int | slice) -> T | tuple[T, ...]:
        found = range(len(self))[index]
        return (
            self._value_at(found) if isinstance(found, int) else tuple(map(self._value_at, found))
        )

    def __iter__(self) -> Iterator[T]:
        return map(self._value_at, range(len(self)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        return len(self) == len(other) and all(map(eq, self, other))

    def __reduce__(self) -> tuple[type, tuple[list[T]]]:
        """Pickle the sequence as a tuple of its values, since another node lacks its file."""
        return tuple, (list(self),)


class DiskList(_LazySequence[T]):
    """A disk list is a list that can only grow, and whose values are in a temporary file.

    The file has no name, so it is gone once the list or the process is. Values must not be changed
    after they are appended. Several threads may read the list at once.
    """

    def __init__(self, values: Iterable[T] = ()) -> None:
        #: Value n lies between the offsets n and n + 1 of the file, unless it is in memory.
        self._offsets = array("q", [0])
        self._in_memory: dict[int, T] = {}
        self._room_in_memory = BYTES_IN_MEMORY
        #: The file has this many bytes, and the unwritten ones belong after them.
        self._written, self._unwritten = 0, bytearray()
        self._latest_read: tuple[int, T] | None = None
        for value in values:
            self.append(value)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def append(self, value: T) -> None:
        pickled = _pickled(value)
        self._room_in_memory -= len(pickled)
        if self._room_in_memory >= 0 or not pickled:
            self._in_memory[len(self)] = value
        else:
            self._unwritten += pickled
        self._offsets.append(self._written + len(self._unwritten))
        if len(self._unwritten) >= BYTES_WRITTEN_AT_ONCE:
            self._write()

    def _value_at(self, position: int) -> T:
        if position in self._in_memory:
            return self._in_memory[position]
        latest = self._latest_read
        if not latest or latest[0] != position:
            value = pickle.loads(self._read(self._offsets[position], self._offsets[position + 1]))
            latest = self._latest_read = position, value
        return latest[1]

    def _read(self, start: int, end: int) -> bytes | bytearray:
        if start >= self._written:
            return self._unwritten[start - self._written : end - self._written]
        # The pages of a memory map would count as the process's own memory.
        return os.pread(self._file, end - start, start)

    def _write(self) -> None:
        try:
            while self._unwritten:
                count = os.pwrite(self._file, self._unwritten, self._written)
                self._written += count
                del self._unwritten[:count]
        except OSError as error:
            problem = f"{error.strerror} in {tempfile.gettempdir()}. Set TMPDIR to another folder"
            raise OSError(error.errno, problem) from error

    @cached_property
    def _file(self) -> int:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, descriptor)
        return descriptor


class ListView(_LazySequence[T]):
    """A list view shows the values that are at some positions of another sequence."""

    def __init__(self, values: Sequence[T], positions: Iterable[int]) -> None:
        if isinstance(values, ListView):  # A view of a view would look up each position twice.
            positions = map(values._positions.__getitem__, positions)
            values = values._values
        self._values: Sequence[T] = values
        self._positions: array[int] = array("q", positions)

    def __len__(self) -> int:
        return len(self._positions)

    def _value_at(self, position: int) -> T:
        return self._values[self._positions[position]]


def filtered(values: Sequence[T], keep: Callable[[T], object]) -> Sequence[T]:
    """Return a view of the values for which `keep` is true."""
    return ListView(values, (position for position, value in enumerate(values) if keep(value)))


def sorted_by(values: Sequence[T], key: Callable[[T], str]) -> Sequence[T]:
    """Return a view of the values in the order of their keys."""
    return ListView(values, sorted(range(len(values)), key=lambda position: key(values[position])))


def _pickled(value: object) -> bytes:
    """Return a value as bytes, or no bytes if it cannot be pickled.

    A row of a user's DataFrame may hold any object, and pickling runs that object's own code.
    """
    try:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except Exception:
        return b""
