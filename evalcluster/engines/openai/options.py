"""This module holds the options of the client, and the optional fields of a request."""

import re
from dataclasses import dataclass, fields, replace
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from evalcluster.calls import Generate, seed_of
from evalcluster.config.model import ModelSettings
from evalcluster.config.typed import build
from evalcluster.engines.server_faults import ServerResponse
from evalcluster.errors import UsageError

# The engine sets these fields of a request, so `engine_args` may not.
_RESERVED = (
    "max_tokens",
    "max_completion_tokens",
    "temperature",
    "seed",
    "n",
    "stream",
    "logprobs",
)


@dataclass(frozen=True)
class OpenAIClientArguments:
    """These are the `engine_args` that configure the client of an OpenAI-compatible server.

    A model's other `engine_args` are sent to the server, in the body of each request.
    """

    concurrency: PositiveInt = 8
    timeout: PositiveFloat = 300.0
    max_retries: NonNegativeInt = 6

    @classmethod
    def of(cls, model: ModelSettings) -> tuple["OpenAIClientArguments", dict[str, Any]]:
        """Split a model's `engine_args` into client settings and extra request body fields."""
        body = dict(model.engine_args)
        if taken := [name for name in _RESERVED if name in body]:
            raise UsageError(f"model.{model.name}.engine_args.{taken[0]} is evalcluster's to set.")
        own = {field.name: body.pop(field.name) for field in fields(cls) if field.name in body}
        return build(cls, own, "model", model.name, "engine_args"), body


@dataclass(frozen=True)
class ServerCapabilities:
    """A server's capabilities say which optional fields of a request it is believed to accept.

    They start as this class's defaults, and are revised when the server refuses a field.
    """

    #: The reply's budget is first sent as max_tokens, since a server that does not know
    #: max_completion_tokens ignores it.
    budget_name: str = "max_tokens"
    #: OpenAI documents 20 alternatives for each token, but its newer models allow only 5.
    top_logprobs: int = 20
    takes_seed: bool = True

    def options(self, request: Generate) -> dict[str, Any]:
        """Return a request's JSON fields for its token limit, sampling and log probabilities."""
        options = {self.budget_name: request.max_tokens, "temperature": request.temperature}
        if request.temperature and self.takes_seed:
            options["seed"] = seed_of(request) % 2**31
        if request.labels and self.top_logprobs:
            options["top_logprobs"] = self.top_logprobs
        return options

    def after(self, refusal: ServerResponse, sent: dict[str, Any]) -> "ServerCapabilities | None":
        """Return the capabilities revised after a refused request, or None if a retry cannot help.

        `sent` holds the refused request's optional fields. If the server complains of one of them,
        the result changes that field for the retry: `max_tokens` is renamed to
        `max_completion_tokens`, `top_logprobs` is lowered or dropped, or `seed` is dropped.
        """
        said = refusal.complaint if refusal.status in (400, 403, 422) else ""
        if "max_tokens" in sent and re.search(r"use '?max_completion_tokens", said):
            return replace(self, budget_name="max_completion_tokens")
        if "top_logprobs" in sent and "logprob" in said:
            return replace(self, top_logprobs=5 if self.top_logprobs > 5 else 0)
        if "seed" in sent and re.search(r"\bseed\b", said):
            return replace(self, takes_seed=False)
        return None
