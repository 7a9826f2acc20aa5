"""This module decides a served model's URL, and which API key may be sent to that URL."""

import dataclasses
import os
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from pydantic import SecretStr

from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError
from evalcluster.redaction import HIDDEN, remember_secrets, remember_variable

_OPENAI_URL = "https://api.openai.com/v1"
_OPENAI_KEY = "OPENAI_API_KEY"
AZURE_ADVICE = (
    "For Azure, the URL ends in /openai/v1 and has no api-version, and the id is the deployment's "
    "name: api=DEPLOYMENT@https://RESOURCE.openai.azure.com/openai/v1."
)


def home_url() -> str:
    """Return the URL in OPENAI_BASE_URL, or OpenAI's own URL if that variable is unset.

    Only this server is sent the values of OPENAI_API_KEY and the other OPENAI_ variables by
    default.
    """
    return (os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL).rstrip("/")


def gets_key_by_default(model: ModelSettings) -> bool:
    """Return whether a model's key is OPENAI_API_KEY, and its server is the one that key is for."""
    return model.api_key_env == _OPENAI_KEY and (model.base_url or "").rstrip("/") == home_url()


def client_variables() -> list[str]:
    """Return the names of the environment variables that OpenAI's client would read."""
    return [name for name in os.environ if name.startswith("OPENAI_")]


def resolve_server(model: ModelSettings) -> ModelSettings:
    """Return a served model with its `base_url` and `api_key_env` checked and filled in.

    `api_key_env` defaults to OPENAI_API_KEY only if the model's URL is the one in OPENAI_BASE_URL
    (OpenAI's own URL, if that variable is unset). This keeps that key from reaching other servers.
    """
    where = f"model.{model.name}"
    if model.classifies:
        raise UsageError(f"Model {model.name}: the OpenAI API has no call for a reward.")
    if model.adapter:
        raise UsageError(f"{where}.adapter is not sent. Give the server's id for it as the path.")
    url = (model.base_url or home_url()).rstrip("/")
    if not re.fullmatch(r"https?://[^\s?#/]+[^\s?#]*", url):
        advice = f" {AZURE_ADVICE}" if "api-version" in url else ""
        raise UsageError(
            f"{where}.base_url must be a URL with no query, such as http://localhost:8000/v1."
            + advice
        )
    needs_key = url == _OPENAI_URL or os.environ.get(_OPENAI_KEY)
    key_env = model.api_key_env or (_OPENAI_KEY if url == home_url() and needs_key else None)
    return dataclasses.replace(
        model, kind="generative", engine="openai", base_url=url, api_key_env=key_env
    )


def check_key(model: ModelSettings) -> None:
    """Raise a UsageError if the model's API key is missing or malformed, or a setting is "***"."""
    for key, value in {"base_url": model.base_url, "engine_args": model.engine_args}.items():
        if HIDDEN in str(value):
            raise UsageError(
                f"model.{model.name}.{key} has {HIDDEN} in place of a value that was not stored. "
                "Give that value again."
            )
    if not model.api_key_env:
        return
    key = os.environ.get(model.api_key_env, "").strip()
    if not key:
        host = urlsplit(model.base_url or "").hostname
        raise UsageError(f"Model {model.name} needs the key for {host} in {model.api_key_env}.")
    # The HTTP library would refuse such a key, and quote the key in its error.
    if not re.fullmatch("[!-~]+", key):
        raise UsageError(f"{model.api_key_env} has a space or a character that no key has.")


def secrets_for(model: ModelSettings) -> dict[str, SecretStr]:
    """Return the environment variables, such as an API key, that the model's Ray actors need.

    The caller passes them to an actor as arguments and not in its runtime environment, which Ray's
    dashboard would show.
    """
    names = [model.api_key_env or "", *(client_variables() if model.served else ())]
    return {name: SecretStr(os.environ[name]) for name in names if name in os.environ}


def set_secrets(secrets: Mapping[str, SecretStr]) -> None:
    """Put the secrets that the driver has sent into this worker's environment variables."""
    os.environ.update({name: secret.get_secret_value() for name, secret in secrets.items()})


def remember_secrets_of(model: ModelSettings) -> None:
    """Make this process hide the model's key, and its withheld settings, in every message."""
    remember_secrets(dataclasses.asdict(model), ("model", model.name))
    remember_variable(model.api_key_env or "")
