"""A model's files on a node that may not share the driver's disk."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray

from evalcluster.config.model import Model
from evalcluster.engines.base import LOCAL_ENGINES
from evalcluster.errors import UsageError, describe
from evalcluster.models.training_record import training_record_of
from evalcluster.models.weights import check_same_files, fetch_weights
from evalcluster.training.folder import files_in, unpack


@dataclass(frozen=True)
class ShippedFiles:
    """An adapter, or an encoder that was trained here: small enough to go through Ray."""

    files: Any

    @classmethod
    def of(cls, model: Model) -> "ShippedFiles | None":
        if model.engine not in LOCAL_ENGINES or not (model.adapter or training_record_of(model)):
            return None
        return cls(ray.put(files_in(Path(model.adapter or model.path))))


def on_this_node(model: Model, shipped_files: ShippedFiles | None, scratch: Path) -> Model:
    """Any other folder must be here already, and hold what the driver's does."""
    if model.engine in LOCAL_ENGINES and (model.adapter or not shipped_files):
        check_same_files(model)
    if not shipped_files:
        return model
    folder = str(unpack(ray.get(shipped_files.files), scratch))
    if model.adapter:
        return dataclasses.replace(model, adapter=folder)
    return dataclasses.replace(model, path=folder)


def fetch_on_every_node(model: Model) -> int:
    """Returns their number. Where some have GPUs, the others need no weights."""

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
    for problem in filter(None, problems):
        raise UsageError(problem)
    return len(nodes)
