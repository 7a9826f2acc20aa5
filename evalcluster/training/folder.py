"""A trained model's folder and its checkpoints, which the driver alone writes.

They arrive as bytes, so that nodes need no shared disk.
"""

import dataclasses
import json
import shutil
from pathlib import Path
from typing import NamedTuple

from evalcluster.models.training_record import LINEAGE_FILE, Lineage
from evalcluster.store.files import atomically, numbered

MODELS_FOLDER = "models"

#: By name.
Files = dict[str, bytes]


class Step(NamedTuple):
    number: int
    loss: float


class Checkpoint(NamedTuple):
    files: Files
    step: int


class Finished(NamedTuple):
    files: Files
    losses: tuple[float, ...]


News = Step | Checkpoint | Finished


class ModelFolder:
    def __init__(self, output_dir: Path, lineage: Lineage) -> None:
        # Named by its key too, so that other settings never overwrite it.
        self.path = output_dir / MODELS_FOLDER / f"{lineage.name}-{lineage.key[:8]}"
        self._drafts = self.path.with_name(f".{self.path.name}")
        self._lineage = lineage

    @property
    def finished(self) -> bool:
        return (self.path / LINEAGE_FILE).exists()

    @property
    def steps_saved(self) -> int:
        return max((int(folder.name) for folder in numbered(self._drafts, "")), default=0)

    def latest_checkpoint(self) -> Files:
        return files_in(self._drafts / str(self.steps_saved)) if self.steps_saved else {}

    def keep(self, news: Checkpoint | Finished) -> None:
        """A folder gets its name only when it is whole."""
        incoming, earlier = self._drafts / "incoming", numbered(self._drafts, "")
        shutil.rmtree(incoming, ignore_errors=True)
        if isinstance(news, Checkpoint):
            unpack(news.files, incoming).rename(self._drafts / str(news.step))
        else:
            lineage = dataclasses.asdict(self._lineage) | {"losses": news.losses}
            files = news.files | {LINEAGE_FILE: json.dumps(lineage, indent=1).encode()}
            unpack(files, incoming).rename(self.path)
            earlier = [self._drafts]
        for folder in earlier:
            shutil.rmtree(folder)


def files_in(folder: Path) -> Files:
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def unpack(files: Files, folder: Path) -> Path:
    for name, content in files.items():
        with atomically(folder / name) as file:
            file.write(content)
    return folder
