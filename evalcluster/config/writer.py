"""This module reads `writer=`, which names a model's config or a served model."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

from evalcluster.config import files
from evalcluster.config.model import name_for
from evalcluster.config.overrides import ConfigOverrides, split_served
from evalcluster.errors import UsageError, nearest


def with_writer(
    overrides: ConfigOverrides, sweep: Mapping[str, Any], judges: Collection[str]
) -> ConfigOverrides:
    """Return overrides in which `writer` is a model's name. A served writer gets its settings."""
    entry = overrides.values.get("writer", sweep["writer"])
    if not isinstance(entry, str):
        return overrides
    configs = {*files.options("model", overrides.config_dir), *(sweep.get("model") or ())}
    if entry in {*configs, *judges} or f"model.{entry}.path" in overrides.values:
        return overrides
    if "," in entry.partition("://")[0]:
        raise UsageError("writer= takes one model.")
    path, url = split_served(entry, "writer")
    name, given = name_for(path), {"path": path, "base_url": url, "engine": "openai"}
    if not name:
        raise UsageError(f"writer={path} is neither a model's name nor a served model's id.")
    # A mistyped name of a local model must not send the user's rows to a vendor.
    if not url and name not in judges and (meant := nearest(path, configs)):
        raise UsageError(
            f"writer={path} names no model's config. Did you mean '{meant}'? If it is a served "
            f"model, add its server, as in writer={path}@https://api.openai.com/v1."
        )
    if name in judges and overrides.by_path.get(name) != given:
        raise UsageError(
            f"The judge and the writer would both be named '{name}'. To use the judge as the "
            f"writer, set writer={name}. For another model, name it yourself: writer=other "
            f"model.other.path={path} model.other.engine=openai model.other.base_url=URL."
        )
    settings = {f"model.{name}.{key}": value for key, value in given.items()}
    return dataclasses.replace(
        overrides,
        by_path=overrides.by_path | {name: given},
        values=settings | overrides.values | {"writer": name},
    )
