"""This module turns a config into a sweep, and finds the user's mistakes before any model loads."""

import dataclasses
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from rich.console import Console

from evalcluster import format_1
from evalcluster.actions.earlier_run import open_baseline
from evalcluster.actions.foreign_files import check_results_folder
from evalcluster.actions.model_identity import identify_models
from evalcluster.actions.refresh import with_refreshes
from evalcluster.actions.run_data import data_files, label_files
from evalcluster.actions.spending import check_prices
from evalcluster.analysis.bounds import (
    check_gate,
    check_has_baseline,
    check_measured,
    too_few_items,
)
from evalcluster.analysis.criterion_bounds import analysis_on, check_bounded_criteria
from evalcluster.config.model import ModelSettings
from evalcluster.config.schema import Config
from evalcluster.engines.base import traits_of
from evalcluster.errors import UsageError
from evalcluster.execution.executor import Executor
from evalcluster.execution.pending import PendingWork
from evalcluster.execution.selection import ExecutorSelectionSpec, create_executor, select_executor
from evalcluster.models.resolve import loads_checkpoint, resolve_model
from evalcluster.models.servers import check_key
from evalcluster.plan.capacity import check_capacity, this_machine, with_known_size
from evalcluster.plan.inputs import load_inputs, text_files
from evalcluster.plan.notes import notes
from evalcluster.plan.records import sweep_record
from evalcluster.plan.sweep import Sweep, build_sweep, check_components, modes_of
from evalcluster.reporting.terminal.console import busy, quiet_libraries
from evalcluster.results import LOG_FILE
from evalcluster.store.store import Store


def check_config(config: Config) -> None:
    """Raise a UsageError for the mistakes that can be found without reading any data."""
    if not (config.judges or config.train) and config.action not in ("plan", "label"):
        raise UsageError(
            "No model is named. Add model=NAME, hf=ID, api=ID, function=MODULE.NAME or "
            "recorded=COLUMN."
        )
    if not config.benchmark:
        raise UsageError("No benchmark is named. Add benchmark=NAME or data=FILE.")
    if config.train and not isinstance(config.directory, Path):
        raise UsageError(
            "A trained model is loaded from its folder, so training needs a local output_dir. "
            "Use a disk that outlasts the cluster, or copy the folder to the bucket afterwards."
        )
    if config.stop_early and config.baseline is not None:
        raise UsageError(
            "stop_early cannot be used with baseline, since a judge that stops early may hide its "
            "drift. Leave one of them out."
        )
    check_components(config)
    check_gate(config.require, config.reject)
    check_has_baseline([*config.require, *config.reject], config.baseline is not None)
    open_baseline(config)  # A folder of format 1 is upgraded now, before any store is locked.


def open_store(config: Config) -> Store:
    """Return the config's store, or raise a UsageError if a run would replace the user's files."""
    store = Store(config.directory)
    data = [file for files in data_files(config.benchmark).values() for file in files]
    data += [file for settings in config.benchmark.values() for file in label_files(settings)]
    check_results_folder(store.output_dir, [*data, *text_files(config)])
    return store


def execution_spec(config: Config) -> ExecutorSelectionSpec:
    """Return the part of the config that decides where the sweep runs."""
    return ExecutorSelectionSpec(
        executor=config.executor,
        cluster=config.cluster,
        models=tuple(config.model.values()),
        trains=config.train is not None,
    )


def open_executor(config: Config, console: Console) -> Executor:
    """Return the executor that will make the sweep's calls, in this process or on Ray.

    When Ray's dashboard becomes available, its URL is printed. With `executor=auto`, the reason for
    choosing Ray is printed too.
    """
    spec = execution_spec(config)
    selected = select_executor(spec)

    def on_dashboard(url: str) -> None:
        if spec.executor == "auto":
            console.print(str(selected), style="dim")
        console.print(f"Ray dashboard: {url} (`ray get-auth-token` prints its token)", style="dim")

    return create_executor(spec, on_dashboard)


@contextmanager
def open_for_calls(config: Config) -> Iterator[tuple[Store, Console, Executor]]:
    """Check the config, and yield its locked store, a console and the executor of its calls."""
    check_config(config)
    store = open_store(config)
    format_1.upgrade(store)
    with (
        store.locked(),
        quiet_libraries(store.output_dir / LOG_FILE) as console,
        open_executor(config, console) as executor,
    ):
        yield store, console, executor


