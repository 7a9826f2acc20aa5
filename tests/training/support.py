"""Small tasks that a tiny model can learn, and its training in this process."""

import asyncio
import contextlib
import dataclasses
import tempfile
from pathlib import Path

from evalcluster.actions.train import wrong_answers
from evalcluster.engines.base import engine_class
from evalcluster.models.resolve import resolve_model
from evalcluster.plan.training import train_targets
from evalcluster.store.store import Store
from evalcluster.training.folder import TrainedModelFolder, TrainingStepEvent
from evalcluster.training.job import training_job


def cities(count):
    return [
        {
            "context": f"Farm {n} is in town{n}.",
            "question": f"Where is <{n}>?",
            "reference": f"town{n}",
        }
        for n in range(count)
    ]


def pair_rows(count):
    return [
        {
            "prompt": f"Task <{n}>",
            **dict(
                zip(("response_a", "response_b"), ("good", "poor")[:: 1 - n % 2 * 2], strict=True)
            ),
            "label": "AB"[n % 2],
        }
        for n in range(count)
    ]


def on_a_cpu(model):
    return resolve_model(model, has_gpus=lambda: False, has_vllm=False)


def plan_training(workspace, base, rows, keys=None, **train):
    keys = {"data": workspace.table(rows), "action": "train", "train": train} | (keys or {})
    sweep = workspace.sweep({"base": {"path": str(base)}}, pinned=True, **keys)
    return sweep, train_targets(sweep, on_a_cpu)


def job_for(workspace, base, rows, **train):
    _, [target] = plan_training(workspace, base, rows, **train)
    return training_job(target, wrong_answers(target, Store(workspace.folder).call_store(True)))


def fit_here(job, output_dir, stop_after=None):
    """Returns its folder, and the steps that were made."""
    from evalcluster.training.loop import fit

    folder, steps = TrainedModelFolder(output_dir, job.record), []

    def post(event):
        steps.append(event) if isinstance(event, TrainingStepEvent) else folder.keep(event)
        if len(steps) == stop_after:
            raise InterruptedError

    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(InterruptedError):
        fit(job, 1, folder.latest_checkpoint(), Path(scratch), post)
    return folder, steps


def replies_of(model, requests, **settings):
    async def ask():
        ready = on_a_cpu(dataclasses.replace(model, **settings))
        engine = engine_class(ready)(ready)
        try:
            return await asyncio.gather(*map(engine.reply, requests))
        finally:
            engine.close()

    return asyncio.run(ask())
