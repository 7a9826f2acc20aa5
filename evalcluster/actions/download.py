"""This module carries out `action=download`, which fills the caches for a run with no network."""

from evalcluster.actions.prepare import execution_spec
from evalcluster.config.model import ModelSettings
from evalcluster.config.schema import Config
from evalcluster.engines.base import traits_of
from evalcluster.errors import UsageError
from evalcluster.execution.ray.cluster import RayCluster
from evalcluster.execution.selection import select_executor
from evalcluster.models.resolve import loads_checkpoint, resolve_model
from evalcluster.models.weights import fetch_weights
from evalcluster.plan.inputs import load_inputs
from evalcluster.plan.sweep import check_components
from evalcluster.plan.training import encoder_of, recipes_of
from evalcluster.reporting.terminal.console import make_console, quiet_libraries


def download(config: Config) -> None:
    """Download the sweep's benchmarks and model weights, so that a later run needs no network.

    If `cluster.address` is set, the weights are also downloaded on every node of that cluster.
    """
    console = make_console()
    check_components(config)
    if config.executor == "local":
        select_executor(execution_spec(config))  # This refuses cluster.address and its like.
    _, inputs = load_inputs(config, console.print)
    for name, items in inputs.items.items():
        console.print(f"{name}: {len(items):,} items")
    models, checkpoints = list(config.model.values()), []
    if config.train and "encoder" in recipes_of(config.train, inputs.training):
        models.append(encoder_of(config.train))
    for model in models:
        traits_of(model)  # This refuses an unknown engine.
        # The files are the same whatever the hardware.
        resolved = resolve_model(model, has_gpus=lambda: False, has_vllm=False)
        if loads_checkpoint(resolved):
            console.print(f"{model.name}: {fetch_weights(resolved)}", soft_wrap=True)
            checkpoints.append(resolved)
    if config.cluster.address:
        _download_on_nodes(checkpoints, config)
    if inputs.missing:
        reasons = (f"{name} did not load: {why}." for name, why in inputs.missing.items())
        raise UsageError(" ".join(["The rest was downloaded.", *reasons]))


def _download_on_nodes(models: list[ModelSettings], config: Config) -> None:
    from evalcluster.execution.ray.shipped_files import fetch_on_nodes

    with quiet_libraries() as console, RayCluster(config.cluster, lambda url: None) as cluster:
        for model in models:
            if nodes := fetch_on_nodes(model, cluster.has_gpus()):
                console.print(f"{model.name}: on {nodes} of the cluster's nodes")
