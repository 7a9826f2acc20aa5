"""Finding the label in a reply. Every repeat in a pattern is bounded, so time stays linear."""

import re
from collections import deque
from typing import NamedTuple

NUMBER = r"\d{1,3}(?:\.\d{1,3})?"

# Anything in double brackets but a list in code. If it is no label, no earlier one stands in.
_BRACKETED = re.compile(r"""\[\[(?!-?\d{1,9}, |["'])([^\[\]\n]{1,40})\]\]""")
_ONE = r"\[\[[\w<>=]{1,20}\]\]"
_JOINT = r"(?:,? or|,? and|/|,|(?: \(\w{1,9}\))? to| over| ?>|[a-z ]{0,20} than)"
_MENTIONS = [
    # The instructions, repeated.
    rf'{_ONE}"? {{1,3}}if (?:it is Response|assistant|so|not|neither)\b',
    rf'better, and "?{_ONE}"? for a tie',
    rf'[Ff]or example[:,]? "?(?:Rating: )?{_ONE}',
    # Different labels in a list, a range or a comparison, of which we cannot tell the chosen.
    rf"({_ONE})(?: {{0,3}}{_JOINT} {{0,3}}(?!\1){_ONE}){{1,20}}",
    rf"(?:out of|, not|instead of) {{1,3}}{_ONE}",
]
_MENTION = re.compile("|".join(_MENTIONS))
_BARE = re.compile(r"[\s\[]{0,40}([^\n\[\]]{1,40}?)[\s.\]]{0,40}")


class Mark(NamedTuple):
    label: str
    #: Where it starts in the reply. None if it was worked out, and not written.
    position: int | None = None


def last_match(pattern: re.Pattern[str], reply: str) -> Mark | None:
    """The first group of the last match. A judge may change its mind, so only that one counts."""
    found = deque(pattern.finditer(reply), maxlen=1)
    return Mark(found[0][1], found[0].start(1)) if found else None


def mask_matches(pattern: re.Pattern[str], reply: str) -> str:
    """Without what matches, and with everything else where it was."""
    return pattern.sub(lambda match: "~" * len(match[0]), reply)


def whole_reply_label(reply: str) -> Mark | None:
    """A label that is the whole reply."""
    match = _BARE.fullmatch(reply)
    return match and Mark(match[1], match.start(1))


def own_line_label(reply: str) -> Mark | None:
    """The first line, if that is a bare number or a tie; else the last line."""
    first, _, _ = reply.lstrip().partition("\n")
    if re.fullmatch(rf"{NUMBER}|[Tt]ie", first.strip()):
        return Mark(first.strip(), len(reply) - len(reply.lstrip()))
    start = reply.rstrip().rfind("\n") + 1
    mark = whole_reply_label(reply[start:])
    return mark and Mark(mark.label, start + (mark.position or 0))


def bracketed_label(reply: str) -> Mark | None:
    return last_match(_BRACKETED, mask_matches(_MENTION, reply)) or whole_reply_label(reply)
