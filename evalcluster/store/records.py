"""These records describe a run's setup as plain data, which is stored with the run.

Analyses and reports learn about the setup from these records alone. They thus need no model, data
file or plug-in, and a later change to a prompt cannot change an earlier run's results.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from evalcluster.cell_key import CellKey
from evalcluster.config.model import ModelSettings, PromptSettings
from evalcluster.config.settings import (
    MetricBounds,
    MlflowSettings,
    RejectionBounds,
    UnparsedPolicy,
)
from evalcluster.judges.prompted import RequestTemplate
from evalcluster.metrics.frame import ScoringSpec
from evalcluster.store.improvement import ImprovementRecord
from evalcluster.task import FAMILIES_WITH_THRESHOLD, FamilyName, TaskSpec


@dataclass(frozen=True, kw_only=True)
class DataIdentity:
    """A data identity tells a benchmark's data from other data of the same name."""

    #: This is a hash of where the data is. Correcting a file does not change it.
    place: str
    #: This is a hash of the data's bytes, if they are known. Moving a file does not change it.
    content: str | None = None
    #: The hash of each local file in `labels_from` is listed by the file's path from `output_dir`.
    labels: dict[str, str | None] = field(default_factory=dict)

    def matches(self, other: "DataIdentity") -> bool:
        """Return whether `other` is this data, even if it has since been corrected or moved."""
        return self.place == other.place or bool(self.content and self.content == other.content)


@dataclass(frozen=True, kw_only=True)
class RunManifest:
    """A run's manifest records how the run was started: its command, full config and inputs.

    The inputs are the prompt texts, and the hashes under which the run's items are stored.
    """

    started: str
    command: str
    versions: dict[str, str]
    #: The config is plain data with its secrets hidden, which any later version can read.
    config: dict[str, Any]
    #: These two fields map each benchmark to the hash that names the stored file of its judged
    #: items, and of its few-shot examples.
    items: dict[str, str]
    examples: dict[str, str]
    texts: dict[str, str]
    wordings: dict[str, dict[str, str]]
    missing: dict[str, str] = field(default_factory=dict)
    #: Each benchmark's data is identified here, except in a run of format 1.
    data: dict[str, DataIdentity] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for key in ("model", "benchmark", "require", "reject"):
            section = self.config.get(key, {} if key == "reject" else None)
            if not (
                isinstance(section, dict) and all(isinstance(v, dict) for v in section.values())
            ):
                raise ValueError(f"its config has no valid {key}")


@dataclass(frozen=True, kw_only=True)
class ProbeRecord:
    """A probe record gives the kind of a cell's probe, which decides how it is analysed."""

    #: Whether the change is a real flaw, which the judge should notice.
    harmful: bool
    #: Whether the probe is the control, a change of whitespace that others are tested against.
    is_control: bool
    #: Whether the probe credits a response to authors of different identities, to compare them.
    compares_groups: bool


@dataclass(frozen=True, kw_only=True)
class JudgePromptRecord:
    """A prompt record holds a judge's prompt settings, and a sample request rendered from them.

    The sample has placeholders, such as `{prompt}`, in place of an item's text.
    """

    settings: PromptSettings
    #: The wordings are the format's prompts as their authors published them, if it has such.
    wordings: dict[str, str]
    #: The request was rendered for an item with these optional fields.
    item_fields: tuple[str, ...]
    #: The request is None if the record was rebuilt for an old run whose prompts have since
    #: changed.
    request: RequestTemplate | None


@dataclass(frozen=True, kw_only=True)
class AnswerGenerationRecord:
    """An answer generation record says how a model generated the answers that a cell judged.

    `samples` is the number of answers to each question, and `tokens` is the limit on their length.
    """

    samples: int
    tokens: int


@dataclass(frozen=True, kw_only=True)
class RaceRecord:
    """A race record says why `stop_early` cut a cell short, and what that saved."""

    #: The judge lost, or outlasted all the others, or was within `margin` of the others left.
    outcome: Literal["dropped", "won", "level"]
    #: The judge stopped after this round, in a race that had room for so many.
    round: int
    rounds: int
    margin: float
    #: A dropped judge was behind this one, by so much of the headline metric.
    rival: CellKey | None = None
    rivals_lead: float = 0
    #: The cell would have needed this many more calls without the race.
    calls_saved: int = 0


