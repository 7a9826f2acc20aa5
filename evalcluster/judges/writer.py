"""This module lets a model's free text be asked for as a judgment is, so that it is stored too."""

from dataclasses import dataclass

from evalcluster.calls import Message
from evalcluster.items import Item
from evalcluster.judges.base import Judge, JudgeOutput, ModelCaller
from evalcluster.judges.client import GenerativeModelClient, output_without_verdict

_REPLY_TOKENS = 1024


@dataclass(frozen=True, kw_only=True)
class TextWriter(Judge):
    """A text writer is sent an item's prompt as it is, and gives a reply with no verdict."""

    seed: int

    async def evaluate(
        self, call: ModelCaller, item: Item, *shown: tuple[str, ...]
    ) -> list[JudgeOutput]:
        client = GenerativeModelClient(self.model, self.seed)
        [request] = client.text_requests((Message("user", item.prompt),), _REPLY_TOKENS)
        [reply] = await call(self.model, request)
        output = output_without_verdict(self.model, request, reply)
        output.reply = reply.text
        return [output]
