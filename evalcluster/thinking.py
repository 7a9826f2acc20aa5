"""The blocks in which reasoning models think aloud, which are never graded."""

#: What opens a block, and what ends it: most models', Mistral's, Gemma's and gpt-oss's.
THINKING_DELIMITERS = {
    "<think>": "</think>",
    "[THINK]": "[/THINK]",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}


def without_thinking(text: str) -> str:
    """What follows the last block; nothing if that block never ends."""
    for end in THINKING_DELIMITERS.values():
        text = text.rpartition(end)[2]
    return "" if any(start in text for start in THINKING_DELIMITERS) else text
