"""This module finds the verdict label in a judge's reply.

Its regular expressions use bounded quantifiers such as `{0,40}` in place of `*` and `+`, so that
parsing takes time linear in the reply's length.
"""

import json
import re
from collections import deque
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from evalcluster.formats.stance import is_asserted, is_declared, is_denied
from evalcluster.thinking import THINKING_DELIMITERS, without_thinking

NUMBER = r"\d{1,3}(?:\.\d{1,20})?"
#: With one of these verbs, a judge reports what the response or the rubric says.
REPORTING_VERB = (
    r"\b(?:says|said|prints|printed|writes|wrote|claims|contains|includes|states|outputs|returns"
    r"|demands|requests|asks for|(?:ends|begins|starts) with)(?: only| just)?"
)
# This pattern matches at the end of the text that introduces a quotation.
_REPORTS = re.compile(rf"""{REPORTING_VERB}[:,]?\s{{1,3}}["'\u201c]?(?:\w{{1,9}}: {{1,3}})?\Z""")

# Chinese and Japanese judges write wide digits and punctuation. A wide quotation mark or backslash
# stays, since its narrow form would break a JSON string.
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F) if wide not in (0xFF02, 0xFF3C)}
_NARROW |= {ord(wide): ord(ascii) for wide, ascii in zip("\u3010\u3011\u3000", "[] ", strict=True)}

# This pattern matches anything in double brackets, except a nested list in code. If the last match
# is not a verdict label, no earlier match stands in for it.
_BRACKETED = re.compile(
    r"""\[\[(?!-?\d{1,9}, |["']|(?:(?<== \[\[)|(?<=[=(]\[\[))\d{1,9},)([^\[\]\n]{1,40})\]\]"""
)
_ONE = r"\[\[[\w<>=.]{1,20}\]\]"
_STEP = r"\[\[[\d.]{1,5}\]\]"
_JOINT = r"(?:,? or|,? and|/|,|(?: \(\w{1,9}\))? to| over| ?>|[a-z ]{0,20} than|[-\u2013])"
_GLOSS = r"[^\[\n]{1,200}\n{0,2}[ -]{0,4}"
_MENTIONS = [
    # These patterns match a judge that repeats its instructions.
    rf'{_ONE}"? {{1,3}}if (?:it is Response|assistant|so|not|neither)\b',
    rf'better, and "?{_ONE}"? for a tie',
    rf'[Ff]or example[:,]? "?(?:Rating: )?{_ONE}',
    # These match different labels in a list, a range or a comparison, where the choice is unclear.
    rf"({_ONE})(?: {{0,3}}{_JOINT} {{0,3}}(?!\1){_ONE}){{1,20}}",
    rf"(?:out of|(?:, |\()not|instead of) {{1,3}}{_ONE}",
    # These match a legend, which explains several labels in the same words, or one end of a scale.
    rf"(?P<step>{_STEP})(?P<verb> is | for | if |: | - )"
    rf"(?:{_GLOSS}(?!(?P=step)){_STEP}(?P=verb)){{1,20}}",
    rf"(?P<one>{_ONE})(?P<means> means | being | ?= ?)"
    rf"(?:{_GLOSS}(?!(?P=one)){_ONE}(?P=means)){{1,20}}",
    rf"(?:where|with) {_ONE} (?:being|means|meaning|=)|where {_STEP} is",
    rf"(?<!: ){_STEP} (?:is|being|means|=) (?:the )?"
    r"(?:best|worst|highest|lowest|maximum|minimum)(?! (?!possible|and)\w)",
    rf"(?:maximum|minimum|(?:highest|lowest|best) possible)(?: score| rating)? (?:of|is) {_STEP}",
]
_MENTION = re.compile("|".join(_MENTIONS))
# A mention starts at most this far before its first label, so the text before that is not searched.
_LONGEST_LEAD = 40
_MAXIMUM = re.compile(
    r"\]\][ (]{0,4}(?:points? |stars? )?(?:/|(?:out )?of(?: a possible)?"
    r"|on a (?:scale (?:of|from) )?\d ?(?:to|-)) {0,3}(?:\[\[)?(\d{1,3})"
)
_BARE = re.compile(r"[\s\[]{0,40}([^\n\[\]]{1,40}?)[\s.\]]{0,40}")

_DELIMITER = "|".join(map(re.escape, [*THINKING_DELIMITERS, *THINKING_DELIMITERS.values()]))
_NAMED_DELIMITER = re.compile(
    rf"""(?<=["'`])(?:{_DELIMITER})(?=["'`])|(?:{_DELIMITER})(?= (?:tag|token|marker)s?\b)"""
)
_FENCE = re.compile(r"\A```\w{0,9}|```\Z")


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


