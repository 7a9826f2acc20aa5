"""This module defines the small nested sections of the config.

They are `scale`, `require` and `reject` (the gate's bounds), `cluster` and `mlflow`.
"""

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

#: This is the default of `margin`.
RACE_MARGIN = 0.01
#: This is the default of `alt_test_margin`, which the test's authors suggest for skilled raters.
ALT_TEST_MARGIN = 0.15

_MOST_SCORES = 101


@dataclass(frozen=True, kw_only=True)
class RatingScaleSettings:
    """Rating scale settings give two scales, each as (lowest rating, highest rating).

    `label` is the scale of the benchmark's labels, and `judge` is the scale that a judge is asked
    to rate on.
    """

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
    """Metric bounds are the limits within which one metric's interval must lie to pass the gate.

    The user sets them as `require.METRIC.min` and `require.METRIC.max`.
    """

    min: FiniteFloat | None = None
    max: FiniteFloat | None = None

    def __post_init__(self) -> None:
        if self.min is None and self.max is None:
            raise ValueError("give its min, its max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("its min is above its max")


@dataclass(frozen=True, kw_only=True)
class RejectionBounds:
    """Rejection bounds fail the gate if one metric's whole interval lies beyond either of them.

    The user sets them as `reject.METRIC.below` and `reject.METRIC.above`.
    """

    below: FiniteFloat | None = None
    above: FiniteFloat | None = None

    def __post_init__(self) -> None:
        if self.below is None and self.above is None:
            raise ValueError("give its below, its above or both")
        if self.below is not None and self.above is not None and self.below > self.above:
            raise ValueError("its below is higher than its above")


@dataclass(frozen=True, kw_only=True)
class ClusterSettings:
    """Cluster settings say which Ray cluster to use, and how large it is."""

    address: str | None = None
    cpus: PositiveInt | None = None
    gpus: NonNegativeInt | None = None
    #: This field gives the most workers of an autoscaling cluster, which does not report that
    #: number. `cpus` and `gpus` are then the resources of each worker.
    max_workers: PositiveInt | None = None
    timeout: PositiveFloat = 1800.0

    def __post_init__(self) -> None:
        if self.max_workers and None in (self.address, self.cpus, self.gpus):
            raise ValueError("max_workers needs an address, and each worker's cpus and gpus")


@dataclass(frozen=True, kw_only=True)
class MlflowSettings:
    """MLflow settings name the tracking server and the experiment that runs are logged to."""

    uri: str | None
    experiment: str
    #: Whether the texts that a report quotes from the data may be uploaded to a server.
    texts: bool = False
