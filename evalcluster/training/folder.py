"""This module saves a trained model and its training checkpoints to the output folder.

Only the driver writes there. The training processes send it their files as bytes, so that the nodes
need no shared disk.
"""

import dataclasses
import json
import shutil
from pathlib import Path
from typing import NamedTuple

from evalcluster.models.training_record import TRAINING_RECORD_FILE, TrainingRecord
from evalcluster.store.files import atomically, numbered

MODELS_FOLDER = "models"

#: This mapping holds each file's contents by the file's name.
FileContents = dict[str, bytes]


class TrainingStepEvent(NamedTuple):
    """This event reports the loss of one training step."""

    number: int
    loss: float


class TrainingCheckpointEvent(NamedTuple):
    """This event carries the files from which training can resume after a step."""

    files: FileContents
    step: int


class TrainingFinishedEvent(NamedTuple):
    """This event carries the trained model's files, and the loss of every step."""

    files: FileContents
    losses: tuple[float, ...]


TrainEvent = TrainingStepEvent | TrainingCheckpointEvent | TrainingFinishedEvent


class TrainedModelFolder:
    """A trained model folder is the place in `output_dir` where one fine-tuned model is saved.

    Until training finishes, it keeps the latest training checkpoint, from which to resume.
    """

    def __init__(self, output_dir: Path, record: TrainingRecord) -> None:
        # The name includes the key, so that training with other settings never overwrites the
        # model.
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

    def keep(self, event: TrainingCheckpointEvent | TrainingFinishedEvent) -> None:
        """Save a checkpoint or the finished model, and then delete the earlier checkpoints.

        The files are written to a temporary folder that is then renamed, so that an interrupted
        save is never mistaken for a complete one.
        """
        incoming, earlier = self._drafts / "incoming", numbered(self._drafts, "")
        shutil.rmtree(incoming, ignore_errors=True)
        if isinstance(event, TrainingCheckpointEvent):
            unpack(event.files, incoming).rename(self._drafts / str(event.step))
        else:
            record = dataclasses.asdict(self._record) | {"losses": event.losses}
            files = event.files | {TRAINING_RECORD_FILE: json.dumps(record, indent=1).encode()}
            unpack(files, incoming).rename(self.path)
            earlier = [self._drafts]
        for folder in earlier:
            shutil.rmtree(folder)


def files_in(folder: Path) -> FileContents:
    """Return the contents of the files in a folder, ignoring its subfolders."""
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def unpack(files: FileContents, folder: Path) -> Path:
    """Write files into a folder, each atomically, and return the folder."""
    for name, content in files.items():
        with atomically(folder / name) as file:
            file.write(content)
    return folder
