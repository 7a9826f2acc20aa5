"""This module fills in the settings of a model that the user left unset or at `auto`.

These are its revision, kind, engine, dtype and context length. No weights are loaded.
"""

import dataclasses
import re
from collections.abc import Callable
from typing import Any, Literal

from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError, unknown
from evalcluster.functions.loading import resolve_function
from evalcluster.models.adapters import LoraAdapter, with_base_model
from evalcluster.models.servers import resolve_server
from evalcluster.models.training_record import training_record_of
from evalcluster.models.weights import find_checkpoint

#: This caps a model's context unless the user sets it. Many models claim far more, and vLLM will
#: not start unless a prompt of the full length fits in memory.
DEFAULT_MAX_LENGTH = 32_768

#: A GPU family says what a run's GPUs lack. Apple silicon cannot run vLLM, and NVIDIA's GPUs from
#: before Ampere, such as the T4 and V100, have no bfloat16. "usual" covers having no GPU, too.
GpuFamily = Literal["usual", "apple", "pre_ampere"]
_Dtype = Literal["float32", "bfloat16", "float16"]

_CHECKPOINT_ENGINES = ("transformers", "vllm")
_LENGTH_KEYS = ("max_position_embeddings", "n_positions", "max_sequence_length")
_CLASSIFIER = "ForSequenceClassification"
_WRITERS = ("ForCausalLM", "ForConditionalGeneration", "LMHeadModel")
# Up to this size, a model stays in float32 wherever halving it would only save memory.
_MOST_PARAMETERS_IN_FLOAT32 = 1e9
#: Transformers reads these kinds of quantised checkpoint, and vLLM does not.
QUANTISERS_BEYOND_VLLM = (
    *("aqlm", "bitnet", "bitsandbytes", "eetq", "fouroversix", "higgs"),
    *("hqq", "metal", "quanto", "sinq", "spqr", "vptq"),
)
#: These architectures overflow in float16, so vLLM refuses to run them in it.
OVERFLOWING_IN_FLOAT16 = ("gemma2", "gemma3", "gemma3_text", "glm4")


def loads_checkpoint(model: ModelSettings) -> bool:
    """Return whether the model runs on Transformers or vLLM, which load its weights themselves.

    Served, recorded and plug-in models do not.
    """
    if model.kind == "recorded":
        return False
    return model.engine in _CHECKPOINT_ENGINES or (model.engine == "auto" and not model.base_url)


def resolve_model(
    model: ModelSettings,
    has_gpus: Callable[[], bool],
    has_vllm: bool,
    to_tune: bool = False,
    gpu_family: Callable[[], GpuFamily] = lambda: "usual",
) -> ModelSettings:
    """Return the model with its revision, kind, engine, dtype and context length filled in.

    `to_tune` says that the model will be fine-tuned. `engine=auto` then chooses an engine that can
    also run the resulting LoRA adapters. The model thus runs on the same engine before and after
    training, so that a change in its results cannot come from a change of engine.

    `has_gpus` and `gpu_family` describe the workers. They are called only if a setting depends on
    them, since the answers may take a connection to a cluster.

    A model with a plug-in engine is returned unchanged.
    """
    if model.api_key_env and not re.fullmatch("[A-Z_][A-Z0-9_]*", model.api_key_env):
        raise UsageError(
            f"model.{model.name}.api_key_env must name an environment variable, in capitals, "
            "and not be the key itself."
        )
    if model.kind == "recorded":
        return dataclasses.replace(model, engine="recorded")
    if model.is_function:
        return resolve_function(model)
    if model.engine == "function":
        raise UsageError("engine=function cannot be set. Name a function: function=MODULE.NAME.")
    if model.served or (model.engine == "auto" and model.base_url):
        return resolve_server(model)
    if not loads_checkpoint(model):
        return model
    if model.base_url:
        raise UsageError(f"Model {model.name} has a base_url, so its engine must be openai.")

    model = with_base_model(model)
    path, revision, config = find_checkpoint(model)
    if adapter := LoraAdapter.of(model):
        model, config = _adapted(model, adapter), config | _head_of(adapter)
    kind = _kind(model, config) if model.kind == "auto" else model.kind
    if kind == "generative" and config.get("is_encoder_decoder"):
        raise UsageError(
            f"Model {model.name} is an encoder-decoder, and only a decoder-only model can be "
            "prompted here. Choose another model, or serve this one and name it with api=."
        )
    beyond_vllm = adapter.vllm_unsupported_reason() if adapter else None
    if (adapter or (to_tune and kind == "generative")) and "text_config" in config:
        beyond_vllm = "it names the layers of a multimodal model otherwise"
    if model.engine == "vllm" and beyond_vllm:
        raise UsageError(
            f"Model {model.name}: vLLM would not apply an adapter rightly, since {beyond_vllm}. "
            f"Set model.{model.name}.engine=transformers."
        )
    engine, dtype = model.engine, model.dtype
    if "auto" in (engine, dtype):
        may_use_vllm = has_vllm and not beyond_vllm and _suits_vllm(config)
        engine, dtype = _engine_and_dtype(model, config, may_use_vllm, has_gpus(), gpu_family())
    max_length = _max_length(model, config)
    return dataclasses.replace(
        model,
        path=path,
        revision=revision,
        kind=kind,
        reward_label=_reward_label(model, config) if kind == "reward" else None,
        engine=engine,
        dtype=dtype,
        max_length=max_length,
        engine_args=needed_args(config, engine, max_length) | model.engine_args,
    )


