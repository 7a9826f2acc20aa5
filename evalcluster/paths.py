"""This module lets an `output_dir` be a local folder, or a folder in a bucket such as S3's."""

import posixpath
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from evalcluster.errors import RemoteStorageError, UsageError, describe


@dataclass(eq=False)
class RemoteStorage:
    """A remote storage is one connection to a file system, which the paths under it share."""

    #: This is one of Arrow's file systems.
    files: Any
    #: This function is called before each change, and raises if the process may no longer write.
    check_writable: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class RemotePath:
    """A remote path names a file or folder on one of Arrow's file systems.

    It has the few methods of `pathlib.Path` that a store uses. Any failure of the file system is
    raised as a RemoteStorageError.
    """

    uri: str
    #: The file system knows the path by this key, such as "bucket/folder/file".
    key: str = field(repr=False)
    storage: RemoteStorage = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.uri

    def __truediv__(self, name: str) -> "RemotePath":
        return replace(self, uri=f"{self.uri}/{name}", key=f"{self.key}/{name}")

    @property
    def name(self) -> str:
        return posixpath.basename(self.key)

    @property
    def stem(self) -> str:
        return posixpath.splitext(self.name)[0]

    def resolve(self) -> "RemotePath":
        return self

    def exists(self) -> bool:
        return bool(self._info().type.name != "NotFound")

    def is_dir(self) -> bool:
        return bool(self._info().type.name == "Directory")

    def is_file(self) -> bool:
        return bool(self._info().is_file)

    def modified(self) -> datetime | None:
        """Return when the file was last written, if it exists and its file system says."""
        time: datetime | None = self._info().mtime
        return time

    def glob(self, pattern: str) -> Iterator["RemotePath"]:
        return (self / name for name in self.sizes(pattern))

    def sizes(self, pattern: str) -> dict[str, int]:
        """Return the size of each entry that matches a glob pattern, by its path from here."""
        from pyarrow.fs import FileSelector

        depth = pattern.count("/")
        selector = FileSelector(self.key, allow_not_found=True, recursive=depth > 0)
        with self.naming_failures():
            entries = self.storage.files.get_file_info(selector)
        # Some of fsspec's file systems add a leading slash to the paths that they list.
        found = {posixpath.relpath(f"/{e.path}", f"/{self.key}"): e.size for e in entries}
        return {n: s for n, s in found.items() if n.count("/") == depth and fnmatchcase(n, pattern)}

    @contextmanager
    def reading(self) -> Iterator[Any]:
        """Yield the file, opened by Arrow for reading at any position."""
        with self.naming_failures():
            file = self.storage.files.open_input_file(self.key)
        with file:
            yield file

    def read_bytes(self) -> bytes:
        with self.reading() as file, self.naming_failures():
            return bytes(file.read())

    @contextmanager
    def writing(self) -> Iterator[IO[bytes]]:
        """Yield a local temporary file, which replaces this file if the `with` block succeeds."""
        with NamedTemporaryFile(prefix="evalcluster") as draft:
            yield draft.file
            draft.flush()
            self.storage.check_writable()
            # Arrow publishes whatever a stream holds when it is dropped. On another thread, Ctrl-C
            # cannot come between the stream's opening and its last byte.
            with self.naming_failures(), ThreadPoolExecutor(1) as thread:
                thread.submit(self._upload, draft.name).result()

    def unlink(self, missing_ok: bool = False) -> None:
        self.storage.check_writable()
        try:
            with self.naming_failures():
                self.storage.files.delete_file(self.key)
        except FileNotFoundError:
            if not missing_ok:
                raise

    @contextmanager
    def naming_failures(self) -> Iterator[None]:
        """Raise an OSError from the `with` block as a RemoteStorageError that names this path."""
        try:
            yield
        except FileNotFoundError:
            raise
        except OSError as error:
            raise RemoteStorageError(f"{self} cannot be reached ({describe(error)}).") from error

    def _info(self) -> Any:
        with self.naming_failures():
            return self.storage.files.get_file_info(self.key)

    def _upload(self, source: str) -> None:
        files = self.storage.files
        if files.type_name == "s3":  # An object appears whole or not at all, and has no folder.
            _send(source, files, self.key)
            return
        folder = posixpath.dirname(self.key)
        files.create_dir(folder)
        _send(source, files, draft := f"{folder}/.{self.name}.draft")
        files.move(draft, self.key)


#: An output path is an `output_dir`, or a file or folder in one.
OutputPath = Path | RemotePath


def output_path(location: str | PathLike[str] | RemotePath) -> OutputPath:
    """Return the path that a folder's name, or a URI such as s3://bucket/folder, stands for."""
    if isinstance(location, RemotePath):
        return location
    if not isinstance(location, str) or "://" not in location:
        return Path(location).expanduser()
    parts = urlsplit(location)
    if parts.scheme == "file":
        return Path(unquote(parts.path))
    if parts.password or parts.query:  # The URI is printed and stored, so it may hold no secret.
        raise UsageError(
            "output_dir may have no password and no ?parameters. Give them as environment "
            "variables, such as AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        )
    uri = location.rstrip("/")
    try:
        files, key = _file_system_of(uri)
    except (OSError, ValueError, ImportError) as error:
        raise UsageError(f"output_dir: {uri} cannot be opened ({describe(error)}).") from error
    return RemotePath(uri, key, RemoteStorage(files))


def local_copy(file: OutputPath, scratch: Path) -> Path:
    """Return a local file as it is, or else download the file into the folder `scratch`."""
    if isinstance(file, Path):
        return file
    with file.reading() as source, (scratch / file.name).open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return scratch / file.name


def _send(source: str, files: Any, key: str) -> None:
    """Upload a local file. Arrow's `copy_files` is not used, since it ignores a failed upload."""
    import pyarrow as pa

    with pa.memory_map(source) as local, files.open_output_stream(key, compression=None) as remote:
        remote.write(local.read_buffer())


def _file_system_of(uri: str) -> tuple[Any, str]:
    """Return Arrow's own file system for a URI, or else fsspec's, with the URI's key in it."""
    from pyarrow.fs import FileSystem

    is_arrows = urlsplit(uri).scheme in ("s3", "gs", "gcs", "abfs", "abfss", "hdfs", "viewfs")
    files, key = FileSystem.from_uri(uri if is_arrows else f"fsspec+{uri}")
    return files, key
