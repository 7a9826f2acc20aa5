"""Label probabilities from a server's log probabilities, at each place where it wrote a label.

A server's tokens do not always add up to its text: they may include its thinking or its end
token, lose their spaces, or split a character. Printable ASCII survives all that, so tokens
and text are matched on it alone.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from evalcluster.calls import LabelProbs

_PRINTABLE = re.compile("[!-~]")
# Of a probability that cannot be put down to one label, or that the server does not list.
_NEGLIGIBLE = 0.01


class TokenProbs(NamedTuple):
    text: str
    #: The probabilities of the likeliest tokens at this place, this one included.
    options: Mapping[str, float]


def find_label_probs(
    text: str, tokens: Sequence[TokenProbs], labels: Sequence[str]
) -> Iterator[LabelProbs]:
    pieces = [_printable(token.text) for token in tokens]
    offset = "".join(pieces).rfind(_printable(text))
    if offset < 0 or any(_printable(label) != label for label in labels):
        return
    ends = list(accumulate(map(len, pieces)))
    ranks = {found.start(): offset + n for n, found in enumerate(_PRINTABLE.finditer(text))}
    any_label = "|".join(map(re.escape, labels))
    for found in re.finditer(rf"(?<![0-9A-Za-z])(?:{any_label})(?![0-9A-Za-z])", text):
        rank = ranks[found.start()]
        at = bisect_right(ends, rank)
        before = pieces[at][: rank - ends[at] + len(pieces[at])]
        if shares := _label_probabilities(tokens, at, before, labels):
            yield LabelProbs(found.start(), shares)


def _label_probabilities(
    tokens: Sequence[TokenProbs], at: int, before: str, labels: Sequence[str]
) -> tuple[float, ...] | None:
    """None if the server does not say enough: a "1" that it did not write may begin a "10"."""
    options = tokens[at].options
    if len(options) < 2 and sum(options.values()) < 1 - _NEGLIGIBLE:
        return None
    written = {_printable(option).removeprefix(before) for option in options}
    shares, unclear = dict.fromkeys(labels, 0.0), 0.0
    for start, ended, probability in _label_beginnings(tokens, at, before, labels):
        whole = [label for label in labels if re.match(rf"{re.escape(label)}(?!\w)", start)]
        # A longer label that is one token here would not have been begun piecemeal.
        begun = [x for x in labels if x.startswith(start) and x != start and x not in written]
        meant = whole + ([] if ended or not start else begun)
        if len(meant) == 1:
            shares[meant[0]] += probability
        elif meant:
            unclear += probability
    return tuple(shares.values()) if unclear < _NEGLIGIBLE else None


def _label_beginnings(
    tokens: Sequence[TokenProbs], at: int, before: str, labels: Sequence[str], so_far: str = ""
) -> Iterator[tuple[str, bool, float]]:
    """How the label might have begun, whether a space ended it there, and how likely that was.

    The written path is followed for as long as it could be more than one label.
    """
    for option, probability in tokens[at].options.items():
        if so_far and option[:1].isspace():
            yield so_far, True, probability
        elif _printable(option).startswith(before):
            start = so_far + _printable(option).removeprefix(before)
            open_ended = start and sum(label.startswith(start) for label in labels) > 1
            if option == tokens[at].text and open_ended and start != so_far:
                if at + 1 == len(tokens):
                    yield start, True, probability
                    continue
                for longer, ended, then in _label_beginnings(tokens, at + 1, "", labels, start):
                    yield longer, ended, probability * then
            else:
                yield start, option[-1:].isspace() or start == so_far, probability


def _printable(text: str) -> str:
    return "".join(_PRINTABLE.findall(text))
