"""This module saves a tiny random checkpoint for each family of the shipped models.

A checkpoint has its family's architecture and real chat template, which the `trl` package ships.
Its vocabulary is a small stand-in, with the template's own control tokens.
"""

import json
import re
from functools import cache
from importlib.metadata import distribution
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from sentencepiece import SentencePieceTrainer
from tokenizers import ByteLevelBPETokenizer, processors

#: The official vLLM brings torchvision, but the environment of its CPU build leaves it out.
NEEDS_TORCHVISION = "vLLM's multimodal architectures import torchvision."

_WORDS = 512
_TEXT = {
    "hidden_size": 128,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 16_384,
    "initializer_range": 0.1,
}
_LLAMA_1 = {"num_key_value_heads": 4}
_LLAMA_3 = {
    "rope_parameters": {
        "rope_type": "llama3",
        "rope_theta": 500_000.0,
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    }
}
_TIED = {"tie_word_embeddings": True}
_GEMMA_4 = {
    "layer_types": ["sliding_attention", "full_attention"],
    "sliding_window": 64,
    "global_head_dim": 64,
    "num_global_key_value_heads": 2,
    "attention_k_eq_v": True,
    "final_logit_softcapping": 30.0,
    "use_bidirectional_attention": "vision",
}
_QWEN_3_5 = {
    "layer_types": ["linear_attention", "full_attention"],
    "head_dim": 64,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 1e7,
        "partial_rotary_factor": 0.25,
        "mrope_interleaved": True,
        "mrope_section": [3, 3, 2],
    },
}
_VISION = {"hidden_size": 32, "intermediate_size": 32}
_VISION_LAYERS = _VISION | {"num_hidden_layers": 1, "num_attention_heads": 1}
_VISION_OF = {
    "Gemma4ForConditionalGeneration": _VISION_LAYERS | {"num_key_value_heads": 1, "head_dim": 32},
    "Gemma4UnifiedForConditionalGeneration": {"mm_embed_dim": 32, "output_proj_dims": 32},
    "Mistral3ForConditionalGeneration": _VISION_LAYERS | {"model_type": "pixtral"},
    "Qwen3_5ForConditionalGeneration": _VISION | {"depth": 1, "num_heads": 1},
}
_CONTROL_TOKEN = re.compile(r"<\|\w+\|?>|<\w+\|>|</?think>|<\w+_of_turn>")


class Family(NamedTuple):
    """A family is an architecture, with the settings and tokens that its checkpoints share."""

    architecture: str
    settings: dict[str, Any]
    #: This is a file's name in `trl/chat_templates`. Some fine-tuned judges have no template.
    template: str | None
    #: With no `eos`, the checkpoint has only a sentencepiece model, as Llama 1 and 2 do.
    eos: str | None = None
    bos: str | None = None
    pad: str | None = None


_OLD_LLAMA = Family("LlamaForCausalLM", _LLAMA_1, None)
_LLAMA = Family("LlamaForCausalLM", _LLAMA_3, "llama3_1", "<|eot_id|>", "<|begin_of_text|>")
_QWEN = Family("Qwen3_5ForConditionalGeneration", _QWEN_3_5, "qwen3_5_think", "<|im_end|>")
_SMOL = Family("LlamaForCausalLM", _TIED, "smollm2", "<|im_end|>", pad="<|im_end|>")
_GEMMA = Family(
    "Gemma4UnifiedForConditionalGeneration", _GEMMA_4, "gemma4_v10", "<turn|>", "<bos>", "<pad>"
)

#: Each shipped config that loads a checkpoint has its family here.
FAMILIES = {
    "autoj_13b": _OLD_LLAMA,
    "gemma_4_12b": _GEMMA,
    "gemma_4_31b": _GEMMA._replace(
        architecture="Gemma4ForConditionalGeneration",
        settings=_GEMMA_4 | {"hidden_size_per_layer_input": 0},
    ),
    "judgelm_7b": _OLD_LLAMA,
    "llama_3_1_8b": _LLAMA,
    "llama_3_3_70b": _LLAMA,
    "pandalm_7b": _OLD_LLAMA,
    "prometheus_13b": _OLD_LLAMA,
    "prometheus_2_7b": Family("MistralForCausalLM", {"sliding_window": None}, "mistral_v3"),
    "qwen3_5_9b": _QWEN,
    "qwen3_8_27b": _QWEN._replace(template="qwen3_8_v2"),
    "skywork_v2_llama_8b": _LLAMA._replace(
        architecture="LlamaForSequenceClassification", pad="<|finetune_right_pad_id|>"
    ),
    "skywork_v2_qwen3_0_6b": Family(
        "Qwen3ForSequenceClassification", _TIED, "qwen3", "<|im_end|>", pad="<|vision_pad|>"
    ),
    "smollm2_135m": _SMOL,
    "smollm2_1_7b": _SMOL._replace(settings=_TIED | _LLAMA_1),
    "smollm2_360m": _SMOL,
}


def chat_template(name: str) -> str:
    """Return one of the chat templates that `trl` ships, without importing that package."""
    file = distribution("trl").locate_file(f"trl/chat_templates/{name}.jinja")
    return Path(str(file)).read_text("utf-8")


def save_checkpoint(family: Family, folder: Path) -> Path:
    """Save a random checkpoint of the family in the folder, and return the folder."""
    folder.mkdir(exist_ok=True)
    tokenizer = (_byte_level if family.eos else _sentencepiece)(family, folder)
    tokens = {
        f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("bos", "eos", "pad")
    }
    settings = _TEXT | family.settings | tokens | {"vocab_size": _WORDS + 64}
    if vision := _VISION_OF.get(family.architecture):
        settings = {"text_config": settings, "vision_config": dict(vision)}
    if family.architecture.endswith("ForSequenceClassification"):
        settings["num_labels"] = 1
    network_class = getattr(transformers, family.architecture)
    torch.manual_seed(0)
    network_class(network_class.config_class(**settings)).save_pretrained(folder)
    return folder


def _corpus() -> list[str]:
    return json.__doc__.splitlines() + re.__doc__.splitlines()


@cache
def _sentencepiece_model() -> bytes:
    SentencePieceTrainer.train(
        sentence_iterator=iter(_corpus()),
        model_writer=(model := BytesIO()),
        vocab_size=_WORDS,
        model_type="bpe",
        byte_fallback=True,
        split_digits=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    return model.getvalue()


def _sentencepiece(family: Family, folder: Path) -> Any:
    (folder / "tokenizer.model").write_bytes(_sentencepiece_model())
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizer"}')
    if family.template:
        (folder / "chat_template.jinja").write_text(chat_template(family.template), "utf-8")
    return transformers.LlamaTokenizer.from_pretrained(folder)


def _byte_level(family: Family, folder: Path) -> Any:
    template, backend = chat_template(str(family.template)), ByteLevelBPETokenizer()
    backend.train_from_iterator(_corpus(), vocab_size=_WORDS, show_progress=False)
    named = filter(None, (family.bos, family.eos, family.pad))
    backend.add_special_tokens(sorted({*named, *_CONTROL_TOKEN.findall(template)}))
    if bos := family.bos:  # The tokenizer adds a BOS, although the template writes one too.
        special = [(bos, backend.token_to_id(bos))]
        backend.post_processor = processors.TemplateProcessing(f"{bos} $A", None, special)
    backend.save(str(folder / "tokenizer.json"))
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"),
        bos_token=family.bos,
        eos_token=family.eos,
        pad_token=family.pad,
        chat_template=template,
    )
    tokenizer.save_pretrained(folder)
    return tokenizer
