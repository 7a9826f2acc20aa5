"""This module manages the store: the folder `output_dir/store`, with every call and run."""

import dataclasses
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from evalcluster.errors import RemoteStorageError, UsageError
from evalcluster.items import Item
from evalcluster.paths import OutputPath
from evalcluster.privacy import ignore_in_git
from evalcluster.redaction import public_settings
from evalcluster.results import OUTPUT_NAMES, OUTPUTS_WITH_TEXTS, SHEET_STEM
from evalcluster.store.calls import CallStore
from evalcluster.store.files import (
    file_sizes,
    make_ignored_folder,
    matching,
    next_number,
    numbered,
    read_json,
    read_record,
    write_json,
)
from evalcluster.store.inputs import SweepInputs, hash_of
from evalcluster.store.items import read_items, write_items
from evalcluster.store.locks import write_lock
from evalcluster.store.models import KnownModels
from evalcluster.store.parts import CallParts
from evalcluster.store.records import DataIdentity, RunManifest, SweepRecord
from evalcluster.store.runs import StoredRun, now

FORMAT_VERSION = 2

_CHECK_THE_BUCKET = (
    "Check that the bucket exists, and the variables that give its credentials and endpoint."
)
_LIBRARIES = ("evalcluster", "datasets", "mlflow", "openai", "ray", "torch", "transformers", "vllm")


@dataclass(frozen=True)
class _StoreHeader:
    """A store header is the content of `format.json`: the store's layout version and random id."""

    version: int
    id: str
    #: The highest run number so far is kept, so that a deleted run's number is not used again.
    last_run: int = 0


@dataclass(frozen=True)
class _CompletedCellsFile:
    """This class is the content of `complete_cells.json`, which caches the cells that are complete.

    A cell is complete if all its calls are stored, so a later run need not search it for missing
    calls. `keys` has one hash for each complete cell, of everything that decides the cell's calls.
    """

    keys: list[str]
    #: This maps each file of calls to its size. The keys are void if a file is lost or changes.
    parts: dict[str, int]


def _is_store_entry(name: str) -> bool:
    """Return whether a name may be the store's own, or that of a damaged file moved aside."""
    folders = ("calls", "items", "leases", "runs", "sheets")
    return name.startswith((".", "complete_cells", "format", "models.json", *folders))


