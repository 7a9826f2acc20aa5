"""A prompted judge is a generative model that is asked for its verdict in words."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass

from evalcluster.calls import Generate, Message
from evalcluster.formats.ballot import Verdict
from evalcluster.formats.prompt_builder import PromptBuilder
from evalcluster.items import Item
from evalcluster.judges.base import Judge, JudgeOutput, ModelCaller
from evalcluster.judges.client import GenerativeModelClient


@dataclass(frozen=True, kw_only=True)
class RequestTemplate:
    """This is the template of a judge's requests, which an export writes for use elsewhere.

    The template itself is never sent. It has placeholders where an item's texts would go.
    """

    messages: tuple[Message, ...]
    #: The verdict that each label stands for, and the text before and after a label in a reply.
    labels: dict[str, Verdict]
    before: str
    after: str
    #: The decoding settings are None where the verdict is read from probabilities alone.
    temperature: float | None = None
    max_tokens: int | None = None
    #: These two fields hold the user's own pattern and labels, if the judge has any.
    pattern: str | None = None
    spellings: dict[str, Verdict | None] = dataclasses.field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class PromptedJudge(Judge):
    """A prompted judge sends a prompt to a generative model, and parses the reply."""

    prompt_builder: PromptBuilder
    seed: int

    @property
    def client(self) -> GenerativeModelClient:
        return GenerativeModelClient(self.model, self.seed)

    async def evaluate(
        self, call: ModelCaller, item: Item, *shown: tuple[str, ...]
    ) -> list[JudgeOutput]:
        ballots = (self.prompt_builder.ballot(item, *responses) for responses in shown)
        return await self.client.verdicts(call, *ballots)

    @property
    def gives_scores(self) -> bool:
        return self.score_scale is not None

    @property
    def score_scale(self) -> tuple[float, float] | None:
        """Return the lowest and highest score that the prompt asks for, if it asks for a score.

        This may differ from the task's scale, since a format or a template may fix its own.
        """
        return self.prompt_builder.empty_ballot.scale

    def request_template(self, item_fields: Collection[str]) -> RequestTemplate:
        """Return the request that this judge would send, with placeholders for an item's texts.

        For example, `{prompt}` stands where the item's prompt would be. The wording depends on
        which optional fields an item has, so `item_fields` says which the item is taken to have:
        any of "context", "reference", "rubric" and "responses". Few-shot examples are left out.
        """
        compares = self.task.question == "compare"
        responses = ("{response_a}", "{response_b}") if compares else ("{response}",)
        item = Item(
            id="",
            prompt="{prompt}",
            context="{context}" if "context" in item_fields else "",
            rubric="{rubric}" if "rubric" in item_fields else "",
            references=("{reference}",) if "reference" in item_fields else (),
            responses=responses if "responses" in item_fields else (),
        )
        ballot = dataclasses.replace(self.prompt_builder.ballot(item, *responses), examples=())
        request, reading = self.client.verdict_request(ballot), self.prompt_builder.reading
        return RequestTemplate(
            messages=ballot.messages,
            labels=dict(ballot.labels),
            before=ballot.lead,
            after=ballot.close,
            temperature=request.temperature if isinstance(request, Generate) else None,
            max_tokens=request.max_tokens if isinstance(request, Generate) else None,
            pattern=reading.pattern,
            spellings=reading.spellings(self.task.question),
        )
