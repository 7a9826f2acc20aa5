"""`action=download`: fill the caches, so that a run needs no network."""

from evalcluster.config.model import Model
from evalcluster.config.schema import Config
from evalcluster.engines.base import LOCAL_ENGINES
from evalcluster.execution.ray.cluster import RayCluster
from evalcluster.models.resolve import resolve_model
from evalcluster.models.training_record import training_record_of
from evalcluster.models.weights import fetch_weights
from evalcluster.plan.inputs import load_inputs
from evalcluster.plan.sweep import check_components
from evalcluster.plan.training import encoder_of, recipes_of
from evalcluster.reporting.terminal.console import make_console, quiet_libraries


def download(config: Config) -> None:
    console = make_console()
    check_components(config)
    _, inputs = load_inputs(config, console.print)
    for name, items in inputs.items.items():
        console.print(f"{name}: {len(items):,} items")
    for name, why in inputs.missing.items():
        console.print(f"{name} is missing: {why}.", style="yellow")
    models, weighty = list(config.model.values()), []
    if config.train and "encoder" in recipes_of(config.train, inputs.training):
        models.append(encoder_of(config.train))
    for model in models:
        # The files are the same whatever the hardware.
        pinned = resolve_model(model, has_gpus=lambda: False, has_vllm=False)
        if pinned.engine in LOCAL_ENGINES:
            console.print(f"{model.name}: {fetch_weights(pinned)}", soft_wrap=True)
            weighty.append(pinned)
    if config.cluster.address:
        _download_on_nodes(weighty, config)


def _download_on_nodes(models: list[Model], config: Config) -> None:
    from evalcluster.execution.ray.shipped_files import fetch_on_every_node

    with quiet_libraries() as console, RayCluster(config.cluster, lambda url: None) as cluster:
        cluster.offered()
        for model in (model for model in models if model.adapter or not training_record_of(model)):
            console.print(f"{model.name}: on {fetch_on_every_node(model)} of the cluster's nodes")
