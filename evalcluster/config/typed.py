"""This module builds dataclasses from dicts of settings, with a clear error for an invalid one."""

import dataclasses
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import ModuleType
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

from pydantic import BeforeValidator, TypeAdapter, ValidationError

from evalcluster.errors import PluginNotNamedError, UsageError, describe, unknown

T = TypeVar("T")
#: A component spec names a class to build and its arguments: {"_target_": "package.Class", ...}.
ComponentSpec = dict[str, Any]

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


_may_import = ContextVar("may_import", default=True)


@contextmanager
def no_new_imports() -> Iterator[None]:
    """Refuse, within the `with` block, to build a plug-in whose module is not imported yet.

    Settings that come from a run's folder are built in this way, since importing runs code.
    """
    token = _may_import.set(False)
    try:
        yield
    finally:
        _may_import.reset(token)


def build(cls: type[T], settings: Mapping[str, Any], *where: str) -> T:
    """Return an instance of a dataclass, converting text settings to each field's type.

    An invalid setting raises a UsageError. `where` gives the keys that lead to `settings` in the
    config, such as ("model", "my_judge"), so that the message can name the full dotted key.
    """
    try:
        built: T = _adapter(cls).validate_python(settings, extra="forbid")
    except ValidationError as invalid:
        raise _explain(invalid, cls, where) from None
    return built


def build_component(base: type[T], settings: Mapping[str, Any], *where: str) -> T:
    """Return an instance of the class whose import path is `settings["_target_"]`.

    The class must subclass `base`, and the other settings become its fields. `where` gives the keys
    that lead to `settings` in the config, for error messages.
    """
    arguments = dict(settings)
    if "_target_" not in arguments:
        raise UsageError(f"{'.'.join(where)} needs a _target_: the class that implements it.")
    cls = import_subclass(base, arguments.pop("_target_"), *where)
    hints = get_type_hints(cls)
    own_state = "__init__" in vars(cls) or arguments.keys() & inspect.get_annotations(cls)
    if own_state and "__dataclass_fields__" not in vars(cls):
        raise UsageError(
            f"{'.'.join(where)}: {cls.__name__} must declare its settings as fields, under "
            "@dataclass(frozen=True, kw_only=True)."
        )
    for name, value in arguments.items():
        if isinstance(value, str) and get_origin(hints.get(name)) is tuple:
            arguments[name] = as_list(value)
    return build(cls, arguments, *where)


def import_plugin(module_name: str, key: str) -> ModuleType:
    """Import a module that the setting `key` names, and turn any failure into a UsageError."""
    try:
        return importlib.import_module(module_name)
    # Importing runs the user's code, which can raise anything.
    except Exception as error:
        raise UsageError(f"{key}: cannot import '{module_name}' ({describe(error)}).") from None


def check_may_import(target: str) -> None:
    """Raise a PluginNotNamedError if the module of a class or a function may not be imported."""
    module_name = target.rpartition(".")[0]
    is_known = module_name in sys.modules or module_name.startswith("evalcluster.")
    if not (is_known or _may_import.get()):
        raise PluginNotNamedError(
            f"This run used the plug-in {target}, and opening a run imports only what the command "
            f"names. If you trust that module, add plugins={module_name}."
        )


def import_subclass(base: type[T], target: str, *where: str) -> type[T]:
    """Import the class that `target` names, and check that it is a concrete subclass of `base`."""
    key = ".".join(where)
    module_name, _, name = str(target).rpartition(".")
    check_may_import(str(target))
    module = import_plugin(module_name, key)
    if not hasattr(module, name):
        classes = [found for found, _ in inspect.getmembers(module, inspect.isclass)]
        raise unknown(f"class of {module_name}", name, classes)
    cls = getattr(module, name)
    if not (inspect.isclass(cls) and issubclass(cls, base)):
        raise UsageError(f"{key}: '{target}' must subclass evalcluster.plugins.{base.__name__}.")
    if inspect.isabstract(cls):
        missing = ", ".join(sorted(vars(cls)["__abstractmethods__"]))
        raise UsageError(f"{key}: '{target}' must define {missing}.")
    return cls


def as_list(value: Any) -> list[Any]:
    """Return a setting as a list: both "a,b" and "[a,b]" give ["a", "b"], and None gives []."""
    if value is None:
        return []
    if not isinstance(value, str):
        return list(value) if isinstance(value, list | tuple) else [value]
    if value.startswith("[") and value.endswith("]"):
        value = value[1:-1]
    return [part.strip() for part in value.split(",") if part.strip()]


#: A name list is a setting that holds names or files, and may be typed with commas between them.
NameList = Annotated[tuple[str, ...], BeforeValidator(as_list)]


def _explain(invalid: ValidationError, cls: type, where: Sequence[str]) -> UsageError:
    # A mistyped key also makes the right key count as missing. The mistyped key is the better clue,
    # so its error is preferred.
    error = min(invalid.errors(), key=lambda e: e["type"] != "unexpected_keyword_argument")
    path = [str(part) for part in error["loc"]]
    # The last part of the path is then only a position in a list.
    if error["type"] == "literal_error" and path[-1].isdecimal():
        path.pop()
    key = ".".join([*where, *path])
    if error["type"] == "unexpected_keyword_argument":
        *parents, name = path
        section = ".".join([*where, *parents])
        return unknown(f"{section} key".lstrip(), name, _keys(cls, parents))
    if error["type"] == "missing":
        return UsageError(f"{key} is not set.")
    if error["type"] == "literal_error":
        choices = error["ctx"]["expected"].split("'")[1::2]
        return unknown(key, str(error["input"]), choices)
    if error["type"] == "value_error":
        return UsageError(f"{key}: {error['ctx']['error']}.")
    if error["type"] == "dataclass_type":
        return UsageError(f"{key} has keys of its own: {', '.join(_keys(cls, path))}.")
    if error["type"] == "string_type" and isinstance(error["input"], int | float):
        return UsageError(f"{key}={error['input']}: this should be text. Put it in quotes.")
    return UsageError(f"{key}={error['input']}: {error['msg'].replace('Input', 'this')}.")


def _keys(cls: Any, path: Sequence[str]) -> list[str]:
    for part in path:
        cls = get_args(cls)[1] if get_origin(cls) is dict else get_type_hints(cls)[part]
        cls = get_args(cls)[0] if type(None) in get_args(cls) else cls
    return [field.name for field in dataclasses.fields(cls)]
