"""A trained model's folder and its checkpoints, which the driver alone writes.

They arrive as bytes, so that nodes need no shared disk.
"""

import dataclasses
import json
import shutil
from pathlib import Path
from typing import NamedTuple

from evalcluster.models.training_record import TRAINING_RECORD_FILE, TrainingRecord
from evalcluster.store.files import atomically, numbered

MODELS_FOLDER = "models"

#: By name.
FileContents = dict[str, bytes]


class TrainStep(NamedTuple):
    number: int
    loss: float


class TrainCheckpoint(NamedTuple):
    files: FileContents
    step: int


class TrainFinished(NamedTuple):
    files: FileContents
    losses: tuple[float, ...]


TrainEvent = TrainStep | TrainCheckpoint | TrainFinished


class ModelFolder:
    def __init__(self, output_dir: Path, record: TrainingRecord) -> None:
        # Named by its key too, so that other settings never overwrite it.
        self.path = output_dir / MODELS_FOLDER / f"{record.name}-{record.key[:8]}"
        self._drafts = self.path.with_name(f".{self.path.name}")
        self._record = record

    @property
    def finished(self) -> bool:
        return (self.path / TRAINING_RECORD_FILE).exists()

    @property
    def steps_saved(self) -> int:
        return max((int(folder.name) for folder in numbered(self._drafts, "")), default=0)

    def latest_checkpoint(self) -> FileContents:
        return files_in(self._drafts / str(self.steps_saved)) if self.steps_saved else {}

    def keep(self, event: TrainCheckpoint | TrainFinished) -> None:
        """A folder gets its name only when it is whole."""
        incoming, earlier = self._drafts / "incoming", numbered(self._drafts, "")
        shutil.rmtree(incoming, ignore_errors=True)
        if isinstance(event, TrainCheckpoint):
            unpack(event.files, incoming).rename(self._drafts / str(event.step))
        else:
            record = dataclasses.asdict(self._record) | {"losses": event.losses}
            files = event.files | {TRAINING_RECORD_FILE: json.dumps(record, indent=1).encode()}
            unpack(files, incoming).rename(self.path)
            earlier = [self._drafts]
        for folder in earlier:
            shutil.rmtree(folder)


def files_in(folder: Path) -> FileContents:
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def unpack(files: FileContents, folder: Path) -> Path:
    for name, content in files.items():
        with atomically(folder / name) as file:
            file.write(content)
    return folder
