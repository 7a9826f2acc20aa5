"""This module reads a table's prompts and responses, which may be plain text or chat messages.

Chat messages are joined into one text for judges that read a prompt. They are also kept as separate
messages, which is the form that reward models read.
"""

from os.path import commonprefix
from typing import Any, NamedTuple

from evalcluster.benchmarks.table.columns import MappedRow
from evalcluster.benchmarks.table.values import as_text, parse_list
from evalcluster.calls import Message

Conversation = tuple[Message, ...]

_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}
_OPENINGS = tuple(f"[{{{q}{key}{q}" for key in ("role", "content", "from") for q in "'\"")
_LAST_TURN = "\n\n(A response goes on for several turns. Judge its last one.)"


class ItemTexts(NamedTuple):
    """Item texts are the prompt and the responses of one row, as a judge will see them."""

    prompt: str
    responses: tuple[str, ...]
    #: Each response has its whole conversation here. The tuple is empty if every conversation is
    #: just the prompt and the response.
    dialogues: tuple[Conversation, ...]


def response_texts(record: MappedRow, *fields: str) -> ItemTexts:
    """Return a row's prompt and responses as the texts that a judge will see.

    `fields` names the responses, such as "chosen" and "rejected". A response may be stored as a
    whole conversation, in which the prompt's messages come before the reply, whether or not the
    table also has a prompt column. The leading messages that all these conversations share are then
    returned as the prompt, and the remaining messages as the responses.
    """
    opening = (
        _read_conversation(record, "prompt", "user") if "prompt" in record.mapping.columns else ()
    )
    dialogues = []
    for field in fields:
        turns = _read_conversation(record, field, "assistant")
        system = tuple(turn for turn in opening if turn.role == "system" and turn not in turns)
        dialogues.append((opening if turns[0].role == "assistant" else system) + turns)
        with record.locate_errors(record.mapping.columns[field]):
            if len(dialogues[-1]) < 2:
                raise ValueError("the response has no prompt. Name one: columns.prompt=NAME")
            if turns[-1].role != "assistant":
                raise ValueError("the last message is not the assistant's")
    shared = len(commonprefix([turns[:-1] for turns in dialogues]))  # noqa: RUF071 (not paths)
    if not shared:
        with record.locate_errors(record.mapping.columns[fields[-1]]):
            raise ValueError("the two conversations do not open with the same message")
    responses = tuple(_transcript(turns[shared:], named=1) for turns in dialogues)
    prompt = _transcript(dialogues[0][:shared], named=int(shared == 1))
    if any(len(turns) > shared + 1 for turns in dialogues):
        prompt += _LAST_TURN
    plain = all(len(turns) == 2 for turns in dialogues)
    return ItemTexts(prompt, responses, () if plain else tuple(dialogues))


def question_texts(record: MappedRow) -> ItemTexts:
    """Return the texts of a question-answering row: the question as a prompt, and no responses."""
    turns = _read_conversation(record, "question", "user")
    return ItemTexts(_transcript(turns, named=int(len(turns) == 1)), (), ())


def _transcript(turns: Conversation, named: int) -> str:
    """Join chat messages into one text, with a heading such as "[User]" above each message.

    The first `named` messages get no heading.
    """
    parts = (
        f"[{r.capitalize()}]\n{said}" if n >= named else said for n, (r, said) in enumerate(turns)
    )
    return "\n\n".join(parts)


def _read_conversation(record: MappedRow, field: str, role: str) -> Conversation:
    with record.locate_errors(record.mapping.columns[field]):
        value = parse_list(record.field(field), _OPENINGS)
        if not isinstance(value, list | dict):
            return (Message(role, as_text(value)),)
        return tuple(map(_message, value if isinstance(value, list) and value else [value]))


def _message(given: Any) -> Message:
    match given:
        case {"role": str(role), "content": content} | {"from": str(role), "value": content}:
            parts = content if isinstance(content, list) else [{"text": content}]
            if all(isinstance(part, dict) and part.get("text") is not None for part in parts):
                said = "".join(as_text(part["text"]) for part in parts)
                return Message(_ROLES.get(role.lower(), role.lower()), said)
    raise ValueError(
        "the value is neither text nor messages that each have a role and text content"
    )