def _engine_and_dtype(
    model: ModelSettings, config: dict[str, Any], may_use_vllm: bool, gpus: bool, family: GpuFamily
) -> tuple[str, _Dtype]:
    """Return the model's engine and precision, choosing whichever of them is `auto`.

    vLLM is never left to choose a precision, since calls are stored under the one that made them.
    """
    # Ray counts Apple silicon as a GPU and torch.cuda does not, so neither count decides here.
    on_apple = family == "apple"
    gpus = gpus and not on_apple
    dtype = _default_dtype(config, gpus, on_apple) if model.dtype == "auto" else model.dtype
    engine = model.engine
    if engine == "auto":
        engine = "vllm" if may_use_vllm and gpus else "transformers"
    # On these GPUs torch emulates bfloat16, whereas vLLM refuses it.
    if (engine, dtype, family) == ("vllm", "bfloat16", "pre_ampere"):
        may_change = model.dtype == "auto" and _quantiser(config) != "mxfp4"
        if may_change and config.get("model_type") not in OVERFLOWING_IN_FLOAT16:
            dtype = "float16"
        elif model.engine == "auto":
            engine = "transformers"
        elif may_change:
            dtype = "float32"
    return engine, dtype


def _default_dtype(config: dict[str, Any], gpus: bool, on_apple: bool) -> _Dtype:
    """Return the precision that `dtype=auto` stands for.

    It is float32 on a CPU, and the checkpoint's own half precision on GPUs. A large model is also
    halved on Apple silicon, and where its config says float32 or nothing.
    """
    if _quantiser(config) == "mxfp4":  # Its weights unpack to no other precision.
        return "bfloat16"
    # A transformer's layer has about 12 times the square of its width in parameters.
    layers = config.get("num_hidden_layers") or config.get("n_layer") or 0
    width = config.get("hidden_size") or config.get("n_embd") or 0
    large = 12 * layers * width**2 > _MOST_PARAMETERS_IN_FLOAT32 and not _is_encoder(config)
    if not (gpus or (on_apple and large)):
        return "float32"
    saved = config.get("dtype") or config.get("torch_dtype")
    if saved == "float16":
        return "float16"
    return "bfloat16" if saved == "bfloat16" or large else "float32"


def _suits_vllm(config: dict[str, Any]) -> bool:
    # vLLM lacks DeBERTa, among others, and encoders are small enough to do without it.
    return not _is_encoder(config) and _quantiser(config) not in QUANTISERS_BEYOND_VLLM


def _is_encoder(config: dict[str, Any]) -> bool:
    like_bert = "bert" in config.get("model_type", "") or "type_vocab_size" in config
    return like_bert or bool(config.get("is_encoder_decoder"))


def _quantiser(config: dict[str, Any]) -> str | None:
    """Return the name of the method by which a checkpoint was quantised, if it was."""
    settings: dict[str, Any] = config.get("quantization_config") or {}
    if settings.get("load_in_4bit") or settings.get("load_in_8bit"):  # Old configs name no method.
        return "bitsandbytes"
    return settings.get("quant_method")


