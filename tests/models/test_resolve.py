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
