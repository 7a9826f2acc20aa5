"""This module declares the type of every setting. conf/config.yaml has the top-level defaults."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
)

from evalcluster.config.model import ModelSettings, VerdictSource
from evalcluster.config.settings import (
    ALT_TEST_MARGIN,
    RACE_MARGIN,
    ClusterSettings,
    ExecutorChoice,
    MetricBounds,
    MlflowSettings,
    RatingScaleSettings,
    RejectionBounds,
    UnparsedPolicy,
)
from evalcluster.config.training import TrainingSettings
from evalcluster.config.typed import ComponentSpec, NameList, as_list
from evalcluster.paths import OutputPath, output_path

ProbeList = Annotated[tuple[str | ComponentSpec, ...], BeforeValidator(as_list)]
SampleCount = Annotated[int, Field(ge=1, le=1024)]

RULE_ORACLES = ("auto", "f1", "exact_match")
#: In `answers_from`, these words stand for every judge that can write an answer, and for the first
#: such judge.
EVERY_WRITER, FIRST_WRITER = "all", "first"


@dataclass(frozen=True, kw_only=True)
class StudySettings:
    """Study settings give some of a sweep's benchmarks their own models, modes and so on.

    A field that is None takes its value from the sweep.
    """

    benchmark: NameList
    model: NameList | None = None
    mode: NameList | None = None
    strategy: NameList | None = None
    probes: ProbeList | None = None
    answers_from: NameList | None = None
    samples: SampleCount | None = None


@dataclass(frozen=True, kw_only=True)
class Config:
    """A config holds every setting of one command, checked and converted to its type."""

    action: Literal[
        "run", "plan", "check", "list", "download", "report", "export", "train", "label", "improve"
    ]
    name: Annotated[str, Field(min_length=1)]
    output_dir: str | None
    #: This number chooses the run to report on or export. None means the latest finished run.
    run: PositiveInt | None = None
    #: These modules hold the plug-ins that a stored run used, and may be imported to open it.
    plugins: NameList = ()
    model: dict[str, ModelSettings]
    #: The judges are the models under test. `model` also holds the oracle, and the models that only
    #: answer questions.
    judges: tuple[str, ...]
    benchmark: dict[str, ComponentSpec]
    mode: dict[str, ComponentSpec]
    #: This flag is False when the user named no mode. `mode` then holds the standard modes, and
    #: each cell takes the one that suits it.
    modes_named: bool
    limit: PositiveInt | None
    seed: NonNegativeInt
    data_dir: str | None
    engine: str
    format: str | ComponentSpec
    verdict: VerdictSource
    template: NameList
    strategy: NameList
    rubric: NameList
    probes: ProbeList = ()
    studies: tuple[StudySettings, ...] = ()
    shots: Annotated[int, Field(ge=1, le=32)]
    scale: RatingScaleSettings
    #: This key says whether judges of pairs are offered a tie. None offers one if the labels have
    #: ties.
    ties: bool | None = None
    answers_from: NameList
    samples: SampleCount
    answer_tokens: PositiveInt
    oracle: str
    f1_threshold: Annotated[float, Field(gt=0, le=1)]
    unparsed: UnparsedPolicy
    random_labels: bool = False
    #: A sheet from `action=label` has this many rows, which are drawn for this purpose.
    budget: PositiveInt | None = None
    label_for: Literal["estimate", "choose"] = "estimate"
    #: `action=improve` has this model write guidance, from mistakes and this column's notes.
    writer: str | None = None
    notes: Annotated[str, Field(min_length=1)] | None = None
    #: The search makes at most this many calls. None leaves the bound to the number of labels.
    search_calls: PositiveInt | None = None

    #: This key says which judges are called on the rows that have no label.
    unlabelled: Literal["all", "winner", "none"] = "all"
    #: Whether judges race, so that one that has lost gets no more calls. The race also ends once
    #: those that are left are within `margin` of each other.
    stop_early: bool = False
    margin: Annotated[float, Field(ge=0, lt=1)] = RACE_MARGIN
    alt_test_margin: Annotated[float, Field(ge=0, lt=1)] = ALT_TEST_MARGIN
    source_language: str | None = None
    source_benchmark: str | None = None
    reference_judge: str | None = None
    train: TrainingSettings | None = None
    skip_trained: bool = False
    require: dict[str, MetricBounds] = field(default_factory=dict)
    reject: dict[str, RejectionBounds] = field(default_factory=dict)
    #: Drift is measured from a run in this `output_dir`: the numbered one, or else its latest.
    baseline: Annotated[str, Field(min_length=1)] | None = None
    baseline_run: PositiveInt | None = None
    max_cost: NonNegativeFloat | None
    #: Whether served judges and functions are called afresh, although their replies are stored.
    refresh: bool = False
    #: Whether the terminal shows every table, and not only the decisions.
    verbose: bool = False
    executor: ExecutorChoice = "auto"
    cluster: ClusterSettings
    mlflow: MlflowSettings

    @property
    def directory(self) -> OutputPath:
        return output_path(self.output_dir or Path("runs", self.name))

    @property
    def to_tune(self) -> tuple[str, ...]:
        """Return the names of the judges that may be fine-tuned, or () if nothing is to be trained.

        These are the models in `train.model`, if it is set. Otherwise they are all the judges
        except `reference_judge`, a strong judge that serves as a yardstick. If that is the only
        judge, it is returned.
        """
        others = tuple(name for name in self.judges if name != self.reference_judge)
        return (self.train.model or others or self.judges) if self.train else ()

    def parts(self) -> list["Config"]:
        """Return one config for each study, or a list of just this config if there are no studies.

        A study's config is this one, limited to the study's benchmarks and with the study's own
        settings applied. Every benchmark of the sweep is in at least one of the returned configs.
        """
        return list(map(self._as_in, self.studies)) or [self]

    def _as_in(self, study: StudySettings) -> "Config":
        own = {key: value for key, value in vars(study).items() if value is not None}
        own["benchmark"] = {name: self.benchmark[name] for name in study.benchmark}
        own["judges"] = own.pop("model", self.judges)
        if study.mode:
            own |= {"mode": {name: self.mode[name] for name in study.mode}, "modes_named": True}
        return replace(self, **own, studies=())
