"""This module fits names into a chart, by wrapping them and by cutting out the middle of long ones.

Widths are in points. They are estimated, since the browser's fonts may differ from Matplotlib's.
"""

import re
from collections.abc import Sequence
from itertools import accumulate

from rich.cells import cell_len

FONT_SIZE = 11
#: These are the widths of Helvetica's letters, rounded up, as shares of the font's size.
_WIDTHS = {
    **dict.fromkeys("ABCDEFGHJKLNOPQRSTUVXYZw&", 0.76),
    **dict.fromkeys("MWm%@\u2026", 1.0),
    **dict.fromkeys("Ifijlrt !'(),-./:;[]|", 0.33),
}
_USUAL_WIDTH, _WIDE_CHARACTER = 0.57, 1.02
#: A line may end after a space or one of these marks.
_PIECE = re.compile(r"[^ _/,=-]*[ _/,=-]+|[^ _/,=-]+")


def width_of(text: str) -> float:
    """Return the width of a text's longest line."""
    return max(sum(map(_letter_width, line)) for line in text.split("\n"))


def fitted(labels: Sequence[str], room: float, most_lines: int) -> list[str]:
    """Wrap each line of each label to the width `room`, and keep different labels distinct.

    A line that would take over `most_lines` lines has its middle cut out, since models' names tend
    to differ at their ends. If that would make two labels identical, both are shown whole.
    """

    def fit(label: str, most: int | None) -> str:
        lines = ("".join(c if c.isprintable() else " " for c in line) for line in label.split("\n"))
        return "\n".join(part for line in lines for part in _shortened(line, room, most))

    short = [fit(label, most_lines) for label in labels]
    return [
        text if short.count(text) == labels.count(label) else fit(label, None)
        for label, text in zip(labels, short, strict=True)
    ]


def _letter_width(letter: str) -> float:
    usual = _WIDE_CHARACTER if cell_len(letter) > 1 else _USUAL_WIDTH
    return FONT_SIZE * _WIDTHS.get(letter, usual)


def _shortened(line: str, room: float, most_lines: int | None) -> list[str]:
    lines = _wrapped(line, room)
    if most_lines is None or len(lines) <= most_lines:
        return lines
    if most_lines > 1:
        end = _start_of(line[::-1], room - width_of("\u2026"))[::-1]
        return [*lines[: most_lines - 1], f"\u2026{end}"]
    half = (room - width_of("\u2026")) / 2
    return [f"{_start_of(line, half)}\u2026{_start_of(line[::-1], half)[::-1]}"]


def _wrapped(line: str, room: float) -> list[str]:
    lines = [""]
    for piece in _PIECE.findall(line):
        if lines[-1] and width_of(lines[-1] + piece.rstrip()) > room:
            lines.append("")
        lines[-1] += piece
        while width_of(lines[-1].rstrip()) > room:
            start = _start_of(lines[-1], room)
            lines[-1:] = start, lines[-1][len(start) :]
    return [line.rstrip() for line in lines]


def _start_of(text: str, room: float) -> str:
    """Return the longest start of a text that fits in the width `room`."""
    return text[: sum(end <= room for end in accumulate(map(_letter_width, text)))]
