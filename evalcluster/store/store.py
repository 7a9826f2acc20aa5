"""The folder `store/`: its version, its lock, its items, its manifests and its seals."""

import dataclasses
import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout

from evalcluster.config.schema import Config
from evalcluster.config.typed import build
from evalcluster.errors import UsageError
from evalcluster.items import Item
from evalcluster.privacy import redact
from evalcluster.store.calls import CallStore
from evalcluster.store.files import next_numbered, numbered, read_table, write_tables, write_text
from evalcluster.store.inputs import SweepInputs, hash_of
from evalcluster.store.schemas import FORMAT_VERSION, ITEMS, item_of, item_row

_AT_ONCE = 16_384
_LIBRARIES = ("evalcluster", "datasets", "mlflow", "openai", "ray", "torch", "transformers", "vllm")


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunManifest:
    """What a run set out to do. With the store, it is enough to rebuild every output."""

    started: str
    command: str
    versions: dict[str, str]
    config: Config
    #: The hash of each benchmark's selected items, which names their file.
    items: dict[str, str]
    examples: dict[str, str]
    texts: dict[str, str]
    wordings: dict[str, dict[str, str]]
    missing: dict[str, str] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class _CompletionFile:
    completion_keys: list[str]
    #: The size of each file of calls at the time.
    parts: dict[str, int]


class Store:
    def __init__(self, output_dir: Path) -> None:
        self.output_dir = output_dir
        self._root = output_dir / "store"
        self._header = self._root / "format.json"
        self._completion_file = self._root / "seals.json"
        if self._header.exists() and (version := _read(self._header)["version"]) > FORMAT_VERSION:
            raise UsageError(
                f"{self._root} has format {version}, and this evalcluster reads up to "
                f"{FORMAT_VERSION}. Upgrade evalcluster."
            )

    @property
    def id(self) -> str:
        """Stays with the folder when it is moved."""
        return str(_read(self._header)["id"])

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The right to write. The system releases it if the process dies."""
        lock = FileLock(self._root / ".lock")
        try:
            self._root.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            raise UsageError(
                f"Another run is writing to {self.output_dir}. Wait for it, or set output_dir."
            ) from None
        except OSError as error:
            raise UsageError(f"Cannot write to {self.output_dir}: {error.strerror}.") from None
        try:
            if not self._header.exists():
                header = {"version": FORMAT_VERSION, "id": uuid.uuid4().hex}
                write_text(self._header, json.dumps(header))
            yield
        finally:
            lock.release()

    def call_store(self, retry_errors: bool) -> CallStore:
        return CallStore(self._root / "calls", retry_errors)

    def completion_keys(self) -> set[str]:
        """They only save time, so there are none if they are damaged or a file of calls is gone."""
        try:
            noted = build(_CompletionFile, _read(self._completion_file))
        except (FileNotFoundError, UsageError):
            return set()
        return set(noted.completion_keys if noted.parts.items() <= self._parts().items() else ())

    def write_completion_keys(self, completion_keys: set[str]) -> None:
        write_text(
            self._completion_file,
            json.dumps(vars(_CompletionFile(sorted(completion_keys), self._parts()))),
        )

    def _parts(self) -> dict[str, int]:
        parts = self._root.glob("calls/*/*.parquet")
        return {f"{part.parent.name}/{part.name}": part.stat().st_size for part in parts}

    def begin(self, config: Config, inputs: SweepInputs, command: str) -> RunManifest:
        manifest = RunManifest(
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            command=command,
            versions={d.name: d.version for name in _LIBRARIES for d in distributions(name=name)},
            config=config,
            items={n: self._save(items, inputs.hashes[n]) for n, items in inputs.items.items()},
            examples={n: self._save(items, hash_of(items)) for n, items in inputs.examples.items()},
            texts=dict(inputs.texts),
            wordings={model: dict(wordings) for model, wordings in inputs.wordings.items()},
            missing=dict(inputs.missing),
        )
        # Texts stay as they are, since stored prompts are found by them.
        described = dataclasses.asdict(manifest)
        described |= {name: redact(described[name]) for name in ("command", "config")}
        text = json.dumps(described, indent=2, ensure_ascii=False)
        write_text(next_numbered(self._root / "runs", ".json"), text)
        return manifest

    def latest_manifest(self) -> RunManifest:
        manifests = numbered(self._root / "runs", ".json")
        if not manifests:
            raise UsageError(f"There is no run in {self.output_dir}. Set output_dir or name.")
        return build(RunManifest, _read(manifests[-1]))

    def inputs(self, manifest: RunManifest) -> SweepInputs:
        return SweepInputs(
            items=self._load_items(manifest.items),
            examples=self._load_items(manifest.examples),
            texts=manifest.texts,
            wordings=manifest.wordings,
            missing=manifest.missing,
        )

    def _load_items(self, hashes: Mapping[str, str]) -> dict[str, tuple[Item, ...]]:
        return {
            name: tuple(
                item_of(row)
                for batch in read_table(self._items_file(content)).to_batches(_AT_ONCE)
                for row in batch.to_pylist()
            )
            for name, content in hashes.items()
        }

    def _save(self, items: Sequence[Item], content: str) -> str:
        if not self._items_file(content).exists():
            chunks = (items[at : at + _AT_ONCE] for at in range(0, len(items), _AT_ONCE))
            tables = (pa.Table.from_pylist(list(map(item_row, chunk)), ITEMS) for chunk in chunks)
            write_tables(self._items_file(content), ITEMS, tables)
        return content

    def _items_file(self, content: str) -> Path:
        return self._root / "items" / f"{content}.parquet"


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UsageError(f"{path} is damaged ({error}). Move it away, and rerun.") from error
