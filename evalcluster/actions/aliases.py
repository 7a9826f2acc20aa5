"""This module notices that a vendor has moved an alias, when a run would make no call to show it.

An alias is an id for which a server answers under another name, such as a dated one. The server's
list of models need not change when the alias moves, so only a new reply shows it.
"""

import asyncio
import dataclasses
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from evalcluster.calls import Generate, Message
from evalcluster.config.model import ModelSettings
from evalcluster.errors import ModelError, UsageError, log_exception
from evalcluster.execution.pending import PendingWork
from evalcluster.models.servers import check_key
from evalcluster.store.calls import CallStore

_REQUEST = Generate(messages=(Message("user", "Reply with OK."),), max_tokens=16)
_ONE_QUICK_TRY = {"concurrency": 1, "max_retries": 0, "timeout": 10}


def follow_moved_aliases(
    models: Iterable[ModelSettings], pending: PendingWork, call_store: CallStore
) -> dict[str, str]:
    """Make one short call to each alias that has no pending call, and return those that moved.

    The result maps each such model's name to the name that its server now gives. From then on, the
    call store finds only the replies that were given under that name.
    """
    called = {job.model.fingerprint for job in pending.jobs}
    idle = (model for model in models if model.served and model.fingerprint not in called)
    stored = [(model, call_store.served_names(model).latest) for model in idle]
    aliases = [(model, name) for model, name in stored if name not in ("", model.path)]
    with ThreadPoolExecutor(1) as thread:  # A notebook's own thread has an event loop already.
        names = list(thread.map(_served_name, (model for model, _ in aliases)))
    moved = {}
    for (model, before), now in zip(aliases, names, strict=True):
        if now not in ("", before):
            call_store.use_served_name(model, now)
            moved[model.name] = now
    return moved


def _served_name(model: ModelSettings) -> str:
    """Return the name under which the server answers for a model, or "" if it gives no reply."""
    try:
        check_key(model)
        return asyncio.run(_ask(model))
    except (ModelError, UsageError):
        log_exception(f"The server of {model.name} did not say which model its alias stands for.")
        return ""


async def _ask(model: ModelSettings) -> str:
    from evalcluster.engines.openai import OpenAIEngine

    arguments = model.engine_args | _ONE_QUICK_TRY
    engine = OpenAIEngine(dataclasses.replace(model, engine_args=arguments))
    return (await engine.reply(_REQUEST)).served_as
