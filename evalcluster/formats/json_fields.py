"""This module finds a top-level field of the JSON object, or the Python dict, in a judge's reply.

Values are decoded one at a time, because judges wrap their JSON in prose and often write invalid
JSON, such as an unescaped quotation mark in their reasons.
"""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from evalcluster.formats.labels import normalize_label
from evalcluster.formats.parsing import Mark, is_reported, narrowed

# Judges put line breaks in strings. Integers stay text, since Python refuses very long ones.
_DECODER = json.JSONDecoder(strict=False, parse_int=str)
# This pattern finds a field's name up to its value, or a brace. `object` opens a JSON object, and
# `dict` opens one of Python's.
_TOKEN = re.compile(
    r""""(?P<name>[^"\n]{0,100})"\s*:\s*|(?P<object>\{(?=\s*"))|(?P<dict>\{(?=\s*'))|[{}]"""
)
_END_OF_FIELD = re.compile(r"""[ \t\r]*(?:[}\n]|$|,(?=\s*(?:["}]|//|$)))""")
_DECIMALS = re.compile(r"(?<=\d),\d{1,2}")
# A judge that repeats its instructions writes a choice of values, such as "A" or "B".
_ANOTHER_CHOICE = re.compile(r' ?(?:or|\||/) ?"')
_PYTHON_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[{}'"]""", re.DOTALL)
_BETWEEN_LIST_ITEMS = re.compile(r"[\s,]*")
# The parser's errors each take time in proportion to the reply's length, so their number is capped.
_MOST_BROKEN_VALUES = 100
_LONGEST_DICT = 100_000


class _Value(NamedTuple):
    """This is one value of the wanted field. Its mark is None if the value is invalid."""

    mark: Mark | None
    #: The values in one object, or in one list of objects, have the same number. It is 0 for a
    #: field that is in no object.
    group: int


def top_level_field(field: str, reply: str) -> Mark | None:
    """Return the value of a field in a judge's reply as a verdict label, or None.

    Nested objects are ignored, and so is an object that the judge reports from the response. Of the
    others, the last one with the field counts, even if its value is invalid. There is no label if
    that object has the field twice, or is one of a list of objects, and the values differ.
    """
    values = list(_values(narrowed(field).casefold(), narrowed(reply)))
    last_group = max((value.group for value in values), default=0)
    marks = [value.mark for value in values if value.group == last_group]
    agree = len({mark and normalize_label(mark.label[:200]) for mark in marks}) == 1
    return marks[-1] if agree else None


def _values(field: str, reply: str) -> Iterator[_Value]:
    position, broken, group, last_end, reported = 0, 0, 0, None, False
    depths = [0]  # For each open brace, this stack holds how many objects are open there.
    while token := _TOKEN.search(reply, position):
        start = position = token.end()
        if broken > _MOST_BROKEN_VALUES:
            yield _Value(None, group + 1)
            return
        if (token["object"] or token["dict"]) and not depths[-1]:
            gap = (last_end or 0, token.start())
            if not (last_end and _BETWEEN_LIST_ITEMS.fullmatch(reply, *gap)):
                group, reported = group + 1, is_reported(reply, token.start())
            last_end = None
        if token["dict"] and not depths[-1]:
            if parsed := _python_dict(reply, token.start()):
                fields, position = parsed
                last_end = position
                found = (label for name, label in fields if name.casefold() == field)
                yield from (_Value(Mark(label), group) for label in found if not reported)
                continue
            broken += 1
            depths.append(2)  # Nothing in a dict that cannot be parsed is known to be top-level.
        elif token[0] == "{":
            depths.append(depths[-1] + bool(token["object"] or token["dict"]))
        elif token[0] == "}":
            if len(depths) > 1 and depths.pop() and not depths[-1]:
                last_end = position
        else:
            wanted = depths[-1] <= 1 and token["name"].casefold() == field
            before = reply[max(token.start() - 40, 0) : token.start()].rpartition("\n")[2]
            if not depths[-1] and (not wanted or before.strip()):
                continue  # A quoted word and a colon in prose may introduce the object.
            try:
                mark, position = _json_value(reply, start)
            except (json.JSONDecodeError, RecursionError):
                mark, broken = None, broken + 1
            if wanted and not reported and not _ANOTHER_CHOICE.match(reply, position):
                yield _Value(mark, group if depths[-1] else 0)


def _json_value(reply: str, start: int) -> tuple[Mark | None, int]:
    """Return the JSON value at `start` as a verdict label, and the offset at which the value ends.

    The label is None if more text follows the value in its field. It has no position if it is a
    string with escape sequences, because the label then does not appear literally in the reply.
    """
    value, end = _DECODER.raw_decode(reply, start)
    if decimals := _DECIMALS.match(reply, end):
        end = decimals.end()
    source = reply[start:end]
    if not _END_OF_FIELD.match(reply, end):
        return None, end
    if not source.startswith('"'):
        return Mark(source, start), end
    return Mark(str(value), start + 1 if source[1:-1] == value else None), end


def _python_dict(reply: str, start: int) -> tuple[list[tuple[str, str]], int] | None:
    """Return the names and values of the Python dict at `start`, and its end, or None if invalid.

    The dict is parsed but never run. A value that is not a constant is returned as "".
    """
    depth = 0
    for token in _PYTHON_TOKEN.finditer(reply, start, start + _LONGEST_DICT):
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth or token[0] in ("'", '"'):
            break
    try:
        with warnings.catch_warnings(action="ignore"):  # Reasons may hold LaTeX's backslashes.
            tree = ast.parse(reply[start : token.end()].replace("\n", " "), mode="eval").body
        if not isinstance(tree, ast.Dict):
            return None
        return list(zip(map(_text, tree.keys), map(_text, tree.values), strict=True)), token.end()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _text(node: ast.expr | None) -> str:
    match node:
        case ast.Constant(value=value) | ast.Name(id=value):
            return str(value)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=value)):
            return f"-{value!s}"
    return ""
