"""These are the groups of settings that single parts of a run are given."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    FiniteFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from evalcluster.config.typed import as_list

UnparsedPolicy = Literal["wrong", "drop", "tie"]
ExecutorChoice = Literal["auto", "local", "ray"]

_MOST_SCORES = 101


@dataclass(frozen=True, kw_only=True)
class ScaleSettings:
    """The lowest and the highest rating."""

    label: Annotated[tuple[FiniteFloat, ...], BeforeValidator(as_list)] = ()
    judge: Annotated[tuple[int, ...], BeforeValidator(as_list)] = ()

    def __post_init__(self) -> None:
        for ends in (self.label, self.judge):
            if ends and (len(ends) != 2 or ends[0] >= ends[1]):
                raise ValueError("give the lowest rating and then the highest, such as 1,10")
        if self.judge and self.judge[1] - self.judge[0] >= _MOST_SCORES:
            raise ValueError(f"a judge can be offered at most {_MOST_SCORES} scores")


@dataclass(frozen=True, kw_only=True)
class MetricBounds:
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None

    def __post_init__(self) -> None:
        if self.min is None and self.max is None:
            raise ValueError("give its min, its max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("its min is above its max")


@dataclass(frozen=True, kw_only=True)
class ClusterSettings:
    address: str | None = None
    cpus: PositiveInt | None = None
    gpus: NonNegativeInt | None = None
    #: Of a cluster that autoscales, which does not tell. `cpus` and `gpus` are then each one's.
    max_workers: PositiveInt | None = None
    timeout: PositiveFloat = 1800.0

    def __post_init__(self) -> None:
        if self.max_workers and None in (self.address, self.cpus, self.gpus):
            raise ValueError("max_workers needs an address, and each worker's cpus and gpus")


@dataclass(frozen=True, kw_only=True)
class MlflowSettings:
    uri: str | None
    experiment: str
