"""This module says what a server's failed response means: whether to wait, retry or give up."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from evalcluster.config.model import ModelSettings
from evalcluster.models.servers import AZURE_ADVICE

# These patterns are searched for in the lower-case text of a refusal.
_BAD_KEY = re.compile(r"(invalid|incorrect|valid).(x.)?api.?key|api.?key.(is.)?(not.valid|invalid)")
_NO_CREDIT = re.compile(
    r"insufficient.(quota|balance|credit|funds)|billing_not_active|credit balance|arrearage"
)
_NO_MODEL = re.compile(r"(invalid|unknown).model|model.{0,80}not.(exist|found)|not a valid model")
_NO_TEMPERATURE = re.compile(
    r"temperature\W{1,3}(does not|is not|is deprec|must|should)|(invalid|unsupported) temperature"
)
# A gateway answers with these statuses when it has stopped waiting for the model behind it.
_GATEWAY_TIMEOUTS = (504, 524)


class ConnectionFault(Enum):
    """A connection fault is a reason why a request got no HTTP response."""

    UNREACHABLE = auto()
    DROPPED = auto()
    TIMED_OUT = auto()


@dataclass(frozen=True)
class ServerResponse:
    """A server response is the outcome of sending one HTTP request."""

    #: The status is 0 if there is a connection fault, and the body then describes that fault.
    status: int
    body: Any
    fault: ConnectionFault | None = None
    seconds: float | None = None
    #: The server asked the client to wait this many seconds.
    retry_after: float = 0.0

    @property
    def complaint(self) -> str:
        """Return the whole body in lower case, since servers differ in where they put a cause."""
        return str(self.body).lower()

    @property
    def is_rate_limit(self) -> bool:
        """Return whether the server would take this request later."""
        said = self.complaint if self.status == 429 else None
        return said is not None and not (_NO_CREDIT.search(said) or "request too large" in said)

    @property
    def is_lost(self) -> bool:
        """Return whether the model may have written a reply, and billed it, that never arrived."""
        return self.status in _GATEWAY_TIMEOUTS or self.fault in (
            ConnectionFault.DROPPED,
            ConnectionFault.TIMED_OUT,
        )

    @property
    def is_transient(self) -> bool:
        """Return whether the same request may well succeed in a moment."""
        if self.fault:
            return self.fault is not ConnectionFault.TIMED_OUT
        return self.status in (408, 409) or self.status >= 500

    @property
    def may_be_about_prompt(self) -> bool:
        """Return whether this is a refusal that may concern one prompt, or every request."""
        return self.status in (400, 403, 413, 422, 451)


def fatal_advice(model: ModelSettings, response: ServerResponse) -> str | None:
    """Return what the user should do, if a response shows a fault that every call would meet."""
    status, where = response.status, f"model.{model.name}"
    said = response.complaint if 400 <= status < 500 else ""
    if status == 402 or _NO_CREDIT.search(said):
        return "The account has no credit."
    if status in (401, 403) or _BAD_KEY.search(said):
        if model.api_key_env:
            return f"The server refused the key in {model.api_key_env}."
        return f"The server wants a key. Name its variable: {where}.api_key_env=NAME."
    if status == 404 or 300 <= status < 400 or _NO_MODEL.search(said):
        is_azure = re.search(r"/openai/deployments/|\.azure\.com$", model.base_url or "")
        advice = AZURE_ADVICE if is_azure else "Check the id in api=ID@URL. Most URLs end in /v1."
        return f"{model.base_url} does not serve {model.path}. {advice}"
    if _NO_TEMPERATURE.search(said):
        return f"The server refuses this temperature. Try {where}.temperature=1."
    return None
