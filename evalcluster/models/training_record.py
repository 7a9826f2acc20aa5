"""The file `training.json`, in a trained model's folder, records what the model was trained on."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalcluster.config.model import ModelSettings
from evalcluster.config.training import TrainingRecipe
from evalcluster.config.typed import build
from evalcluster.errors import UsageError

TRAINING_RECORD_FILE = "training.json"
_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class TrainingRecord:
    """A training record says how a model was trained, and on which items.

    The items are identified by hashes, so that they can be left out when the model is evaluated.
    """

    version: int = _VERSION
    name: str
    #: The key is a hash of the base model, the examples and the settings.
    key: str
    recipe: TrainingRecipe
    settings: dict[str, Any]
    #: There is one loss for each training step.
    losses: tuple[float, ...] = ()
    #: The marks are hashes that identify the groups of items that the model was trained on. See
    #: `benchmarks.splitting.group_hashes`.
    marks: tuple[str, ...]

    @property
    def classifies(self) -> bool:
        """Return whether the trained model has a classification head, and so writes no text."""
        return self.recipe in ("classification_head", "encoder")


def training_record_of(model: ModelSettings) -> TrainingRecord | None:
    """Return the record of how evalcluster trained a model, or None if it did not train it.

    The record is read from the adapter's folder if there is an adapter, or else from the model's.
    """
    return read_training_record(Path(model.adapter or model.path).expanduser())


def read_training_record(folder: Path) -> TrainingRecord | None:
    """Return the record in a folder, or None if the folder has no record that evalcluster wrote."""
    file = folder / TRAINING_RECORD_FILE
    if not file.is_file():
        return None
    try:
        found = json.loads(file.read_bytes())
    except ValueError as error:
        raise UsageError(f"{file} is damaged ({error}).") from error
    if not (isinstance(found, dict) and {"version", "marks"} <= found.keys()):
        return None  # Another tool wrote this file.
    if found["version"] > _VERSION:
        raise UsageError(f"{file} was written by a later evalcluster. Upgrade evalcluster.")
    return build(TrainingRecord, found, str(file))
