"""This module loads a Transformers network and pads its inputs, for inference and for training."""

import json
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import torch
from transformers import (
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForSequenceClassification,
)
from transformers.models.auto import modeling_auto

from evalcluster.config.model import ModelSettings
from evalcluster.errors import ModelError
from evalcluster.models.adapters import LoraAdapter
from evalcluster.models.tokenizer import ClassifierInput, Tokens
from evalcluster.models.weights import fetch_weights

NetworkInputs = dict[str, torch.Tensor]


def load_network(
    model: ModelSettings, device: str, attention: str | None, new_classes: int | None = None
) -> Any:
    """Load a model's weights, with its adapter if it has one. Refuse weights that are incomplete.

    With `new_classes`, the network gets an untrained classification head with that many classes.
    """
    adapter = LoraAdapter.of(model)
    classes = new_classes or (adapter and adapter.classes)
    folder = fetch_weights(model)
    network, report = _auto_class(model, folder).from_pretrained(
        folder,
        dtype=getattr(torch, model.dtype),
        device_map=device,
        attn_implementation=attention,
        trust_remote_code=model.trust_remote_code,
        output_loading_info=True,
        use_kernels=False,  # On CUDA, kernels are fetched from the Hub, which fails offline.
        **({"num_labels": classes, "ignore_mismatched_sizes": True} if classes else {}),
    )
    lacking = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
    if classes:
        body = f"{network.base_model_prefix}."
        lacking = {name for name in lacking if name.startswith(body) and ".pooler." not in name}
    if lacking:
        raise ModelError(f"The checkpoint lacks {min(lacking)}, which would be left random.")
    return _adapted(network, adapter) if adapter else network


def _auto_class(model: ModelSettings, folder: Path) -> Any:
    """Return the Auto class of Transformers that loads the checkpoint in the folder.

    Some multimodal models, such as Mistral 3, write text but are not listed as causal models.
    """
    if model.classifies:
        return AutoModelForSequenceClassification
    config = json.loads((folder / "config.json").read_bytes())
    architecture = config.get("model_type")
    only_multimodal = (
        architecture in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
        and architecture not in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        and "AutoModelForCausalLM" not in config.get("auto_map", {})
    )
    return AutoModelForImageTextToText if only_multimodal else AutoModelForCausalLM


def _adapted(network: Any, adapter: LoraAdapter) -> Any:
    """Return the network with the LoRA adapter attached as separate layers.

    The adapter is not merged into the base weights, since in half precision much of its effect
    would be lost to rounding.
    """
    from peft import PeftConfig, PeftModel

    adapted = PeftModel(network, PeftConfig.from_pretrained(str(adapter.folder)))
    report = adapted.load_adapter(adapter.folder, "default")
    if unmatched := [*report.missing_keys, *report.unexpected_keys]:
        raise ModelError(
            f"The adapter is for another model: the weight {unmatched[0]} has no match."
        )
    return adapted.get_base_model().eval()


def left_padded(prompts: Sequence[Tokens]) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the prompts padded on the left, and their attention mask.

    The mask hides the padding, so the model needs no pad token.
    """
    width = max(map(len, prompts))
    tokens = torch.tensor([(-1,) * (width - len(prompt)) + prompt for prompt in prompts])
    return tokens.clamp(min=0), (tokens >= 0).long()


def positions_of(mask: torch.Tensor) -> torch.Tensor:
    """Return each token's position within its own prompt, not counting the padding on the left."""
    return (mask.cumsum(dim=1) - 1).clamp(min=0)


def classifier_inputs(config: Any, exchanges: Sequence[ClassifierInput]) -> NetworkInputs:
    """Return a classifier's inputs, padded on the right, and set the pad token in `config`.

    Transformers takes a decoder-only classifier's logits from the last token that is not padding.
    So if the model has no pad token, or if an input ends with it, a token that ends none of the
    inputs is used for padding instead.
    """
    ends = {exchange.tokens[-1] for exchange in exchanges}
    pad = getattr(config.get_text_config(), "pad_token_id", None)
    if pad is None or pad < 0 or pad in ends:
        pad = next(token for token in count() if token not in ends)
    config.pad_token_id = config.get_text_config().pad_token_id = pad
    width = max(len(exchange.tokens) for exchange in exchanges)
    tokens = torch.tensor([row + (-1,) * (width - len(row)) for row, _ in exchanges])
    mask = tokens >= 0
    inputs = {"input_ids": tokens.where(mask, pad), "attention_mask": mask.long()}
    if exchanges[0].second is not None:
        seconds = torch.tensor([[exchange.second] for exchange in exchanges])
        inputs["token_type_ids"] = (mask.cumsum(dim=1) > seconds).long()
    return inputs


def store_by_column(network: Any) -> None:
    """Store the weights of float32 linear layers on a CPU in column-major order, for speed.

    A CPU then multiplies them by a small batch of inputs about twice as fast. The output head is
    left as it is, since it may share its weights with the embeddings.
    """
    for layer in network.base_model.modules():
        weight = layer.weight if type(layer) is torch.nn.Linear else None
        if weight is not None and weight.is_cpu and weight.dtype == torch.float32:
            weight.data = weight.T.contiguous().T