def narrowed(reply: str) -> str:
    """Return the reply with wide digits and punctuation made narrow, each in its own place."""
    return reply if reply.isascii() else reply.translate(_NARROW)


def without_emphasis(reply: str) -> str:
    """Return the reply with a space in place of each of Markdown's marks for emphasis and code."""
    return reply.replace("*", " ").replace("`", " ")


def spoken_part(reply: str) -> str:
    """Return the end of a reply, after the judge's thinking, or "" if that never ends.

    A judge may quote a tag such as </think> from the response. The tag is then mere text if it is
    in quotation marks, is called a tag, or is inside the JSON object that is the judge's answer.
    """
    if without_thinking(reply) == reply:
        return reply
    for answer in (reply, *(reply.partition(end)[2] for end in THINKING_DELIMITERS.values())):
        with suppress(ValueError, RecursionError):
            if isinstance(json.loads(_FENCE.sub("", answer.strip()), strict=False), dict):
                return answer
    spoken = without_thinking(mask_matches(_NAMED_DELIMITER, reply))
    return reply[len(reply) - len(spoken) :]


def is_reported(reply: str, start: int) -> bool:
    """Return whether the text at `start` follows words such as "The response says"."""
    return bool(_REPORTS.search(reply, max(start - 40, 0), start))


def is_doubtful(reply: str, mark: Mark) -> bool:
    """Return whether a label in double brackets may be a quotation, or a list such as [[1,2]]."""
    start = (mark.position or 0) - len("[[")
    before = reply[max(start - 200, 0) : max(start, 0)].rpartition("\n")[2]
    is_quoted = before.count('"') % 2 or before.rfind("\u201c") > before.rfind("\u201d")
    return bool(is_quoted) or before.endswith("'") or before.startswith("> ") or "," in mark.label


def whole_reply_label(reply: str) -> Mark | None:
    """Return the whole reply as a verdict label, if it is one short line."""
    match = _BARE.fullmatch(reply)
    return match and Mark(match[1], match.start(1))


def own_line_label(reply: str) -> Mark | None:
    """Return a verdict label that stands alone on the reply's first or last line, or else None.

    The first line is used if it is just a number or "tie". Otherwise the last line is used, if it
    is short enough to be a label.
    """
    reply = narrowed(reply)
    first, _, _ = reply.lstrip().partition("\n")
    if re.fullmatch(rf"{NUMBER}|\d{{1,2}},\d|[Tt]ie", first.strip()):
        return Mark(first.strip(), len(reply) - len(reply.lstrip()))
    start = reply.rstrip().rfind("\n") + 1
    mark = whole_reply_label(reply[start:])
    return mark and Mark(mark.label, start + (mark.position or 0))


def bracketed_label(reply: str) -> Mark | None:
    """Return the reply's last verdict label in double brackets, such as the `A` in `[[A]]`.

    Labels that the judge merely mentions or reports, as in "[[A]] or [[B]]", are skipped. The
    mark's label is empty if the reply is ambiguous. It is so if the judge does not assert its last
    label, or if that differs from an earlier one and is doubtful or not declared as the verdict.
    """
    reply = narrowed(reply)
    if (first := reply.find("[[")) < 0:
        return None
    start = max(first - _LONGEST_LEAD, 0)
    masked = reply[:start] + mask_matches(_MENTION, reply[start:])
    own = [x for x in _BRACKETED.finditer(masked, first) if not is_reported(reply, x.start())]
    if not own:
        return None
    sure = [x for x in own if not is_doubtful(reply, Mark(x[1], x.start(1)))] or own[-1:]
    last = sure[-1]
    if own[-1][1].strip() != last[1].strip():
        return Mark("")
    same = list(takewhile(lambda x: x[1].strip() == last[1].strip(), reversed(sure)))
    is_meant = not is_denied(masked, last.start()) and any(
        is_asserted(masked, *span) and (len(same) == len(sure) or is_declared(masked, *span))
        for span in (last.span(), same[-1].span())
    )
    return Mark(own[-1][1], own[-1].start(1)) if is_meant else Mark("")


def with_maximum(reply: str, mark: Mark, usual: float) -> Mark:
    """Return the mark of "[[4]]/5" with the label "4/5", unless 5 is the `usual` maximum."""
    end = (mark.position or 0) + len(mark.label)
    found = _MAXIMUM.match(narrowed(reply[end : end + 60]))
    is_other = found and float(found[1]) != usual and "/" not in mark.label
    return Mark(f"{mark.label.strip()}/{found[1]}", mark.position) if found and is_other else mark
