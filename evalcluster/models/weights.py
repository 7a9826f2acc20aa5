"""This module finds a model's files, in a folder or on the Hugging Face Hub."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import SecretStr

from evalcluster.config.model import CONTENT_REVISION, ModelSettings
from evalcluster.errors import UsageError, describe
from evalcluster.keys import digest
from evalcluster.models.file_hashes import content_hashes

_TOKENIZER_FILES = ["*.json", "*.jinja", "*.model", "*.tiktoken", "*.txt"]
_WEIGHT_FILES = ("*.safetensors", "pytorch_model*.bin")


class ModelCheckpoint(NamedTuple):
    """A model checkpoint is one revision of a model's files, with its parsed config.json."""

    path: str
    revision: str
    config: dict[str, Any]


def find_checkpoint(model: ModelSettings) -> ModelCheckpoint:
    """Return a model's path, exact revision and config, downloading nothing except the config."""
    if _is_folder(model):
        folder = Path(model.path).expanduser().resolve()
        path, revision = str(folder), _revision_of_files(model, folder)
    else:
        folder = _hub_config_folder(model)
        path, revision = model.path, folder.name
    return ModelCheckpoint(path, revision, read_config(model, folder))


def fetch_tokenizer(model: ModelSettings) -> Path:
    """Return a local folder with the model's tokenizer and config, downloading no weights.

    The model's revision must already be pinned by `resolve_model`.
    """
    return _fetch(model, _small_files(model))


def fetch_weights(model: ModelSettings) -> Path:
    """Return a local folder with the model's weights, downloading them if necessary.

    The model's revision must already be pinned by `resolve_model`. PyTorch's `.bin` files are
    downloaded only if there are no safetensors files.
    """
    for pattern in _WEIGHT_FILES:
        folder = _fetch(model, [*_small_files(model), pattern])
        if any(folder.glob(pattern)):
            return folder
    raise UsageError(f"Model {model.name}: {model.path} has no {' or '.join(_WEIGHT_FILES)}.")


def hub_secrets(model: ModelSettings) -> dict[str, SecretStr]:
    """Return the variables with which another node can download the model as this machine does.

    They hold the Hub's token, which may come from `hf auth login`. A local folder needs none.
    """
    from huggingface_hub import get_token

    token = None if _is_folder(model) else get_token()
    return {"HF_TOKEN": SecretStr(token)} if token else {}


def check_same_files(model: ModelSettings) -> None:
    """Raise a UsageError if a local model's folder is missing or different on this node.

    The folder's files are compared with `model.revision`, which is the hash of the driver's
    copy. A model from the Hub is not checked.
    """
    folder = Path(model.path)
    if _is_folder(model) and _revision_of_files(model, folder) != model.revision:
        state = "has other files than the driver's" if folder.is_dir() else "is missing"
        raise UsageError(
            f"On {socket.gethostname()}, the folder {folder} {state}. Put it on a shared disk, "
            "or copy it to every node."
        )


def _fetch(model: ModelSettings, patterns: list[str]) -> Path:
    if _is_folder(model):
        return Path(model.path)
    from huggingface_hub import snapshot_download

    with _from_the_hub(model):
        # Subfolders and `consolidated` files are the same weights for other runtimes.
        skipped = ["*/*", "consolidated*"]
        folder = snapshot_download(
            model.path, revision=model.revision, allow_patterns=patterns, ignore_patterns=skipped
        )
    return Path(folder)


def _is_folder(model: ModelSettings) -> bool:
    return model.path.startswith((".", "/", "~")) or Path(model.path).is_dir()


def _hub_config_folder(model: ModelSettings) -> Path:
    """Download a model's config.json, and return its folder in the Hugging Face cache.

    The folder's name is the commit hash, so this finds the model's exact revision, even offline if
    the file is already cached.
    """
    from huggingface_hub import hf_hub_download

    with _from_the_hub(model):
        return Path(hf_hub_download(model.path, "config.json", revision=model.revision)).parent


@contextmanager
def _from_the_hub(model: ModelSettings) -> Iterator[None]:
    """Turn any failure to download a model's files into an error that names the model."""
    from huggingface_hub.errors import GatedRepoError

    try:
        yield
    except GatedRepoError as error:
        raise UsageError(
            f"Model {model.name}: {model.path} is gated. "
            "Accept its terms on the Hub, then run `hf auth login` or set HF_TOKEN."
        ) from error
    except Exception as error:  # The Hub's errors and its HTTP client's share no base class.
        raise UsageError(
            f"Model {model.name}: {model.path} is not a folder, and could not be downloaded from "
            f"the Hub ({describe(error.__cause__ or error)}). Check its name, the network and "
            "HF_TOKEN."
        ) from error


def _small_files(model: ModelSettings) -> list[str]:
    return [*_TOKENIZER_FILES, "*.py"] if model.trust_remote_code else _TOKENIZER_FILES


def files_of(model: ModelSettings, folder: Path) -> list[Path]:
    """Return the files in a local model's folder that decide its replies."""
    patterns = [*_small_files(model), *_WEIGHT_FILES]
    return sorted({path for pattern in patterns for path in folder.glob(pattern)})


def _revision_of_files(model: ModelSettings, folder: Path) -> str:
    """Return a hash of a local model's files, which stands in for a commit on the Hub."""
    files = [path for path in files_of(model, folder) if not path.is_dir()]
    try:
        return CONTENT_REVISION + digest(content_hashes(files))
    except OSError as error:
        raise UsageError(
            f"Model {model.name}: evalcluster cannot read {error.filename} ({error.strerror})."
        ) from error


def read_config(model: ModelSettings, folder: Path) -> dict[str, Any]:
    """Return a model's config.json, with a multimodal model's text settings copied to the top
    level."""
    file = folder / "config.json"
    try:
        config: dict[str, Any] = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(
            f"Model {model.name}: evalcluster cannot read {file} ({describe(error)})."
        ) from error
    text = config.get("text_config") or {}
    return config | {name: value for name, value in text.items() if value is not None}
