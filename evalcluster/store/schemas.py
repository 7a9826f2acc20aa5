"""This module defines the Arrow schemas of stored calls and items, and converts their rows."""

import json
import time
from typing import Any

import pyarrow as pa
from pydantic_core import to_json

from evalcluster.calls import Message, Reply, Request, Status, VerdictLabelProbs
from evalcluster.items import Item, RecordedOutput
from evalcluster.redaction import redact

_FLOATS = pa.list_(pa.float64())

CALLS = pa.schema(
    [
        ("key", pa.string()),
        ("kind", pa.string()),
        ("request", pa.string()),
        ("status", pa.string()),
        ("text", pa.string()),
        ("probabilities", _FLOATS),
        ("logits", _FLOATS),
        ("spots", pa.list_(pa.struct([("position", pa.int64()), ("probabilities", _FLOATS)]))),
        ("attention", pa.list_(_FLOATS)),
        ("span_tokens", pa.list_(pa.int64())),
        ("prompt_tokens", pa.int64()),
        ("reply_tokens", pa.int64()),
        ("seconds", pa.float64()),
        ("window", pa.int64()),
        ("error", pa.string()),
        ("served_as", pa.string()),
        ("made_at", pa.float64()),
    ]
)
REPLY_FIELDS = CALLS.names[3:]

# These fields are stored as JSON, since their values may be either text or numbers.
_IN_JSON = ("label", "raters", "recorded", "dialogues")
ITEMS = pa.schema(
    [
        ("id", pa.string()),
        ("prompt", pa.string()),
        ("context", pa.string()),
        ("references", pa.list_(pa.list_(pa.string()))),
        ("rubric", pa.string()),
        ("responses", pa.list_(pa.string())),
        ("authors", pa.list_(pa.string())),
        ("group", pa.string()),
        ("parallel_id", pa.string()),
        *((name, pa.string()) for name in _IN_JSON),
        *((name, pa.map_(pa.string(), pa.string())) for name in ("slices", "columns")),
        ("draw_chance", pa.float64()),
        ("textless", pa.bool_()),
    ]
)


def call_row(key: str, request: Request, reply: Reply) -> dict[str, Any]:
    return {
        "key": key,
        "kind": type(request).__name__.lower(),
        "request": to_json(vars(request)),
        "status": str(reply.status),
        "text": reply.text,
        "probabilities": reply.probabilities,
        "logits": reply.logits,
        "spots": reply.spots,
        "attention": reply.attention,
        "span_tokens": reply.span_tokens,
        "prompt_tokens": reply.prompt_tokens,
        "reply_tokens": reply.reply_tokens,
        "seconds": reply.seconds,
        "window": reply.window,
        "error": reply.error and redact(reply.error),
        "served_as": reply.served_as,
        "made_at": time.time(),
    }


def reply_of(*values: Any) -> Reply:
    """Build a Reply from one row of the table of stored calls.

    `values` are the row's columns from "status" on, in the order of the table's schema.
    """
    status, text, shares, logits, spots, attention, spans, read, wrote, *rest = values
    seconds, window, error, served_as, made_at = rest
    return Reply(
        status=Status(status),
        text=text,
        probabilities=tuple(shares),
        logits=tuple(logits),
        spots=tuple(
            [VerdictLabelProbs(spot["position"], tuple(spot["probabilities"])) for spot in spots]
        ),
        attention=tuple(map(tuple, attention)),
        span_tokens=tuple(spans),
        prompt_tokens=read,
        reply_tokens=wrote,
        seconds=seconds,
        window=window,
        error=error,
        served_as=served_as or "",
        made_at=made_at,
    )


def item_row(item: Item) -> dict[str, Any]:
    references = [[gold] if isinstance(gold, str) else gold for gold in item.references]
    encoded = {name: to_json(getattr(item, name)) for name in _IN_JSON}
    mappings = {"slices": list(item.slices.items()), "columns": list(item.columns.items())}
    return vars(item) | encoded | mappings | {"references": references}


def item_of(row: dict[str, Any]) -> Item:
    row |= {name: json.loads(row[name]) for name in _IN_JSON}
    row.update(
        references=tuple(gold[0] if len(gold) == 1 else tuple(gold) for gold in row["references"]),
        responses=tuple(row["responses"]),
        dialogues=tuple(tuple(Message(*turn) for turn in turns) for turns in row["dialogues"]),
        authors=tuple(row["authors"]),
        recorded={column: RecordedOutput(*output) for column, output in row["recorded"].items()},
        slices=dict(row["slices"]),
        columns=dict(row.get("columns", ())),
    )
    return Item(**row)
