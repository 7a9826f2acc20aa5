"""This module reads a table's prompts and responses, which may be plain text or conversations.

A conversation is joined into one text for judges that read a prompt. It is also kept as separate
messages, which is the form that reward models read.
"""

from collections.abc import Collection
from itertools import chain
from os.path import commonprefix
from typing import Any, NamedTuple

from evalcluster.benchmarks.table.columns import MappedRow
from evalcluster.benchmarks.table.messages import (
    TOOL_CALL,
    Conversation,
    MessageReader,
    listed_messages,
    transcript_messages,
)
from evalcluster.benchmarks.table.paths import EachOf
from evalcluster.benchmarks.table.values import as_text, listed_texts, parse_list
from evalcluster.calls import Message
from evalcluster.errors import UsageError

_OPENINGS = tuple(f"[{{{q}{key}{q}" for key in ("role", "content") for q in "'\"")
_LAST_TURN = "\n\n(A response goes on for several turns. Judge its last one.)"
_EVERY_TURN = "\n\n(A response is the rest of the conversation. Judge all that the assistant does.)"


class ItemTexts(NamedTuple):
    """Item texts are the prompt and the responses of one row, as a judge will see them."""

    prompt: str
    responses: tuple[str, ...]
    #: Each response has its whole conversation here. The tuple is empty if every conversation is
    #: just the prompt and the response.
    dialogues: tuple[Conversation, ...]
    #: The row has parts of these types, such as "image", which a judge is not shown.
    not_shown: Collection[str]
    #: This flag says that the row is judged whole only because the assistant does not speak last.
    is_unfinished: bool = False


def response_texts(record: MappedRow) -> ItemTexts:
    """Return a row's prompt and responses as the texts that a judge will see.

    A response may be stored as a whole conversation, whether or not the table also has a prompt
    column. The messages before what is judged are then returned as the prompt.
    """
    mapping = record.mapping
    reader = MessageReader(mapping.table.has_padded_fields)
    if not mapping.has_texts:
        turns = _read(reader, record, "prompt", "user") if "prompt" in mapping.columns else ()
        blanks = ("", "") if mapping.shape == "pairs" else ("",)
        return ItemTexts(_transcript(turns, int(len(turns) == 1)), blanks, (), ())
    if mapping.holds_turn_lists:
        dialogues = [_from_turn_lists(record, field) for field in mapping.response_fields]
    else:
        opening = _read(reader, record, "prompt", "user") if "prompt" in mapping.columns else ()
        dialogues = [_dialogue(reader, record, f, opening) for f in mapping.response_fields]
    is_whole = mapping.holds_turn_lists or "conversation" in mapping.form
    is_unfinished = not is_whole and any(turns[-1].role != "assistant" for turns in dialogues)
    is_whole |= is_unfinished
    start = _first_reply if is_whole else _last_reply
    shared = len(commonprefix([turns[: start(turns)] for turns in dialogues]))  # noqa: RUF071
    if not shared:
        with record.locate_errors(mapping.columns[mapping.form[-1]]):
            raise ValueError("the two conversations do not open with the same message")
    responses = tuple(_transcript(turns[shared:], named=1) for turns in dialogues)
    prompt = _transcript(dialogues[0][:shared], named=int(shared == 1))
    if any(shared < (len(turns) - 1 if is_whole else start(turns)) for turns in dialogues):
        prompt += _EVERY_TURN if is_whole else _LAST_TURN
    plain = all(len(turns) == 2 for turns in dialogues)
    kept = () if plain else tuple(dialogues)
    return ItemTexts(prompt, responses, kept, reader.not_shown.keys(), is_unfinished)


def question_texts(record: MappedRow) -> ItemTexts:
    """Return the texts of a question-answering row: the question as a prompt, and no responses."""
    reader = MessageReader(record.mapping.table.has_padded_fields)
    turns = _read(reader, record, "question", "user")
    return ItemTexts(_transcript(turns, int(len(turns) == 1)), (), (), reader.not_shown.keys())


