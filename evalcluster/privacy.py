"""This module turns off third-party libraries' telemetry, and hides secrets in logs and outputs."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

# Each library reads its variable on import, so these are set first, on the driver and the workers.
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "VLLM_NO_USAGE_STATS": "1",
}

HIDDEN = "***"
_SECRET_NAME = re.compile(r"(^|[._-])(token|secret|password|api_key|authorization)$", re.I)
_SECRET_IN_URL = re.compile(
    r"(?<=://)[^/\s]+(?=@)|(?<=[?&]password=)[^&\s]+|(?<=[?&]token=)[^&\s]+"
)


@contextmanager
def environment(values: Mapping[str, str | None]) -> Iterator[None]:
    """Set environment variables for the length of a block, and then restore the earlier values.

    A value of None unsets its variable.
    """
    before = {name: os.environ.get(name) for name in values}
    _set(values)
    try:
        yield
    finally:
        _set(before)


def _set(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def redact(value: Any, name: str = "") -> Any:
    """Return a copy of a string or of nested settings, with each secret replaced by "***".

    A secret is a credential in a URL, or a string whose key has a name such as `token` or
    `password`. `name` is the key under which `value` itself was found, if any.
    """
    if isinstance(value, Mapping):
        return {key: redact(inner, str(key)) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [redact(inner, name) for inner in value]
    if isinstance(value, str):
        return HIDDEN if _SECRET_NAME.search(name) else _SECRET_IN_URL.sub(HIDDEN, value)
    return value
