"""This module stops a cell early if a paid judge's replies hold no verdict that can be read."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, fields
from typing import Self

from evalcluster.calls import LEFT_OUT, Status
from evalcluster.completions import FILTERED
from evalcluster.config.model import ModelSettings
from evalcluster.items import Item
from evalcluster.judges.base import JudgeOutput, ModelCaller
from evalcluster.models.resolve import loads_checkpoint
from evalcluster.plan.cell import Cell
from evalcluster.redaction import redact
from evalcluster.thinking import without_thinking

# A cell goes on if at least this many of its first this many new replies can be read.
_ENOUGH_READ, _FIRST_REPLIES = 3, 20
# Items may bring no new reply of the judge's. After this many, the rest are not held back.
_MOST_HELD_ITEMS = 200
_SHOWN_REPLIES, _SHOWN_CHARACTERS = 3, 160


def is_paid(model: ModelSettings) -> bool:
    """Return whether a model's calls may cost money. A served model's do, unless its price is 0."""
    if model.served and not model.price.known:
        return True
    return not (model.price.is_free or loads_checkpoint(model))


class FirstReplies:
    """This class counts how many of a cell's first new replies can be read.

    Until it knows whether enough can, it lets only as many items start as it needs to find out, or
    as it takes to use the model's `concurrency`.
    """

    def __init__(self, model: ModelSettings, is_new: Callable[[str], bool]) -> None:
        #: This says why the cell must stop, once that is known.
        self.failure: str | None = None
        self._model_name, self._is_new = model.name, is_new
        concurrency = model.engine_args.get("concurrency", 0) if model.served else 0
        self._width = max(_FIRST_REPLIES, int(concurrency))
        self._outputs: dict[str, JudgeOutput] = {}
        self._passed = False
        self._running = self._ended = 0
        self._item_ended = asyncio.Condition()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait until another item may start or the cell has failed, and then run the block."""
        if self._is_open():
            yield
            return
        async with self._item_ended:
            await self._item_ended.wait_for(
                lambda: self._is_open() or self._running + len(self._outputs) < self._width
            )
            self._running += 1
        try:
            yield
        finally:
            async with self._item_ended:
                self._running, self._ended = self._running - 1, self._ended + 1
                self._item_ended.notify_all()

    def count(self, outputs: list[JudgeOutput]) -> None:
        """Count the outputs that come from new replies. A failed or filtered call is no reply."""
        if self._passed or self.failure:
            return
        for output in outputs:
            replied = output.status not in LEFT_OUT and FILTERED not in (output.error or "")
            if replied and output.call and self._is_new(output.call):
                self._outputs[output.call] = output
        unread = [output for output in self._outputs.values() if output.status is not Status.OK]
        self._passed = len(self._outputs) - len(unread) >= _ENOUGH_READ
        if not self._passed and len(self._outputs) >= _FIRST_REPLIES:
            self.failure = _explanation(self._model_name, unread, len(self._outputs))

    def _is_open(self) -> bool:
        return self._passed or bool(self.failure) or self._ended >= _MOST_HELD_ITEMS


@dataclass(frozen=True, kw_only=True, eq=False)
class WatchedCell(Cell):
    """A watched cell is a cell whose judge's outputs are counted as soon as they are parsed."""

    first_replies: FirstReplies

    @classmethod
    def of(cls, cell: Cell, is_new: Callable[[str], bool]) -> Self:
        """Return a watched copy of a cell. `is_new` says whether this run made a key's call."""
        settings = {field.name: getattr(cell, field.name) for field in fields(cell)}
        return cls(**settings, first_replies=FirstReplies(cell.judge.model, is_new))

    async def evaluate(
        self, call: ModelCaller, item: Item, *shown: tuple[str, ...]
    ) -> list[JudgeOutput]:
        outputs = await super().evaluate(call, item, *shown)
        self.first_replies.count(outputs)
        return outputs


def _explanation(model_name: str, unread: list[JudgeOutput], total: int) -> str:
    """Return a message that shows a few of the unread replies, and the key that would read them."""
    where = f"model.{model_name}"
    finished = [without_thinking(o.reply or "") for o in unread if o.status is Status.UNPARSED]
    if len(finished) < len(unread) / 2:
        texts = [output.reply or "" for output in unread if output.status is Status.CUT_OFF]
        cure = f"Most ran out of tokens, so raise {where}.max_tokens."
    else:
        texts, format = finished, "json" if all(map(_is_json_object, finished)) else "FORMAT"
        cure = (
            f"Set {where}.pattern=REGEX, whose one group is the verdict, and a rerun reads the "
            f"stored replies again. Or ask for another shape of reply with {where}.format={format}."
        )
    # Different replies come first, but three are shown even if they are the same.
    examples = ", ".join(map(_excerpt, [*dict.fromkeys(texts), *texts][:_SHOWN_REPLIES]))
    return (
        f"{len(unread)} of the first {total} new replies of {model_name} have no verdict that can "
        f"be read, so no more were paid for. Three of them are {examples}. {cure}"
    )


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text.strip().strip("`").removeprefix("json")), dict)
    except (ValueError, RecursionError):
        return False


def _excerpt(text: str) -> str:
    """Return a reply in quotes and on one line, without its middle if it is long."""
    text, half = redact(text.strip()), _SHOWN_CHARACTERS // 2
    return repr(text if len(text) <= _SHOWN_CHARACTERS else f"{text[:half]} ... {text[-half:]}")
