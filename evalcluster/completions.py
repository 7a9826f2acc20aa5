"""This module reads the JSON with which an OpenAI-compatible server answers a request.

It gives a live reply, and a reply that was saved in a file, the same text and status.
"""

import re
from typing import Any

from evalcluster.calls import Reply, Status
from evalcluster.redaction import redact

#: The error of a reply that a content filter withheld begins with these words.
FILTERED = "The server's filter withheld the reply."

# Any finish reason that is in none of these three lists means that the server broke off.
_FINISHED = re.compile(
    r"|stop|stop_sequence|eos|eos_token|end|end_turn|completed?|tool_calls?|tool_use|function_call"
)
_CUT_OFF = re.compile(r"length|max_.*tokens|context_window|repetition")
_WITHHELD = re.compile(
    r"filter|safety|sensitive|guardrail|prohibited|blocklist|recitation|refusal|spii"
)
# These patterns are searched for in the lower-case text of a refusal.
_FILTERED = re.compile(
    r"content_?filter|content_policy|content management policy|content exists risk|invalid_prompt"
    r"|prohibited_content|data_?inspection_?failed|requires moderation|flagged by moderation"
)
_RATE_LIMIT = re.compile(r"rate.?limit|too many requests|resource.?exhausted")
_OUT_OF_TOKENS = re.compile(r"could not finish the message|output limit was reached")
_TOO_LONG = re.compile(
    r"context.(length|size|window)|maximum model length|prompt is too long|number of tokens allowed"
    r"|request too large"
)


def read_response(http_status: int, body: Any) -> Reply:
    """Return the reply in a response from `/chat/completions` or `/completions`.

    `body` is the response's decoded JSON, or its text if it is no JSON. Whatever it holds, the
    result is a reply: one that cannot be used has the status `error`, and says why.
    """
    if not 200 <= (status := status_of(http_status, body)) < 300:
        return _read_refusal(status, body)
    try:
        return _read_completion(body)
    except (ValueError, LookupError, TypeError, AttributeError):
        return Reply(status=Status.ERROR, error=f"The reply is not a completion: {quoted(body)}")


def read_saved_response(value: Any) -> Reply | None:
    """Return the reply in a server's whole answer, in OpenAI's or Anthropic's shape, or None."""
    match value:
        case {"body": {"output": list()} as body}:
            return read_saved_response(body)
        case {"output": list(output), "status": str(state)}:  # This is OpenAI's Responses API.
            said = (item for item in output if isinstance(item, dict) and item.get("role"))
            message = {"content": [part for item in said for part in item.get("content") or ()]}
            reason = "length" if state == "incomplete" else state
            return read_response(200, {"choices": [{"message": message, "finish_reason": reason}]})
        case {"status_code": int(code), "body": body}:
            return read_response(code, body)
        case {"choices": [dict(), *_]} | {"error": {"message": str()}}:
            return read_response(200, value)
        case {"stop_reason": reason, "content": list()}:
            return read_response(200, {"choices": [{"message": value, "finish_reason": reason}]})
        case {"type": "succeeded", "message": dict() as message}:
            return read_saved_response(message)
        case {"type": "errored" | "canceled" | "expired" as ending}:
            return Reply(status=Status.ERROR, error=f"The batch lists this call as {ending}.")
    return None


def status_of(http_status: int, body: Any) -> int:
    """Return a response's HTTP status, or that of a refusal which a gateway sent inside a 200."""
    if http_status != 200 or not isinstance(body, dict) or body.get("choices"):
        return http_status
    error = body.get("error") or body
    codes = (error.get("code"), error.get("status")) if isinstance(error, dict) else ()
    for code in map(str, codes):
        if re.fullmatch("4[0-9][0-9]", code):
            return int(code)
    return 429 if _RATE_LIMIT.search(str(error).lower()) else http_status


def uncounted_prompt_tokens(completion: dict[str, Any]) -> int:
    """Return the cached tokens of a prompt, if the server left them out of `prompt_tokens`."""
    usage = completion.get("usage") or {}
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    apart = sum(usage.get(f"cache_{use}_input_tokens") or 0 for use in ("read", "creation"))
    return max(apart, cached if cached > (usage.get("prompt_tokens") or 0) else 0)


def spoken_text(choice: dict[str, Any]) -> str | None:
    """Return the text of an entry of `choices` without its thinking, or None if it has no text."""
    message = choice.get("message") or {"content": choice.get("text")}
    text = message.get("content") or message.get("refusal") or message.get("content")
    if isinstance(text, list):
        text = "".join(part.get("text", "") for part in text)
    return None if text is None else _storable(text)


def quoted(said: object) -> str:
    """Return the start of what a server said, on one line and with no secret in it."""
    return _storable(" ".join(redact(str(said)).split())[:400])


def _read_completion(completion: dict[str, Any]) -> Reply:
    choice, usage = completion["choices"][0], completion.get("usage") or {}
    message, text = choice.get("message") or {}, spoken_text(choice)
    thought = message.get("reasoning") or message.get("reasoning_content")
    reason = str(choice.get("finish_reason") or "").lower()
    status, error = Status.OK, ""
    if _WITHHELD.search(reason):
        status, error = Status.CUT_OFF, f"{FILTERED} Its finish_reason is {quoted(reason)}."
    elif _CUT_OFF.search(reason):
        status = Status.CUT_OFF
    elif choice.get("error") or not _FINISHED.fullmatch(reason):
        cause = choice.get("error") or f"Its finish_reason is {reason}."
        status, error = Status.ERROR, f"The server broke off the reply. {quoted(cause)}"
    elif text is None and thought:
        status = Status.CUT_OFF  # The model ended while it was still thinking.
    elif text is None and not (message.get("tool_calls") or message.get("function_call")):
        status, error = Status.ERROR, "The server's reply has no content."
    prompt_tokens, reply_tokens = usage.get("prompt_tokens"), usage.get("completion_tokens")
    if prompt_tokens is not None and reply_tokens is not None:
        # Some servers bill thinking, and count it only in the total.
        reply_tokens = max(reply_tokens, (usage.get("total_tokens") or 0) - prompt_tokens)
    thinking = f"<think>{_storable(thought)}</think>" if thought else ""
    return Reply(
        status=status,
        text="" if status is Status.ERROR else thinking + (text or ""),
        error=error,
        prompt_tokens=prompt_tokens,
        reply_tokens=reply_tokens,
        served_as=str(completion.get("model") or ""),
    )


def _read_refusal(http_status: int, body: Any) -> Reply:
    """Return the reply for a request that the server refused, which is free unless it did work."""
    said, error = str(body).lower(), f"Error code: {http_status} - {quoted(body)}"
    status = Status.ERROR
    if http_status == 400 and _OUT_OF_TOKENS.search(said):
        return Reply(status=Status.CUT_OFF, error=error)
    if http_status in (400, 413, 422, 429) and _TOO_LONG.search(said):
        return Reply(status=Status.TOO_LONG, error=error)
    if http_status in (400, 403, 422, 451) and _FILTERED.search(said):
        status, error = Status.CUT_OFF, f"{FILTERED} {error}"
    return Reply(status=status, error=error, prompt_tokens=0, reply_tokens=0)


def _storable(text: str) -> str:
    """Return a text without the lone surrogates that JSON allows, and UTF-8 does not."""
    return text.encode(errors="replace").decode()
