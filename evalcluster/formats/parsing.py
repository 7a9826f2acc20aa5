"""This module finds the verdict label in a judge's reply.

Its regular expressions use bounded quantifiers such as `{0,40}` in place of `*` and `+`, so that
parsing takes time linear in the reply's length.
"""

import re
from collections import deque
from typing import NamedTuple

NUMBER = r"\d{1,3}(?:\.\d{1,3})?"

# This pattern matches anything in double brackets, except a nested list in code. If the last match
# is not a verdict label, no earlier match stands in for it.
_BRACKETED = re.compile(r"""\[\[(?!-?\d{1,9}, |["'])([^\[\]\n]{1,40})\]\]""")
_ONE = r"\[\[[\w<>=]{1,20}\]\]"
_JOINT = r"(?:,? or|,? and|/|,|(?: \(\w{1,9}\))? to| over| ?>|[a-z ]{0,20} than)"
_MENTIONS = [
    # These patterns match a judge that repeats its instructions.
    rf'{_ONE}"? {{1,3}}if (?:it is Response|assistant|so|not|neither)\b',
    rf'better, and "?{_ONE}"? for a tie',
    rf'[Ff]or example[:,]? "?(?:Rating: )?{_ONE}',
    # These match different labels in a list, a range or a comparison, where the choice is unclear.
    rf"({_ONE})(?: {{0,3}}{_JOINT} {{0,3}}(?!\1){_ONE}){{1,20}}",
    rf"(?:out of|, not|instead of) {{1,3}}{_ONE}",
]
_MENTION = re.compile("|".join(_MENTIONS))
_BARE = re.compile(r"[\s\[]{0,40}([^\n\[\]]{1,40}?)[\s.\]]{0,40}")


class Mark(NamedTuple):
    """A mark is a verdict label that a parser found in a judge's reply, with its position there."""

    label: str
    #: The position is where the label starts in the reply. It is None if the label was inferred
    #: rather than written.
    position: int | None = None


def last_match(pattern: re.Pattern[str], reply: str) -> Mark | None:
    """Return capture group 1 of the pattern's last match in a judge's reply, or None.

    The last match is used because a judge may change its verdict in the course of a reply.
    """
    found = deque(pattern.finditer(reply), maxlen=1)
    return Mark(found[0][1], found[0].start(1)) if found else None


def mask_matches(pattern: re.Pattern[str], reply: str) -> str:
    """Return the reply with each match of a pattern overwritten by as many "~" characters.

    Later searches then skip that text, and the offsets that they find are valid in the original.
    """
    return pattern.sub(lambda match: "~" * len(match[0]), reply)


def whole_reply_label(reply: str) -> Mark | None:
    """Return the whole reply as a verdict label, if it is one short line."""
    match = _BARE.fullmatch(reply)
    return match and Mark(match[1], match.start(1))


def own_line_label(reply: str) -> Mark | None:
    """Return a verdict label that stands alone on the reply's first or last line, or else None.

    The first line is used if it is just a number or "tie". Otherwise the last line is used, if it
    is short enough to be a label.
    """
    first, _, _ = reply.lstrip().partition("\n")
    if re.fullmatch(rf"{NUMBER}|[Tt]ie", first.strip()):
        return Mark(first.strip(), len(reply) - len(reply.lstrip()))
    start = reply.rstrip().rfind("\n") + 1
    mark = whole_reply_label(reply[start:])
    return mark and Mark(mark.label, start + (mark.position or 0))


def bracketed_label(reply: str) -> Mark | None:
    """Return the reply's last verdict label in double brackets, such as the `A` in `[[A]]`.

    Labels that the judge merely mentions, as in "[[A]] or [[B]]", are skipped. If none is left, a
    reply of one short line is itself taken as the label, and any other reply gives None.
    """
    return last_match(_BRACKETED, mask_matches(_MENTION, reply)) or whole_reply_label(reply)
