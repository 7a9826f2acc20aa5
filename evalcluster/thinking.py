"""This module removes the blocks in which reasoning models think aloud, which are never graded."""

#: This mapping gives the text that ends a thinking block for each text that opens one. The entries
#: are for most models, Mistral, Gemma and gpt-oss, in that order.
THINKING_DELIMITERS = {
    "<think>": "</think>",
    "[THINK]": "[/THINK]",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}


def without_thinking(text: str) -> str:
    """Return the text after the last thinking block, or "" if that block never ends."""
    for end in THINKING_DELIMITERS.values():
        text = text.rpartition(end)[2]
    return "" if any(start in text for start in THINKING_DELIMITERS) else text
