"""A cell is the unit of a sweep: it gets one set of metrics, and one run in MLflow."""

from dataclasses import dataclass, replace
from functools import cached_property

from evalcluster.benchmarks.base import Benchmark
from evalcluster.cell_key import CellKey
from evalcluster.formats.prompt_builder import PromptBuilder
from evalcluster.items import ItemKind
from evalcluster.judges.prompted import PromptedJudge
from evalcluster.modes.base import EvaluationMode, JudgingSetup
from evalcluster.probes.base import Probe
from evalcluster.task import FamilyName


@dataclass(frozen=True, kw_only=True, eq=False)
class Cell(JudgingSetup):
    """A cell is one judge on one benchmark, in one mode, with one prompt variant."""

    key: CellKey
    benchmark: Benchmark
    #: The kind of the items is that of the whole benchmark, whatever `limit` has selected.
    kind: ItemKind
    label_scale: tuple[float, float] | None = None
    mode: EvaluationMode

    @cached_property
    def name(self) -> str:
        return str(self.key)

    @property
    def family(self) -> FamilyName:
        """Return which set of metrics is computed for the cell, such as "pairwise" or "ratings"."""
        return self.mode.family(self.kind) if self.judge.gives_verdicts else "answers"

    @property
    def prompt_builder(self) -> PromptBuilder | None:
        """Return the judge's prompt builder, or None for a judge that takes no prompt."""
        return self.judge.prompt_builder if isinstance(self.judge, PromptedJudge) else None

    @property
    def score_scale(self) -> tuple[float, float] | None:
        """Return the scale of the scores in the judgments, which any calibration decides."""
        calibration = self.judge.model.calibration
        return calibration.scale if calibration else self.judge.score_scale

    @property
    def makes_calls(self) -> bool:
        """Return whether the cell may need to call any model.

        Even a recorded judge's cell may, if its items are questions: the oracle can be a model.
        """
        return self.judge.makes_calls or self.kind is ItemKind.QUESTIONS

    def with_probe(self, name: str, probe: Probe) -> "Cell":
        return replace(self, key=self.key.with_probe(name), probe=probe)

    def makes_same_calls(self, other: "Cell") -> bool:
        """Return whether two cells have equal judges and probes, and so send the same requests.

        If the items are questions, the cells must also agree on how the answers are generated and
        graded. Two studies may define cells of the same name only if this method returns True.
        """
        same_answers = self.kind is not ItemKind.QUESTIONS or self.answers == other.answers
        return same_answers and (self.judge, self.probe) == (other.judge, other.probe)
