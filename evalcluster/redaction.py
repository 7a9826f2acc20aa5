"""This module keeps secrets out of everything that evalcluster writes.

Settings and text are treated differently. A setting whose meaning evalcluster cannot know, such as
one of a model's `engine_args`, is written only if it is known to be harmless. Text, such as an
error message, is searched for the values that were withheld, because libraries and servers echo
them. docs/privacy.md states the rules.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote

HIDDEN = "***"

_SECRET_NAME = re.compile(
    r"(key|token)(_id)?$|secret|passw|passphrase|credential|cookie|signature|bearer"
    r"|auth$|authorization"
)
# These names end like those of secrets, but they name a tokenizer's special tokens.
_SPECIAL_TOKEN = re.compile(r"(^|_)([be]os|pad|unk|sep|cls|mask|stop|start|end)_token(_id)?$")
# Of the names that suggest a secret, these surely name one. `stop_token` or `cache_key` do not.
_CREDENTIAL_NAME = re.compile(
    r"(^|api_?|(^|_)(access|auth|bearer|hf|hub|private|refresh|security|session|subscription)_?)"
    r"(key|token)(_id)?$|secret|passw|passphrase|credential|cookie|signature|auth$|authorization"
)
_LONG_KEY = re.compile(r"(?=.*\d)[\w-]{32,}")
_USER_IN_URL = r"(?<=://)(?:[^/\s]+|[^/\s:]+:(?!\d+/)\S*)(?=@)"
_SECRET_IN_URL = re.compile(
    _USER_IN_URL
    + r"""
    | (?<==) [^&;\s]+                                         # the value of a parameter
    | (?<=[^/][/?\#]) (?![0-9a-f]{40}\b)                      # a random token that is no commit
      [\w-]{0,64}? (?=[a-zA-Z]*\d) (?=\d*[a-zA-Z]) [a-zA-Z\d]{16} [\w-]* (?![\w=.-])
    """,
    re.VERBOSE,
)
_URL = re.compile(r"""\w://[^\s'"`]*[^\s'"`.,:)\]]""")
# A shorter value would also match ordinary words and numbers in a message.
_SHORTEST_SECRET = 6

#: These `engine_args`, and the keys nested in them, hold settings that are never credentials.
_HARMLESS_ENGINE_ARGS = frozenset(
    """
    attention_backend attn_implementation chat_template_kwargs compilation_config config_format
    distributed_executor_backend effort generation_config hf_overrides kv_cache_dtype load_format
    logit_bias quantization reasoning reasoning_effort reasoning_parser response_format rope_type
    service_tier stop thinking tokenizer tokenizer_mode tokenizer_revision type verbosity
    """.split()  # noqa: SIM905
)
#: These settings of a benchmark, and of its source on the Hub, say where and what its data is.
_HARMLESS_BENCHMARK_KEYS = frozenset(
    """
    _target_ data data_dir data_files end file files folder hub language languages name official
    only parts path recorded revision rows rubric scale shape slice_by source split subset subsets
    labels_from url within criterion kind
    """.split()  # noqa: SIM905
)
#: These settings of a benchmark are keyed by the user's own columns and labels.
_COLUMN_MAPPINGS = ("buckets", "columns", "criteria", "exclude", "headings", "labels")

_known_secrets: set[str] = set()


def is_secret_name(name: str) -> bool:
    """Return whether a setting's or a variable's name, such as `x-api-key`, suggests a secret."""
    name = re.sub(r"\W", "_", name.lower())
    return bool(_SECRET_NAME.search(name) and not _SPECIAL_TOKEN.search(name))


def public_settings(value: Any, path: Sequence[str] = ()) -> Any:
    """Return a copy of a config, or of a part of one, with "***" for whatever may be a secret.

    `path` holds the keys that lead to `value` in the config, such as ("model", "my_judge").
    """
    if value is None or isinstance(value, bool) or value in ("", {}, [], ()):
        return value
    if _is_withheld(value, path):
        return HIDDEN
    if isinstance(value, Mapping):
        return {key: public_settings(inner, (*path, str(key))) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [public_settings(inner, path) for inner in value]
    return public_urls(value) if isinstance(value, str) else value


def without_credentials(value: Any, name: str = "") -> Any:
    """Return a copy of a setting with "***" only for what is recognisably a credential.

    The copy is for hashing, so that a new key or password keeps a model's stored calls. It may
    still hold secrets, and must never be written. `name` is the setting's own key.
    """
    if isinstance(value, Mapping):
        return {key: without_credentials(inner, str(key)) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [without_credentials(inner, name) for inner in value]
    if isinstance(value, str):
        is_credential = _CREDENTIAL_NAME.search(re.sub(r"\W", "_", name.lower())) or (
            is_secret_name(name) and _LONG_KEY.fullmatch(value)
        )
        return HIDDEN if is_credential else re.sub(_USER_IN_URL, HIDDEN, value)
    return value


def public_urls(text: str) -> str:
    """Return a text with the credentials, parameters and random tokens in its URLs hidden."""
    return _URL.sub(lambda url: _SECRET_IN_URL.sub(HIDDEN, url[0]), text)


def redact(text: str) -> str:
    """Return a message without the secrets in URLs, in this command's settings or in variables."""
    return public_urls(_without_known_secrets(text))


def remember_secrets(value: Any, path: Sequence[str] = ()) -> None:
    """Make `redact` hide each value that `public_settings` withholds from these settings."""
    _known_secrets.update(_withheld_texts(value, public_settings(value, path)))


def remember_variable(name: str) -> None:
    """Make `redact` hide the value of an environment variable, whatever the variable is called."""
    _known_secrets.add(os.environ.get(name, "").strip())


@contextmanager
def remembering_secrets() -> Iterator[None]:
    """Forget the secrets that are remembered within the `with` block when that block ends.

    A value that one command withheld must not be hidden in the messages of the next command.
    """
    earlier = set(_known_secrets)
    try:
        yield
    finally:
        _known_secrets.intersection_update(earlier)


def redact_file(path: Path) -> None:
    """Hide the secrets in a log file that libraries and child processes have written to."""
    text = path.read_bytes().decode(errors="surrogateescape")
    if (redacted := redact(text)) != text:
        path.write_bytes(redacted.encode(errors="surrogateescape"))


def _is_withheld(value: Any, path: Sequence[str]) -> bool:
    """Return whether the setting at `path` is withheld whole, with all that is nested in it."""
    is_number = isinstance(value, int | float) or (
        isinstance(value, list | tuple) and all(isinstance(part, int | float) for part in value)
    )
    if "engine_args" in path:
        *outer, name = path[path.index("engine_args") + 1 :] or [""]
        if not name:
            return not isinstance(value, Mapping)
        if not _HARMLESS_ENGINE_ARGS.issuperset(outer):
            return True
        return not (name in _HARMLESS_ENGINE_ARGS or (is_number and not is_secret_name(name)))
    if len(path) > 2 and path[0] == "benchmark":
        if path[2] in _COLUMN_MAPPINGS:
            return False
        # The key after `parts` is the name of a part.
        names = [name for before, name in pairwise(path[1:]) if before != "parts"]
        unknown = [name for name in names if name not in _HARMLESS_BENCHMARK_KEYS]
        return bool(unknown) and not (is_number and not any(map(is_secret_name, unknown)))
    # The fields of a format or a probe are parts of prompts, which are stored as they were sent.
    for section in ("format", "probes"):
        if section in path:
            return any(map(is_secret_name, path[path.index(section) + 1 :]))
    return False


def _withheld_texts(value: Any, public: Any) -> Iterator[str]:
    """Yield the texts that are in `value`, and are hidden in its public copy."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            if public == HIDDEN and inner is None:  # YAML reads {name:value} as one key.
                yield str(key).partition(":")[2]
            yield from _withheld_texts(inner, public if public == HIDDEN else public[key])
    elif isinstance(value, list | tuple):
        for position, inner in enumerate(value):
            yield from _withheld_texts(inner, public if public == HIDDEN else public[position])
    elif public == HIDDEN and value is not None:
        yield str(value)
        yield str(value).removeprefix("Bearer ").removeprefix("Basic ")
    elif isinstance(value, str) and value != public:
        yield from _secrets_in_urls(value)


def _secrets_in_urls(text: str) -> Iterator[str]:
    for url in _URL.findall(text):
        for secret in _SECRET_IN_URL.findall(url):
            password = secret.partition(":")[2]
            yield from (secret, password, unquote(secret), unquote(password))


def _without_known_secrets(text: str) -> str:
    secrets = set(_known_secrets)
    for name, value in os.environ.items():
        if is_secret_name(name):
            secrets.add(value.strip())
    # The longest go first, since one secret may contain another.
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
        if _LONG_KEY.fullmatch(secret) and (start := secret[:16]) in text:
            text = re.sub(rf"{start}[\w-]*", HIDDEN, text)  # A server may echo a key cut short.
    return text
