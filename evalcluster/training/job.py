"""This module prepares one model's training: its settings, and its tokenized examples in order."""

import hashlib
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, islice, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalcluster.benchmarks.splitting import group_hashes
from evalcluster.config.model import ModelSettings
from evalcluster.config.training import TrainingRecipe
from evalcluster.errors import ModelError
from evalcluster.items import Item
from evalcluster.keys import digest
from evalcluster.models.tokenizer import ChatTokenizer
from evalcluster.models.training_record import TrainingRecord, training_record_of
from evalcluster.plan.training import ModelToTrain
from evalcluster.training.examples import ItemTrainingExamples, TrainingExample, example_streams


class TokenizedExample(NamedTuple):
    """This holds the token ids of one training example, and the target that is to be learned."""

    tokens: NDArray[np.int32]
    #: The target is the number of final tokens that are the reply, or a classifier's class.
    target: int
    #: This is the position at which an encoder's second segment starts.
    second: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingJob:
    """A training job holds everything that the trainer needs to train one model."""

    model: ModelSettings
    recipe: TrainingRecipe
    benchmark: str
    #: The wording names the prompts that the model learns. A classifier has none.
    wording: str | None
    #: The examples stand in the order in which they are trained on.
    examples: Sequence[TokenizedExample]
    classes: int | None
    batch_size: int
    #: This is the LoRA adapter's rank, or None where every weight is trained.
    rank: int | None
    learning_rate: float
    seed: int
    checkpoint_seconds: float
    #: These count the items that the examples come from, and those skipped as too long.
    items: int
    too_long: int
    #: These hashes identify the groups that the model has been trained on.
    group_hashes: tuple[str, ...]

    @property
    def steps(self) -> int:
        return len(self.examples) // self.batch_size

    @cached_property
    def record(self) -> TrainingRecord:
        """Return the description of this training that is saved with the model, as `training.json`.

        Its `key` is a hash of the base model, the examples and the settings.
        """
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
            key=digest(self.recipe, settings, content.hexdigest(), self.group_hashes),
            recipe=self.recipe,
            settings=settings | {"items": self.items, "too_long": self.too_long},
            marks=self.group_hashes,
        )


def training_job(target: ModelToTrain, wrong_answers: Iterable[tuple[Item, str]]) -> TrainingJob:
    """Return the tokenized examples and the settings with which to train the model `target`.

    `wrong_answers` pairs questions with wrong answers to them. It is read only if the model is
    being trained to say whether an answer is right.
    """
    spec, model = target.spec, target.untrained
    settings, trains_all_weights = spec.settings, target.recipe == "encoder"
    tokenizer = _TrainingExampleTokenizer(model, spec.seed)
    streams = starmap(tokenizer.endless, example_streams(target, wrong_answers).items())
    examples = list(islice(chain.from_iterable(zip(*streams, strict=True)), spec.example_count))

    groups = set(tokenizer.groups.values())
    hashes = group_hashes(spec.benchmark, (item for item in spec.items if item.group in groups))
    inherited = earlier.marks if (earlier := training_record_of(target.base)) else ()
    builder = target.cell.prompt_builder if target.cell else None
    return TrainingJob(
        model=model,
        recipe=target.recipe,
        benchmark=spec.benchmark,
        wording=builder.wording if builder else None,
        examples=examples,
        classes=None if target.cell else len(spec.classes),
        batch_size=settings.batch_size,
        rank=None if trains_all_weights else settings.rank,
        learning_rate=settings.encoder_learning_rate
        if trains_all_weights
        else settings.learning_rate,
        seed=spec.seed,
        checkpoint_seconds=settings.checkpoint_seconds,
        items=len(tokenizer.groups),
        too_long=len(tokenizer.too_long),
        group_hashes=tuple(sorted(hashes.union(inherited))),
    )


class _TrainingExampleTokenizer:
    """This class tokenizes training examples, lazily, as they are needed.

    If any example of an item exceeds the model's context length, all of that item's examples are
    skipped.
    """

    def __init__(self, model: ModelSettings, seed: int) -> None:
        self._model, self._seed, self._tokenizer = model, seed, ChatTokenizer(model)
        #: These hold each used item's group by its id, and the ids of the items that did not fit.
        self.groups: dict[str, str] = {}
        self.too_long: set[str] = set()

    def endless(
        self, needed: str, stream: Iterable[ItemTrainingExamples]
    ) -> Iterator[TokenizedExample]:
        """Yield the stream's examples, tokenized, and then repeat them forever.

        The items are reshuffled before each repeat, and those too long for the model are skipped.
        If no item is usable, raise a ModelError. `needed` is that error's word for the kind of data
        that is missing, such as "labelled pair".
        """
        taken = []
        for item, untokenized in stream:
            examples = list(map(self._example, untokenized))
            if all(self._model.fits(len(example.tokens)) for example in examples):
                self.groups[item.id] = item.group
                taken.append(examples)
                yield from examples
            else:
                self.too_long.add(item.id)
        if not taken:
            within = f" within {self._model.max_length} tokens" if self.too_long else ""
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