class Store:
    """A store keeps the calls, the items and the runs of one `output_dir`."""

    def __init__(self, output_dir: OutputPath) -> None:
        self.output_dir = output_dir
        self._root = output_dir / "store"
        self.runs_folder = self._root / "runs"
        self._header_file = self._root / "format.json"
        self._completion_file = self._root / "complete_cells.json"
        self._models_file = self._root / "models.json"
        try:
            if self._header_file.exists():
                self._read_header()
            elif foreign := [p for p in matching(self._root, "*") if not _is_store_entry(p.name)]:
                raise UsageError(
                    f"{self._root} holds {foreign[0].name}, so it is not a store of evalcluster's. "
                    "Set another output_dir."
                )
        except RemoteStorageError as error:
            raise UsageError(f"{error} {_CHECK_THE_BUCKET}") from error

    @property
    def id(self) -> str:
        """Return the store's random id, which stays the same when its folder is moved."""
        return self._read_header().id

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the store's write lock, or raise a UsageError if another run holds it."""
        with ExitStack() as stack:
            try:
                self._create_folder()
                stack.enter_context(write_lock(self._root, self.output_dir))
            except OSError as error:
                remote = f"{error} {_CHECK_THE_BUCKET}"
                cause = f"{error.strerror}." if isinstance(self._root, Path) else remote
                raise UsageError(f"Cannot write to {self.output_dir}: {cause}") from None
            self._update_header()
            yield

    def call_store(self, retry_errors: bool) -> CallStore:
        return CallStore(self._root / "calls", retry_errors)

    def has_calls(self, fingerprint: str) -> bool:
        return bool(CallParts(self._root / "calls" / fingerprint).files())

    def known_models(self) -> KnownModels:
        if not self._models_file.exists():
            return KnownModels()
        return read_record(KnownModels, self._models_file)

    def write_known_models(self, known: KnownModels) -> None:
        if known != self.known_models():
            write_json(self._models_file, dataclasses.asdict(known))

    def runs(self) -> list[StoredRun]:
        """Return every run that has begun, finished or not, from the oldest to the latest."""
        runs = (StoredRun(folder) for folder in numbered(self.runs_folder, "") if folder.is_dir())
        return [run for run in runs if run.manifest_file.exists()]

    def begin_run(
        self,
        config: Mapping[str, Any],
        inputs: SweepInputs,
        sweep: SweepRecord,
        command: str,
        data: Mapping[str, DataIdentity] | None = None,
    ) -> StoredRun:
        """Create the folder of a new, unfinished run, and return the run.

        The run's items, the description of its cells, and its command and config are stored now.
        Its results are added when it finishes.
        """
        manifest = RunManifest(
            started=now(),
            command=command,
            versions={d.name: d.version for name in _LIBRARIES for d in distributions(name=name)},
            config=public_settings(config),
            items={n: self._save(items, inputs.hashes[n]) for n, items in inputs.items.items()},
            examples={n: self._save(items, hash_of(items)) for n, items in inputs.examples.items()},
            texts=dict(inputs.texts),
            wordings={model: dict(wordings) for model, wordings in inputs.wordings.items()},
            missing=dict(inputs.missing),
            data=dict(data or {}),
        )
        header = self._read_header()
        number = max(header.last_run + 1, next_number(self.runs_folder, ""))
        write_json(self._header_file, vars(dataclasses.replace(header, last_run=number)))
        run = StoredRun(self.runs_folder / str(number))
        run.write_sweep(sweep)
        write_json(run.manifest_file, dataclasses.asdict(manifest))
        return run

    def load_items(self, hashes: Mapping[str, str]) -> dict[str, Sequence[Item]]:
        """Return the stored items of each benchmark.

        `hashes` maps each benchmark's name to the hash under which its items were stored, as a
        run's manifest records it.
        """
        return {name: read_items(self._items_file(content)) for name, content in hashes.items()}

    def completion_keys(self) -> set[str]:
        """Return a hash for each cell that an earlier run found to have all its calls stored.

        Each hash covers everything that decides the cell's calls. A run skips the search for
        missing calls in any cell whose hash is in this set.

        The hashes come from a cache file. Return an empty set if that file is missing or damaged,
        or may be out of date because a Parquet file of calls has since been deleted or changed
        size.
        """
        try:
            noted = read_record(_CompletedCellsFile, self._completion_file)
        except UsageError:
            return set()
        return set(noted.keys if noted.parts.items() <= self._part_sizes().items() else ())

    def write_completion_keys(self, keys: set[str]) -> None:
        write_json(
            self._completion_file, vars(_CompletedCellsFile(sorted(keys), self._part_sizes()))
        )

    def _create_folder(self) -> None:
        """Create the store's folder, and keep git from tracking the user's texts.

        An `output_dir` that holds only evalcluster's outputs ignores itself. In a folder that has
        other files too, only those outputs are ignored.
        """
        if not isinstance(self.output_dir, Path):
            return
        names = {path.name for path in self.output_dir.glob("*")}
        is_own = not names or (self._root.exists() and names <= set(OUTPUT_NAMES))
        make_ignored_folder(self._root)
        ignore_in_git(self.output_dir, None if is_own else (*OUTPUTS_WITH_TEXTS, f"{SHEET_STEM}*"))

    def _read_header(self) -> _StoreHeader:
        header = read_json(self._header_file)
        if isinstance(version := header.get("version"), int) and version > FORMAT_VERSION:
            raise UsageError(
                f"{self._root} has format {version}, and this evalcluster reads up to "
                f"{FORMAT_VERSION}. Upgrade evalcluster."
            )
        return read_record(_StoreHeader, self._header_file, header)

    def _update_header(self) -> None:
        """Record in `format.json` that the store has the current layout version.

        The file is created if it is missing, and its version number is increased if it is older. An
        older evalcluster then refuses to open the store, and so cannot damage it.
        """
        if not self._header_file.exists():
            write_json(self._header_file, vars(_StoreHeader(FORMAT_VERSION, uuid.uuid4().hex)))
        elif (header := self._read_header()).version < FORMAT_VERSION:
            write_json(self._header_file, vars(dataclasses.replace(header, version=FORMAT_VERSION)))

    def _part_sizes(self) -> dict[str, int]:
        return file_sizes(self._root / "calls", "*/*.parquet")

    def _save(self, items: Sequence[Item], content: str) -> str:
        """Write `items` to a file named by their hash, `content`, and return that hash.

        Nothing is written if the file exists already.
        """
        if not self._items_file(content).exists():
            write_items(self._items_file(content), items)
        return content

    def _items_file(self, content: str) -> OutputPath:
        return self._root / "items" / f"{content}.parquet"
