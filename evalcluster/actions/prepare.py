"""From a config to a sweep, finding the user's mistakes before any model loads."""

import dataclasses

from rich.console import Console

from evalcluster.analysis.gate import check_names
from evalcluster.config.model import Model
from evalcluster.config.schema import Config
from evalcluster.engines.base import LOCAL_ENGINES
from evalcluster.errors import UsageError
from evalcluster.execution.ray.cluster import RayCluster
from evalcluster.models.resolve import resolve_model
from evalcluster.plan.capacity import check_capacity, sized, this_machine
from evalcluster.plan.inputs import load_inputs
from evalcluster.plan.notes import notes
from evalcluster.plan.sweep import Sweep, build_sweep, check_components, modes_of
from evalcluster.reporting.terminal.console import busy


def check_config(config: Config) -> None:
    """The mistakes that can be found at once."""
    if not (config.judges or config.train) and config.action != "plan":
        raise UsageError("No model is named. Add model=NAME, hf=ID, api=ID or recorded=COLUMN.")
    if not config.benchmark:
        raise UsageError("No benchmark is named. Add benchmark=NAME or data=FILE.")
    check_components(config)
    check_names(config.require)


def prepare(config: Config, cluster: RayCluster, console: Console) -> Sweep:
    with busy(console, "Reading the benchmarks and the models' configs"):
        if sized(config.model.values()) and cluster.embedded:
            check_capacity(config, this_machine(config.cluster.gpus))
        ready = with_resolved_models(config, cluster)
        _check_prices(ready)
        sweep = build_sweep(*load_inputs(ready, lambda text: console.print(text, style="yellow")))
    automatic = any(m.engine == "auto" and not m.base_url for m in config.model.values())
    if automatic and not cluster.has_vllm and cluster.has_gpus():
        console.print("Using Transformers. The vllm extra would be much faster on these GPUs.")
    for reason in sweep.skipped:
        console.print(f"Skipped {reason}.", style="yellow")
    for note in notes(sweep):
        console.print(note, style="yellow")
    return sweep


def resolved_model(model: Model, cluster: RayCluster, to_tune: bool = False) -> Model:
    return resolve_model(model, cluster.has_gpus, cluster.has_vllm, to_tune)


def with_resolved_models(config: Config, cluster: RayCluster) -> Config:
    models = {
        name: resolved_model(m, cluster, name in config.to_tune) for name, m in config.model.items()
    }
    if any(mode.needs_attention for mode in modes_of(config).values()):
        for model in [models[name] for name in config.judges if models[name].engine == "vllm"]:
            twin = dataclasses.replace(
                model, name=model.inspected_name, engine="transformers", engine_args={}
            )
            models[twin.name] = resolved_model(twin, cluster)
    return dataclasses.replace(config, model=models)


def _check_prices(config: Config) -> None:
    for name, model in config.model.items():
        capped = config.max_cost is not None and model.engine not in (*LOCAL_ENGINES, "recorded")
        if capped and model.price.input is None:
            raise UsageError(
                f"max_cost needs the price of {name}, in dollars for a million tokens in and out: "
                f"model.{name}.price=2.5,10. For a server of your own, it is 0."
            )
