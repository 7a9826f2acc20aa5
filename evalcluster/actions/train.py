"""This module fine-tunes models for `action=train`, and adds them to the sweep as judges."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from evalcluster.actions.model_identity import identify_models
from evalcluster.actions.prepare import resolved_model, with_resolved_models
from evalcluster.config.model import ModelSettings
from evalcluster.errors import ModelError, UsageError, describe, log_exception
from evalcluster.execution.executor import Executor
from evalcluster.execution.pending import PendingWork
from evalcluster.execution.ray.executor import RayExecutor
from evalcluster.execution.ray.training import run_training
from evalcluster.execution.replay import ItemCallReplayer
from evalcluster.execution.runner import SweepRunner
from evalcluster.items import Item
from evalcluster.judgments import FAIL
from evalcluster.models.training_record import read_training_record
from evalcluster.plan.sweep import Sweep, build_sweep
from evalcluster.plan.training import ModelToTrain, train_targets, with_trained_models
from evalcluster.reporting.terminal.console import busy
from evalcluster.reporting.terminal.progress import CallProgressDisplay, TrainingProgressDisplay
from evalcluster.store.calls import CallStore
from evalcluster.store.store import Store
from evalcluster.training.closed_book import ClosedBookQASweep
from evalcluster.training.folder import TrainedModelFolder, TrainingStepEvent
from evalcluster.training.job import TrainingJob, training_job


class SweepWithTrainedJudges(NamedTuple):
    """This tuple holds a sweep with the newly trained models added as judges, and any failures."""

    sweep: Sweep
    #: This maps each model that could not be trained to the reason. That model's cells fail.
    failures: dict[str, str]


def train(
    sweep: Sweep, store: Store, runner: SweepRunner, console: Console
) -> SweepWithTrainedJudges:
    """Train every model that the sweep's config asks for, and add each to the sweep as a judge.

    A model that is to learn to check answers needs wrong answers as negative examples. Before any
    training, its base model is therefore asked questions without their passages, so that it gets
    some wrong. A model whose training fails is listed in the result's `failures`.
    """
    executor, call_store = runner.executor, runner.call_store
    assert isinstance(executor, RayExecutor), "A sweep that trains always gets the Ray executor."
    targets = _targets(sweep, executor, console)
    if not executor.has_library("peft"):
        raise UsageError("Training needs PEFT and Ray Train. Install evalcluster's train extra.")
    progress = CallProgressDisplay(console)
    with progress.live:
        unanswered = runner.run(PendingWork(ClosedBookQASweep(targets), call_store), [progress])

    models, failures = {}, {}
    for target in targets:
        try:
            if model := _awaited_model(target, call_store):
                raise ModelError(f"The negatives from {model} are missing. {unanswered[model]}")
            with busy(console, f"{target.name}: writing its examples"):
                job = training_job(target, wrong_answers(target, call_store))
            folder = _folder_of(job, store)
            console.print(_outline(job, folder), soft_wrap=True)
            if not folder.finished:
                _fit(job, folder, sweep, store, executor, console)
            models[target] = _trained_model(target, folder)
        except ModelError as error:
            log_exception(f"Training {target.name} failed.")
            models[target] = target.untrained
            failures[target.name] = f"The model was not trained. {describe(error)}"
            console.print(f"{target.name}: {failures[target.name]}", style="red")
    return SweepWithTrainedJudges(_with_models(sweep, models, store, executor, console), failures)


def plan_training(
    sweep: Sweep, store: Store, call_store: CallStore, executor: Executor, console: Console
) -> Sweep:
    """Print what `action=train` would train, and return the sweep with those models as judges.

    Nothing is trained. A model that no earlier run has trained is added as a placeholder.
    """
    targets, models = _targets(sweep, executor, console), {}
    for stage in PendingWork(ClosedBookQASweep(targets), call_store).stages:
        for work in stage:
            console.print(f"For the negatives, {work.model.name} has {len(work.calls):,} calls.")
    for target in targets:
        models[target] = target.untrained
        if _awaited_model(target, call_store):
            console.print(f"{target.name}: its examples wait for the negatives.")
            continue
        try:
            job = training_job(target, wrong_answers(target, call_store))
        except ModelError as error:
            raise UsageError(f"{target.name}: {error}") from error
        folder = _folder_of(job, store)
        console.print(_outline(job, folder), soft_wrap=True)
        if folder.finished:
            models[target] = _trained_model(target, folder)
    return _with_models(sweep, models, store, executor, console)


def wrong_answers(target: ModelToTrain, call_store: CallStore) -> Iterator[tuple[Item, str]]:
    """Yield (item, answer) for each question that the base model of `target` answered wrongly.

    The answers are read from stored calls, in which the model had to answer without seeing the
    passage that the question is about. They serve as negative examples in training.
    """
    closed_book = ClosedBookQASweep([target])
    for cell in closed_book.cells:
        for item in closed_book.items(cell):
            [row] = ItemCallReplayer(cell, item, call_store, optimistic=False).run()
            if row.answer and row.label == FAIL:
                yield item, row.answer


def _folder_of(job: TrainingJob, store: Store) -> TrainedModelFolder:
    assert isinstance(store.output_dir, Path), "check_config refuses to train into a bucket."
    return TrainedModelFolder(store.output_dir, job.record)


def _targets(sweep: Sweep, executor: Executor, console: Console) -> list[ModelToTrain]:
    with busy(console, "Choosing the models to train"):
        targets = train_targets(sweep, lambda model: resolved_model(model, executor))
    # If the trained models would have no cell either, the sweep is refused before any training.
    if not sweep.cells:
        build_sweep(*with_trained_models(sweep, {target: target.untrained for target in targets}))
    items, name = targets[0].spec.items, targets[0].spec.benchmark
    groups = len({item.group for item in items})
    console.print(f"{name}: {len(items):,} items in {groups:,} groups are for training.")
    return targets


def _awaited_model(target: ModelToTrain, call_store: CallStore) -> str | None:
    """Return the name of a model whose missing calls hold up the training of `target`, or None.

    Training may need wrong answers as negative examples. The model named is one that has yet to
    write some of those answers, or to grade them.
    """
    jobs = PendingWork(ClosedBookQASweep([target]), call_store).jobs
    return jobs[0].model.name if jobs else None


def _outline(job: TrainingJob, folder: TrainedModelFolder) -> str:
    if folder.finished:
        return f"{job.model.name}: trained already, in {folder.path}"
    tokens = sum(len(example.tokens) for example in job.examples)
    outline = (
        f"{job.model.name}: {job.steps:,} steps of {job.batch_size} examples, "
        f"from {job.items:,} items, with {tokens:,} tokens."
    )
    return f"{outline} {job.too_long:,} other items are too long." if job.too_long else outline


def _fit(
    job: TrainingJob,
    folder: TrainedModelFolder,
    sweep: Sweep,
    store: Store,
    executor: RayExecutor,
    console: Console,
) -> None:
    from evalcluster.reporting.mlflow.losses import TrainingLossLogger

    progress = TrainingProgressDisplay(console, job.model.name, job.steps)
    log = TrainingLossLogger(sweep.config.mlflow, job.record, store)

    def on_step(step: TrainingStepEvent) -> None:
        progress.stepped(step)
        log.add(step)

    with progress.live, log.running():
        run_training(job, folder, executor.cluster, progress.preparing, on_step)
    record = read_training_record(folder.path)
    assert record
    log.finish(record.losses)
    progress.ended(record.losses, folder.path)


def _trained_model(target: ModelToTrain, folder: TrainedModelFolder) -> ModelSettings:
    model = dataclasses.replace(target.untrained, home=target.spec.benchmark)
    if target.recipe == "encoder":
        return dataclasses.replace(model, path=str(folder.path.resolve()), adapter_revision=None)
    return dataclasses.replace(model, adapter=str(folder.path), tuned_from=target.base.name)


def _with_models(
    sweep: Sweep,
    models: dict[ModelToTrain, ModelSettings],
    store: Store,
    executor: Executor,
    console: Console,
) -> Sweep:
    config, inputs = with_trained_models(sweep, models)
    config = identify_models(with_resolved_models(config, executor), store, console.print)
    larger = build_sweep(config, inputs)
    for reason in (reason for reason in larger.skipped if reason not in sweep.skipped):
        console.print(f"Skipped {reason}.", style="yellow")
    return larger
