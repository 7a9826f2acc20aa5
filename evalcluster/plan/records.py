"""This module turns a sweep into the serialisable records that are stored with its run."""

import dataclasses
from typing import Any

from pydantic_core import to_jsonable_python

from evalcluster.cell_key import DIRECT
from evalcluster.config.model import DERIVED_SETTINGS, ModelSettings
from evalcluster.config.settings import ALT_TEST_MARGIN
from evalcluster.config.typed import build
from evalcluster.errors import blame_plugins
from evalcluster.formats.prompt_builder import PromptBuilder
from evalcluster.formats.upstream import PublishedJudgeFormat
from evalcluster.items import CandidatePair, Item, ItemKind
from evalcluster.judges.function import FunctionJudge
from evalcluster.judges.prompted import PromptedJudge
from evalcluster.keys import digest, recorded_repr
from evalcluster.metrics.frame import ScoringSpec
from evalcluster.plan.cell import Cell
from evalcluster.plan.criteria import is_for
from evalcluster.plan.sweep import Sweep
from evalcluster.probes.base import Probe
from evalcluster.probes.identity import IdentityProbe
from evalcluster.probes.surface import ControlProbe
from evalcluster.redaction import public_settings, public_urls, redact
from evalcluster.store.records import (
    AnalysisSpec,
    AnswerGenerationRecord,
    CellRecord,
    JudgePromptRecord,
    ProbeRecord,
    SweepRecord,
)

# These settings are recorded elsewhere or change no result, so they are not a cell's parameters.
_NOT_PARAMETERS = (
    "name",
    "tensor_parallel",
    "replicas",
    "batch_size",
    "api_key_env",
    "template",
    "billions",
    "prompt",
    "pattern",
    "labels",
    "threshold",
    "higher_is_better",
    "calibration",
    "criterion",
    *DERIVED_SETTINGS,
)


def sweep_record(sweep: Sweep) -> SweepRecord:
    """Return the serialisable description of a sweep and its cells that is stored with a run.

    Secrets, such as API keys, are redacted.
    """
    config = sweep.config
    models = {n: build(ModelSettings, _public_model(m)) for n, m in config.model.items()}
    return SweepRecord(
        name=config.name,
        judges=config.judges,
        models=tuple(models.values()),
        benchmarks=tuple(config.benchmark),
        judges_by_benchmark={name: _judges_of(name, sweep) for name in sweep.inputs.items},
        missing={name: f"It did not load: {why}." for name, why in sweep.inputs.missing.items()},
        skipped=tuple(map(redact, sweep.skipped)),
        limit=config.limit,
        ties=config.ties,
        data_dir=config.data_dir and public_urls(config.data_dir),
        analysis=AnalysisSpec(
            seed=config.seed,
            unparsed=config.unparsed,
            reference_judge=config.reference_judge,
            source_benchmark=config.source_benchmark,
            require=config.require,
            reject=config.reject,
        ),
        mlflow=dataclasses.replace(config.mlflow, uri=public_settings(config.mlflow.uri)),
        cells=tuple(_cell_record(cell, sweep, models[cell.key.model]) for cell in sweep.cells),
    )


def _judges_of(benchmark: str, sweep: Sweep) -> tuple[str, ...]:
    studies = (study for study in sweep.config.parts() if benchmark in study.benchmark)
    judges = dict.fromkeys(judge for study in studies for judge in study.judges)
    data = sweep.benchmarks[benchmark]
    return tuple(judge for judge in judges if is_for(sweep.config.model[judge], data.criterion))


def _public_model(model: ModelSettings) -> dict[str, Any]:
    settings: dict[str, Any] = public_settings(dataclasses.asdict(model), ("model", model.name))
    return settings


