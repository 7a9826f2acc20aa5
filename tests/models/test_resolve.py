import json
import re

import pytest

from evalcluster import UsageError
from evalcluster.config.model import ModelSettings
from evalcluster.engines.base import traits_of
from evalcluster.models.resolve import resolve_model
from tests.support import local_model


@pytest.fixture
def folder(tmp_path):
    config = {"dtype": "bfloat16", "text_config": {"max_position_embeddings": 131072}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    return tmp_path


@pytest.mark.parametrize(
    ("gpus", "vllm", "engine", "dtype"),
    [
        (True, True, "vllm", "bfloat16"),
        (True, False, "transformers", "bfloat16"),
        (False, True, "transformers", "float32"),
    ],
)
def test_auto_follows_the_hardware(folder, gpus, vllm, engine, dtype):
    pinned = resolve_model(ModelSettings(name="m", path=str(folder)), lambda: gpus, vllm)
    assert (pinned.engine, pinned.dtype, pinned.max_length) == (engine, dtype, 32768)


LARGE = {"num_hidden_layers": 32, "hidden_size": 4096}
HALVED = LARGE | {"dtype": "bfloat16"}
GPT_OSS = LARGE | {"quantization_config": {"quant_method": "mxfp4"}}
GEMMA_3 = {"model_type": "gemma3", "text_config": HALVED | {"model_type": "gemma3_text"}}
BITSANDBYTES = HALVED | {"quantization_config": {"quant_method": "bitsandbytes"}}


@pytest.mark.parametrize(
    ("config", "family", "settings", "expected"),
    [
        (GPT_OSS, "usual", {}, "vllm bfloat16"),
        (GPT_OSS, None, {}, "transformers bfloat16"),
        (GPT_OSS, "pre_ampere", {}, "transformers bfloat16"),
        (LARGE, "usual", {}, "vllm bfloat16"),
        (LARGE | {"torch_dtype": "float32"}, "usual", {}, "vllm bfloat16"),
        ({"n_layer": 28, "n_embd": 4096}, "usual", {}, "vllm bfloat16"),
        (LARGE | {"torch_dtype": "float16"}, "usual", {}, "vllm float16"),
        (LARGE, "usual", {"dtype": "float32"}, "vllm float32"),
        (LARGE, None, {}, "transformers float32"),
        ({"num_hidden_layers": 12, "hidden_size": 768}, "usual", {}, "vllm float32"),
        (LARGE | {"model_type": "deberta-v2"}, "usual", {}, "transformers float32"),
        (HALVED, "pre_ampere", {}, "vllm float16"),
        (HALVED, "pre_ampere", {"dtype": "bfloat16"}, "transformers bfloat16"),
        (GEMMA_3, "pre_ampere", {}, "transformers bfloat16"),
        (GEMMA_3, "pre_ampere", {"engine": "vllm"}, "vllm float32"),
        (HALVED, "apple", {}, "transformers bfloat16"),
        ({"dtype": "bfloat16"}, "apple", {}, "transformers float32"),
        (BITSANDBYTES, "usual", {}, "transformers bfloat16"),
        ({"quantization_config": {"load_in_8bit": True}}, "usual", {}, "transformers float32"),
        (HALVED | {"quantization_config": {"quant_method": "fp8"}}, "usual", {}, "vllm bfloat16"),
    ],
)
def test_auto_suits_the_checkpoint_and_the_gpus(tmp_path, config, family, settings, expected):
    (tmp_path / "config.json").write_text(json.dumps(config))
    model = ModelSettings(name="m", path=str(tmp_path), **settings)
    model = resolve_model(model, lambda: bool(family), True, gpu_family=lambda: family or "usual")
    assert f"{model.engine} {model.dtype}" == expected


def test_the_workers_are_not_asked_about_a_model_that_leaves_nothing_to_choose(folder):
    model = ModelSettings(name="m", path=str(folder), engine="vllm", dtype="float16")
    assert resolve_model(model, pytest.fail, True, gpu_family=pytest.fail).dtype == "float16"


def test_an_encoder_decoder_is_refused_before_its_weights_are_fetched(tmp_path):
    config = {"architectures": ["T5ForConditionalGeneration"], "is_encoder_decoder": True}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(UsageError, match="is an encoder-decoder"):
        local_model(tmp_path)


def test_a_hub_model_is_pinned_to_a_commit(smol):
    assert re.fullmatch("[0-9a-f]{40}", smol.revision)
    assert smol.max_length == 8192


def test_new_weights_in_a_folder_make_a_new_model_and_notes_do_not(folder):
    before = local_model(folder).fingerprint
    (folder / "README.md").write_text("notes")
    assert local_model(folder).fingerprint == before
    (folder / "model.safetensors").write_text("weights")
    assert local_model(folder).fingerprint != before


def test_long_rope_makes_the_length_part_of_the_model_and_turns_batching_off(folder):
    def fingerprints():
        return {local_model(folder, engine="vllm", max_length=n).fingerprint for n in (99, 9999)}

    assert len(fingerprints()) == 1
    (folder / "config.json").write_text('{"rope_scaling": {"type": "longrope"}}')
    assert len(fingerprints()) == 2
    assert local_model(folder).engine_args == {"batch_tokens": 1}


def test_mistakes_are_found_without_loading_weights(folder):
    with pytest.raises(UsageError, match="past the model's own limit of 131072"):
        local_model(folder, max_length=131073)
    with pytest.raises(UsageError, match="Did you mean 'vllm'"):
        traits_of(local_model(folder, engine="vlm"))
    with pytest.raises(UsageError, match=r"cannot read .*absent/config\.json"):
        local_model(folder / "absent")
    with pytest.raises(
        UsageError, match="is not a folder, and could not be downloaded from the Hub"
    ):
        local_model("not/a/model id")
    (folder / "config.json").write_text('{"architectures": ["BertForMaskedLM"]}')
    with pytest.raises(UsageError, match="not known to write or to classify"):
        local_model(folder)


@pytest.mark.parametrize(
    ("config", "settings", "expected"),
    [
        ({"architectures": ["LlamaForCausalLM"]}, {}, ("generative", None)),
        ({"architectures": ["XForSequenceClassification"], "num_labels": 1}, {}, ("reward", None)),
        (
            {
                "architectures": ["Gated"],
                "auto_map": {"AutoModelForSequenceClassification": "code.Gated"},
                "id2label": {"0": "LABEL_0"},
            },
            {},
            ("reward", None),
        ),
        (
            {"architectures": ["XForSequenceClassification"], "id2label": {"0": "OK", "1": "BAD"}},
            {"reward_label": "ok"},
            ("reward", 0),
        ),
    ],
)
def test_a_reward_model_is_known_by_its_config(tmp_path, config, settings, expected):
    (tmp_path / "config.json").write_text(json.dumps(config))
    model = local_model(tmp_path, **settings)
    assert (model.kind, model.reward_label) == expected


def test_a_classifiers_good_class_is_never_guessed(tmp_path):
    (tmp_path / "config.json").write_text('{"architectures": ["XForSequenceClassification"]}')
    with pytest.raises(UsageError, match=r"LABEL_0, LABEL_1.*reward_label=CLASS"):
        local_model(tmp_path)


def test_soft_capped_attention_is_never_dropped(tmp_path):
    (tmp_path / "config.json").write_text('{"attn_logit_softcapping": 50.0}')
    assert local_model(tmp_path).engine_args == {"attn_implementation": "eager"}
