"""The settings of one model."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
)

from evalcluster.config.typed import ComponentSpec, NameList, as_list
from evalcluster.keys import digest
from evalcluster.privacy import redact
from evalcluster.task import Question

VerdictSource = Literal["probabilities", "text"]

# These engine arguments trade speed for memory or patience, so tuning them keeps stored replies.
_TUNING_ARGS = frozenset(
    {
        "batch_tokens",
        "block_size",
        "cache_tokens",
        "concurrency",
        "enable_prefix_caching",
        "enforce_eager",
        "gpu_memory_utilization",
        "max_num_batched_tokens",
        "max_num_seqs",
        "max_retries",
        "timeout",
    }
)


@dataclass(frozen=True, kw_only=True)
class Price:
    """In dollars: for a million tokens in and out, or for an hour of one replica."""

    input: NonNegativeFloat | None = None
    output: NonNegativeFloat | None = None
    hour: NonNegativeFloat | None = None

    def __post_init__(self) -> None:
        if (self.input is None) != (self.output is None):
            raise ValueError("give both input and output")

    @property
    def known(self) -> bool:
        return self.input is not None or self.hour is not None

    def of(
        self, prompt_tokens: int | None, reply_tokens: int | None, seconds: float | None
    ) -> float | None:
        """None without a price, or without an amount that has one."""
        if not self.known:
            return None
        rates = [(self.input, prompt_tokens, 1e6), (self.output, reply_tokens, 1e6)]
        parts = [
            None if amount is None else rate * amount / unit
            for rate, amount, unit in [*rates, (self.hour, seconds, 3600)]
            if rate is not None
        ]
        return None if None in parts else sum(filter(None, parts), 0.0)


def _parse_price(value: Any) -> Any:
    """`price=2.5,10` is input and output, and one number is both."""
    rates = as_list(value) if isinstance(value, str | list) else [value]
    if isinstance(value, dict | Price) or len(rates) not in (1, 2):
        return value
    return {"input": rates[0], "output": rates[-1]}


@dataclass(frozen=True, kw_only=True)
class PromptSettings:
    """How one model is prompted, whatever the sweep's axes. `action=export` writes it."""

    #: The texts themselves, so that the config stands alone.
    template: str = ""
    rubric: str = ""
    strategy: str = "direct"
    #: Of the reference and the rubric, those that it is not shown.
    withheld: NameList = ()
    scale: tuple[int, int] | None = None
    shots: Annotated[int, Field(ge=1, le=32)] | None = None
    #: What the judge is asked, and whether it is offered a tie. None leaves that to the labels.
    question: Question | None = None
    ties: bool | None = None


def name_for(model_id: str) -> str:
    """Its last part, in lower case with underscores."""
    return re.sub(r"\W+", "_", model_id.rstrip("/").rpartition("/")[2].lower()).strip("_")


@dataclass(frozen=True, kw_only=True)
class Model:
    """`engines.pinning.pin` replaces what is open here with what will be used."""

    name: str
    path: str
    revision: str | None = None
    #: The folder of a LoRA adapter for it, and a hash of that adapter.
    adapter: str | None = None
    adapter_revision: str | None = None
    kind: Literal["auto", "generative", "reward", "classifier", "recorded"] = "auto"
    engine: str = "auto"
    format: str | ComponentSpec = "brackets"
    template: NameList = ()
    prompt: PromptSettings | None = None
    verdict: VerdictSource = "probabilities"
    #: Of a fine-tuned judge: how it was trained to judge, and its authors' own test set.
    native_scheme: Literal["pairwise", "pointwise", "both"] | None = None
    home: str | None = None
    #: The model of the sweep that it was tuned from, from which its change is measured.
    tuned_from: str | None = None
    #: By language: its score on a test of knowing that language, on any scale.
    ability: dict[str, FiniteFloat] = field(default_factory=dict)
    #: Its parameters, so that a machine too small for it can say so before any download.
    billions: PositiveFloat | None = None
    #: Of a classifier with several classes: the one that is rewarded.
    reward_label: str | int | None = None
    trust_remote_code: bool = False
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    temperature: NonNegativeFloat | None = None
    max_tokens: PositiveInt | None = None
    max_length: PositiveInt | None = None
    thinking: bool = False
    base_url: str | None = None
    api_key_env: str | None = None
    price: Annotated[Price, BeforeValidator(_parse_price)] = field(default_factory=Price)
    tensor_parallel: PositiveInt = 1
    replicas: PositiveInt | None = None
    batch_size: PositiveInt | None = None
    engine_args: dict[str, Any] = field(default_factory=dict)

    @property
    def served(self) -> bool:
        return self.engine == "openai"

    @property
    def inspected_name(self) -> str:
        """vLLM gives no attention, so for that its weights are loaded again, as this model."""
        return f"{self.name}_transformers" if self.engine == "vllm" else self.name

    @property
    def classifies(self) -> bool:
        """It gives logits: a reward for one response, or the classes of a pair."""
        return self.kind in ("reward", "classifier")

    @property
    def prompted(self) -> bool:
        return not self.classifies and self.kind != "recorded"

    @property
    def untrained(self) -> bool:
        """It stands in for a model that a training has not given."""
        return self.adapter_revision is not None and self.adapter is None

    @property
    def writes(self) -> bool:
        """Whether it can be asked a question, and not only for a verdict."""
        return self.prompted and not self.native_scheme

    @property
    def reply_args(self) -> dict[str, Any]:
        """The engine arguments that can change a reply."""
        return {k: v for k, v in redact(self.engine_args).items() if k not in _TUNING_ARGS}

    @cached_property
    def fingerprint(self) -> str:
        """All that changes this model's reply to a given request, and nothing else.

        Unset settings are left out, so that one added later leaves stored calls reachable.
        """
        settings = {
            "path": self.path,
            "revision": self.revision,
            "adapter": self.adapter_revision,
            "server": redact(self.base_url),
            "engine": self.engine,
            "dtype": self.dtype,
            "thinking": self.thinking,
            "remote_code": self.trust_remote_code,
            "arguments": self.reply_args,
        }
        return digest({name: value for name, value in settings.items() if value})

    def fits(self, window: int) -> bool:
        return self.max_length is None or window <= self.max_length
