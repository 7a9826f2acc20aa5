"""This module reads chat messages in the shapes that OpenAI, Anthropic and other tools write.

Each message becomes a role and a text. Tool calls and their results are written out in that text,
so that every judge and the report show them. Whatever has no text is counted.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from evalcluster.benchmarks.table.values import as_text, decoded
from evalcluster.calls import Message

Conversation = tuple[Message, ...]

TOOL_CALL = "[Tool call]"
#: A model's thinking is left out, since the people who read its reply do not see that either.
THINKING = "thinking"

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "gpt": "assistant",
    "model": "assistant",
    "developer": "system",
    "function": "tool",
    "observation": "tool",
}
_KNOWN_ROLES = {*_ROLES, *_ROLES.values()}
_CONTENT_FIELDS = ("content", "parts", "tool_calls", "function_call", "refusal")
_THINKING_FIELDS = ("reasoning", "reasoning_content")
# These patterns match the `type` of a part.
_CALL = re.compile(r"(\w+_)?tool_use|\w+[_-]call")
_RESULT = re.compile(r"(\w+_)?tool[_-]result|\w+_call_output")
# Gemini's parts have no type, and one of these fields instead.
_TYPES_BY_FIELD = {
    "functioncall": "tool_use",
    "functionresponse": "tool_result",
    "inlinedata": "file",
    "filedata": "file",
}
_THOUGHT = re.compile(r"(redacted_)?thinking|reasoning")
_OTHER_PART = re.compile(r"((in|out)put_)?(text|image|image_url|audio|file|document|refusal)")
_SPEAKER = re.compile(r"(?:\A\s{0,2}|\n\n)(Human|Assistant): ?")
_CHARACTERS_OF_A_QUOTED_CALL = 120


def listed_messages(value: Any) -> list[Any] | None:
    """Return the messages that a table's value holds, or None if it holds something else.

    The value may be a list of messages, one message, the parts of one reply, a whole request or a
    whole completion, or any of those as JSON text.
    """
    match decoded(value):
        case {"choices": [{"message": dict(message)}, *_]}:
            return [{"role": "assistant"} | message]
        case {"messages": list(inner), **request} if any(map(_is_message, inner)):
            system = request.get("system")
            return [{"role": "system", "content": system}, *inner] if system else inner
        case {"role": str(role)} as message if role.lower() in _KNOWN_ROLES:
            return [message] if _is_message(message) else None
        case list(elements) if any(map(_is_message, map(_in_usual_shape, elements))):
            return list(map(_in_usual_shape, elements))
        case [_, *_] as parts if all(map(_is_part, parts)):
            return list(parts)
    return None


def transcript_messages(value: Any) -> list[Any] | None:
    """Return the messages of a text whose turns begin with "Human:" and "Assistant:", or None."""
    before, *rest = _SPEAKER.split(as_text(value)) if isinstance(value, str) else [""]
    roles, texts = rest[::2], rest[1::2]
    if before or roles[:1] != ["Human"] or "Assistant" not in roles:
        return None
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]


class MessageReader:
    """A message reader turns one row's messages into texts, and counts what has no text."""

    def __init__(self, has_padded_fields: bool) -> None:
        """`has_padded_fields` says that each object has nulls for the fields that others have."""
        self._has_padded_fields = has_padded_fields
        #: This counts the parts that a judge is not shown, by their types.
        self.not_shown = Counter[str]()
        self._calls_by_id: dict[str, str] = {}

    def read(self, messages: list[Any], role: str) -> Conversation:
        """Return the messages as texts. A part outside any message is spoken by `role`."""
        turns: list[Message] = []
        for given in messages:
            if _is_message(given):
                turns += self._joined(_role_of(given), self._parts_of(given))
            elif _is_part(given):  # OpenAI's Responses API lists calls beside the messages.
                speaker = "assistant" if _CALL.fullmatch(given["type"]) else role
                for turn in self._spoken(speaker, given):
                    _append(turns, turn, "\n\n")
            else:
                raise ValueError("one of the messages has no role, or no content")
        return tuple(turns) or (Message(role, ""),)

    def _parts_of(self, message: dict[str, Any]) -> Iterator[Any]:
        content = _first_of(message, "content", "parts", "value")
        if _role_of(message) == "tool":
            yield message | {"type": "tool_result", "content": content}
            return
        parts = list(map(_typed, content)) if isinstance(content, list) else [content]
        yield from parts
        yield message.get("refusal")
        yield from ({"type": THINKING} for name in _THINKING_FIELDS if message.get(name))
        if message.get("audio"):
            yield {"type": "audio"}
        # LangChain may keep the calls in a second place, and may repeat those among the parts.
        listed = message.get("tool_calls") or _first_of(
            message.get("additional_kwargs"), "tool_calls"
        )
        calls = decoded(listed) or []
        among_parts = {as_text(_first_of(part, "id")) for part in parts} - {""}
        for call in [
            *(calls if isinstance(calls, list) else [calls]),
            message.get("function_call"),
        ]:
            if call and as_text(_first_of(call, "id")) not in among_parts:
                yield (call if isinstance(call, dict) else {"input": call}) | {"type": "tool_use"}

    def _joined(self, role: str, parts: Iterator[Any]) -> list[Message]:
        """Return one message's parts as turns: a tool's results apart, and the rest as one text."""
        turns: list[Message] = []
        follows_text = False
        for part in filter(_is_given, parts):
            is_text = _text_of(part) is not None
            for turn in self._spoken(role, part):
                _append(turns, turn, "" if is_text and follows_text else "\n\n")
                follows_text = is_text
        return turns or [Message(role, "")]

    def _spoken(self, role: str, part: Any) -> Iterator[Message]:
        """Yield a part's text and who speaks it, or nothing for a model's thinking."""
        kind = as_text(part.get("type")) if isinstance(part, dict) else ""
        if _THOUGHT.fullmatch(kind) or (isinstance(part, dict) and part.get("thought") is True):
            self.not_shown[THINKING] += 1
        elif (text := _text_of(part)) is not None:
            yield Message(role, text)
        elif _CALL.fullmatch(kind):
            yield Message(role, f"{TOOL_CALL} {self._call(part)}")
        elif _RESULT.fullmatch(kind):
            yield Message("tool", self._result(part))
        elif kind and _is_part(part):
            kind = kind.removeprefix("input_").removeprefix("output_").removesuffix("_url")
            self.not_shown[kind] += 1
            yield Message(role, f"[The {kind} here cannot be shown.]")
        else:  # A part of an unknown kind is shown as its JSON.
            yield Message(role, as_text(part))

    def _call(self, call: dict[str, Any]) -> str:
        inner = _first_of(call, "function", "custom")
        fields = inner if isinstance(inner, dict) else call
        name = _first_of(fields, "name", "toolName", "function", "type")
        arguments = _first_of(fields, "arguments", "input", "args", "action")
        if self._has_padded_fields and isinstance(arguments, dict):
            arguments = {key: value for key, value in arguments.items() if value is not None}
        text = f"{as_text(name)}({as_text(arguments)})"
        if call_id := _first_of(call, "call_id", "toolCallId", "id"):
            self._calls_by_id[as_text(call_id)] = text
        return text

    def _result(self, result: dict[str, Any]) -> str:
        """Return a tool's result under its call, since results may come in any order."""
        call_id = _first_of(result, "tool_call_id", "tool_use_id", "call_id", "toolCallId")
        call = self._calls_by_id.get(as_text(call_id)) or as_text(result.get("name"))
        if len(call) > _CHARACTERS_OF_A_QUOTED_CALL:
            call = f"{call[:_CHARACTERS_OF_A_QUOTED_CALL]}..."
        content = _first_of(result, "content", "output", "result", "response")
        parts = content if isinstance(content, list) and any(map(_is_part, content)) else [content]
        texts = [turn.content for part in parts for turn in self._spoken("tool", part)]
        error = result.get("error")
        failed = error or result.get("is_error") or result.get("status") == "error"
        heading = f"Error from {call or 'the tool'}:" if failed else call and f"Result of {call}:"
        return "\n".join(filter(None, [heading, *texts, as_text(error or "")]))


