"""This module settles a loaded judge's model, from its exported config and the caller's overrides.

An export may come from someone else, so only the caller can allow a key or remote code.
"""

import warnings
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from evalcluster.config.model import DERIVED_SETTINGS, ModelSettings
from evalcluster.config.typed import build
from evalcluster.engines.base import engine_class, is_plugin
from evalcluster.errors import UsageError
from evalcluster.models.resolve import loads_checkpoint, resolve_model
from evalcluster.models.servers import check_key, gets_key_by_default, remember_secrets_of
from evalcluster.redaction import HIDDEN
from evalcluster.store.exports import ExportRecord

#: These settings say where and how a model runs. An override of any other makes another judge.
_DEPLOYMENT = (
    *("api_key_env", "base_url", "trust_remote_code", "engine", "engine_args"),
    *("adapter", "price", "tensor_parallel"),
)
_NOT_OVERRIDDEN = ("name", "template", "replicas", "batch_size", *DERIVED_SETTINGS)


def overridden_model(
    name: str, exported: dict[str, Any], overrides: Mapping[str, Any]
) -> ModelSettings:
    """Return the exported model with the caller's overrides, and warn of any that change it."""
    if refused := overrides.keys() & _NOT_OVERRIDDEN:
        raise UsageError(f"{min(refused)} has no effect on a loaded judge. Remove it.")
    given = {k: str(v) if isinstance(v, Path) else v for k, v in overrides.items()}
    settings = _merged(exported, given)
    model = build(ModelSettings, settings | {"name": name}, "load_judge")
    before = build(ModelSettings, exported | {"name": name}, "model", name)
    remember_secrets_of(model)
    for key in overrides.keys() - _DEPLOYMENT:
        was, is_moved = getattr(before, key), key == "path" and before.known_by_content
        is_filled_in = HIDDEN in str(was) or (key == "threshold" and was is None)
        if getattr(model, key) != was and not (is_moved or is_filled_in):
            warnings.warn(
                f"With another {key}, {name} is not the judge that was measured.", stacklevel=4
            )
    for key in model.reply_args.keys() | before.reply_args.keys():
        was = before.reply_args.get(key)
        if model.reply_args.get(key) != was and HIDDEN not in str([was, model.reply_args.get(key)]):
            warnings.warn(
                f"With another engine_args.{key}, {name} may not be the judge that was measured.",
                stacklevel=4,
            )
    for key in ("path", "base_url", "engine_args", "format", "pattern"):
        if HIDDEN in str(getattr(model, key)):
            raise UsageError(
                f"The {key} of {name} has {HIDDEN} in place of a value that may be a secret, and "
                f"was not stored. Give load_judge {key}=..., with that value."
            )
    return model


def check_permissions(
    model: ModelSettings, record: ExportRecord | None, overrides: Mapping[str, Any]
) -> None:
    """Raise a UsageError if the judge needs a key or remote code that the caller has not given."""
    server = model.base_url or model.engine
    needs_key = record and record.needs_key and "base_url" not in overrides
    names_key = model.api_key_env and not gets_key_by_default(model)
    if (needs_key or names_key) and "api_key_env" not in overrides:
        raise UsageError(
            f"The judge {model.name} was measured with a key for {server}. To send yours there, "
            f'give load_judge api_key_env="{model.api_key_env or "VARIABLE"}". To send none, give '
            "it api_key_env=None."
        )
    needs_code = model.trust_remote_code or (record and record.needs_remote_code)
    if needs_code and "trust_remote_code" not in overrides:
        raise UsageError(
            f"The judge {model.name} needs the code that comes with {model.path}. To let that "
            "run, give load_judge trust_remote_code=True."
        )


def ready_model(model: ModelSettings) -> ModelSettings:
    """Return the model resolved for this machine, or raise a UsageError if it cannot run here.

    It is also an error if its files are not the ones that were measured. No weights are loaded.
    """
    if is_plugin(model):
        engine_class(model)
    is_local = loads_checkpoint(model)
    if is_local and model.known_by_content and not Path(model.path).expanduser().is_dir():
        raise UsageError(
            f"Model {model.name} is not at {model.path}. Say where it is: give load_judge "
            "path=FOLDER."
        )
    if model.engine == "vllm" and not find_spec("vllm"):
        raise UsageError(
            f"Model {model.name} was measured on vLLM. Install evalcluster's vllm extra, or give "
            'load_judge engine="transformers".'
        )
    if model.adapter and model.engine == "transformers" and not find_spec("peft"):
        raise UsageError(f"Model {model.name} has an adapter. Install evalcluster's train extra.")
    ready = resolve_model(model, _has_gpus, has_vllm=is_local and bool(find_spec("vllm")))
    check_key(ready)
    if is_local and model.known_by_content and ready.revision != model.revision:
        raise _other_files(ready.path, "revision")
    if is_local and model.adapter_revision not in (None, ready.adapter_revision):
        raise _other_files(ready.adapter, "adapter_revision")
    return ready


def _other_files(folder: str | None, key: str) -> UsageError:
    return UsageError(
        f"The files in {folder} are not the ones that were measured. To use them nonetheless, give "
        f"load_judge {key}=None."
    )


def _has_gpus() -> bool:
    from evalcluster.plan.capacity import count_gpus

    return count_gpus() > 0


def _merged(settings: Any, changes: Any) -> Any:
    if not (isinstance(settings, dict) and isinstance(changes, Mapping)):
        return changes
    return settings | {key: _merged(settings.get(key), value) for key, value in changes.items()}
