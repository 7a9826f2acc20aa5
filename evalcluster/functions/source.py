"""This module collects the source that a name in an importable module depends on.

That is the top-level statements which define or change the name, those for the names that they
use, and so on. Imports are followed into the user's own modules, and not into libraries.
"""

import ast
import inspect
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import decode_source, resolve_name
from pathlib import Path
from types import CodeType, ModuleType
from typing import NamedTuple

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_ANY_NAME = "*"

#: A module's source is read once for each import, since an edited file is not the code that runs.
_first_read: dict[str, tuple[object, str]] = {}


class _Statement(NamedTuple):
    """A statement is at the top level of a module, and may define or change some names."""

    node: ast.stmt
    text: str
    targets: frozenset[str]


def has_source(module: ModuleType | None) -> bool:
    """Return whether another process could import the module from a file of source."""
    if module is None or module.__name__ == "__main__":
        return False
    file = Path(getattr(module, "__file__", None) or "")
    return file.suffix == ".py" and file.is_file()


def is_library(module: ModuleType) -> bool:
    """Return whether a module is installed, or is part of Python."""
    file = Path(getattr(module, "__file__", None) or sysconfig.get_path("stdlib"))
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return is_installed or file.is_relative_to(sysconfig.get_path("stdlib"))


def source_behind(module: ModuleType, names: Iterable[str]) -> list[str]:
    """Return the text of each statement that these names of a module depend on."""
    found: dict[tuple[str, int], list[str]] = {}
    waiting, seen = [(module, name) for name in names], set()
    while waiting:
        current, name = waiting.pop()
        if (current.__name__, name) in seen:
            continue
        seen.add((current.__name__, name))
        source = _source_of(current)
        for position, statement in enumerate(_statements(source)):
            if statement.targets.isdisjoint((name, _ANY_NAME)):
                continue
            waiting += _imported(statement.node, name, current, module)
            if isinstance(statement.node, ast.Import | ast.ImportFrom):
                text = _import_of(statement.node, name)
                found.setdefault((current.__name__, position), []).append(text)
            else:
                found[current.__name__, position] = [
                    statement.text,
                    *_changes_since_import(statement.node, current, source),
                ]
                waiting += _used(statement.node, current, module)
    return [text for place in sorted(found) for text in sorted(set(found[place]))]


def code_parts(code: CodeType) -> list[object]:
    """Return what decides the behaviour of compiled code, without its file and line numbers."""
    names = (code.co_names, code.co_varnames, code.co_freevars)
    counts = (code.co_argcount, code.co_kwonlyargcount, code.co_flags & ~inspect.CO_NESTED)
    constants = list(map(_constant, code.co_consts))
    return [code.co_code.hex(), code.co_exceptiontable.hex(), names, counts, constants]


def _constant(value: object) -> object:
    if isinstance(value, CodeType):
        return code_parts(value)
    return sorted(map(ascii, value)) if isinstance(value, frozenset) else ascii(value)


def _source_of(module: ModuleType) -> str:
    known = _first_read.get(module.__name__)
    if not known or known[0] is not module.__spec__ or module.__spec__ is None:
        source = decode_source(Path(str(module.__file__)).read_bytes())
        known = _first_read[module.__name__] = module.__spec__, source
    return known[1]


@lru_cache(256)
def _statements(source: str) -> list[_Statement]:
    lines, found = source.split("\n"), []
    for node in ast.parse(source).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            continue
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        text = "\n".join(lines[first - 1 : node.end_lineno])
        found.append(_Statement(node, text, frozenset(_targets(node))))
    return found


