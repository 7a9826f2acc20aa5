"""This module parses the user's `key=value` arguments into a ConfigOverrides object.

Some arguments choose config files, as `model=a,b` does, and others set a value, as `limit=50` does.
Values bypass Hydra's own parser of overrides, which rejects some ordinary file names and would
expand any `${...}` in them.
"""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from evalcluster.config.model import name_for
from evalcluster.config.typed import as_list
from evalcluster.errors import UsageError

LIST_GROUPS = ("model", "benchmark", "mode")
SINGLE_GROUPS = ("sweep", "cluster")
SHORTHANDS = ("hf", "api", "function")

# A model's id and its server's URL may each hold an @, so the one between them is found by the URL.
_AT_URL = re.compile(r"@(?=\w+://)")
# What follows this @ could be a host. Digits alone are a version, as in Vertex AI's ids.
_AT_HOST = re.compile(r"(.+?)@(?!\d+$)(.+)")


@dataclass
class ConfigOverrides:
    """Config overrides are the settings that the user gave on the command line or to `evaluate`."""

    #: These names, given as `model=a,b`, replace the sweep's list for their group.
    chosen: dict[str, list[str]] = field(default_factory=dict)
    #: These names, given as `+model=c`, are added to the sweep's list for their group.
    added: dict[str, list[str]] = field(default_factory=dict)
    #: These models were given by `hf=` or `api=`. They take nothing from a config file of the same
    #: name.
    by_path: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: This mapping holds every other setting, by its dotted key.
    values: dict[str, Any] = field(default_factory=dict)
    config_dir: Path | None = None

    def __post_init__(self) -> None:
        self.config_dir = self.config_dir and self.config_dir.expanduser()

    @classmethod
    def from_arguments(cls, arguments: Iterable[str], config_dir: Path | None) -> "ConfigOverrides":
        overrides = cls(config_dir=config_dir)
        for argument in arguments:
            key, equals, text = argument.partition("=")
            if not equals or not key.lstrip("+"):
                raise UsageError(
                    f"Expected key=value, such as action=list or model=a,b, but got '{argument}'."
                )
            overrides.set(key, parse_value(key, text))
        return overrides

    @classmethod
    def from_keywords(
        cls, keywords: Mapping[str, Any], config_dir: Path | None
    ) -> "ConfigOverrides":
        overrides = cls(config_dir=config_dir)
        for key, value in keywords.items():
            overrides.set(key, value)
        return overrides

    def set(self, key: str, value: Any) -> None:
        """Record one of the user's `key=value` arguments in this object.

        If the key is a config group, as in `model=a,b`, the value names the config files to use,
        and goes in `chosen`. With a plus, as in `+model=c`, it goes in `added`. `hf=` and `api=`
        define a Hugging Face model or a served model by its id, with no config file. Any other
        setting, such as `limit=50`, goes in `values`. A dict is flattened: the key `mlflow` with
        the value `{"uri": "x"}` is recorded as `mlflow.uri=x`.
        """
        adds, key = key.startswith("+"), key.lstrip("+")
        selection = self.added if adds and key not in SINGLE_GROUPS else self.chosen
        value = as_config_value(value)
        if value in ("", [], {}) and "." not in key:
            raise UsageError(f"{key} is empty. Give it a value, or leave it out.")
        if key == "function":
            self._add_functions(value, selection)
        elif isinstance(value, Mapping):
            # A mode is not chosen here, since that would skip the benchmarks it does not suit.
            if key in ("model", "benchmark"):
                selection.setdefault(key, []).extend(value)
            elif key == "criteria":  # A criterion may have no keys of its own.
                self.values[key] = list(value)
            for name, inner in value.items():
                self.set(f"{key}.{name}", inner)
        elif key == "hf":
            for path in _as_strings(value):
                self._add_model(Path(path).resolve().name, {"path": path}, selection)
        elif key == "api":
            for entry in _as_strings(value):
                path, url = split_served(entry, key)
                self._add_model(
                    path, {"path": path, "base_url": url, "engine": "openai"}, selection
                )
        elif key in LIST_GROUPS + SINGLE_GROUPS:
            selection.setdefault(key, []).extend(_as_strings(value))
        else:
            self.values[key] = value

    def _add_functions(self, value: Any, chosen: dict[str, list[str]]) -> None:
        """Add a judge for each import path, or path with a revision. A mapping names the judges."""
        named = value.items() if isinstance(value, Mapping) else ((None, f) for f in as_list(value))
        for name, entry in named:
            given = (entry if isinstance(entry, dict) else {"path": entry}) | {"kind": "function"}
            title = name or given["path"].rpartition(".")[2]
            if self.by_path.get(name_for(title), given) != given:
                raise UsageError(
                    f"Two judges would both be named '{name_for(title)}'. Name one yourself: "
                    f"+model=other model.other.kind=function model.other.path={given['path']}, or "
                    "from Python, function={'one': f, 'other': g}."
                )
            self._add_model(title, given, chosen)

    def _add_model(self, title: str, given: dict[str, Any], chosen: dict[str, list[str]]) -> None:
        name = name_for(title)
        if not name:
            raise UsageError(f"'{given['path']}' is not a model's id or folder.")
        known = name in self.by_path
        if self.by_path.setdefault(name, given) != given:
            raise UsageError(
                f"{self.by_path[name]['path']} and {given['path']} would both be named '{name}'. "
                f"Name one yourself: +model=other model.other.path={given['path']}"
            )
        for key, value in given.items():
            self.values.setdefault(f"model.{name}.{key}", value)
        if not known:
            chosen.setdefault("model", []).append(name)