def _dialogue(
    reader: MessageReader, record: MappedRow, field: str, opening: Conversation
) -> Conversation:
    """Return the whole conversation that a response belongs to, from the prompt's first message."""
    turns = _read(reader, record, field, "assistant")
    if turns[0].role not in ("assistant", "tool") and not _repeats_prompt(turns, opening):
        if not record.mapping.holds_conversations(field):  # This one reply happens to be a chat.
            return (*opening, Message("assistant", as_text(record.field(field))))
        raise UsageError(
            f"{record.location(record.mapping.columns[field])}: the conversation does not hold the "
            "row's prompt. To judge it without that, set columns.prompt=null. To show the prompt "
            f"as well, add columns.context={record.mapping.columns['prompt']}."
        )
    system = tuple(turn for turn in opening if turn.role == "system" and turn not in turns)
    dialogue = (opening if turns[0].role in ("assistant", "tool") else system) + turns
    with record.locate_errors(record.mapping.columns[field]):
        if all(turn.role != "assistant" for turn in turns):
            raise ValueError("the assistant says nothing here. Remove the row, or exclude it")
        if len(dialogue) < 2 or not _first_reply(dialogue):
            raise ValueError("the response has no prompt. Name one: columns.prompt=NAME")
    return dialogue


def _repeats_prompt(turns: Conversation, opening: Conversation) -> bool:
    """Return whether a response's conversation has all that the user says in the row's prompt."""
    spoken = "".join("".join(text.split()) for _, text in turns)
    return all("".join(text.split()) in spoken for role, text in opening if role == "user")


def _from_turn_lists(record: MappedRow, field: str) -> Conversation:
    """Return the conversation of a row that lists the user's turns and the replies apart."""
    asked, replied = (listed_texts(record.field(name)) or [] for name in ("prompt", field))
    with record.locate_errors(record.mapping.columns[field]):
        if not len(asked) == len(replied) > 0:
            raise ValueError("the value does not list one reply for each turn of the prompt")
    exchanges = zip(asked, replied, strict=True)
    return tuple(chain(*((Message("user", a), Message("assistant", r)) for a, r in exchanges)))


def _first_reply(turns: Conversation) -> int:
    """Return the position of the assistant's first message that follows another speaker's."""
    roles = [turn.role for turn in turns]
    asked = roles.index("user") if "user" in roles else 0
    return next((n for n in range(asked, len(roles)) if roles[n] == "assistant"), len(roles) - 1)


def _last_reply(turns: Conversation) -> int:
    """Return where the assistant's last turn starts, with the tool calls that led up to it."""
    start = len(turns) - 1
    for position in range(start - 1, 0, -1):
        role, text = turns[position]
        if role == "assistant" and (TOOL_CALL in text or start < len(turns) - 1):
            start = position
        elif role != "tool":
            break
    return start


def _transcript(turns: Conversation, named: int) -> str:
    """Join chat messages into one text, with a heading such as "[User]" above each message.

    The first `named` messages get no heading.
    """
    parts = (
        f"[{r.capitalize()}]\n{said}" if n >= named else said for n, (r, said) in enumerate(turns)
    )
    return "\n\n".join(parts)


def _read(reader: MessageReader, record: MappedRow, field: str, role: str) -> Conversation:
    value = record.field(field)
    with record.locate_errors(record.mapping.columns[field]):
        messages = listed_messages(value)
        if messages is None and "prompt" not in record.mapping.columns and role == "assistant":
            messages = transcript_messages(value)
        if messages is not None:
            return reader.read(messages, role)
        parse_list(value, _OPENINGS)  # Messages that cannot be read must not pass for a text.
        return (Message(role, _one_text(value)),)


def _one_text(value: Any) -> str:
    """Return a value that holds no messages as text, so that a structured reply is its JSON."""
    texts = listed_texts(value) if isinstance(value, list) else None
    if texts and len(texts) == 1:
        return texts[0]
    if texts or isinstance(value, EachOf):
        raise ValueError(
            "the value is a list of several texts. Choose one by its index in the column's path, "
            "such as NAME.0"
        )
    return as_text(value)
