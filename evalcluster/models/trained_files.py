"""This module finds the files of a model's adapter, and of a model that evalcluster trained."""

import dataclasses
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError
from evalcluster.models.adapters import LoraAdapter
from evalcluster.models.training_record import TRAINING_RECORD_FILE
from evalcluster.models.weights import files_of, find_checkpoint


def trained_files(model: ModelSettings, moved_to: Path | None) -> dict[str, list[Path]]:
    """Return the files that training made for a resolved model, by the setting that names them.

    The settings are "adapter" and "path". If a folder has gone, one of its name is looked for in
    `moved_to`. The list is empty if no folder still has the very files that the model was resolved
    with.
    """
    found: dict[str, list[Path]] = {}
    if model.adapter:
        found["adapter"] = []
        for folder in _places(model.adapter, moved_to):
            with suppress(UsageError):
                adapter = LoraAdapter.of(dataclasses.replace(model, adapter=str(folder)))
                if adapter and adapter.content_hash() == model.adapter_revision:
                    found["adapter"] = adapter.files + list(folder.glob(TRAINING_RECORD_FILE))
                    break
    for folder in _places(model.path, moved_to) if model.known_by_content else ():
        if (folder / TRAINING_RECORD_FILE).is_file() and not found.get("path"):
            revision = find_checkpoint(dataclasses.replace(model, path=str(folder))).revision
            found["path"] = files_of(model, folder) if revision == model.revision else []
    return found


def _places(folder: str, moved_to: Path | None) -> Iterator[Path]:
    yield Path(folder)
    if moved_to:
        yield moved_to.resolve() / Path(folder).name
