"""This module maps files into memory, and gives their pages back once they have been read.

A page that was read counts as the process's memory for as long as it stays mapped, and a scheduler
may end a job for that. A page that was given back is read again when it is needed.
"""

import mmap
import weakref
from typing import IO

#: The pages of a smaller file are not worth the time that it takes to map them again.
FEWEST_BYTES_TO_RELEASE = 32_000_000

_large_maps = weakref.WeakSet[mmap.mmap]()


def map_file(file: IO[bytes]) -> mmap.mmap:
    """Return a read-only map of a whole file, which stays valid after the file is closed."""
    mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if len(mapped) >= FEWEST_BYTES_TO_RELEASE:
        _large_maps.add(mapped)
    return mapped


def release_mapped_pages() -> None:
    """Give back the pages of every large file that `map_file` has mapped."""
    for mapped in _large_maps:
        mapped.madvise(mmap.MADV_DONTNEED)
