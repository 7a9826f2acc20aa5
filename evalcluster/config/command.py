"""This module writes out the user's command without its secrets, and variations on it."""

import ast
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from evalcluster.config.overrides import as_config_value, parse_value
from evalcluster.redaction import public_settings

#: A command that was given in Python starts like this.
PYTHON_CALL = "evalcluster.evaluate("


def shell_command(arguments: Iterable[str], config_dir: Path | None) -> str:
    """Return the shell command that has these `key=value` arguments, with "***" for secrets."""
    flags = ["--config-dir", str(config_dir)] if config_dir else []
    return shlex.join(["evalcluster", *flags, *map(_public_argument, arguments)])


def python_call(keywords: Mapping[str, Any]) -> str:
    """Return the call of `evaluate` that has these keyword arguments, with "***" for secrets."""
    public = {key: public_settings(as_config_value(v), _path(key)) for key, v in keywords.items()}
    arguments = (
        f"{key}={value!r}" if key.isidentifier() else f"**{ ({key: value})!r}"
        for key, value in public.items()
    )
    return f"{PYTHON_CALL}{', '.join(arguments)})"


def with_setting(command: str, key: str, value: str | int | None) -> str:
    """Return a command from `shell_command` or `python_call`, with one key set to a new value.

    A value of None removes the key. A text that is neither, as in a damaged run, is returned as it
    is.
    """
    try:
        if not command.startswith(PYTHON_CALL):
            kept = [word for word in shlex.split(command) if not word.startswith(f"{key}=")]
            return shlex.join(kept if value is None else [*kept, f"{key}={value}"])
        call = ast.parse(command, mode="eval").body
    except (ValueError, SyntaxError):
        return command
    if isinstance(call, ast.Call):
        call.keywords = [keyword for keyword in call.keywords if keyword.arg != key]
        if value is not None:
            call.keywords.append(ast.keyword(key, ast.Constant(value)))
    return ast.unparse(call)


def _public_argument(argument: str) -> str:
    key, _, text = argument.partition("=")
    value = parse_value(key, text)
    # A benchmark's settings are still text here, and a number among them is known to be harmless.
    if key.lstrip("+").startswith("benchmark.") and text.replace(".", "", 1).isdecimal():
        value = float(text)
    public = public_settings(value, _path(key))
    if public == value or text.lower() in ("true", "false"):
        return argument
    if not isinstance(public, str):
        public = yaml.safe_dump(public, default_flow_style=True, width=float("inf")).strip()
    return f"{key}={public}"


def _path(key: str) -> list[str]:
    return key.lstrip("+").split(".")
