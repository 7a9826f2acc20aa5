"""This module defines RunReport, the data from which the terminal and HTML reports are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalcluster.analysis.results import SweepResult
from evalcluster.store.inputs import ItemsByBenchmark
from evalcluster.store.records import RunManifest, ServedRepliesRecord, SweepRecord


@dataclass(frozen=True, kw_only=True)
class RunReport:
    """A run report holds all that the terminal summary and the HTML report show of a finished run.

    That is the run's stored settings and items, and the results computed from its judgments.
    """

    number: int
    manifest: RunManifest
    sweep: SweepRecord
    result: SweepResult
    #: Each line is one way in which the run fell short of `require`.
    unmet: Sequence[str]
    #: The items supply the texts of the examples that the page quotes.
    items: ItemsByBenchmark
    #: The origin of each served model's replies is listed by the model's name.
    served: Mapping[str, ServedRepliesRecord]
    #: This sentence points out that a later run in the same folder is unfinished.
    warning: str | None = None
