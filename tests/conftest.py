import copy
import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from evalcluster.config import files
from evalcluster.privacy import NO_TELEMETRY

os.environ.update(NO_TELEMETRY)
for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

from tests.server import Server  # noqa: E402
from tests.support import ROOT, SMOL, Lab, require  # noqa: E402
from tests.workspace import Workspace  # noqa: E402

# Without this, Ray's workers would find the package `tests` that ppi-python installs.
os.environ["PYTHONPATH"] = str(ROOT)
# With torch and Ray imported, a full collection takes seconds.
gc.set_threshold(100_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "ray_with_four_gpus" in item.fixturenames:
            item.add_marker("ray")


def pytest_collection_finish():
    # The local executor collects garbage after each model. Imported modules need not be searched.
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def shipped_configs_are_read_once():
    """Cache the shipped configs, since Hydra takes longer to read them than most tests take."""
    read, known = files.read, {}

    def remembering(choices, config_dir):
        if config_dir:
            return read(choices, config_dir)
        if (key := repr(choices)) not in known:
            known[key] = read(choices, None)
        return copy.deepcopy(known[key])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "read", remembering)
        yield


@pytest.fixture(scope="session")
def data_dir():
    """Return the folder of third parties' benchmark files, which are not in this repository."""
    folder = Path(os.environ.get("EVALCLUSTER_TEST_DATA", ROOT.parent / "shared" / "data"))
    require(folder.is_dir(), f"the reference data is not at {folder}")
    return folder


@pytest.fixture(scope="session")
def ray_with_four_gpus():
    """Start one Ray for many tests. Its GPUs are logical: they are scheduled, but never used."""
    from evalcluster.execution.ray.embedded import embedded_ray

    with embedded_ray(cpus=2, gpus=4):
        yield


@pytest.fixture(scope="session")
def tracking_uri(tmp_path_factory):
    """Return an MLflow store that all tests share, since a new store takes seconds to create."""
    return f"sqlite:///{tmp_path_factory.mktemp('mlflow')}/mlflow.db"


@pytest.fixture
def lab(tmp_path, monkeypatch, tracking_uri):
    """Run scripted sweeps on the local executor, even if another test has started Ray."""
    monkeypatch.chdir(tmp_path)
    return Lab(tmp_path, tracking_uri, executor="local")


@pytest.fixture
def ray_lab(tmp_path, monkeypatch, tracking_uri, ray_with_four_gpus):
    """Run scripted sweeps on the Ray that the tests share."""
    monkeypatch.chdir(tmp_path)
    return Lab(tmp_path, tracking_uri, executor="ray")


@pytest.fixture(params=["lab", pytest.param("ray_lab", marks=pytest.mark.ray)])
def any_lab(request):
    """Run the test once on each executor."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture(scope="session")
def smol():
    from evalcluster.config.model import ModelSettings
    from evalcluster.models.resolve import resolve_model

    return resolve_model(
        ModelSettings(name="smol", path=SMOL), has_gpus=lambda: False, has_vllm=False
    )


@pytest.fixture(scope="session")
def tiny_folder(smol, tmp_path_factory):
    """Save a random Llama with SmolLM2's tokenizer, whose heads divide between two devices."""
    import torch
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    from evalcluster.models.weights import fetch_tokenizer

    folder = tmp_path_factory.mktemp("tiny")
    tokenizer = AutoTokenizer.from_pretrained(fetch_tokenizer(smol))
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=128,
        intermediate_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=1024,
        initializer_range=0.1,
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def reward_folder(tiny_folder, tmp_path_factory):
    """Save a random reward model whose pad token ends each turn, and so each exchange."""
    import torch
    from transformers import AutoConfig, AutoTokenizer, LlamaForSequenceClassification

    folder = tmp_path_factory.mktemp("reward")
    tokenizer = AutoTokenizer.from_pretrained(tiny_folder)
    tokenizer.chat_template = (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}"
    )
    torch.manual_seed(0)
    pad = tokenizer.eos_token_id
    config = AutoConfig.from_pretrained(tiny_folder, num_labels=1, pad_token_id=pad)
    LlamaForSequenceClassification(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