def _adapted(model: ModelSettings, adapter: LoraAdapter) -> ModelSettings:
    folder = str(adapter.folder)
    return dataclasses.replace(model, adapter=folder, adapter_revision=adapter.content_hash())


def _head_of(adapter: LoraAdapter) -> dict[str, Any]:
    """Return the config.json settings that describe the adapter's classification head.

    They override those of the base model, so that base model and adapter together are treated as a
    sequence classifier. The result is empty if the adapter has no such head.
    """
    head = {"architectures": [_CLASSIFIER], "num_labels": adapter.classes, "id2label": None}
    return head if adapter.classes else {}


def _kind(
    model: ModelSettings, config: dict[str, Any]
) -> Literal["generative", "reward", "classifier"]:
    if (record := training_record_of(model)) and record.classifies:
        return "classifier"
    [architecture, *_] = config.get("architectures") or [_WRITERS[0]]
    # A class in the model's own code has any name, but says which Auto class it stands for.
    own = config.get("auto_map", {})
    names = [architecture, *(auto for auto in own if str(own[auto]).endswith(f".{architecture}"))]
    if any(name.endswith(_CLASSIFIER) for name in names):
        return "reward"
    if any(name.endswith(_WRITERS) for name in names):
        return "generative"
    raise UsageError(
        f"Model {model.name} is a {architecture}, which is not known to write or to classify. "
        f"If it does, set model.{model.name}.kind=generative or reward."
    )


def _reward_label(model: ModelSettings, config: dict[str, Any]) -> int | str | None:
    """Return the index of a reward model's class for good responses, or None if it has one logit.

    The user gives that class, by name or by index, in `model.reward_label`. Class names may be
    numbers themselves: if index 1 is meant but a different class is named "1", the result is the
    string "#1", so that it cannot be mistaken for that name.
    """
    # Transformers leaves `id2label` out of a config with two unnamed classes.
    unnamed = {n: f"LABEL_{n}" for n in range(config.get("num_labels", 2))}
    names = {name: int(n) for n, name in (config.get("id2label") or unnamed).items()}
    if len(names) == 1:
        return None
    if model.reward_label is None:
        raise UsageError(
            f"Model {model.name} has the classes {', '.join(names)}. "
            f"Say which is the good one: model.{model.name}.reward_label=CLASS."
        )
    known = {f"{prefix}{n}": n for n in names.values() for prefix in ("", "#")}
    known |= {name.lower(): n for name, n in names.items()}
    if (position := known.get(str(model.reward_label).lower())) is None:
        raise unknown(f"class of {model.name}", str(model.reward_label), map(str.lower, names))
    # If another class is named by this number, the # keeps the position from being read as a name.
    return position if known[str(position)] == position else f"#{position}"


def needed_args(config: dict[str, Any], engine: str, max_length: int) -> dict[str, Any]:
    """Return the `engine_args` without which an engine would compute this model wrongly.

    `config` is the model's config.json. Only models with LongRoPE or with soft-capped attention
    logits need any.
    """
    needed: dict[str, Any] = {}
    # LongRoPE switches its scale at a length. vLLM goes by max_length, which must then be in the
    # fingerprint; Transformers goes by a batch's longest prompt, so prompts must go alone.
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    if rope.get("rope_type", rope.get("type")) in ("longrope", "su"):
        needed = {"max_model_len": max_length} if engine == "vllm" else {"batch_tokens": 1}
    if config.get("attn_logit_softcapping") and engine == "transformers":
        needed["attn_implementation"] = "eager"  # The default attention silently drops the cap.
    return needed


def _max_length(model: ModelSettings, config: dict[str, Any]) -> int:
    trained: int | None = next(filter(None, map(config.get, _LENGTH_KEYS)), None)
    if trained and "roberta" in config.get("model_type", ""):
        trained -= 2  # RoBERTa's positions start after the padding index.
    if trained and model.max_length and model.max_length > trained:
        raise UsageError(
            f"model.{model.name}.max_length={model.max_length} is past the model's own "
            f"limit of {trained} tokens."
        )
    return model.max_length or min(trained or DEFAULT_MAX_LENGTH, DEFAULT_MAX_LENGTH)
