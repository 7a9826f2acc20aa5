"""This module asks a server what it serves under a model's id, so that a change is noticed."""

import json
import os
import time
from typing import Any

from evalcluster.config.model import ModelSettings
from evalcluster.privacy import is_loopback
from evalcluster.redaction import redact

_TIMEOUT_SECONDS = 10.0
# vLLM and SGLang name the weights in `root`, and llama.cpp describes them in `meta`. Other fields,
# such as the context length, can change while the weights stay the same.
_IDENTIFYING_FIELDS = ("id", "root", "parent", "meta", "created")
# An older time of creation cannot be the server's clock, however badly that clock is set.
_RECENT_SECONDS = 2 * 24 * 3600


def fetch_listing(model: ModelSettings) -> str | None:
    """Return the fields that identify a model in its server's list of models, as JSON.

    Return None if the server cannot be reached, has no such list, or leaves the model out of it.
    """
    if not (entry := _entry(model)):
        return None
    if _created_is_clock(entry, model):
        del entry["created"]
    if isinstance(entry.get("meta"), dict):
        entry["meta"].pop("n_ctx", None)  # This is llama.cpp's context length.
    identifying = {name: entry[name] for name in _IDENTIFYING_FIELDS if entry.get(name)}
    return redact(json.dumps(identifying, sort_keys=True, ensure_ascii=False))


def _created_is_clock(entry: dict[str, Any], model: ModelSettings) -> bool:
    """Return whether an entry's `created` is just the time of the request, as it is with vLLM."""
    created = entry.get("created")
    if not isinstance(created, int | float) or created < time.time() - _RECENT_SECONDS:
        return False
    time.sleep(1)
    return (_entry(model) or {}).get("created") != created


def _entry(model: ModelSettings) -> dict[str, Any] | None:
    """Return the model's entry in the server's list.

    A server with one model may ignore the id in a request, so its only entry counts under any id.
    """
    import httpx2

    assert model.base_url
    key = os.environ.get(model.api_key_env or "", "").strip()
    if model.api_key_env and not key:
        return None
    try:
        response = httpx2.get(
            f"{model.base_url}/models",
            headers={"Authorization": f"Bearer {key or 'none'}"},
            timeout=_TIMEOUT_SECONDS,
            trust_env=not is_loopback(model.base_url),
        )
        entries = {entry["id"]: entry for entry in response.raise_for_status().json()["data"]}
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError):
        return None
    found: dict[str, Any] | None = entries.get(model.path)
    return found or (entries.popitem()[1] if len(entries) == 1 else None)