def _append(turns: list[Message], turn: Message, separator: str) -> None:
    """Add a turn, as more of the last one if the same speaker, other than a tool, goes on."""
    if turns and turns[-1].role == turn.role != "tool":
        earlier = turns.pop().content
        turn = Message(turn.role, f"{earlier}{separator if earlier else ''}{turn.content}")
    turns.append(turn)


def _text_of(part: Any) -> str | None:
    if not isinstance(part, dict):
        return as_text(part)
    if as_text(part.get("type")) not in ("", "text", "input_text", "output_text", "refusal"):
        return None
    return next(map(as_text, filter(_is_given, map(part.get, ("text", "refusal")))), None)


def _role_of(message: dict[str, Any]) -> str:
    role = str(message.get("role") or message.get("from") or message["type"]).lower()
    return _ROLES.get(role, role)


def _is_message(value: Any) -> bool:
    match value:
        case {"role": str()}:
            return any(name in value for name in _CONTENT_FIELDS)
        case {"from": str(role), "value": str()}:
            return role.lower() in _KNOWN_ROLES
        case {"type": "human" | "ai" | "system" | "tool", "content": _}:  # These are LangChain's.
            return True
    return False


def _is_part(value: Any) -> bool:
    kind = as_text(value.get("type")) if isinstance(value, dict) else ""
    return any(pattern.fullmatch(kind) for pattern in (_CALL, _RESULT, _THOUGHT, _OTHER_PART))


def _is_given(value: Any) -> bool:
    return value is not None


def _first_of(value: Any, *fields: str) -> Any:
    """Return the first of these fields that an object has and that is not null, or else None."""
    return (
        next(filter(_is_given, map(value.get, fields)), None) if isinstance(value, dict) else None
    )


def _in_usual_shape(message: Any) -> Any:
    """Return a message that LangChain has wrapped, or one of ShareGPT's calls, as a usual one."""
    match message:
        case {"type": str(kind), "data": {"content": _} as inner}:
            return inner | {"type": kind}
        case {"from": "function_call", "value": call}:
            return {"role": "assistant", "tool_calls": call}
    return message


def _typed(part: Any) -> Any:
    """Return one of Gemini's parts with a type, and any other part as it is."""
    for name, inner in part.items() if isinstance(part, dict) else ():
        if isinstance(inner, dict) and (kind := _TYPES_BY_FIELD.get(name.replace("_", "").lower())):
            return inner | {"type": kind}
    return part
