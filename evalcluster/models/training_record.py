"""`training.json`: what a model that was trained here has seen, kept in its folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalcluster.config.model import Model
from evalcluster.config.training import TrainingRecipe
from evalcluster.config.typed import build
from evalcluster.errors import UsageError

TRAINING_RECORD_FILE = "training.json"
_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class TrainingRecord:
    version: int = _VERSION
    name: str
    #: A hash of the base model, the examples and the settings.
    key: str
    recipe: TrainingRecipe
    settings: dict[str, Any]
    #: Of each step.
    losses: tuple[float, ...] = ()
    #: Those of every item in the groups that it was trained on: see `benchmarks.splitting`.
    marks: tuple[str, ...]

    @property
    def classifies(self) -> bool:
        return self.recipe in ("classification_head", "encoder")


def training_record_of(model: Model) -> TrainingRecord | None:
    return read_training_record(Path(model.adapter or model.path).expanduser())


def read_training_record(folder: Path) -> TrainingRecord | None:
    file = folder / TRAINING_RECORD_FILE
    if not file.is_file():
        return None
    try:
        found = json.loads(file.read_bytes())
    except ValueError as error:
        raise UsageError(f"{file} is damaged ({error}).") from error
    if not (isinstance(found, dict) and {"version", "marks"} <= found.keys()):
        return None  # Another tool's.
    if found["version"] > _VERSION:
        raise UsageError(f"{file} is from a later evalcluster. Upgrade this one.")
    return build(TrainingRecord, found, str(file))
