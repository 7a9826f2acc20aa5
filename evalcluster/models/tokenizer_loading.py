"""This module loads a checkpoint's tokenizer with Transformers.

It corrects the mistakes that Transformers makes in loading Mistral's and old Llama tokenizers.
"""

import json
from pathlib import Path
from typing import Any

import transformers

from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError, describe


def load_tokenizer(model: ModelSettings, folder: Path, config: dict[str, Any]) -> Any:
    _check_remote_code(model, config)
    # Where vLLM is installed, Mistral's own tokenizer would be chosen, which has no template.
    mistral = {"mistral_format": False, "fix_mistral_regex": True}
    options = mistral if (folder / "tekken.json").exists() else {}
    try:
        tokenizer = _loader(folder).from_pretrained(
            folder, trust_remote_code=model.trust_remote_code, **options
        )
    except (OSError, ValueError, ImportError) as error:
        raise UsageError(
            f"The tokenizer of model {model.name} could not be loaded ({describe(error)})."
        ) from error
    if (
        isinstance(tokenizer, transformers.LlamaTokenizer)
        and not (folder / "tokenizer.json").exists()
    ):
        _as_sentencepiece_would(tokenizer, folder)
    return tokenizer


def _loader(folder: Path) -> Any:
    """Return the class of Transformers that loads the tokenizer in the folder.

    For a Mistral with only a sentencepiece model, AutoTokenizer ignores the class that the
    checkpoint names. Its own choice can drop the BOS token and the space before the first word.
    """
    if has_only_sentencepiece(folder):
        return transformers.LlamaTokenizer
    return transformers.AutoTokenizer


def has_only_sentencepiece(folder: Path) -> bool:
    """Return whether the folder's tokenizer is of Llama's kind, with only a sentencepiece model."""
    settings = _tokenizer_config(folder)
    return (
        settings.get("tokenizer_class") in ("LlamaTokenizer", "LlamaTokenizerFast")
        and "auto_map" not in settings
        and (folder / "tokenizer.model").exists()
        and not any((folder / name).exists() for name in ("tokenizer.json", "tekken.json"))
    )


def _tokenizer_config(folder: Path) -> dict[str, Any]:
    file = folder / "tokenizer_config.json"
    settings: dict[str, Any] = json.loads(file.read_bytes()) if file.exists() else {}
    return settings


def _check_remote_code(model: ModelSettings, config: dict[str, Any]) -> None:
    """Refuse a model that needs its own Python code, unless the user trusts that code.

    Without its code, such a model would load as a stock architecture, or not at all.
    """
    if "auto_map" not in config or model.trust_remote_code:
        return
    # Listing the names in Transformers takes half a second, so most models are spared it.
    if not set(config.get("architectures") or []) <= set(dir(transformers)):
        raise UsageError(
            f"Model {model.name} needs its own Python code to run. If you have read it and trust "
            f"it, set model.{model.name}.trust_remote_code=true, and pin its revision."
        )


def _as_sentencepiece_would(tokenizer: Any, folder: Path) -> None:
    """Make a tokenizer that was converted from an old Llama's tokenizer.model match sentencepiece.

    Transformers ranks the merges by token id and not by score, which splits runs of spaces
    differently. It also forgets that a BOS token is added by default.
    """
    from sentencepiece import SentencePieceProcessor
    from tokenizers.models import BPE
    from transformers.tokenization_utils_base import generate_merges

    pieces = SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
    vocabulary = {pieces.id_to_piece(token): token for token in range(len(pieces))}
    scores = {piece: pieces.get_score(token) for piece, token in vocabulary.items()}
    tokenizer.backend_tokenizer.model = BPE(
        vocabulary, generate_merges(vocabulary, scores), fuse_unk=True, byte_fallback=True
    )
    if "add_bos_token" not in _tokenizer_config(folder):
        tokenizer.add_bos_token = True
