"""This module carries out `refresh=true`, which gives each refreshed judge a new set of replies.

Each set is stored under a fingerprint of its own. So no call's key changes, earlier runs still find
their own replies, and no cell can mix two sets.
"""

import dataclasses
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from evalcluster.config.model import ModelSettings
from evalcluster.config.schema import Config
from evalcluster.errors import UsageError
from evalcluster.keys import digest
from evalcluster.store.models import KnownModels, Refresh
from evalcluster.store.store import Store

#: A refresh is resumed for this long after it began, so a nightly job never resumes the last one.
HOURS_TO_RESUME = 12


def with_refreshes(config: Config, store: Store, warn: Callable[[str], None]) -> Config:
    """Return the config with each judge that is to be refreshed tied to its new set of replies.

    A refresh that begins is recorded in the store, unless the action is `plan`.
    """
    judges = (config.model[name] for name in config.judges)
    wanted = {model.identity for model in judges if config.refresh and model.refreshable}
    if config.refresh and not wanted:
        raise UsageError(
            "refresh=true is for served judges and functions, and this sweep has none. Remove it: "
            "a local model is called again whenever its weights change."
        )
    known, models, now = store.known_models(), dict(config.model), time.time()
    earlier = {
        identity: refresh
        for identity, refresh in known.refreshes.items()
        if refresh.fingerprint == known.adopted.get(identity)
    }
    for name, model in config.model.items():
        refresh = earlier.get(model.identity)
        if model.identity not in wanted:
            if refresh:
                warn(f"{name}: {_describe_reuse(refresh)}")
            if config.refresh and model.refreshable:
                warn(f"{name} is no judge here, so it is not refreshed.")
            continue
        if refresh and not refresh.finished and 0 <= now - refresh.began <= HOURS_TO_RESUME * 3600:
            warn(f"{name}: The unfinished refresh of {_when(refresh)} is resumed.")
            continue
        fingerprint = digest(model.identity, "refresh", now)
        known.refreshes[model.identity] = Refresh(fingerprint=fingerprint, began=now)
        models[name] = dataclasses.replace(model, adopted_calls={model.identity: fingerprint})
        warn(f"{name}: {_describe_start(refresh, config, name)}")
    if config.action != "plan":
        store.write_known_models(known)
    return dataclasses.replace(config, model=models)


def adopt_refreshed_calls(known: KnownModels, store: Store) -> None:
    """Record in `known` that each refresh with a stored call is now its model's set of replies.

    A refresh that ended before its first call, as over its cost, thus displaces nothing.
    """
    for identity, refresh in known.refreshes.items():
        fingerprint = refresh.fingerprint
        if known.adopted.get(identity) != fingerprint and store.has_calls(fingerprint):
            known.adopted[identity] = fingerprint


def finish_refreshes(models: Iterable[ModelSettings], store: Store) -> None:
    """Mark these models' refreshes as finished, after a run that left no call to be made."""
    known = store.known_models()
    for model in models:
        refresh = known.refreshes.get(model.identity)
        if refresh and refresh.fingerprint == model.fingerprint:
            known.refreshes[model.identity] = dataclasses.replace(refresh, finished=True)
    store.write_known_models(known)


def _describe_start(earlier: Refresh | None, config: Config, name: str) -> str:
    text = "Every call is made afresh, and the earlier replies are kept."
    if earlier and not earlier.finished:
        text += (
            f" The unfinished refresh of {_when(earlier)} is not resumed, since it began over "
            f"{HOURS_TO_RESUME} hours ago."
        )
    if name in (config.oracle, *config.answers_from):
        text += " Its answers and grades are made afresh too, which can move other judges' figures."
    return text


def _describe_reuse(refresh: Refresh) -> str:
    if refresh.finished:
        return f"Only its replies since the refresh of {_when(refresh)} are used."
    return (
        f"Only its replies since the unfinished refresh of {_when(refresh)} are used, and the "
        "missing calls are made now."
    )


def _when(refresh: Refresh) -> str:
    return f"{datetime.fromtimestamp(refresh.began, UTC):%Y-%m-%d %H:%M} UTC"
