"""One model's training, settled to the token before it starts."""

import hashlib
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalcluster.benchmarks.splitting import group_hashes
from evalcluster.config.model import Model
from evalcluster.config.training import TrainingRecipe
from evalcluster.errors import ModelError
from evalcluster.keys import digest
from evalcluster.models.tokenizer import ChatTokenizer
from evalcluster.models.training_record import TrainingRecord, training_record_of
from evalcluster.plan.sweep import Sweep
from evalcluster.plan.training import TrainTarget, settings_of
from evalcluster.store.calls import CallStore
from evalcluster.training.examples import (
    ItemExamples,
    TrainingExample,
    classes_of,
    example_streams,
    examples_in_budget,
)


class TokenizedExample(NamedTuple):
    tokens: NDArray[np.int32]
    #: How many of the last tokens are the reply; or, for a classifier, the class.
    target: int
    #: Where an encoder's second segment starts.
    second: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingJob:
    model: Model
    recipe: TrainingRecipe
    benchmark: str
    wording: str | None
    #: In the order in which they are taught.
    examples: Sequence[TokenizedExample]
    classes: int | None
    batch_size: int
    #: None trains every weight.
    rank: int | None
    learning_rate: float
    seed: int
    checkpoint_seconds: float
    #: How many items its examples come from, and how many others were passed over as too long.
    items: int
    too_long: int
    marks: tuple[str, ...]

    @property
    def steps(self) -> int:
        return len(self.examples) // self.batch_size

    @cached_property
    def record(self) -> TrainingRecord:
        names = (
            "benchmark",
            "wording",
            "classes",
            "batch_size",
            "rank",
            "learning_rate",
            "seed",
            "steps",
        )
        settings: dict[str, Any] = {name: getattr(self, name) for name in names}
        settings |= {name: getattr(self.model, name) for name in ("path", "revision", "dtype")}
        content = hashlib.sha256()
        for tokens, *rest in self.examples:
            content.update(repr((len(tokens), rest)).encode() + tokens.tobytes())
        return TrainingRecord(
            name=self.model.name,
            key=digest(self.recipe, settings, content.hexdigest(), self.marks),
            recipe=self.recipe,
            settings=settings | {"items": self.items, "too_long": self.too_long},
            marks=self.marks,
        )


def training_job(target: TrainTarget, sweep: Sweep, call_store: CallStore) -> TrainingJob:
    settings, seed, model = settings_of(sweep), sweep.config.seed, target.untrained
    name, whole = str(settings.benchmark), target.recipe == "encoder"
    reader = _ExampleTokenizer(model, seed)
    streams = [
        reader.endless(*subject) for subject in example_streams(target, sweep, call_store).items()
    ]
    in_turn = chain.from_iterable(zip(*streams, strict=True))
    examples = list(islice(in_turn, examples_in_budget(sweep)))

    groups = set(reader.groups.values())
    marks = group_hashes(name, (item for item in sweep.inputs.training if item.group in groups))
    inherited = earlier.marks if (earlier := training_record_of(target.base)) else ()
    return TrainingJob(
        model=model,
        recipe=target.recipe,
        benchmark=name,
        wording=target.cell.prompt_builder.wording
        if target.cell and target.cell.prompt_builder
        else None,
        examples=examples,
        classes=None if target.cell else len(classes_of(sweep)),
        batch_size=settings.batch_size,
        rank=None if whole else settings.rank,
        learning_rate=settings.encoder_learning_rate if whole else settings.learning_rate,
        seed=seed,
        checkpoint_seconds=settings.checkpoint_seconds,
        items=len(reader.groups),
        too_long=len(reader.too_long),
        marks=tuple(sorted(marks.union(inherited))),
    )


class _ExampleTokenizer:
    """Turns lessons into tokens, only as far as they are asked for."""

    def __init__(self, model: Model, seed: int) -> None:
        self._model, self._seed, self._tokenizer = model, seed, ChatTokenizer(model)
        #: Of the items that were taken, by their ids; and the ids of those that did not fit.
        self.groups: dict[str, str] = {}
        self.too_long: set[str] = set()

    def endless(self, needed: str, units: Iterable[ItemExamples]) -> Iterator[TokenizedExample]:
        """One pass as they come, and then further passes, each shuffled."""
        taken = []
        for item, lessons in units:
            examples = list(map(self._example, lessons))
            if all(self._model.fits(len(example.tokens)) for example in examples):
                self.groups[item.id] = item.group
                taken.append(examples)
                yield from examples
            else:
                self.too_long.add(item.id)
        if not taken:
            within = f" within {self._model.max_length} tokens" * bool(self.too_long)
            raise ModelError(f"There is no {needed} to train it on{within}.")
        for number in count():
            random.Random(digest(self._seed, number)).shuffle(taken)
            yield from chain.from_iterable(taken)

    def _example(self, example: TrainingExample) -> TokenizedExample:
        if isinstance(example.target, int):
            tokens, second = self._tokenizer.encode_for_classifier(example.messages)
            return TokenizedExample(np.array(tokens, np.int32), example.target, second)
        prompt, reply = self._tokenizer.encode_for_training(example.messages, example.target)
        return TokenizedExample(np.array(prompt + reply, np.int32), len(reply))
