"""This module strips a reasoning model's thinking, such as <think>...</think>, from its replies.

Only the text after the thinking is graded or parsed for a verdict.
"""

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