def _targets(node: ast.AST) -> Iterator[str]:
    """Yield the names that a statement may define or change."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name
        case ast.alias():
            yield node.asname or node.name.partition(".")[0]
        case ast.Name():
            yield node.id
        case ast.Assign():
            yield from (name for target in node.targets for name in _targets(target))
        case ast.AnnAssign() | ast.AugAssign():
            yield from _targets(node.target)
        case _:
            yield from (name for child in ast.iter_child_nodes(node) for name in _targets(child))


def _import_of(node: ast.Import | ast.ImportFrom, name: str) -> str:
    """Return the part of an import that binds a name, so that its other names change no hash."""
    origin = f"{'.' * node.level}{node.module or ''}" if isinstance(node, ast.ImportFrom) else ""
    own = (alias for alias in node.names if next(_targets(alias)) in (name, _ANY_NAME))
    return " ".join([origin, *(f"{alias.name} {alias.asname}" for alias in own)])


def _imported(
    node: ast.stmt, name: str, module: ModuleType, root: ModuleType
) -> Iterator[tuple[ModuleType, str]]:
    """Yield the names in the user's other modules from which a statement takes this name."""
    if isinstance(node, _Definition):  # What a function imports may not be loaded yet.
        return
    for inner in ast.walk(node):
        if isinstance(inner, ast.ImportFrom):
            with suppress(ImportError):
                origin = resolve_name("." * inner.level + (inner.module or ""), module.__package__)
                if (other := sys.modules.get(origin)) and _is_followed(other, root):
                    for alias in inner.names:
                        if (alias.asname or alias.name) in (name, _ANY_NAME):
                            yield other, name if alias.name == _ANY_NAME else alias.name


def _used(node: ast.stmt, module: ModuleType, root: ModuleType) -> Iterator[tuple[ModuleType, str]]:
    """Yield the global names that a statement uses, and those that it reads as `module.name`."""
    for inner in ast.walk(node):
        if isinstance(inner, ast.Name):
            yield module, inner.id
        elif isinstance(inner, ast.Attribute):
            owner = _module_named(inner.value, module)
            if owner and _is_followed(owner, root):
                yield owner, inner.attr


def _module_named(node: ast.expr, module: ModuleType) -> ModuleType | None:
    found = None
    if isinstance(node, ast.Name):
        found = vars(module).get(node.id)
    elif isinstance(node, ast.Attribute) and (owner := _module_named(node.value, module)):
        found = vars(owner).get(node.attr)
    return found if isinstance(found, ModuleType) else None


def _is_followed(module: ModuleType, root: ModuleType) -> bool:
    """Return whether a module is in the same package as `root`, or else in the same project."""
    if not has_source(module):
        return False
    if module.__name__.partition(".")[0] == root.__name__.partition(".")[0]:
        return True
    return not is_library(module) and import_folder(module) == import_folder(root)


def import_folder(module: ModuleType) -> Path:
    """Return the folder that must be on Python's path for a module to be imported."""
    file = Path(str(module.__file__)).absolute()
    return file.parents[module.__name__.count(".") + (file.stem == "__init__")]


def _changes_since_import(node: ast.stmt, module: ModuleType, source: str) -> Iterator[str]:
    """Yield the running value of a function or a constant, if that is not what its source says.

    A program may have set another value, or the file may have been edited after it was imported.
    """
    codes, variables = _compiled(source)
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            running = vars(module).get(node.name)
            code = getattr(inspect.unwrap(running), "__code__", None) if running else None
            is_own = code and (code.co_name == node.name or not node.decorator_list)
            if code and is_own and (parts := repr(code_parts(code))) not in codes:
                yield parts
        case (
            ast.Assign(targets=[ast.Name(name)], value=ast.Constant(value))
            | ast.AnnAssign(target=ast.Name(name), value=ast.Constant(value))
        ):
            running = vars(module).get(name)
            is_constant = isinstance(running, str | int | float) and name not in variables
            if is_constant and running != value:
                yield ascii(running)


@lru_cache(256)
def _compiled(source: str) -> tuple[set[str], set[str]]:
    """Return the code of a module's functions, and the names that are not set just once."""
    constants = compile(source, "", "exec", dont_inherit=True).co_consts
    codes = {repr(code_parts(code)) for code in constants if isinstance(code, CodeType)}
    variables, assigned = set[str](), set[str]()
    for statement in _statements(source):
        declarations = (node for node in ast.walk(statement.node) if isinstance(node, ast.Global))
        variables |= {name for node in declarations for name in node.names}
        if not isinstance(statement.node, ast.Expr):
            variables |= assigned & statement.targets
            assigned |= statement.targets
    return codes, variables
