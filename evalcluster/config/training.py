"""The settings under `train`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt

from evalcluster.config.typed import NameList, as_list

TrainingRecipe = Literal[
    "generate", "evaluate", "both", "generation_head", "classification_head", "encoder"
]
LearningRate = Annotated[float, Field(gt=0, le=1)]

#: Those for questions, and those for labelled pairs.
QUESTION_RECIPES: tuple[TrainingRecipe, ...] = ("generate", "evaluate", "both")
PAIR_RECIPES: tuple[TrainingRecipe, ...] = ("generation_head", "classification_head", "encoder")


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    #: By default, all that suit the benchmark.
    recipe: Annotated[tuple[TrainingRecipe, ...], BeforeValidator(as_list)] = ()
    #: By default, every judge that can be tuned, less the reference judge.
    model: NameList = ()
    encoder: str = "answerdotai/ModernBERT-base"
    #: By default, the user's file, or else the first benchmark.
    benchmark: str | None = None
    #: The share of its groups that is kept for evaluation.
    held_out: Annotated[float, Field(ge=0, lt=1)] = 0.5
    #: Each model's budget. By default, one for each question, or for each order of a pair.
    examples: Annotated[int, Field(ge=1, le=10_000_000)] | None = None
    batch_size: PositiveInt = 16
    rank: Annotated[int, Field(ge=1, le=512)] = 16
    learning_rate: LearningRate = 2e-4
    encoder_learning_rate: LearningRate = 3e-5
    checkpoint_seconds: NonNegativeFloat = 120.0
