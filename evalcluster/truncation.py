"""This module notices that a server has shortened a prompt without saying so, as Ollama does.

The server's tokenizer is unknown. But hardly any tokenizer joins two words into one token, so a
server that counts fewer tokens than the prompt has words cannot have read all of it.
"""

import re
from dataclasses import replace

from evalcluster.calls import Reply, Request, Status, budget_of, characters_in

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# A word is up to 3 Chinese, Japanese or Korean characters, 4 digits, or 12 other letters.
_WORD = re.compile(rf"[{_CJK}]{{1,3}}|[0-9]{{1,4}}|[^\s!-@\[-`{{-~{_CJK}]{{1,12}}")
_REPEATS = re.compile(r"(.)\1{3,}")
# A prompt is taken to be whole unless the count falls short by this share and this many tokens.
_MARGIN, _FEWEST_MISSING = 0.1, 400


def fewest_tokens(text: str) -> int:
    """Return a number of tokens that a text has at least, in any usual tokenizer."""
    return len(_WORD.findall(_REPEATS.sub(r"\1", text)))


def unless_truncated(request: Request, reply: Reply, uncounted: int = 0) -> Reply:
    """Return the reply, or a `too_long` one in its place if the server read part of the prompt.

    `uncounted` is the number of cached tokens that the server left out of the prompt's count.
    """
    read = (reply.prompt_tokens or 0) + uncounted
    if not reply.prompt_tokens or characters_in(request) < read + _FEWEST_MISSING:
        return reply
    fewest = sum(fewest_tokens(text) for _, text in request.messages)
    if fewest - read < max(_MARGIN * fewest, _FEWEST_MISSING):
        return reply
    return replace(
        reply,
        status=Status.TOO_LONG,
        text="",
        spots=(),
        window=0,
        reply_tokens=budget_of(request) if reply.reply_tokens is None else reply.reply_tokens,
        error=f"The server read only {read:,} tokens of a prompt that has over {fewest:,}.",
    )
