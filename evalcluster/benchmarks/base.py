"""The contract of a benchmark."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, cast

from evalcluster.benchmarks.scoring import Score, score_any_language
from evalcluster.items import Item


class DataWarning(UserWarning):
    """Something about the data that its user must know."""


def note(message: str) -> None:
    warnings.warn(DataWarning(message), stacklevel=2)


@dataclass(frozen=True, kw_only=True)
class Benchmark(ABC):
    """A source of items. A subclass's dataclass fields are the keys of its config."""

    # These have no annotation, so that a subclass may make each a constant or a field.
    #: Pairs may be labelled "tie", so judges are offered that verdict and scored on it.
    ties = False
    #: The lowest and the highest rating, where labels are ratings.
    scale = cast(tuple[float, float] | None, None)
    #: Some questions have no answer in their passage, and models are told so.
    unanswerable = False
    #: Names its authors' way of scoring, among `metrics.official.SCORERS`.
    official = cast(str | None, None)

    #: Added to the instructions for answering, to say what form an answer takes.
    answer_hint: ClassVar[str] = ""
    #: The items only show how evalcluster works, and every output says so.
    demonstration: ClassVar[bool] = False

    @abstractmethod
    def load(self, folder: Path | None) -> Iterable[Item]:
        """Every item. `folder` is this benchmark's own under `data_dir`, if that is set."""

    def inferred_settings(self, items: list[Item]) -> dict[str, Any]:
        """Those of its settings that only the whole of its data can give."""
        return {}

    def prediction(self, answer: str, item: Item) -> str:
        """A model's answer in the form that `score` expects."""
        return answer

    def score(self, answer: str, item: Item) -> Score:
        """Exact match and F1 against the item's references. "" says that there is no answer."""
        return score_any_language(answer, item)
