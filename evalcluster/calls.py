"""What is asked of an engine, and what comes back. A request with its reply is a call."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple
from weakref import WeakKeyDictionary

from evalcluster.keys import digest


class Status(StrEnum):
    OK = "ok"
    UNPARSED = "unparsed"
    CUT_OFF = "cut_off"
    TOO_LONG = "too_long"
    ERROR = "error"


#: Not the judge's doing, so such rows are counted but left out of its metrics.
LEFT_OUT = (Status.TOO_LONG, Status.ERROR)

#: The role of a request's only message when it is text to continue, with no chat template.
RAW = "raw"


class Message(NamedTuple):
    role: str
    content: str


@dataclass(frozen=True)
class Generate:
    """Write the next turn of a conversation."""

    messages: tuple[Message, ...]
    max_tokens: int
    temperature: float = 0.0
    #: None when decoding is greedy, so that a new seed reruns only what it can change.
    seed: int | None = None
    #: Tells the second and later samples of one prompt from the first.
    sample: int | None = None
    #: For a server, which cannot be asked to Choose: give `Reply.spots` for these labels.
    labels: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Choose:
    """Give the probability that the next turn, begun with `lead`, goes on with each label."""

    messages: tuple[Message, ...]
    labels: tuple[str, ...]
    lead: str = ""


@dataclass(frozen=True)
class Classify:
    """Give a reward model's raw logits for a prompt and its response."""

    messages: tuple[Message, ...]


#: What attention is summed over. The sink is a prompt's first token, and the instructions are
#: all that is in no other span.
SPANS = ("sink", "instructions", "context", "question", "candidate")


class PromptSpan(NamedTuple):
    """Characters of a conversation's last message."""

    name: str
    start: int
    end: int


@dataclass(frozen=True)
class Attend:
    """Give the attention that the prompt's last token, after `lead`, pays to each of SPANS."""

    messages: tuple[Message, ...]
    spans: tuple[PromptSpan, ...]
    lead: str = ""


Request = Generate | Choose | Classify | Attend


class LabelProbs(NamedTuple):
    """A place where a reply wrote a label, and what each label's probability was there."""

    position: int
    probabilities: tuple[float, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    status: Status = Status.OK
    text: str = ""
    #: One for each label, not normalised: their sum is the mass that the labels got.
    probabilities: tuple[float, ...] = ()
    logits: tuple[float, ...] = ()
    spots: tuple[LabelProbs, ...] = ()
    #: By layer and span, as the mean over heads; and how many tokens each span has.
    attention: tuple[tuple[float, ...], ...] = ()
    span_tokens: tuple[int, ...] = ()
    #: None where the engine does not know.
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    #: Where an engine gives none, its replica's time is shared among the calls in flight.
    seconds: float | None = None
    #: The context length that the call needs, its prompt and its reply budget; 0 if unknown.
    window: int = 0
    error: str = ""

    @property
    def worth_retrying(self) -> bool:
        """A server's limit is unknown and may have been raised, so its refusal is retried too."""
        return self.status in LEFT_OUT and not self.window


def characters_in(request: Request) -> int:
    return sum(len(message.content) for message in request.messages)


def budget_of(request: Request) -> int:
    """The most tokens that the reply may have."""
    return request.max_tokens if isinstance(request, Generate) else 0


# A mode asks for a key again when the reply has come.
_keys: WeakKeyDictionary[Request, str] = WeakKeyDictionary()


def key_of(request: Request) -> str:
    """Names a request among the calls of one model.

    Unset fields are left out, so that a field added later leaves stored keys as they are.
    """
    if not (key := _keys.get(request)):
        fields = {name: value for name, value in vars(request).items() if value is not None}
        key = _keys[request] = digest(type(request).__name__, fields)
    return key


def seed_of(request: Generate) -> int:
    """From the whole request, so that prompts with one seed do not share their random draws."""
    return int(key_of(request)[:15], 16)
