"""`action=train`: the training that comes before a sweep's run."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from rich.console import Console

from evalcluster.actions.prepare import resolved_model, with_resolved_models
from evalcluster.config.model import Model
from evalcluster.errors import ModelError, UsageError, describe, log_exception
from evalcluster.execution.pending import PendingWork
from evalcluster.execution.ray.cluster import RayCluster
from evalcluster.execution.ray.training import run_training
from evalcluster.execution.runner import SweepRunner
from evalcluster.models.training_record import read_training_record
from evalcluster.plan.sweep import Sweep, build_sweep
from evalcluster.plan.training import TrainTarget, settings_of, train_targets, with_trained_models
from evalcluster.reporting.terminal.console import busy
from evalcluster.reporting.terminal.progress import CallProgress, TrainingProgress
from evalcluster.store.calls import CallStore
from evalcluster.store.store import Store
from evalcluster.training.examples import closed_book
from evalcluster.training.folder import ModelFolder, TrainStep
from evalcluster.training.job import TrainingJob, training_job


class TrainedSweep(NamedTuple):
    #: With the trained models among its judges.
    sweep: Sweep
    #: Why each one that was not trained was not. Its cells fail.
    failures: dict[str, str]


def train(sweep: Sweep, store: Store, runner: SweepRunner, console: Console) -> TrainedSweep:
    cluster, call_store = runner.cluster, runner.call_store
    targets = _targets(sweep, cluster, console)
    if not cluster.has_peft:
        raise UsageError("Training needs PEFT and Ray Train. Install evalcluster's train extra.")
    progress = CallProgress(console)
    with progress.live:
        unanswered = runner.run(PendingWork(closed_book(sweep, targets), call_store), [progress])

    models, failures = {}, {}
    for target in targets:
        try:
            for model in _awaited(target, sweep, call_store):
                raise ModelError(f"It lacks the negatives from {model}. {unanswered[model]}")
            with busy(console, f"{target.name}: writing its examples"):
                job = training_job(target, sweep, call_store)
            folder = ModelFolder(store.output_dir, job.record)
            console.print(_outline(job, folder), soft_wrap=True)
            if not folder.finished:
                _fit(job, folder, sweep, store, cluster, console)
            models[target] = _model(target, folder, sweep)
        except ModelError as error:
            log_exception(f"Training {target.name} failed.")
            models[target] = target.untrained
            failures[target.name] = f"It was not trained. {describe(error)}"
            console.print(f"{target.name}: {failures[target.name]}", style="red")
    return TrainedSweep(_with_models(sweep, models, cluster, console), failures)


def plan_training(
    sweep: Sweep, store: Store, call_store: CallStore, cluster: RayCluster, console: Console
) -> Sweep:
    """Says what would be trained. In the sweep, base models stand in for those yet to be."""
    targets, models = _targets(sweep, cluster, console), {}
    for stage in PendingWork(closed_book(sweep, targets), call_store).stages:
        for work in stage:
            console.print(f"For the negatives, {work.model.name} has {len(work.calls):,} calls.")
    for target in targets:
        models[target] = target.untrained
        if any(_awaited(target, sweep, call_store)):
            console.print(f"{target.name}: its examples wait for the negatives.")
            continue
        try:
            job = training_job(target, sweep, call_store)
        except ModelError as error:
            raise UsageError(f"{target.name}: {error}") from error
        folder = ModelFolder(store.output_dir, job.record)
        console.print(_outline(job, folder), soft_wrap=True)
        if folder.finished:
            models[target] = _model(target, folder, sweep)
    return _with_models(sweep, models, cluster, console)


def _targets(sweep: Sweep, cluster: RayCluster, console: Console) -> list[TrainTarget]:
    with busy(console, "Choosing the models to train"):
        targets = train_targets(sweep, lambda model: resolved_model(model, cluster))
    if not sweep.cells:  # If an encoder would have none either, that is said before it is trained.
        build_sweep(*with_trained_models(sweep, {target: target.untrained for target in targets}))
    items, name = sweep.inputs.training, settings_of(sweep).benchmark
    groups = len({item.group for item in items})
    console.print(f"{name}: {len(items):,} items in {groups:,} groups are for training.")
    return targets


def _awaited(target: TrainTarget, sweep: Sweep, call_store: CallStore) -> Iterator[str]:
    """The first model whose calls its negatives still need."""
    for stage in PendingWork(closed_book(sweep, [target]), call_store).stages[:1]:
        yield stage[0].model.name


def _outline(job: TrainingJob, folder: ModelFolder) -> str:
    if folder.finished:
        return f"{job.model.name}: trained already, in {folder.path}"
    tokens = sum(len(example.tokens) for example in job.examples)
    return (
        f"{job.model.name}: {job.steps:,} steps of {job.batch_size} examples, "
        f"from {job.items:,} items, with {tokens:,} tokens."
    ) + f" {job.too_long:,} other items are too long." * bool(job.too_long)


def _fit(
    job: TrainingJob,
    folder: ModelFolder,
    sweep: Sweep,
    store: Store,
    cluster: RayCluster,
    console: Console,
) -> None:
    from evalcluster.reporting.mlflow.losses import TrainingLossLogger

    progress = TrainingProgress(console, job.model.name, job.steps)
    log = TrainingLossLogger(sweep.config.mlflow, job.record, store)

    def on_step(step: TrainStep) -> None:
        progress.stepped(step)
        log.add(step)

    with progress.live, log.running():
        run_training(job, folder, cluster, progress.preparing, on_step)
    record = read_training_record(folder.path)
    assert record
    log.finish(record.losses)
    progress.ended(record.losses, folder.path)


def _model(target: TrainTarget, folder: ModelFolder, sweep: Sweep) -> Model:
    model = dataclasses.replace(target.untrained, home=settings_of(sweep).benchmark)
    if target.recipe == "encoder":
        return dataclasses.replace(model, path=str(folder.path.resolve()), adapter_revision=None)
    return dataclasses.replace(model, adapter=str(folder.path), tuned_from=target.base.name)


def _with_models(
    sweep: Sweep, models: dict[TrainTarget, Model], cluster: RayCluster, console: Console
) -> Sweep:
    config, inputs = with_trained_models(sweep, models)
    larger = build_sweep(with_resolved_models(config, cluster), inputs)
    for reason in (reason for reason in larger.skipped if reason not in sweep.skipped):
        console.print(f"Skipped {reason}.", style="yellow")
    return larger