def split_served(entry: str, key: str) -> tuple[str, str | None]:
    """Return the model's id and the server's URL, if there is one, in an entry of `key`.

    An entry such as `m@gpubox` is refused. Read as an id, it would send the prompts to a vendor.
    """
    path, *url = _AT_URL.split(entry, maxsplit=1)
    if not url and "://" in entry:
        raise UsageError(
            f"{key}= has a URL that does not follow a model's id and an @. Give both, as in "
            f"{key}=my-model@http://localhost:8000/v1."
        )
    if not url and (doubtful := _AT_HOST.fullmatch(entry)):
        model, host = doubtful[1], doubtful[2].rpartition("@")[2]
        guess = host if "/" in host else f"{host}/v1" if ":" in host else f"{host}:8000/v1"
        raise UsageError(
            f"{key}={model}@{host} can be read in two ways. If {host} is a server, give its whole "
            f"URL, such as {key}={model}@http://{guess}. If it is part of the model's id, add the "
            f"server, such as {key}={model}@{host}@https://api.openai.com/v1."
        )
    return path, url[0] if url else None


def as_config_value(value: Any) -> Any:
    """Convert a Python argument to the plain types that a YAML config file would hold.

    A path or a compiled regular expression becomes text, a class becomes its dotted import path, a
    NumPy value becomes a Python number or list, and any other collection except a mapping becomes
    a list.
    """
    if isinstance(value, re.Pattern):
        flags = "".join(flag for flag in "aimsx" if value.flags & re.RegexFlag[flag.upper()])
        return f"(?{flags}){value.pattern}" if flags else value.pattern
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__}"
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: as_config_value(inner) for key, inner in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [as_config_value(part) for part in value]
    return value


def _as_strings(value: Any) -> list[str]:
    return [str(part) for part in as_list(value)]


def parse_value(key: str, text: str) -> Any:
    """Return the value of the command-line argument `key=text`.

    The value is normally the text itself, which is later converted to the setting's declared type.
    The text "null" gives None. Keys under `engine_args` have no declared types, so their text is
    parsed as YAML.
    """
    if ".engine_args." in f"{key}.":
        try:
            return yaml.safe_load(text)
        except yaml.YAMLError:
            raise UsageError(f"{key}: the value is not valid YAML.") from None
    return None if text == "null" else text
