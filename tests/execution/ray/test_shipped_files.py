import shutil

import pytest

from evalcluster.errors import UsageError
from evalcluster.execution.ray.shipped_files import ModelFileBundle, on_this_node
from evalcluster.models.weights import hub_secrets
from tests.support import local_model


def test_a_node_that_lacks_a_models_folder_or_has_other_weights_says_so(tiny_folder, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "weights")
    model = local_model(folder)
    assert on_this_node(model, ModelFileBundle.of(model), tmp_path) == model
    (folder / "model.safetensors").write_text("others")
    with pytest.raises(UsageError, match="weights has other files than the driver's"):
        on_this_node(model, None, tmp_path)
    shutil.rmtree(folder)
    with pytest.raises(UsageError, match="weights is missing"):
        on_this_node(model, None, tmp_path)


def test_a_worker_gets_the_drivers_token_only_for_a_model_on_the_hub(lab, tiny_folder, monkeypatch):
    """Ray was started before the token was set, as a cluster that the driver joins is."""
    monkeypatch.setenv("HF_TOKEN", "made-up-token")
    assert hub_secrets(local_model(tiny_folder)) == {}
    monkeypatch.setattr("evalcluster.execution.ray.executor.loads_checkpoint", lambda model: True)
    lab.run({"judge": {"engine": "tests.scripted.NeedsToken", "path": "someone/gated"}})
    assert len(lab.committed()) == 24
