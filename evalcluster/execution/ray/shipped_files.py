"""This module gets a model's files to nodes that may not share the driver's disk."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from pydantic import SecretStr
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError, describe, log_exception
from evalcluster.models.resolve import loads_checkpoint
from evalcluster.models.servers import set_secrets
from evalcluster.models.training_record import training_record_of
from evalcluster.models.weights import check_same_files, fetch_weights, hub_secrets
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


def fetch_on_nodes(model: ModelSettings, needs_gpus: bool) -> int:
    """Download the model's weights on each live node that may run it, and return their number.

    With `needs_gpus`, those are the nodes that have GPUs. A node that dies meanwhile is passed
    over, and a node that joins later downloads the weights when its first replica loads.
    """
    if training_record_of(model) and not model.adapter:  # The driver sends this model whole.
        return 0

    @ray.remote(num_cpus=0, max_retries=0, max_calls=1)  # The token goes with the process.
    def fetch(secrets: Mapping[str, SecretStr]) -> str | None:
        set_secrets(secrets)
        try:
            check_same_files(model)
            fetch_weights(model)
        except UsageError as error:
            return describe(error)
        return None

    resource, secrets, fetched = "GPU" if needs_gpus else "CPU", hub_secrets(model), 0
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get(resource)]
    # Unlike a label selector, this strategy fails a task whose node has gone.
    places = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes)
    for task in [fetch.options(scheduling_strategy=place).remote(secrets) for place in places]:
        try:
            problem = ray.get(task)
        except RayError:
            log_exception(f"A node did not fetch the weights of {model.name}.")
            continue
        if problem:
            raise UsageError(problem)
        fetched += 1
    return fetched
