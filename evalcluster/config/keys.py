"""This module refuses an unknown top-level key, and suggests the key that was meant."""

import dataclasses
from collections.abc import Iterable

from evalcluster.config import own_data
from evalcluster.config.model import DERIVED_SETTINGS, ModelSettings
from evalcluster.config.overrides import SHORTHANDS
from evalcluster.config.schema import Config
from evalcluster.errors import UsageError, nearest, unknown

_DERIVED = ("judges", "modes_named")
_COMMAND_LINE_KEYS = (*SHORTHANDS, "sweep")


def check_keys(given: Iterable[object]) -> None:
    """Raise a UsageError if the first part of one of these dotted keys is not a setting."""
    keys = {field.name for field in dataclasses.fields(Config)}.difference(_DERIVED)
    keys.update(own_data.KEYS)
    of_models = {field.name for field in dataclasses.fields(ModelSettings)}
    of_models = of_models.difference(keys, DERIVED_SETTINGS)
    for whole in map(str, given):
        key = whole.partition(".")[0]
        if key in keys:
            continue
        if key in _COMMAND_LINE_KEYS:
            raise UsageError(f"{key}= is for the command line, and cannot be set in a file.")
        if key in of_models:
            raise UsageError(f"{key} is set for each model: model.NAME.{key}=VALUE.")
        if whole in (f"{key}.min", f"{key}.max") and nearest(key, keys) != "require":
            raise UsageError(f"Unknown key '{whole}'. Did you mean 'require.{whole}'?")
        if whole in (f"{key}.below", f"{key}.above") and nearest(key, keys) != "reject":
            raise UsageError(f"Unknown key '{whole}'. Did you mean 'reject.{whole}'?")
        if (meant := nearest(key, [*keys, *_COMMAND_LINE_KEYS, *of_models])) in of_models:
            raise UsageError(f"Unknown key '{key}'. Did you mean 'model.NAME.{meant}'?")
        raise unknown("key", key, [*keys, *_COMMAND_LINE_KEYS])
