"""This module follows a dotted path, such as "answers.0.text", into a row's nested values."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from evalcluster.benchmarks.table.values import as_text, by_normalized_name, decoded, normalize_name

MISSING = object()

# Other tools' logs list their metrics and questions as objects with a name in one of these fields.
_NAME_FIELDS = ("name", "from_name", "assessment_name", "key")
_MOST_SUGGESTED_STEPS = 4


class EachOf(list[Any]):
    """This list holds what a path leads to in each element of a list that it passed through."""


def find(values: dict[str, Any], path: str) -> Any:
    """Return the value that a column's name or a dotted path leads to in a row, or `MISSING`.

    A field's own name may have dots, and a text that holds JSON is entered like the value itself.
    In a list, a step is an index, or a field of every element, or the name of one element.
    """
    if (name := normalize_name(path)) in values:
        return values[name]
    return _follow(values, path.split(".")) if "." in path else MISSING


def paths_in(value: Any, steps: int = _MOST_SUGGESTED_STEPS) -> Iterator[tuple[str, Any]]:
    """Yield the path of each field within an object, with its value. Lists are not entered."""
    if steps and isinstance(value, dict):
        for name, inner in value.items():
            yield str(name), inner
            yield from ((f"{name}.{path}", found) for path, found in paths_in(inner, steps - 1))


def _follow(value: Any, steps: list[str]) -> Any:
    if not steps:
        return value
    value = decoded(value)
    if isinstance(value, list):
        return _follow_in_list(value, steps)
    if isinstance(value, dict):
        fields = by_normalized_name(value.items())
        for taken in range(len(steps), 0, -1):
            inner = fields.get(normalize_name(".".join(steps[:taken])), MISSING)
            if inner is not MISSING and (found := _follow(inner, steps[taken:])) is not MISSING:
                return found
    return MISSING


def _follow_in_list(elements: list[Any], steps: list[str]) -> Any:
    step, *rest = steps
    if step.removeprefix("-").isdecimal():
        with suppress(IndexError):
            return _follow(elements[int(step)], rest)
        return MISSING
    # Label Studio keeps an annotation that its author skipped, with whatever was ticked by then.
    elements = [e for e in elements if not (isinstance(e, dict) and e.get("was_cancelled") is True)]
    found = [_follow(element, steps) for element in elements]
    if all(one is MISSING for one in found):  # That holds for an empty list too.
        found = [_follow(one, rest) for one in elements if _is_named(one, normalize_name(step))]
        if len(found) < 2:
            return found[0] if found else MISSING
    return EachOf(None if one is MISSING else one for one in found)


def _is_named(element: Any, name: str) -> bool:
    names = map(element.get, _NAME_FIELDS) if isinstance(element, dict) else ()
    return any(normalize_name(as_text(own)) == name for own in names)
