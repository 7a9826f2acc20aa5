"""This module reads a LoRA adapter's folder, in the form in which PEFT saves it."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError, describe
from evalcluster.keys import digest
from evalcluster.models.file_hashes import content_hashes

_CONFIG, _WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
_HEADS = (".score.weight", ".classifier.weight")


@dataclass(frozen=True)
class LoraAdapter:
    """A LoRA adapter is a folder of low-rank weights, which are applied on top of a base model."""

    folder: Path
    config: dict[str, Any]
    #: The adapter's classification head has this many classes. None means that it has no head.
    classes: int | None

    @classmethod
    def of(cls, model: ModelSettings) -> "LoraAdapter | None":
        """Return the model's adapter, or None if the model has no adapter."""
        if not model.adapter:
            return None
        folder = Path(model.adapter).expanduser().resolve()
        try:
            config = json.loads((folder / _CONFIG).read_bytes())
            with safe_open(folder / _WEIGHTS, "numpy") as weights:
                heads = [name for name in list(weights.keys()) if name.endswith(_HEADS)]
                classes = weights.get_slice(heads[0]).get_shape()[0] if heads else None
        except (OSError, ValueError, SafetensorError) as error:
            raise UsageError(
                f"Model {model.name}: {folder} is not an adapter's folder ({describe(error)})."
            ) from error
        if (method := config.get("peft_type")) != "LORA":
            raise UsageError(
                f"Model {model.name} has an adapter of type {method}, but only LoRA is supported."
            )
        return cls(folder, config, classes)

    @property
    def files(self) -> list[Path]:
        return [self.folder / _CONFIG, self.folder / _WEIGHTS]

    @property
    def rank(self) -> int:
        return int(self.config["r"])

    def vllm_unsupported_reason(self) -> str | None:
        """Return why vLLM would refuse this adapter or silently apply only part of it, or else
        None."""
        whole = set(self.config.get("modules_to_save") or ()) - {"score", "classifier"}
        if whole or self.config.get("use_dora"):
            return "the adapter has more than plain LoRA layers and a head"
        uneven = self.config.get("rank_pattern") or self.config.get("alpha_pattern")
        return "the adapter's layers differ in rank or scale" if uneven else None

    def content_hash(self) -> str:
        """Return a hash of the adapter's files, which identifies the adapter wherever it is
        moved."""
        hashes = content_hashes(self.files)
        return digest(list(hashes.values()))


def with_base_model(model: ModelSettings) -> ModelSettings:
    """Return the model with `path` set to its base model, if `path` names a LoRA adapter's folder.

    That folder becomes the model's `adapter`, and the base model is the one named in the adapter's
    config. Any other model is returned unchanged.
    """
    folder = Path(model.path).expanduser()
    if model.adapter or not (folder / _CONFIG).is_file() or (folder / "config.json").exists():
        return model
    model = dataclasses.replace(model, adapter=model.path)
    adapter = LoraAdapter.of(model)
    if not (adapter and (base := adapter.config.get("base_model_name_or_path"))):
        raise UsageError(
            f"The adapter {folder} names no base model. Give both: model.{model.name}.path=BASE "
            f"model.{model.name}.adapter={folder}"
        )
    return dataclasses.replace(model, path=base, revision=adapter.config.get("revision"))