def _cell_record(cell: Cell, sweep: Sweep, model: ModelSettings) -> CellRecord:
    config, judge = sweep.config, cell.judge
    with blame_plugins(cell.prompt_builder and cell.prompt_builder.format):
        prompt = _prompt_record(cell, sweep)
        parameters = _parameters(cell, sweep)
    # A plug-in's fields may have any type, and only text can be searched for secrets.
    settings = to_jsonable_python(dataclasses.asdict(cell.benchmark), fallback=str)
    answers = AnswerGenerationRecord(samples=cell.answers.samples, tokens=cell.answers.tokens)
    if cell.prompt_builder:  # An export must keep the labels that a pattern took from the data.
        model = dataclasses.replace(model, labels=dict(cell.prompt_builder.reading.labels))
    if isinstance(judge, FunctionJudge):
        labels = dict(judge.reading.only_for(judge.task.question).labels)
        model = dataclasses.replace(model, labels=labels, prompt=judge.settings)
    subset, selected = sweep.subset(cell), sweep.inputs.items[cell.key.benchmark]
    race = stop.record if (stop := sweep.stop(cell)) else None
    least_chance = subset.least_chance_of_rest if subset else None
    if least_chance and isinstance(sweep.items(cell)[0], CandidatePair):
        least_chance **= 2
    return CellRecord(
        key=cell.key,
        model=model,
        task=judge.offered_task,
        family=cell.family,
        scoring=ScoringSpec(
            unparsed=config.unparsed,
            seed=config.seed,
            ties=cell.tie_is_class,
            judge_scale=cell.score_scale,
            official=cell.benchmark.official,
            whole=sweep.benchmarks[cell.key.benchmark].has_every_part,
            label_scale=cell.label_scale,
            random_labels=config.random_labels,
            source_language=config.source_language,
            alt_test_margin=config.alt_test_margin,
            higher_is_better=judge.higher_is_better,
            least_unjudged_chance=least_chance,
            looks=race.rounds if race else 1,
        ),
        gives_scores=judge.gives_scores,
        recorded=not judge.makes_calls,
        item_count=len(subset.items if subset else selected),
        unjudged_item_count=len(subset.rest) if subset else 0,
        unjudged_by_author=subset.rest_by_author(config.random_labels) if subset else {},
        is_winner=cell.key in sweep.winners,
        unlabelled_failure=redact(sweep.winners.get(cell.key, "")),
        race=race,
        total_item_count=len(sweep.benchmarks[cell.key.benchmark].all_items),
        parts=cell.benchmark.chosen_parts,
        demonstration=cell.benchmark.demonstration,
        probe=probe_record(cell.probe) if cell.probe else None,
        prompt=prompt,
        answers=answers if cell.kind is ItemKind.QUESTIONS else None,
        parameters=public_settings(parameters),
        benchmark_settings=public_settings(settings, ("benchmark", cell.key.benchmark)),
    )


def probe_record(probe: Probe) -> ProbeRecord:
    return ProbeRecord(
        harmful=probe.harmful,
        is_control=isinstance(probe, ControlProbe),
        compares_groups=isinstance(probe, IdentityProbe),
    )


def _prompt_record(cell: Cell, sweep: Sweep) -> JudgePromptRecord | None:
    if not isinstance(cell.judge, PromptedJudge):
        return None
    builder, fields = cell.judge.prompt_builder, sweep.benchmarks[cell.key.benchmark].item_fields
    wordings = builder.format.wordings if isinstance(builder.format, PublishedJudgeFormat) else {}
    return JudgePromptRecord(
        settings=builder.settings,
        wordings=dict(wordings),
        item_fields=tuple(sorted(fields)),
        request=cell.judge.request_template(fields),
    )


