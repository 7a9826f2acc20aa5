"""This module reads from a function's signature which fields and columns it is to be given."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from evalcluster.errors import UsageError

ONE_RESPONSE, TWO_RESPONSES = ("response",), ("response_a", "response_b")
#: A parameter with one of these names gets that part of the item. Any other names a column.
FIELDS = ("prompt", "question", "context", "reference", "rubric", *ONE_RESPONSE, *TWO_RESPONSES)
_LABELS = ("label", "labels", "chosen", "rejected")


@dataclass(frozen=True)
class FunctionSignature:
    """A function signature lists the parameters that a judge's function is given, by keyword."""

    names: tuple[str, ...]
    #: These parameters have no default. The others keep theirs where the data has no value.
    required: frozenset[str]

    @classmethod
    def of(cls, function: Callable[..., Any], path: str) -> Self:
        """Return the signature of the function at `path`, or refuse one that cannot be a judge."""
        try:
            parameters = inspect.signature(function).parameters.values()
        except (TypeError, ValueError):
            raise UsageError(
                f"{path} has no signature. Call it from a function of yours."
            ) from None
        bound = function.keywords if isinstance(function, functools.partial) else {}
        names, required = [], set()
        for parameter in parameters:
            name, is_required = parameter.name, parameter.default is parameter.empty
            if parameter.kind is parameter.POSITIONAL_ONLY and is_required:
                raise UsageError(f"{path} must take {name} by keyword. Remove the / after it.")
            by_keyword = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if by_keyword and name not in bound:
                names.append(name)
                required |= {name} if is_required else set()
        if label := next((name for name in names if name.lower() in _LABELS), None):
            raise UsageError(
                f"{path} takes {label}, and a judge is never given a label. Remove it."
            )
        signature = cls(tuple(names), frozenset(required))
        if not (signature.takes(ONE_RESPONSE) or signature.takes(TWO_RESPONSES)):
            raise UsageError(
                f"{path} must have the parameter response, or else response_a and response_b. It "
                "is given only what it names, and nothing through **kwargs."
            )
        return signature

    @property
    def columns(self) -> tuple[str, ...]:
        """Return the parameters that stand for columns of the user's file."""
        return tuple(name for name in self.names if name not in FIELDS)

    def takes(self, responses: tuple[str, ...]) -> bool:
        """Return whether the function can be called with these parameters for its responses."""
        needed = self.required.intersection((*ONE_RESPONSE, *TWO_RESPONSES))
        return needed <= set(responses) <= set(self.names)


def is_async(function: Callable[..., Any]) -> bool:
    """Return whether a function, a partial of one or a callable object is an `async def`."""
    while isinstance(function, functools.partial):
        function = function.func
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
