"""This module finds the function that a model's settings stand for, and checks those settings."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from evalcluster.config.model import ModelSettings, PromptSettings
from evalcluster.config.typed import as_list, check_may_import, import_plugin
from evalcluster.errors import UsageError, unknown
from evalcluster.functions.revision import (
    BY_SOURCE,
    BY_VALUE,
    IN_PROCESS,
    home_of,
    revision_of_name,
    revision_of_value,
)
from evalcluster.functions.signature import FunctionSignature, is_async

Function = Callable[..., Any]

#: This many calls of an async function run at once by default. A plain one may not be thread-safe.
ASYNC_CONCURRENCY = 8
_SETTINGS_WITH_AN_EFFECT = (
    *("name", "path", "revision", "kind", "format", "pattern", "labels"),
    *("prompt", "threshold", "higher_is_better", "calibration"),
    *("tuned_from", "ability", "home", "criterion"),
    *("replicas", "batch_size", "engine_args", "adopted_calls"),
)
_PROMPT_SETTINGS_WITH_AN_EFFECT = ("question", "scale", "rubric")

#: These functions were passed from Python and cannot be imported. Each has its revision beside it.
_passed: list[tuple[str, Function]] = []


@contextmanager
def passed_functions(given: Any) -> Iterator[Any]:
    """Let the functions in the argument `function=` be judges inside the `with` block.

    Yield the argument with a path and a revision in place of each function that has no import path.
    """
    entries: list[tuple[str, Function]] = []

    def described(function: Any) -> Any:
        if isinstance(function, str):
            return function
        if not callable(function) or isinstance(function, type):
            raise UsageError(
                "function= takes a function, a callable object or MODULE.NAME, and not a "
                f"{'class' if isinstance(function, type) else type(function).__name__}."
            )
        if (home := home_of(function)) and revision_of_name(*home).startswith(BY_SOURCE):
            return f"{home[0].__name__}.{home[1]}"
        entries.append((revision_of_value(function), function))
        return {"path": _path_of(function), "revision": entries[-1][0]}

    if isinstance(given, Mapping):
        found: Any = {name: described(function) for name, function in given.items()}
    else:
        found = list(map(described, as_list(given)))
    _passed.extend(entries)
    try:
        yield found
    finally:
        _passed[:] = [entry for entry in _passed if not any(entry is own for own in entries)]


def with_function(model: ModelSettings, described: str | dict[str, str]) -> ModelSettings:
    """Return an exported model with the function that `passed_functions` has described."""
    if not model.is_function:
        raise UsageError(f"function has no effect, since {model.name} is not one. Remove it.")
    if isinstance(described, str):
        return dataclasses.replace(model, path=described)
    if described["revision"] != model.revision:
        raise _changed_function(model)
    return model


def passed_function(model: ModelSettings) -> Function | None:
    """Return the model's function if it was passed from Python, and cannot be imported."""
    return next((function for revision, function in _passed if revision == model.revision), None)


def function_of(model: ModelSettings) -> Function:
    """Return a model's function, or raise a UsageError if it is not the model's revision of it."""
    if (function := passed_function(model)) is not None:
        return function
    if model.revision and not model.revision.startswith((BY_SOURCE, BY_VALUE, IN_PROCESS)):
        raise UsageError(f"model.{model.name}.revision is a hash that evalcluster sets. Remove it.")
    if model.revision and not model.revision.startswith(BY_SOURCE):
        raise UsageError(
            f"{model.path} was passed from Python, and cannot be imported. Pass it again, "
            "unchanged, as function= of evaluate or of load_judge."
        )
    module, name = module_of(model)
    if model.revision not in (None, revision_of_name(module, name)):
        raise _changed_function(model)
    found: Function = getattr(module, name)
    return found


def _changed_function(model: ModelSettings) -> UsageError:
    return UsageError(
        f"{model.path} has changed since it was measured as {model.revision}. Restore it, or "
        "measure it as it is now, with function=, and export that run."
    )


def module_of(model: ModelSettings) -> tuple[ModuleType, str]:
    """Import the module of a model's function, and return it with the function's name."""
    module_name, _, name = model.path.rpartition(".")
    if not (module_name and name.isidentifier()) or name == "py" or "/" in model.path:
        raise UsageError(
            f"'{model.path}' is not a function's import path. For the function judge in the file "
            "my_app.py, write function=my_app.judge."
        )
    check_may_import(model.path)
    module = import_plugin(module_name, f"function={model.path}")
    if not hasattr(module, name):
        known = [found for found, value in vars(module).items() if callable(value)]
        raise unknown(f"function of {module_name}", name, known)
    if not callable(found := getattr(module, name)) or isinstance(found, type):
        raise UsageError(f"{model.path} is not a function or a callable object.")
    return module, name


def signature_of(model: ModelSettings) -> FunctionSignature:
    return FunctionSignature.of(function_of(model), model.path)


def resolve_function(model: ModelSettings) -> ModelSettings:
    """Return a function's settings with its revision and its concurrency filled in."""
    _check_settings(model)
    function = function_of(model)
    FunctionSignature.of(function, model.path)
    concurrency = model.engine_args.get(
        "concurrency", ASYNC_CONCURRENCY if is_async(function) else 1
    )
    if type(concurrency) is not int or concurrency < 1:
        raise UsageError(
            f"model.{model.name}.engine_args.concurrency must be a whole number, and at least 1."
        )
    revision = model.revision or revision_of_name(*module_of(model))
    if not model.revision and not revision.startswith(BY_SOURCE):
        raise UsageError(
            f"{model.path} has no file of source that can be imported. From Python, pass the "
            "function itself."
        )
    return dataclasses.replace(model, revision=revision, engine_args={"concurrency": concurrency})


def _check_settings(model: ModelSettings) -> None:
    """Raise a UsageError if a setting is for models, and would change nothing for a function."""
    keys = [
        *_changed(
            model,
            ModelSettings(name="", path="", engine="function", verdict="text"),
            _SETTINGS_WITH_AN_EFFECT,
        ),
        *(f"engine_args.{name}" for name in model.engine_args if name != "concurrency"),
    ]
    if model.prompt:
        changed = _changed(model.prompt, PromptSettings(), _PROMPT_SETTINGS_WITH_AN_EFFECT)
        keys += (f"prompt.{name}" for name in changed)
    if keys:
        raise UsageError(f"model.{model.name}.{keys[0]} has no effect on a function. Remove it.")


def _changed(settings: Any, default: Any, allowed: tuple[str, ...]) -> list[str]:
    names = (field.name for field in dataclasses.fields(default) if field.name not in allowed)
    return [name for name in names if getattr(settings, name) != getattr(default, name)]


def _path_of(function: Any) -> str:
    """Return a path that says where a function was defined, although it cannot be imported."""
    while isinstance(function, functools.partial):
        function = function.func
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}.{named.__qualname__}"