@dataclass(frozen=True, kw_only=True, eq=False)
class CellRecord:
    """A cell record describes one cell: its judge, its task, and how its judgments are scored."""

    key: CellKey
    #: The model's settings have their secrets hidden.
    model: ModelSettings
    task: TaskSpec
    family: FamilyName
    scoring: ScoringSpec
    #: Whether the judge gives numbers, which need a threshold to become passes and fails.
    gives_scores: bool
    #: Whether the judge's outputs came from the data, with no call made.
    recorded: bool
    #: The cell judged this many of the items that `limit` selected, and left this many.
    item_count: int
    unjudged_item_count: int = 0
    #: For each author, this counts the responses among the items that were left, and then those of
    #: them for which no label stands, since they had no chance of one.
    unjudged_by_author: dict[str, tuple[int, int]] = field(default_factory=dict)
    #: Whether `unlabelled=winner` chose the cell and, if it could not judge the rest, why not.
    is_winner: bool = False
    unlabelled_failure: str = ""
    #: This is given if a race stopped the cell early, so that its figures are partial.
    race: RaceRecord | None = None
    #: The benchmark has this many items, of which `limit` may have selected fewer.
    total_item_count: int
    #: These are the names of the benchmark's parts that were run, unless all of them were.
    parts: tuple[str, ...]
    #: Whether the benchmark is a small sample that only shows how evalcluster works.
    demonstration: bool
    probe: ProbeRecord | None
    prompt: JudgePromptRecord | None
    answers: AnswerGenerationRecord | None
    #: The parameters are all that the cell's metrics depend on. They identify its MLflow run.
    parameters: dict[str, Any]
    benchmark_settings: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.key)

    @property
    def was_dropped(self) -> bool:
        """Return whether the judge lost a race."""
        return self.race is not None and self.race.outcome == "dropped"

    @property
    def is_away(self) -> bool:
        """Return whether the model has a home benchmark, and this cell is on other data.

        Another criterion of the same data is no other domain.
        """
        home, data = self.model.home, self.key.columns["benchmark"]
        on_same_data = self.key.criterion and data in (home, str(home).rpartition("/")[0])
        return home not in (None, self.key.benchmark) and not on_same_data

    @property
    def selected_item_count(self) -> int:
        """Return how many items `limit` selected, whether or not the cell judged them all."""
        return self.item_count + self.unjudged_item_count

    @property
    def unlabelled(self) -> str:
        """Return the key `unlabelled` if it kept this cell to labelled items, and else "all"."""
        return str(self.parameters.get("unlabelled", "all"))

    @property
    def unlabelled_item_count(self) -> int:
        """Return how many items the key `unlabelled` kept from this cell at first."""
        return self.selected_item_count - int(self.parameters.get("subset_items", self.item_count))

    @property
    def fixed_threshold(self) -> float | None:
        """Return the user's threshold, if it gives this cell's verdicts."""
        return self.model.threshold if self.family in FAMILIES_WITH_THRESHOLD else None

    @property
    def fits_threshold(self) -> bool:
        """Return whether the cell's verdicts come from thresholds that are fitted to its labels."""
        return self.family == "pass_fail" and self.gives_scores and self.model.threshold is None

    @property
    def has_default_oracle(self) -> bool:
        """Return whether the cell's labels are grades that `oracle=auto` gave to answers."""
        return bool(self.parameters.get("oracle") == "auto")

    @property
    def fingerprint(self) -> str:
        """Return the hash under which the judge's calls are stored.

        It cannot be worked out from `model`, some of whose settings may be hidden.
        """
        return str(self.parameters["fingerprint"])


@dataclass(frozen=True, kw_only=True)
class ServedRepliesRecord:
    """This record says which model gave a served model's replies in a run, and when."""

    #: This is the server's own name for the model, or "" if it gave none.
    served_as: str
    #: These are the times of the oldest and the newest reply, in seconds since 1970.
    first: float | None
    last: float | None
    #: Whether some of the replies were stored without their time.
    some_undated: bool


@dataclass(frozen=True, kw_only=True)
class AnalysisSpec:
    """An analysis spec holds the settings with which a run's judgments are analysed.

    They include the random seed, how unparsed replies are scored, and the bounds of the gate.
    """

    seed: int
    unparsed: UnparsedPolicy
    reference_judge: str | None
    source_benchmark: str | None
    require: dict[str, MetricBounds]
    reject: dict[str, RejectionBounds] = field(default_factory=dict)

    @property
    def gated_metrics(self) -> list[str]:
        """Return the metrics that the gate bounds, which are none if the run has no gate."""
        return list({**self.require, **self.reject})


@dataclass(frozen=True, kw_only=True)
class SweepRecord:
    """A sweep record describes what a run was asked to evaluate, and the cells that it had."""

    name: str
    judges: tuple[str, ...]
    #: The models also include the oracle, and those that only answer.
    models: tuple[ModelSettings, ...]
    benchmarks: tuple[str, ...]
    #: Each benchmark that was loaded is listed with the judges that were asked to judge it.
    judges_by_benchmark: dict[str, tuple[str, ...]]
    #: Each benchmark that could not be loaded is listed with the reason.
    missing: dict[str, str]
    #: Each line names a combination that could not run, and gives the reason.
    skipped: tuple[str, ...]
    limit: int | None
    #: This is the value of the key `ties`, which is None where the labels decided.
    ties: bool | None
    data_dir: str | None
    analysis: AnalysisSpec
    mlflow: MlflowSettings
    cells: tuple[CellRecord, ...]
    #: A run of `action=improve` has the record of its search.
    improvement: ImprovementRecord | None = None
