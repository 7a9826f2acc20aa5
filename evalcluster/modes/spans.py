"""Where an item's parts stand in a prompt.

They are marked before the prompt is written, and never searched for in it, since an answer is
usually in its passage too.
"""

import dataclasses
import re
from collections.abc import Callable

from evalcluster.calls import SPANS, Attend, Message, PromptSpan
from evalcluster.items import Item
from evalcluster.keys import digest

#: From an item and an answer to it, to a conversation.
Write = Callable[[Item, str], tuple[Message, ...]]


def attend(write: Write, item: Item, answer: str, lead: str = "") -> Attend | None:
    """None if the prompt does not show each part as it is, so that the marks would change it."""
    key, parts = digest(item.context, item.prompt, answer), (item.context, item.prompt, answer)
    context, question, candidate = (
        text and f"<{key}{n}{text}{key}>" for n, text in enumerate(parts)
    )
    marked = dataclasses.replace(item, context=context, prompt=question)
    pieces = re.split(f"<{key}(\\d)(.*?){key}>", write(marked, candidate)[-1].content, flags=re.S)
    text, spans = pieces[0], []
    for number, part, after in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        spans.append(PromptSpan(SPANS[-3:][int(number)], len(text), len(text) + len(part)))
        text += part + after
    messages = write(item, answer)
    return Attend(messages, tuple(spans), lead) if text == messages[-1].content else None