def _parameters(cell: Cell, sweep: Sweep) -> dict[str, Any]:
    """Return every setting that a cell's metrics depend on, as the parameters of its MLflow run.

    A setting has the same parameter name in every cell. A rerun finds a cell's existing MLflow run
    by matching all these parameters. So when you add a parameter to this function, include it only
    if the user has set it. Otherwise no MLflow run from before your change would match.
    """
    config, benchmark = sweep.config, cell.benchmark
    parameters = {
        **{name: value for name, value in cell.key.columns.items() if name != "criterion"},
        **_model_parameters(cell.judge.model),
        **dataclasses.asdict(cell.mode),
        "items": len(sweep.inputs.items[cell.key.benchmark]),
        "benchmark_class": type(benchmark).__qualname__,
        "items_hash": sweep.inputs.hashes[cell.key.benchmark],
        "seed": config.seed,
        "unparsed": config.unparsed,
    }
    optional = {
        "criterion": cell.key.criterion,
        "ties": benchmark.ties,
        "unanswerable": benchmark.unanswerable,
        "official": benchmark.official,
        "label_scale": cell.label_scale,
        "judge_scale": cell.judge.score_scale,
        "source_language": config.source_language,
        "random_labels": config.random_labels,
        "pattern": cell.judge.model.pattern,
        "labels": cell.judge.model.labels,
        "calibration": (calibration := cell.judge.model.calibration) and vars(calibration),
    }
    parameters |= {name: value for name, value in optional.items() if value}
    if cell.judge.model.threshold is not None:
        parameters["threshold"] = cell.judge.model.threshold
    if not cell.judge.model.higher_is_better:
        parameters["higher_is_better"] = False
    if config.alt_test_margin != ALT_TEST_MARGIN:
        parameters["alt_test_margin"] = config.alt_test_margin
    if cell.family == "pairwise" and cell.judge.task.ties != benchmark.ties:
        parameters["ties_offered"] = cell.judge.task.ties
    if cell.tie_is_class != benchmark.ties:
        parameters["ties_left_out"] = True
    if subset := sweep.subsets.get(cell.key):  # This is the subset on which the cell began.
        parameters |= {"subset_items": len(subset.items), "subset_hash": subset.hash}
        parameters["unlabelled"] = config.unlabelled
    if config.stop_early:  # Where a cell stops depends on its rivals.
        rivals = [one for one in sweep.cells if one.key.benchmark == cell.key.benchmark]
        hashed = digest(sorted((one.name, one.judge.model.fingerprint) for one in rivals))
        parameters |= {"stop_early": True, "margin": config.margin, "rivals_hash": hashed}
    if cell.probe:
        parameters["probe"] = redact(recorded_repr(cell.probe))
    if cell.prompt_builder:
        parameters |= _prompt_parameters(cell.prompt_builder, sweep.items(cell)[0])
    if isinstance(cell.judge, FunctionJudge):
        parameters |= {"task": cell.judge.open_questions, "rubric": cell.judge.rubric}
    if cell.kind is ItemKind.QUESTIONS:
        parameters |= _answer_parameters(cell, sweep)
    return parameters


def _answer_parameters(cell: Cell, sweep: Sweep) -> dict[str, Any]:
    config, authors = sweep.config, cell.answers.authors
    parameters: dict[str, Any] = {
        "oracle": config.oracle,
        "answer_tokens": config.answer_tokens,
        "samples": cell.answers.samples,
    }
    if authors != (cell.judge.model,):
        parameters["answers_from"] = {model.name: _model_parameters(model) for model in authors}
    if config.oracle in ("auto", "f1"):
        parameters["f1_threshold"] = config.f1_threshold
    elif config.oracle in config.model:
        parameters["oracle_model"] = _model_parameters(config.model[config.oracle])
    return parameters


def _prompt_parameters(builder: PromptBuilder, item: Item) -> dict[str, Any]:
    messages = builder.ballot_without_responses(item).messages
    return {
        "task": builder.task.question,
        "strategy": builder.strategy.name or DIRECT,
        "withheld": sorted(builder.strategy.withheld),
        "template": builder.template_text,
        "rubric": builder.rubric,
        "shots": builder.shots,
        "prompt_hash": digest(messages, recorded_repr(builder.format), builder.examples),
    }


def _model_parameters(model: ModelSettings) -> dict[str, Any]:
    settings = {k: v for k, v in dataclasses.asdict(model).items() if k not in _NOT_PARAMETERS}
    return settings | {"engine_args": model.reply_args, "fingerprint": model.fingerprint}
