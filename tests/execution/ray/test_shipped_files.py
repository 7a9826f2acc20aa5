import shutil

import pytest

from evalcluster.errors import UsageError
from evalcluster.execution.ray.shipped_files import ModelFileBundle, on_this_node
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
