"""This module keeps the user's data from going to telemetry, to a proxy or into git."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

# Each library reads its variable on import, so these are set first, on the driver and the workers.
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "VLLM_NO_USAGE_STATS": "1",
}

# A library that the caller has imported has read its variable already, into one of these constants.
_TELEMETRY_CONSTANTS = (
    ("huggingface_hub.constants", "HF_HUB_DISABLE_TELEMETRY", True),
    ("datasets.config", "HF_UPDATE_DOWNLOAD_COUNTS", False),
)


@contextmanager
def no_telemetry() -> Iterator[None]:
    """Turn libraries' usage reports off within the `with` block, even if they are imported."""
    with ExitStack() as stack:
        stack.enter_context(environment(NO_TELEMETRY))
        for module_name, name, off in _TELEMETRY_CONSTANTS:
            if module := sys.modules.get(module_name):
                stack.callback(setattr, module, name, getattr(module, name))
                setattr(module, name, off)
        yield


def ignore_in_git(folder: Path, names: Sequence[str] | None = None) -> None:
    """Create a folder, with a .gitignore for the named files in it, or else for all of it.

    A .gitignore that is there already is the user's choice, and is left as it is.
    """
    patterns = ["*"] if names is None else [f"/{name}" for name in names]
    lines = ["# evalcluster's outputs quote the data that was judged.", *patterns]
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), (folder / ".gitignore").open("x") as file:
        file.write("\n".join(lines) + "\n")


def is_loopback(url: str) -> bool:
    """Return whether a URL's host is this machine, so that no proxy should be asked to reach it."""
    host = (urlsplit(url).hostname or "").removesuffix(".")
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def bypassing_proxy(url: str) -> dict[str, str]:
    """Return the variables that make an HTTP library reach a loopback URL without any proxy."""
    if not is_loopback(url):
        return {}
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    return {"no_proxy": ",".join(filter(None, [listed, urlsplit(url).hostname]))}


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
