"""This module gives a function its revision: the hash under which its calls are stored.

A function that can be imported is known by its source. Any other, such as a notebook's function, a
closure or a callable object, is known by its compiled code and by every value that it holds.
"""

import copyreg
import hashlib
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from evalcluster.functions.source import code_parts, has_source, is_library, source_behind
from evalcluster.keys import digest

#: A revision starts with one of these. The last marks a function that holds something with no value
#: to compare, such as a connection, and that no other process therefore takes for the same one.
BY_SOURCE, BY_VALUE, IN_PROCESS = "source-", "value-", "process-"

# Python and libraries keep bookkeeping in a class's other attributes with underscores around them.
_SETTINGS_OF_A_CLASS = ("__annotations__", "__doc__", "__pydantic_fields__")
# Each object is kept, so that no later one gets its id.
_tokens: dict[int, tuple[object, str]] = {}


def revision_of_name(module: ModuleType, name: str) -> str:
    """Return the revision of the function that a module has under this name."""
    if has_source(module) and (texts := source_behind(module, [name])):
        return BY_SOURCE + digest(texts)
    return revision_of_value(getattr(module, name))


def revision_of_value(function: object) -> str:
    """Return the revision of a function that cannot be imported."""
    hasher = _ValueHasher()
    try:
        found = hasher.hash(function)
    except RecursionError:
        return IN_PROCESS + uuid.uuid4().hex
    return (IN_PROCESS if hasher.met_opaque else BY_VALUE) + found


def home_of(value: object) -> tuple[ModuleType, str] | None:
    """Return the module and the name by which another process could import a function or class."""
    module = sys.modules.get(str(getattr(value, "__module__", "")))
    name = getattr(value, "__qualname__", None)
    if not (module and isinstance(name, str) and vars(module).get(name) is value):
        return None
    return (module, name) if has_source(module) or _is_built(module) else None


def _is_built(module: ModuleType) -> bool:
    return module.__name__ != "__main__" and module.__spec__ is not None and is_library(module)


class _ValueHasher:
    """A value hasher hashes an object together with all that the object refers to."""

    def __init__(self) -> None:
        self.met_opaque = False
        self._seen: dict[int, tuple[object, str]] = {}

    def hash(self, value: object) -> str:
        if type(value) in (str, int, float, complex, bool, type(None)):
            return digest(ascii(value))
        if isinstance(value, bytes | bytearray):
            return hashlib.blake2b(value, digest_size=16).hexdigest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, f"cycle {len(self._seen)}"
            parts = list(map(self.hash, self._parts(value)))
            self._seen[id(value)] = value, digest(type(value).__name__, parts)
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        """Return the objects that decide how this one behaves."""
        if type(value) in (list, tuple):
            return list(value)
        if type(value) in (dict, MappingProxyType):
            return list(value.items())
        if type(value) in (set, frozenset):
            return sorted(map(self.hash, value))
        if isinstance(value, ModuleType):
            return [value.__name__]
        if callable(value) and (home := home_of(value)):
            return [home[0].__name__, home[1], *_own_source(home[0], [home[1]])]
        match value:
            case FunctionType():
                return list(_function_parts(value))
            case MethodType():
                return [value.__func__, value.__self__]
            case staticmethod() | classmethod():
                return [value.__func__]
            case property():
                return [value.fget]
            case cached_property():
                return [value.func]
            case type():
                return _class_parts(value)
        return self._state(value)

    def _state(self, value: Any) -> list[Any]:
        """Return an object's class and attributes, as pickle would find them."""
        with suppress(Exception):  # An object may refuse in any way.
            reducer = copyreg.dispatch_table.get(type(value))
            state: Any = reducer(value) if reducer else value.__reduce_ex__(4)
            if isinstance(state, str):  # It stands for a name, as a cached function does.
                return [state, getattr(value, "__wrapped__", None)]
            return [type(value), *state[:3], *(list(items or ()) for items in state[3:5])]
        self.met_opaque = True
        token = _tokens.setdefault(id(value), (value, uuid.uuid4().hex))[1]
        return [token, getattr(value, "__dict__", None)]


def _function_parts(function: FunctionType) -> Iterator[object]:
    yield digest(code_parts(function.__code__))
    yield function.__defaults__, function.__kwdefaults__, vars(function)
    held = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The cell is empty.
            held.append(cell.cell_contents)
    names = sorted(set(_names_in(function.__code__)))
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    if module and has_source(module) and vars(module) is function.__globals__:
        yield _own_source(module, names)
    else:
        held += [function.__globals__[name] for name in names if name in function.__globals__]
    yield held
    yield [_own_source(value, names) for value in held if isinstance(value, ModuleType)]


def _class_parts(cls: type) -> list[Any]:
    if (module := sys.modules.get(cls.__module__)) and _is_built(module):
        return [cls.__module__, cls.__qualname__]
    own = {
        name: value
        for name, value in vars(cls).items()
        if not (name.startswith("__") or name == "_abc_impl")
        or isinstance(value, FunctionType)
        or name in _SETTINGS_OF_A_CLASS
    }
    return [cls.__name__, cls.__bases__, own]


def _own_source(module: ModuleType, names: list[str]) -> list[str]:
    return source_behind(module, names) if has_source(module) and not is_library(module) else []


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
