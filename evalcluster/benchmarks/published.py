"""This module reads public benchmarks, through `datasets` or from their authors' own files."""

import dataclasses
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalcluster.benchmarks.base import Benchmark
from evalcluster.benchmarks.json_reader import read_json
from evalcluster.errors import UsageError, describe
from evalcluster.items import Item

HubRow = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class PublishedBenchmark(Benchmark):
    """A published benchmark is read from the Hugging Face Hub, or from a local copy of its file.

    The local copy is the JSON or JSON Lines file that the benchmark's authors released.
    """

    #: These arguments are passed to `datasets.load_dataset`.
    source: dict[str, Any]
    #: The authors' file may have any of these names under `data_dir`.
    files: tuple[str, ...]

    @abstractmethod
    def item(self, row: HubRow) -> Item:
        """Convert one row, with the columns that the Hugging Face data set has, to an item."""

    def rows(self, native: Any) -> Iterable[HubRow]:
        """Convert the parsed JSON of the benchmark's original file to a sequence of rows.

        The rows have the same columns as the benchmark's data set on the Hugging Face Hub, so that
        `self.item` can convert a row from either source to an item.
        """
        return list(native)

    def load(self, folder: Path | None) -> Iterator[Item]:
        path = find_file(folder, self.files) if folder else None
        source = path or self.source.get("path")
        seen: Counter[str] = Counter()
        with expected_layout(source):
            rows = self.rows(read_json(path)) if path else download_rows(**self.source)
            for number, row in enumerate(rows, 1):
                with expected_layout(f"row {number} of {source}"):
                    item = self.item(row)
                # Official totals count every row, so a row with a repeated id is kept.
                seen[item.id] += 1
                suffix = f"#{seen[item.id]}" if seen[item.id] > 1 else ""
                yield dataclasses.replace(item, id=f"{item.id}{suffix}")


def download_rows(**arguments: Any) -> Iterable[HubRow]:
    import datasets

    with _downloading(arguments.get("path")):
        rows: Iterable[HubRow] = datasets.load_dataset(**arguments)
    return rows


def download_file(url: str) -> Path:
    """Download a URL into the cache of Hugging Face's `datasets`, and return the file's path.

    The URL must be pinned to a version, because a cached copy is never checked for updates.
    """
    import datasets

    manager = datasets.DownloadManager(download_config=datasets.DownloadConfig(use_etag=False))
    with _downloading(url):
        return Path(manager.download(url))


@contextmanager
def _downloading(source: object) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # `datasets` and its file systems share no base class.
        raise UsageError(
            f"cannot load {source} ({describe(error)}). To read it from files, set data_dir."
        ) from error


def find_file(folder: Path, names: Iterable[str]) -> Path:
    """Return the first of the named files that the folder has, or raise a UsageError."""
    paths = [folder / name for name in names]
    for path in paths:
        if path.is_file():
            return path
    raise UsageError(f"there is no file {' or '.join(map(str, paths))}.")


@contextmanager
def expected_layout(source: object) -> Iterator[None]:
    """Turn errors such as KeyError and TypeError in the `with` block into a UsageError.

    The block reads rows of data, so such an error means that a field is missing or malformed,
    perhaps because the publisher changed the data. `source` names the data in the message.
    """
    try:
        yield
    except KeyError as error:
        raise UsageError(f"{source} lacks the field {error}.") from error
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise UsageError(f"{source} is not in the expected layout ({describe(error)}).") from error


def as_tuple(values: Any) -> tuple[Any, ...]:
    """Return a list as a tuple, and raise TypeError for anything that is not a list.

    A plain `tuple(values)` would silently split a string into its characters.
    """
    if not isinstance(values, list):
        raise TypeError(f"expected a list, but got {values!r:.40}")
    return tuple(values)


def join_titled_paragraphs(paragraphs: Iterable[tuple[str, str]]) -> str:
    return "\n\n".join(f"{title}: {text.strip()}" for title, text in paragraphs)
