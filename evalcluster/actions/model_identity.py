"""This module decides which of the store's calls each model of a sweep may reuse.

A served model is identified by what its server lists, and a model in a folder by its files'
content. Calls that were stored when less was known about a model are adopted by the first identity
that is learnt for it, and by no later one.
"""

import dataclasses
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from evalcluster import format_1
from evalcluster.actions.refresh import adopt_refreshed_calls
from evalcluster.config.model import ModelSettings
from evalcluster.config.schema import Config
from evalcluster.keys import digest
from evalcluster.models.listing import fetch_listing
from evalcluster.store.models import KnownModels
from evalcluster.store.store import Store


def identify_models(config: Config, store: Store, warn: Callable[[str], None]) -> Config:
    """Return the config with each resolved model tied to its calls in the store.

    What is learnt is recorded in the store, unless the action is `plan`, which writes nothing.
    """
    known, models = store.known_models(), {}
    adopt_refreshed_calls(known, store)
    unlisted = {name: m for name, m in config.model.items() if m.served and not m.listing}
    with ThreadPoolExecutor() as threads:
        listings = dict(zip(unlisted, threads.map(fetch_listing, unlisted.values()), strict=True))
    for name, model in config.model.items():
        if name in listings:
            model = _with_listing(model, listings[name], known, warn)
        models[name] = _with_adopted_calls(model, known, store, warn)
    if config.action != "plan":
        store.write_known_models(known)
    return dataclasses.replace(config, model=models)


def _with_listing(
    model: ModelSettings, listing: str | None, known: KnownModels, warn: Callable[[str], None]
) -> ModelSettings:
    """Return the model with the listing that its server gave now, or else with its latest one."""
    before = known.listings.get(model.identity)
    if before and not listing:
        warn(
            f"{model.name}: its server did not say what it serves, so it is taken to be unchanged."
        )
    elif before and listing != before:
        warn(
            f"{model.name}: its server now lists {listing}, and listed {before} before. "
            "The earlier model's replies are kept, but are not used."
        )
    if listing:
        known.listings[model.identity] = listing
    return dataclasses.replace(model, listing=listing or before)


def _with_adopted_calls(
    model: ModelSettings, known: KnownModels, store: Store, warn: Callable[[str], None]
) -> ModelSettings:
    if model.kind == "recorded" or model.identity in model.adopted_calls:
        return model
    if model.identity not in known.adopted:
        if format_1.has_misencoded_calls(model, store):
            known.adopted[model.identity] = digest(model.identity, "encoded again")
            warn(
                f"{model.name}: version 0.1.0 encoded some of this model's prompts wrongly. "
                "The replies that it stored are kept, but are not used."
            )
        elif not store.has_calls(model.identity):
            _adopt_earlier_calls(model, known, store)
    if fingerprint := known.adopted.get(model.identity):
        return dataclasses.replace(model, adopted_calls={model.identity: fingerprint})
    return model


def _adopt_earlier_calls(model: ModelSettings, known: KnownModels, store: Store) -> None:
    """Record in `known` that a model with no calls of its own takes over earlier ones, if any."""
    unlisted = dataclasses.replace(model, listing=None).identity
    for earlier in (known.adopted.get(unlisted, unlisted), format_1.fingerprint(model)):
        if earlier not in known.claimed and store.has_calls(earlier):
            known.adopted[model.identity] = earlier
            if model.listing or model.known_by_content or format_1.hides_a_setting(model):
                known.claimed.append(earlier)
            return
