"""This module hashes a model's files by their content, and reads each large file only once."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from evalcluster.keys import digest

# A smaller file takes only milliseconds to hash again.
_SMALLEST_CACHED_BYTES = 2**24


def content_hashes(files: Sequence[Path]) -> dict[str, str]:
    """Return the SHA-256 hash of each file, by the file's name."""
    with ThreadPoolExecutor() as threads:
        hashes = threads.map(_cached_hash, files)
        return {file.name: found for file, found in zip(files, hashes, strict=True)}


def _cached_hash(file: Path) -> str:
    """Return a file's hash, from Hugging Face's cache of assets if the file is unchanged.

    The cache goes by the file's inode and its time of last change (ctime), as well as by its size
    and time of modification. A copying tool can preserve the last two, but not the first two.
    """
    from huggingface_hub import cached_assets_path

    status = file.stat()
    if status.st_size < _SMALLEST_CACHED_BYTES:
        return _hash(file)
    state = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    try:
        entry = cached_assets_path("evalcluster", "hashes") / digest(str(file.resolve()), state)
        with FileLock(f"{entry}.lock"):  # Replicas that start together read the file once.
            if not (entry.exists() and entry.read_text()):
                entry.write_text(_hash(file))
            return entry.read_text()
    except OSError:  # The cache may be read-only, as it often is in a container.
        return _hash(file)


def _hash(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
