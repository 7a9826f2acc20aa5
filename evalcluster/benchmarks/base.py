"""This module defines the base class that every benchmark implements."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, cast

from evalcluster.benchmarks.scoring import Score, score_any_language
from evalcluster.items import Item


class DataWarning(UserWarning):
    """A data warning tells the user something that they must know about their data."""


def note(message: str) -> None:
    """Issue a `DataWarning`, to tell the user something about the data that is being loaded."""
    warnings.warn(DataWarning(message), stacklevel=2)


@dataclass(frozen=True, kw_only=True)
class Benchmark(ABC):
    """A benchmark is a source of items. A subclass's dataclass fields are its config keys."""

    # The next four attributes have no annotation, so that a subclass may make each one a constant
    # or a field.
    #: If this flag is set, pairs may be labelled "tie", so judges are offered that verdict and are
    #: scored on it.
    ties = False
    #: The scale is the lowest and the highest rating, when the labels are ratings.
    scale = cast(tuple[float, float] | None, None)
    #: If this flag is set, some questions have no answer in their passage, and models are told so.
    unanswerable = False
    #: This name selects the benchmark authors' own scorer from `metrics.official.SCORERS`.
    official = cast(str | None, None)

    #: This hint is added to the instructions for answering, to say what form an answer takes.
    answer_hint: ClassVar[str] = ""
    #: If this flag is set, the items only show how evalcluster works, and every output says so.
    demonstration: ClassVar[bool] = False

    @property
    def chosen_parts(self) -> tuple[str, ...]:
        """Return the names of the parts that the user chose to run, or () if that is all of them.

        A benchmark's official score is for the whole, and is not given for some of its parts.
        """
        return ()

    @abstractmethod
    def load(self, folder: Path | None) -> Iterable[Item]:
        """Return every item of the benchmark.

        `folder` is the benchmark's own folder under `data_dir`, or None if `data_dir` is not set.
        """

    def inferred_settings(self, items: Sequence[Item]) -> dict[str, Any]:
        """Return the config values inferred from the loaded items, such as the rating scale.

        Each key names a field of this benchmark, and the loader sets that field to the value.
        """
        return {}

    def prediction(self, answer: str, item: Item) -> str:
        """Return a model's answer to a question, cleaned up for this benchmark's `score` method.

        By default it is unchanged. A subclass may, for example, strip a currency sign from a
        number.
        """
        return answer

    def score(self, answer: str, item: Item) -> Score:
        """Return the exact match and token F1 of an answer against the item's reference answers.

        An empty `answer` means that the model called the question unanswerable.
        """
        return score_any_language(answer, item)
