"""This module defines the settings under the config key `train`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt

from evalcluster.config.typed import NameList, as_list

TrainingRecipe = Literal[
    "generate", "evaluate", "both", "generation_head", "classification_head", "encoder"
]
LearningRate = Annotated[float, Field(gt=0, le=1)]

#: These recipes train on questions.
QUESTION_RECIPES: tuple[TrainingRecipe, ...] = ("generate", "evaluate", "both")
#: These recipes train on labelled pairs.
PAIR_RECIPES: tuple[TrainingRecipe, ...] = ("generation_head", "classification_head", "encoder")


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """Training settings say which models to fine-tune, on which benchmark, and how."""

    #: By default, every recipe that suits the benchmark is used.
    recipe: Annotated[tuple[TrainingRecipe, ...], BeforeValidator(as_list)] = ()
    #: By default, every judge that can be tuned is trained, except the reference judge.
    model: NameList = ()
    encoder: str = "answerdotai/ModernBERT-base"
    #: The default benchmark is the user's own file, or else the sweep's first benchmark.
    benchmark: str | None = None
    #: This share of the benchmark's groups is kept for evaluation.
    held_out: Annotated[float, Field(ge=0, lt=1)] = 0.5
    #: Each model is trained on this many examples. The default is one example for each question, or
    #: for each order of a pair.
    examples: Annotated[int, Field(ge=1, le=10_000_000)] | None = None
    batch_size: PositiveInt = 16
    rank: Annotated[int, Field(ge=1, le=512)] = 16
    learning_rate: LearningRate = 2e-4
    encoder_learning_rate: LearningRate = 3e-5
    checkpoint_seconds: NonNegativeFloat = 120.0
