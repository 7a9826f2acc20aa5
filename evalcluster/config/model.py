"""This module defines the settings of one model."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FiniteFloat,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
)

from evalcluster.config.calibration import ScoreCalibration
from evalcluster.config.typed import ComponentSpec, NameList, as_list
from evalcluster.errors import unknown
from evalcluster.keys import digest
from evalcluster.redaction import without_credentials
from evalcluster.task import Question

VerdictSource = Literal["probabilities", "text"]

#: evalcluster fills in these settings from the server and the store, and a user cannot set them.
DERIVED_SETTINGS = ("listing", "adopted_calls")
#: The revision of a model in a folder starts with this, and goes on with a hash of its files.
CONTENT_REVISION = "content-"

#: This key of a judge's `labels` lists those that are no verdict.
ABSTENTION = "skip"
# Any other key is one of these, in any case, or a score.
_LABEL_KEYS = {key.lower(): key for key in ("pass", "fail", "A", "B", "tie", ABSTENTION)}

# These engine arguments affect only speed, memory or retries, so changing them does not invalidate
# stored replies.
TUNING_ARGS = frozenset(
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
class TokenPrice:
    """A token price says what a model costs in dollars, by the token, by the hour or both.

    `input` is the price of a million prompt tokens, and `output` of a million reply tokens. `hour`
    is the price of running one replica for an hour.
    """

    input: NonNegativeFloat | None = None
    output: NonNegativeFloat | None = None
    hour: NonNegativeFloat | None = None

    def __post_init__(self) -> None:
        if (self.input is None) != (self.output is None):
            raise ValueError("give both input and output")

    @property
    def known(self) -> bool:
        return self.input is not None or self.hour is not None

    @property
    def is_free(self) -> bool:
        """Return whether no price above 0 is set."""
        return not (self.input or self.output or self.hour)

    def of(
        self, prompt_tokens: int | None, reply_tokens: int | None, seconds: float | None
    ) -> float | None:
        """Return the cost of one call in dollars, or None if it cannot be known.

        It cannot be known if no price is set, or if an argument that the price depends on is None.
        For example, an hourly price needs `seconds`.
        """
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
    """Read `price=2.5,10` as the input and output prices, and a single number as both."""
    rates = as_list(value) if isinstance(value, str | list) else [value]
    if isinstance(value, dict | TokenPrice) or len(rates) not in (1, 2):
        return value
    return {"input": rates[0], "output": rates[-1]}


@dataclass(frozen=True, kw_only=True)
class PromptSettings:
    """Prompt settings pin one model's template, rubric, strategy and task.

    They take the place of the sweep's `template=`, `rubric=` and `strategy=` for that model.
    `action=export` writes them, so that an exported judge is prompted as it was when measured.
    """

    #: The template and the rubric are texts and not file names, so that the config stands alone.
    template: str = ""
    rubric: str = ""
    #: The guidance is a text that opens the prompt, whatever its format or template.
    guidance: str = ""
    strategy: str = "direct"
    #: This list names what the judge is not shown: "reference", "rubric" or both.
    withheld: NameList = ()
    scale: Annotated[tuple[int, int], BeforeValidator(as_list)] | None = None
    shots: Annotated[int, Field(ge=1, le=32)] | None = None
    #: These two fields say what the judge is asked, and whether it is offered a tie. None leaves
    #: the choice to the benchmark's labels.
    question: Question | None = None
    ties: bool | None = None


def _check_pattern(pattern: str) -> str:
    import regex  # type: ignore[import-untyped]

    try:
        groups = regex.compile(pattern).groups
    except (regex.error, RecursionError, ValueError) as error:
        raise ValueError(f"{pattern} is not a regular expression: {error}") from None
    if groups == 0:
        raise ValueError(
            f"{pattern} has no group. Put parentheses around the verdict or score, and quote it "
            "for the shell, as in 'GRADE: (\\w+)'"
        )
    if groups > 1:
        raise ValueError(
            f"{pattern} has {groups} groups, and only the verdict or score may be one. Write the "
            "others as (?:...)"
        )
    return pattern


def parse_labels(given: Any) -> dict[str, tuple[str, ...]]:
    """Return a `labels` setting as a mapping from each of its keys to labels that are text."""
    if not isinstance(given, dict):
        raise ValueError("give the labels of each verdict, as in labels.pass=C and labels.fail=I")
    return {
        _LABEL_KEYS.get(str(key).lower(), str(key)): tuple(chain(*map(_spelt, as_list(labels))))
        for key, labels in given.items()
        if labels is not None
    }


def _spelt(label: Any) -> tuple[str, ...]:
    if isinstance(label, bool):  # YAML reads a bare yes or no as a truth value.
        return ("yes", "true") if label else ("no", "false")
    return (str(label),)


def _check_labels(labels: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    keys: dict[str, str] = {}
    for key, spellings in labels.items():
        if not (key.lower() in _LABEL_KEYS or re.fullmatch(r"-?\d{1,9}(\.\d{1,9})?", key)):
            mistake = unknown("key", key, _LABEL_KEYS.values())
            raise ValueError(f"{mistake} A whole score may also be a key, as in labels.1=Poor")
        if not (spellings and all(map(str.strip, spellings))):
            raise ValueError(f"{key} is empty")
        for label in spellings:
            if keys.setdefault(label.casefold(), key) != key:
                raise ValueError(f"'{label}' has two meanings")
    return labels


def name_for(model_id: str) -> str:
    """Return a model's default name: the last part of its id, in lower case with underscores."""
    return re.sub(r"\W+", "_", model_id.rstrip("/").rpartition("/")[2].lower()).strip("_")


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """These are the settings of one model, which may judge, be the oracle or write answers.

    Some settings start as "auto" or None, such as the engine, dtype and revision. Before a run,
    `models.resolve.resolve_model` replaces them with the values that will be used.
    """

    name: str
    path: str
    revision: str | None = None
    #: These two fields give the folder of the model's LoRA adapter, and a hash of that adapter.
    adapter: str | None = None
    adapter_revision: str | None = None
    kind: Literal["auto", "generative", "reward", "classifier", "recorded", "function"] = "auto"
    engine: str = "auto"
    format: str | ComponentSpec = "brackets"
    template: NameList = ()
    prompt: PromptSettings | None = None
    verdict: VerdictSource = "probabilities"
    #: The one group of this regular expression is the verdict or the score in a reply.
    pattern: Annotated[str, AfterValidator(_check_pattern)] | None = None
    #: This mapping lists the judge's own labels for each verdict or score.
    labels: Annotated[
        dict[str, tuple[str, ...]], BeforeValidator(parse_labels), AfterValidator(_check_labels)
    ] = field(default_factory=dict)
    #: A score above the threshold passes. If it is None, one is fitted to the labels of each run.
    threshold: FiniteFloat | None = None
    #: If this is false, a higher score marks a worse response, and one below the threshold passes.
    higher_is_better: bool = True
    #: The calibration turns the judge's scores into ratings on the labels' scale.
    calibration: ScoreCalibration | None = None
    #: The judge is for this criterion alone, and is left out of a run's other criteria.
    criterion: str = ""
    #: These two fields say how a fine-tuned judge was trained to judge, and which benchmark is its
    #: authors' own test set.
    native_scheme: Literal["pairwise", "pointwise", "both"] | None = None
    home: str | None = None
    #: This field names the sweep's model that this one was tuned from. Changes are measured from
    #: it.
    tuned_from: str | None = None
    #: This mapping gives the model's score on a proficiency test in each language, on any scale.
    ability: dict[str, FiniteFloat] = field(default_factory=dict)
    #: The number of parameters, in billions, lets a machine that is too small for the model say so
    #: before any download.
    billions: PositiveFloat | None = None
    #: The reward label is the class that counts as the reward, when a classifier has several.
    reward_label: str | int | None = None
    trust_remote_code: bool = False
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    temperature: NonNegativeFloat | None = None
    max_tokens: PositiveInt | None = None
    max_length: PositiveInt | None = None
    thinking: bool = False
    base_url: str | None = None
    api_key_env: str | None = None
    price: Annotated[TokenPrice, BeforeValidator(_parse_price)] = field(default_factory=TokenPrice)
    tensor_parallel: PositiveInt = 1
    replicas: PositiveInt | None = None
    batch_size: PositiveInt | None = None
    engine_args: dict[str, Any] = field(default_factory=dict)

    #: The listing is what a served model's server says about it in its list of models.
    listing: str | None = None
    #: If the model took over calls that were stored under an earlier hash, or was refreshed, this
    #: maps its `identity` to that hash. A copy with other settings has another identity, and so
    #: inherits nothing.
    adopted_calls: dict[str, str] = field(default_factory=dict)

    @property
    def served(self) -> bool:
        return self.engine == "openai"

    @property
    def is_function(self) -> bool:
        """Return whether the judge is a Python function. `path` is then its import path."""
        return self.kind == "function"

    @property
    def refreshable(self) -> bool:
        """Return whether the model can change unseen, so that `refresh=true` calls it again."""
        return self.served or self.is_function

    @property
    def expects_scores(self) -> bool:
        """Return whether a setting says that the judge's numbers are scores, even its 0 and 1."""
        return self.threshold is not None or not self.higher_is_better

    @property
    def settings_key(self) -> str:
        """Return the key of the model's settings. Recorded judges in one column share them."""
        column, shares, _ = self.path.partition("[")
        return f"model.{column if shares and self.kind == 'recorded' else self.name}"

    @property
    def inspected_name(self) -> str:
        """Return the name of the model that supplies this model's attention weights.

        That is the model itself, unless it runs on vLLM, which cannot report attention. The same
        weights are then also loaded with Transformers, as a second model named `NAME_transformers`.
        """
        return f"{self.name}_transformers" if self.engine == "vllm" else self.name

    @property
    def classifies(self) -> bool:
        """Return whether this is a reward model or a classifier, whose output is logits."""
        return self.kind in ("reward", "classifier")

    @property
    def prompted(self) -> bool:
        return not self.classifies and self.kind not in ("recorded", "function")

    @property
    def untrained(self) -> bool:
        """Return whether the model is a placeholder for one that training has not yet produced."""
        return self.adapter_revision is not None and self.adapter is None

    @property
    def writes(self) -> bool:
        """Return whether the model can write answers to questions, as well as judge them.

        This is true of generative models, except those that were fine-tuned to be judges.
        """
        return self.prompted and not self.native_scheme

    @property
    def reply_args(self) -> dict[str, Any]:
        """Return the `engine_args` that can change a reply, with any credentials hidden.

        Arguments that affect only speed, memory or retries are left out.
        """
        arguments = without_credentials(self.engine_args)
        return {name: value for name, value in arguments.items() if name not in TUNING_ARGS}

    @property
    def known_by_content(self) -> bool:
        """Return whether the model is in a folder, and its revision is a hash of its files."""
        return (self.revision or "").startswith(CONTENT_REVISION)

    @cached_property
    def identity(self) -> str:
        """Return a hash of exactly the settings that change this model's reply to a request.

        Unset settings are left out of it. A later version of evalcluster can thus add a setting
        without changing existing models' hashes, which would stop their stored calls from being
        found.
        """
        settings = {
            "path": None if self.known_by_content else self.path,
            "revision": self.revision,
            "adapter": self.adapter_revision,
            "server": without_credentials(self.base_url),
            "listing": self.listing,
            "engine": self.engine,
            "dtype": self.dtype,
            "thinking": self.thinking,
            "remote_code": self.trust_remote_code,
            "arguments": self.reply_args,
        }
        return digest({name: value for name, value in settings.items() if value})

    @cached_property
    def fingerprint(self) -> str:
        """Return the hash under which the model's calls are stored, which is mostly `identity`."""
        return self.adopted_calls.get(self.identity, self.identity)

    def fits(self, window: int) -> bool:
        """Return whether a call that needs `window` tokens fits in the model's context length."""
        return self.max_length is None or window <= self.max_length
