"""This module defines what the terminal and the HTML page are given to show."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalcluster.analysis.results import SweepResult
from evalcluster.store.inputs import ItemsByBenchmark
from evalcluster.store.records import RunManifest, SweepRecord


@dataclass(frozen=True, kw_only=True)
class RunReport:
    """A run report holds a finished run's records, with the results derived from its judgments."""

    number: int
    manifest: RunManifest
    sweep: SweepRecord
    result: SweepResult
    #: Each line is one way in which the run fell short of `require`.
    unmet: Sequence[str]
    #: The items supply the texts of the examples that the page quotes.
    items: ItemsByBenchmark
    #: This sentence points out that a later run in the same folder is unfinished.
    warning: str | None = None
