"""This module gets a model's files to nodes that may not share the driver's disk."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray

from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError, describe
from evalcluster.models.resolve import loads_checkpoint
from evalcluster.models.training_record import training_record_of
from evalcluster.models.weights import check_same_files, fetch_weights
from evalcluster.training.folder import files_in, unpack


@dataclass(frozen=True)
class ModelFileBundle:
    """This bundle sends the files of a LoRA adapter or a fine-tuned encoder to other Ray nodes."""

    #: This refers to the files in Ray's object store.
    files: Any

    @classmethod
    def of(cls, model: ModelSettings) -> "ModelFileBundle | None":
        """Put a model's adapter or fine-tuned files in Ray's object store, and return their bundle.

        Return None if the model has no such files.
        """
        if not loads_checkpoint(model) or not (model.adapter or training_record_of(model)):
            return None
        return cls(ray.put(files_in(Path(model.adapter or model.path))))


def on_this_node(
    model: ModelSettings, shipped_files: ModelFileBundle | None, scratch: Path
) -> ModelSettings:
    """Unpack any model files sent from the driver, and return the model with this node's paths.

    A local model folder that was not sent must exist on this node already, with the same files as
    on the driver.
    """
    if loads_checkpoint(model) and (model.adapter or not shipped_files):
        check_same_files(model)
    if not shipped_files:
        return model
    folder = str(unpack(ray.get(shipped_files.files), scratch))
    if model.adapter:
        return dataclasses.replace(model, adapter=folder)
    return dataclasses.replace(model, path=folder)


def fetch_on_every_node(model: ModelSettings) -> int:
    """Download the model's weights on each node that may run it, and return the number of nodes.

    If some nodes have GPUs, the other nodes need no weights.
    """

    @ray.remote(num_cpus=0, max_retries=0)
    def fetch() -> str | None:
        try:
            check_same_files(model)
            fetch_weights(model)
        except UsageError as error:
            return describe(error)
        return None

    nodes = [node for node in ray.nodes() if node["Alive"]]
    nodes = [node for node in nodes if node["Resources"].get("GPU")] or nodes
    places = ({"ray.io/node-id": node["NodeID"]} for node in nodes)
    problems = ray.get([fetch.options(label_selector=place).remote() for place in places])
    if problem := next(filter(None, problems), None):
        raise UsageError(problem)
    return len(nodes)
