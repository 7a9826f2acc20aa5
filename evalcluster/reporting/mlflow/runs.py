"""The names, tags and params of a sweep's MLflow runs."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from evalcluster.config.model import Model
from evalcluster.formats.prompt_builder import PromptBuilder
from evalcluster.formats.strategies import DIRECT
from evalcluster.items import Item, ItemKind
from evalcluster.keys import digest
from evalcluster.models.training_record import TrainingRecord
from evalcluster.modes.base import Cell
from evalcluster.plan.sweep import Sweep
from evalcluster.privacy import redact
from evalcluster.reporting.mlflow.names import flat_values
from evalcluster.store.store import RunManifest, Store

#: The tags by which a rerun finds its runs again. A parent has only the first.
SWEEP_TAG, CELL_TAG = "evalcluster.sweep", "evalcluster.cell"
TRAINING_TAG = "evalcluster.training"

# They do not change a cell's results, so a run resumed with others is the same run.
_NOT_PARAMS = (
    "name",
    "tensor_parallel",
    "replicas",
    "batch_size",
    "api_key_env",
    "template",
    "billions",
    "prompt",
)
# These change only what is computed between cells.
_ACROSS = ("reference_judge", "source_benchmark")


@dataclass(frozen=True)
class MlflowRunSpec:
    name: str
    tags: dict[str, str]
    params: dict[str, str]


def run_specs(
    sweep: Sweep, manifest: RunManifest, store: Store
) -> tuple[MlflowRunSpec, list[MlflowRunSpec]]:
    """The parent, and a child for each cell."""
    config = sweep.config
    cells = [
        _spec(cell.name, _cell_tags(cell), _cell_params(cell, sweep, manifest))
        for cell in sweep.cells
    ]
    across = [getattr(config, name) for name in _ACROSS]
    contents = sorted(digest(cell.name, cell.params) for cell in cells)
    tags = {
        SWEEP_TAG: digest(store.id, config.name, across, contents),
        "sweep": config.name,
        "command": manifest.command,
        "output_dir": str(store.output_dir.resolve()),
        "data_dir": config.data_dir,
        "version": manifest.versions,
    }
    params = {name: getattr(config, name) for name in ("limit", "seed", "unparsed", *_ACROSS)}
    params |= {"models": config.judges, "benchmarks": list(config.benchmark)}
    parent = _spec(config.name, tags, params)
    return parent, [dataclasses.replace(cell, tags=parent.tags | cell.tags) for cell in cells]


def training_spec(record: TrainingRecord, store: Store) -> MlflowRunSpec:
    tags = {TRAINING_TAG: digest(store.id, record.name, record.key), "model": record.name}
    tags["output_dir"] = str(store.output_dir.resolve())
    return _spec(f"{record.name}/training", tags, {"recipe": record.recipe, **record.settings})


def _spec(name: str, tags: dict[str, Any], params: dict[str, Any]) -> MlflowRunSpec:
    return MlflowRunSpec(name, flat_values(redact(tags)), flat_values(redact(params)))


def _cell_tags(cell: Cell) -> dict[str, Any]:
    return {
        CELL_TAG: cell.name,
        **cell.columns,
        "demonstration": cell.benchmark.demonstration,
        "benchmark_settings": dataclasses.asdict(cell.benchmark),
    }


def _cell_params(cell: Cell, sweep: Sweep, manifest: RunManifest) -> dict[str, Any]:
    """What the cell's metrics depend on, under the same names in every cell."""
    config = sweep.config
    params = {
        **cell.columns,
        **_model_params(cell.judge.model),
        **dataclasses.asdict(cell.mode),
        "items": len(sweep.inputs.items[cell.benchmark_name]),
        "benchmark_class": type(cell.benchmark).__qualname__,
        "items_hash": manifest.items[cell.benchmark_name],
        "seed": config.seed,
        "unparsed": config.unparsed,
    }
    traits = {key: getattr(cell.benchmark, key) for key in ("ties", "unanswerable", "official")}
    traits |= {"label_scale": cell.label_scale, "judge_scale": cell.judge_scale}
    traits |= {key: getattr(config, key) for key in ("source_language", "random_labels")}
    params |= {key: value for key, value in traits.items() if value}
    if cell.probe:
        params["probe"] = repr(cell.probe)
    if cell.prompt_builder:
        params |= _prompt_params(cell.prompt_builder, sweep.items(cell)[0])
    if cell.kind is ItemKind.QUESTIONS:
        params |= {key: getattr(config, key) for key in ("oracle", "answer_tokens")}
        params["samples"] = cell.answering.samples
        authors = {author.model.name: author.model for author in cell.answering.authors}
        if cell.answering.authors != (cell.judge,):
            params["answers_from"] = {name: _model_params(model) for name, model in authors.items()}
        if config.oracle == "f1":
            params["f1_threshold"] = config.f1_threshold
        elif config.oracle in config.model:
            params["oracle_model"] = _model_params(config.model[config.oracle])
    return params


def _prompt_params(prompt_builder: PromptBuilder, item: Item) -> dict[str, Any]:
    return {
        "task": prompt_builder.task,
        "strategy": prompt_builder.strategy.name or DIRECT,
        "withheld": sorted(prompt_builder.strategy.withheld),
        "template": prompt_builder.template.text if prompt_builder.template else "",
        "rubric": prompt_builder.rubric,
        "shots": prompt_builder.shots,
        "prompt_hash": digest(
            prompt_builder.unfilled(item).messages,
            repr(prompt_builder.format),
            prompt_builder.examples,
        ),
    }


def _model_params(model: Model) -> dict[str, Any]:
    settings = {k: v for k, v in dataclasses.asdict(model).items() if k not in _NOT_PARAMS}
    return settings | {"engine_args": model.reply_args, "fingerprint": model.fingerprint}
