"""This module defines the requests that an engine answers, and the replies that it gives.

A request together with its reply is a call.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

from evalcluster.keys import digest


class Status(StrEnum):
    """A status says how a call or a judgment ended."""

    OK = "ok"
    UNPARSED = "unparsed"
    CUT_OFF = "cut_off"
    TOO_LONG = "too_long"
    ERROR = "error"


#: These statuses are not the judge's fault, so their rows are counted but left out of its metrics.
LEFT_OUT = (Status.TOO_LONG, Status.ERROR)

#: A request's only message has this role when it is plain text to continue, with no chat template.
RAW = "raw"


class Message(NamedTuple):
    """A message is one turn of a conversation."""

    role: str
    content: str


@dataclass(frozen=True)
class Generate:
    """This request asks a model to write the next turn of a conversation."""

    messages: tuple[Message, ...]
    max_tokens: int
    temperature: float = 0.0
    #: The seed is None for greedy decoding, so that a new seed reruns only the calls it can change.
    seed: int | None = None
    #: The sample number tells the second and later samples of one prompt from the first.
    sample: int | None = None
    #: The reply's `spots` must give the probabilities of these verdict labels. They are set for
    #: servers, which cannot answer a Choose request.
    labels: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Choose:
    """This request asks for the probability of each verdict label as the model's next words.

    The model's reply is prefilled with the text `lead`, and each label is scored as what follows.
    """

    messages: tuple[Message, ...]
    labels: tuple[str, ...]
    lead: str = ""


@dataclass(frozen=True)
class Classify:
    """This request asks for a reward model's raw logits on a prompt and its response."""

    messages: tuple[Message, ...]


#: Attention is summed over these parts of a prompt. The sink is the prompt's first token, and the
#: instructions are all the text that is in no other span.
SPANS = ("sink", "instructions", "context", "question", "candidate")


class PromptSpan(NamedTuple):
    """A prompt span is a named range of characters in a conversation's last message."""

    name: str
    start: int
    end: int


@dataclass(frozen=True)
class Attend:
    """This request asks how much attention a prompt's last token pays to each part of the prompt.

    `spans` locates the parts, such as the passage and the question. The model's reply is prefilled
    with the text `lead`, which counts as the end of the prompt.
    """

    messages: tuple[Message, ...]
    spans: tuple[PromptSpan, ...]
    lead: str = ""


@dataclass(frozen=True)
class Invoke:
    """This request asks a judge that is a Python function for its result on some arguments."""

    #: Each argument is a message, whose role is the argument's name.
    messages: tuple[Message, ...]
    #: These arguments are not text, and so are written as JSON.
    in_json: tuple[str, ...] = ()

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        in_json = tuple(name for name, value in arguments.items() if not isinstance(value, str))
        texts = {**arguments, **{name: json.dumps(arguments[name]) for name in in_json}}
        return cls(tuple(Message(name, text) for name, text in texts.items()), in_json)

    @property
    def arguments(self) -> dict[str, Any]:
        return {
            name: json.loads(text) if name in self.in_json else text for name, text in self.messages
        }


Request = Generate | Choose | Classify | Attend | Invoke


class VerdictLabelProbs(NamedTuple):
    """This record holds the probability of each verdict label at one position in a reply.

    The model wrote one of the labels at that position, so the probabilities show how sure it was of
    that label.
    """

    position: int
    probabilities: tuple[float, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    """A reply is an engine's answer to one request.

    Which fields are set depends on the kind of request: for example, `text` for a Generate request
    and `logits` for a Classify request.
    """

    status: Status = Status.OK
    text: str = ""
    #: Each verdict label has one probability. They are not normalised, so their sum is the total
    #: probability that the model gave to the labels.
    probabilities: tuple[float, ...] = ()
    logits: tuple[float, ...] = ()
    spots: tuple[VerdictLabelProbs, ...] = ()
    #: The attention is given by layer and then by span, as the mean over heads.
    attention: tuple[tuple[float, ...], ...] = ()
    #: These counts say how many tokens each span has.
    span_tokens: tuple[int, ...] = ()
    #: The token counts are None when the engine does not know them.
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    #: If the engine reports no duration, its replica's time is shared among the calls in flight.
    seconds: float | None = None
    #: The window is the context length that the call needs: its prompt plus its reply budget. It is
    #: 0 when unknown.
    window: int = 0
    error: str = ""
    #: This is the name that a server gave for the model that replied, if it gave one.
    served_as: str = ""
    #: The store sets this to the time of the call, in seconds since 1970, if it recorded one.
    made_at: float | None = field(default=None, compare=False)
    #: The store sets this to the reply's own key, if it found the reply under another request's.
    stored_key: str = ""

    @property
    def worth_retrying(self) -> bool:
        """Return whether a later run should make this call again.

        A call that failed is retried. So is a prompt that an API server refused as too long,
        because evalcluster does not know the server's context limit, which may have been raised.
        """
        return self.status in LEFT_OUT and not self.window


#: This is the usual guess at the length of a token, where a model's tokenizer is unknown.
CHARACTERS_A_TOKEN = 4


def characters_in(request: Request) -> int:
    return sum(len(message.content) for message in request.messages)


def budget_of(request: Request) -> int:
    """Return the most tokens that the reply to a request may have."""
    return request.max_tokens if isinstance(request, Generate) else 0


# Keys are cached because a mode asks for a request's key again when the reply has come.
_keys: WeakKeyDictionary[Request, str] = WeakKeyDictionary()


def key_of(request: Request) -> str:
    """Return the hash under which a request's reply is stored, among the calls of one model.

    Fields that are None are left out, so that adding an optional field to a request class does not
    change the keys of the calls that are already stored.
    """
    if not (key := _keys.get(request)):
        fields = {name: value for name, value in vars(request).items() if value is not None}
        key = _keys[request] = digest(type(request).__name__, fields)
    return key


def seed_of(request: Generate) -> int:
    """Return the seed with which to sample a request's reply.

    The seed is derived from the whole request, so that different prompts in one run do not share
    their random draws.
    """
    return int(key_of(request)[:15], 16)