def prepare(
    config: Config,
    store: Store,
    executor: Executor,
    console: Console,
    unusable: Collection[str] = (),
) -> Sweep:
    """Build the sweep for a config: fill in each model's "auto" settings, and load the benchmarks.

    Warnings for the user are printed, such as which combinations were skipped and why. The models
    named in `unusable` are known to fail, and are left as they are.
    """
    warn = partial(console.print, style="yellow")
    with busy(console, "Reading the benchmarks and the models' configs"):
        usable = {name: model for name, model in config.model.items() if name not in unusable}
        if with_known_size(usable.values()) and executor.on_this_machine:
            machine = this_machine(config.cluster.gpus)
            check_capacity(dataclasses.replace(config, model=usable), machine)
        ready = with_resolved_models(config, executor, unusable)
        check_prices(ready)
        ready, inputs = load_inputs(ready, warn)
        identified = identify_models(ready, store, warn)
        sweep = build_sweep(with_refreshes(identified, store, warn), inputs)
    if config.require or config.reject:
        record = sweep_record(sweep)
        check_bounded_criteria(record.analysis, record.cells)
        for criterion in dict.fromkeys(cell.key.criterion for cell in record.cells):
            required = analysis_on(criterion, record.analysis, record.cells).require
            cells = [cell for cell in record.cells if cell.key.criterion == criterion]
            check_measured(required, cells)
            for warning in too_few_items(required, cells):
                warn(warning)
    automatic = any(m.engine == "auto" and loads_checkpoint(m) for m in config.model.values())
    lacks_vllm = automatic and not executor.has_library("vllm")
    if lacks_vllm and executor.has_gpus() and executor.gpu_family() != "apple":
        console.print("Using Transformers. The vllm extra would be much faster on these GPUs.")
    for model in ready.model.values():
        if (model.replicas or 1) > 1 and not traits_of(model).holds_model:
            console.print(
                f"model.{model.name}.replicas has no effect, because the model is not loaded here.",
                style="yellow",
            )
    for reason in sweep.skipped:
        console.print(f"Skipped {reason}.", style="yellow")
    for note in notes(sweep):
        console.print(note, style="yellow")
    return sweep


def resolved_model(
    model: ModelSettings, executor: Executor, to_tune: bool = False
) -> ModelSettings:
    """Return the model with its "auto" settings, such as engine and dtype, chosen for the executor.

    The choice depends on the executor's GPUs and libraries. If `to_tune` is true, the model will be
    fine-tuned, so it gets an engine that can also run its LoRA adapters.
    """
    traits_of(model)  # An unknown or malformed engine is refused now, and not on a worker.
    has_vllm = executor.has_library("vllm")
    return resolve_model(model, executor.has_gpus, has_vllm, to_tune, executor.gpu_family)


def with_resolved_models(
    config: Config, executor: Executor, unusable: Collection[str] = ()
) -> Config:
    """Return the config with each model's "auto" settings, such as engine and dtype, filled in.

    vLLM cannot report attention weights. If a mode needs them, then for each judge on vLLM the
    config gets a second model, which loads the same checkpoint with Transformers.
    """
    models = {
        name: model if name in unusable else resolved_model(model, executor, name in config.to_tune)
        for name, model in config.model.items()
    }
    if any(mode.needs_attention for mode in modes_of(config).values()):
        for model in [models[name] for name in config.judges]:
            if model.inspected_name != model.name:
                copy = dataclasses.replace(
                    model, name=model.inspected_name, engine="transformers", engine_args={}
                )
                models[copy.name] = (
                    copy if model.name in unusable else resolved_model(copy, executor)
                )
    return dataclasses.replace(config, model=models)


def check_models(pending: PendingWork, executor: Executor) -> None:
    """Raise a UsageError if a model with pending calls lacks a library, API key or tokenizer.

    Models are checked up front, so that a problem with the last one does not surface only after all
    the others have run.
    """
    for model in {job.model.name: job.model for job in pending.jobs}.values():
        check_model(model, executor)


def check_model(model: ModelSettings, executor: Executor) -> None:
    """Raise a UsageError if the model lacks a library, an API key or a tokenizer."""
    if model.engine == "vllm" and not executor.has_library("vllm"):
        raise UsageError(
            f"Model {model.name} needs vLLM. Install evalcluster's vllm extra, "
            "or use engine=transformers."
        )
    if model.adapter and model.engine == "transformers" and not executor.has_library("peft"):
        raise UsageError(f"Model {model.name} has an adapter. Install evalcluster's train extra.")
    check_key(model)
    if model.served:
        from evalcluster.engines.openai.options import OpenAIClientArguments

        OpenAIClientArguments.of(model)
    if loads_checkpoint(model):
        from evalcluster.models.tokenizer import ChatTokenizer

        ChatTokenizer(model)
