"""This module finds each verdict label's probability from a server's token log probabilities.

The tokens that a server lists do not always join up into the text of its reply. They may include
the model's thinking or its end token, lack their spaces, or split a multi-byte character. So the
tokens are aligned with the text by comparing only printable ASCII characters other than the space.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from evalcluster.calls import VerdictLabelProbs

_PRINTABLE = re.compile("[!-~]")
# Up to this much probability may be unlisted by the server, or be ambiguous between labels.
_NEGLIGIBLE = 0.01


class TokenProbs(NamedTuple):
    """This record holds a token that a server generated, and the likeliest tokens in its place."""

    text: str
    #: The options are the likeliest tokens at this position, including the written token, with
    #: their probabilities.
    options: Mapping[str, float]


def tokens_of(choice: dict[str, Any]) -> list[TokenProbs]:
    """Return each generated token with the probabilities of its likeliest alternatives.

    `choice` is an entry of `choices` in a response from `/chat/completions` or `/completions`.
    """
    given = choice.get("logprobs") or {}
    if "tokens" in given:
        columns = zip(given["tokens"], given["token_logprobs"], given["top_logprobs"], strict=True)
        places = [(text, log, list((top or {}).items())) for text, log, top in columns]
    else:
        places = [
            (t["token"], t["logprob"], [(o["token"], o["logprob"]) for o in _listed(t)])
            for t in given.get("content") or []
        ]
    return [_token(*place) for place in places]


def _listed(token: dict[str, Any]) -> list[dict[str, Any]]:
    return token.get("top_logprobs") or []


def _token(text: str, log: float, options: list[tuple[str, float]]) -> TokenProbs:
    """Return the TokenProbs of one generated token, by converting a server's log probabilities.

    `text` is the token and `log` is its log probability. `options` holds the text and log
    probability of each of the likeliest tokens at that position. Options with the same text have
    their probabilities summed, and the generated token is added if it is not among them.
    """
    probabilities: dict[str, float] = {}
    for option, option_log in options:
        probabilities[option] = probabilities.get(option, 0.0) + math.exp(option_log)
    probabilities.setdefault(text, math.exp(log))
    return TokenProbs(text, probabilities)


def find_label_probs(
    text: str, tokens: Sequence[TokenProbs], labels: Sequence[str]
) -> Iterator[VerdictLabelProbs]:
    """Yield the probabilities of all the verdict labels, wherever one appears in a reply's text.

    `tokens` are the reply's tokens, with their likeliest alternatives. A place is skipped if those
    alternatives are missing, or are too ambiguous to be assigned to labels.
    """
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
            yield VerdictLabelProbs(found.start(), shares)


def _label_probabilities(
    tokens: Sequence[TokenProbs], at: int, before: str, labels: Sequence[str]
) -> tuple[float, ...] | None:
    """Return the probability that each of `labels` had where a reply's verdict label was written.

    The written label starts in `tokens[at]`, and `before` is the part of that token's text that
    precedes it. The probabilities come from the alternatives that the server listed for the token.

    Return None if the written token was not near certain but no alternatives are listed. Also
    return None if too much probability falls on alternatives that fit more than one label. For
    example, an alternative "1" may be the label 1 or the start of 10, and the server does not say
    what would have followed it.
    """
    options = tokens[at].options
    if len(options) < 2 and sum(options.values()) < 1 - _NEGLIGIBLE:
        return None
    written = {_printable(option).removeprefix(before) for option in options}
    shares, unclear = dict.fromkeys(labels, 0.0), 0.0
    for start, ended, probability in _label_beginnings(tokens, at, before, labels):
        whole = [label for label in labels if re.match(rf"{re.escape(label)}(?!\w)", start)]
        # A longer label that is listed here as one token would not have been written in pieces.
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
    """Yield the texts that the model might have written where a verdict label starts.

    Each result is (text, whether the text is known to end there, probability), and comes from one
    of the candidates for `tokens[at]`. `before` is the part of that token that precedes the label.

    If the token that was really generated could begin several labels, as "1" begins 1 and 10, it is
    extended by each candidate for the next token. `so_far` carries the text through that recursion.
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
