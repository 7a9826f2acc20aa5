"""These rules stand in for LLM judges, so that the tutorial needs no key and no GPU."""

import re

_NUMBER = re.compile(r"\d+")
_TOPIC = re.compile("return|warranty|shipping|arrive|refund|cancel|discount|repair")


def numbers_match(response: str, context: str) -> bool:
    """Pass a response whose numbers are all in the passage."""
    return set(_NUMBER.findall(response)) <= set(_NUMBER.findall(context))


def grounded(response: str, context: str) -> bool:
    """Pass a response if its numbers match and its long sentences share the passage's words."""
    sentences = map(_words, re.split(r"[.!?]", response))
    shared = (len(words & _words(context)) / len(words) for words in sentences if len(words) > 5)
    return numbers_match(response, context) and min(shared, default=1) >= 0.3


def on_topic(prompt: str, response: str) -> bool:
    """Pass a response that names the topic of the question."""
    return not set(_TOPIC.findall(prompt)).isdisjoint(_TOPIC.findall(response))


def detailed(response: str) -> bool:
    """Pass a response that is long enough to look like an answer."""
    return len(response) > 45


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
