"""`action=train`: the training that comes before a sweep's run."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from rich.console import Console

from evalcluster.actions.prepare import pinned, with_pinned_models
from evalcluster.config.model import Model
from evalcluster.errors import ModelError, UsageError, describe, log_exception
from evalcluster.execution.pending import Backlog
from evalcluster.execution.ray.cluster import RayCluster
from evalcluster.execution.ray.training import complete
from evalcluster.execution.runner import Runner
from evalcluster.models.training_record import read_lineage
from evalcluster.plan.sweep import Sweep, lay_out
from evalcluster.plan.training import Pupil, enlarged, pupils_of, settings_of
from evalcluster.reporting.terminal.console import busy
from evalcluster.reporting.terminal.progress import Progress, TrainingProgress
from evalcluster.store.calls import Ledger
from evalcluster.store.store import Store
from evalcluster.training.examples import closed_book
from evalcluster.training.folder import ModelFolder, Step
from evalcluster.training.job import Course, course_of


class Trained(NamedTuple):
    #: With the trained models among its judges.
    sweep: Sweep
    #: Why each one that was not trained was not. Its cells fail.
    failures: dict[str, str]


def train(sweep: Sweep, store: Store, runner: Runner, console: Console) -> Trained:
    cluster, ledger = runner.cluster, runner.ledger
    pupils = _pupils(sweep, cluster, console)
    if not cluster.has_peft:
        raise UsageError("Training needs PEFT and Ray Train. Install evalcluster's train extra.")
    progress = Progress(console)
    with progress.live:
        unanswered = runner.run(Backlog(closed_book(sweep, pupils), ledger), [progress])

    models, failures = {}, {}
    for pupil in pupils:
        try:
            for model in _awaited(pupil, sweep, ledger):
                raise ModelError(f"It lacks the negatives from {model}. {unanswered[model]}")
            with busy(console, f"{pupil.name}: writing its examples"):
                course = course_of(pupil, sweep, ledger)
            folder = ModelFolder(store.output_dir, course.lineage)
            console.print(_outline(course, folder), soft_wrap=True)
            if not folder.finished:
                _fit(course, folder, sweep, store, cluster, console)
            models[pupil] = _model(pupil, folder, sweep)
        except ModelError as error:
            log_exception(f"Training {pupil.name} failed.")
            models[pupil] = pupil.untrained
            failures[pupil.name] = f"It was not trained. {describe(error)}"
            console.print(f"{pupil.name}: {failures[pupil.name]}", style="red")
    return Trained(_with_models(sweep, models, cluster, console), failures)


def plan_training(
    sweep: Sweep, store: Store, ledger: Ledger, cluster: RayCluster, console: Console
) -> Sweep:
    """Says what would be trained. In the sweep, base models stand in for those yet to be."""
    pupils, models = _pupils(sweep, cluster, console), {}
    for stage in Backlog(closed_book(sweep, pupils), ledger).stages:
        for work in stage:
            console.print(f"For the negatives, {work.model.name} has {len(work.calls):,} calls.")
    for pupil in pupils:
        models[pupil] = pupil.untrained
        if any(_awaited(pupil, sweep, ledger)):
            console.print(f"{pupil.name}: its examples wait for the negatives.")
            continue
        try:
            course = course_of(pupil, sweep, ledger)
        except ModelError as error:
            raise UsageError(f"{pupil.name}: {error}") from error
        folder = ModelFolder(store.output_dir, course.lineage)
        console.print(_outline(course, folder), soft_wrap=True)
        if folder.finished:
            models[pupil] = _model(pupil, folder, sweep)
    return _with_models(sweep, models, cluster, console)


def _pupils(sweep: Sweep, cluster: RayCluster, console: Console) -> list[Pupil]:
    with busy(console, "Choosing the models to train"):
        pupils = pupils_of(sweep, lambda model: pinned(model, cluster))
    if not sweep.cells:  # If an encoder would have none either, that is said before it is trained.
        lay_out(*enlarged(sweep, {pupil: pupil.untrained for pupil in pupils}))
    items, name = sweep.inputs.training, settings_of(sweep).benchmark
    groups = len({item.group for item in items})
    console.print(f"{name}: {len(items):,} items in {groups:,} groups are for training.")
    return pupils


def _awaited(pupil: Pupil, sweep: Sweep, ledger: Ledger) -> Iterator[str]:
    """The first model whose calls its negatives still need."""
    for stage in Backlog(closed_book(sweep, [pupil]), ledger).stages[:1]:
        yield stage[0].model.name


def _outline(course: Course, folder: ModelFolder) -> str:
    if folder.finished:
        return f"{course.model.name}: trained already, in {folder.path}"
    tokens = sum(len(example.tokens) for example in course.examples)
    return (
        f"{course.model.name}: {course.steps:,} steps of {course.batch_size} examples, "
        f"from {course.items:,} items, with {tokens:,} tokens."
    ) + f" {course.too_long:,} other items are too long." * bool(course.too_long)


def _fit(
    course: Course,
    folder: ModelFolder,
    sweep: Sweep,
    store: Store,
    cluster: RayCluster,
    console: Console,
) -> None:
    from evalcluster.reporting.mlflow.losses import LossLog

    progress = TrainingProgress(console, course.model.name, course.steps)
    log = LossLog(sweep.config.mlflow, course.lineage, store)

    def on_step(step: Step) -> None:
        progress.stepped(step)
        log.add(step)

    with progress.live, log.running():
        complete(course, folder, cluster, progress.preparing, on_step)
    lineage = read_lineage(folder.path)
    assert lineage
    log.finish(lineage.losses)
    progress.ended(lineage.losses, folder.path)


def _model(pupil: Pupil, folder: ModelFolder, sweep: Sweep) -> Model:
    model = dataclasses.replace(pupil.untrained, home=settings_of(sweep).benchmark)
    if pupil.recipe == "encoder":
        return dataclasses.replace(model, path=str(folder.path.resolve()), adapter_revision=None)
    return dataclasses.replace(model, adapter=str(folder.path), tuned_from=pupil.base.name)


def _with_models(
    sweep: Sweep, models: dict[Pupil, Model], cluster: RayCluster, console: Console
) -> Sweep:
    config, inputs = enlarged(sweep, models)
    larger = lay_out(with_pinned_models(config, cluster), inputs)
    for reason in (reason for reason in larger.skipped if reason not in sweep.skipped):
        console.print(f"Skipped {reason}.", style="yellow")
    return larger
