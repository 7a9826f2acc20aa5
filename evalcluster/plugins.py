"""This module exports all that a plug-in benchmark, format, probe or engine needs.

docs/extending.md shows how to write each kind of plug-in.
"""

from evalcluster.benchmarks.base import Benchmark
from evalcluster.benchmarks.scoring import Score
from evalcluster.calls import Choose, Classify, Generate, Message, Reply, Request, Status
from evalcluster.engines.base import Engine, EngineTraits
from evalcluster.errors import ModelError
from evalcluster.formats.ballot import Ballot, Case
from evalcluster.formats.base import Format
from evalcluster.formats.parsing import Mark
from evalcluster.items import Item
from evalcluster.probes.base import Probe

__all__ = [
    "Ballot",
    "Benchmark",
    "Case",
    "Choose",
    "Classify",
    "Engine",
    "EngineTraits",
    "Format",
    "Generate",
    "Item",
    "Mark",
    "Message",
    "ModelError",
    "Probe",
    "Reply",
    "Request",
    "Score",
    "Status",
]
