"""This module chooses the models that a sweep trains, and adds them to its judges."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from evalcluster.config.model import Model, name_for
from evalcluster.config.schema import Config
from evalcluster.config.training import (
    PAIR_RECIPES,
    QUESTION_RECIPES,
    TrainingRecipe,
    TrainingSettings,
)
from evalcluster.errors import UsageError, unknown
from evalcluster.formats.pair_input import CLASSES
from evalcluster.formats.strategies import DIRECT
from evalcluster.items import Item, ItemKind, kind_of
from evalcluster.models.resolve import loads_checkpoint
from evalcluster.plan.cell import Cell
from evalcluster.plan.inputs import benchmarks_of
from evalcluster.plan.sweep import Sweep, build_sweep
from evalcluster.store.inputs import SweepInputs

_RECIPES = {ItemKind.QUESTIONS: QUESTION_RECIPES, ItemKind.PAIRS: PAIR_RECIPES}


@dataclass(frozen=True, kw_only=True)
class TrainingSpec:
    """A training spec holds the settings and the items that all of a sweep's trainings share."""

    settings: TrainingSettings
    seed: int
    benchmark: str
    items: tuple[Item, ...]
    #: A classifier of pairs gets these classes, which include a tie only where labels have ties.
    classes: tuple[str, ...]

    @property
    def example_count(self) -> int:
        """Return how many examples each model is trained on, which is a whole number of batches."""
        one_pass, batch_size = len(self.items), self.settings.batch_size
        if self.items[0].responses:
            one_pass = 2 * sum(item.label is not None for item in self.items)
        return math.ceil((self.settings.examples or one_pass) / batch_size) * batch_size


@dataclass(frozen=True, eq=False)
class TrainTarget:
    """A train target is one model to be trained: a base model with a recipe."""

    spec: TrainingSpec
    base: Model
    recipe: TrainingRecipe
    #: The model learns the prompts of this cell of its base model. A classifier has no cell.
    cell: Cell | None

    @property
    def name(self) -> str:
        return f"{self.base.name}_{self.recipe}"

    @property
    def learns_to_check(self) -> bool:
        """Return whether the recipe teaches verdicts on answers, and so needs wrong answers."""
        return self.recipe in ("evaluate", "both")

    @property
    def untrained(self) -> Model:
        """Return the model before training, with a revision that matches no stored call."""
        return dataclasses.replace(
            self.base,
            name=self.name,
            kind="generative" if self.cell else "classifier",
            adapter_revision=self.name,
        )


def train_targets(sweep: Sweep, resolve: Callable[[Model], Model]) -> list[TrainTarget]:
    """Return a target for each base model and recipe, and one for the encoder if it is trained."""
    config, spec = sweep.config, _training_spec(sweep)
    recipes = recipes_of(spec.settings, spec.items)
    targets = []
    if adapter_recipes := [recipe for recipe in recipes if recipe != "encoder"]:
        for base, recipe in product(_base_models(config, spec.settings), adapter_recipes):
            cell = None if recipe == "classification_head" else _cell(sweep, spec, base.name)
            targets.append(TrainTarget(spec, base, recipe, cell))
    if "encoder" in recipes:
        targets.append(TrainTarget(spec, resolve(encoder_of(spec.settings)), "encoder", None))
    if taken := [target.name for target in targets if target.name in config.model]:
        raise UsageError(f"Two models would both be named '{taken[0]}'.")
    return targets


def _training_spec(sweep: Sweep) -> TrainingSpec:
    config = sweep.config
    assert config.train
    name = str(config.train.benchmark)
    ties = benchmarks_of(config)[name].ties and config.ties is not False
    return TrainingSpec(
        settings=config.train,
        seed=config.seed,
        benchmark=name,
        items=sweep.inputs.training,
        classes=CLASSES if ties else CLASSES[:2],
    )


def encoder_of(settings: TrainingSettings) -> Model:
    """Return the encoder to train, in float32, which the training of every weight needs."""
    path = settings.encoder
    return Model(name=name_for(path), path=path, kind="classifier", dtype="float32")


def with_trained_models(
    sweep: Sweep, trained: Mapping[TrainTarget, Model]
) -> tuple[Config, SweepInputs]:
    """Return the config and inputs with the trained models among the judges.

    A model joins the studies that its base model is in, and an encoder joins every study.
    """
    config, wordings = sweep.config, dict(sweep.inputs.wordings)

    def joined(names: Sequence[str]) -> tuple[str, ...]:
        return (*names, *(p.name for p in trained if p.base.name in names or p.recipe == "encoder"))

    studies = (dataclasses.replace(s, model=s.model and joined(s.model)) for s in config.studies)
    wordings |= {p.name: wordings[p.base.name] for p in trained if p.base.name in wordings}
    return (
        dataclasses.replace(
            config,
            model=config.model | {model.name: model for model in trained.values()},
            judges=joined(config.judges),
            studies=tuple(studies),
        ),
        dataclasses.replace(sweep.inputs, wordings=wordings),
    )


def recipes_of(settings: TrainingSettings, items: Sequence[Item]) -> Sequence[TrainingRecipe]:
    """Return the recipes that the user named, or else all that suit the items."""
    kind = kind_of(items)
    if kind is ItemKind.PAIRS and all(item.label is None for item in items):
        raise UsageError(f"Training needs labels, and its part of {settings.benchmark} has none.")
    if kind not in _RECIPES:
        raise UsageError(
            f"Training needs questions or labelled pairs, and {settings.benchmark} has single "
            "responses."
        )
    if unsuited := set(settings.recipe).difference(_RECIPES[kind]):
        raise UsageError(
            f"train.recipe={min(unsuited)} is not for {kind}, which {settings.benchmark} has. "
            f"Choose from: {', '.join(_RECIPES[kind])}."
        )
    return tuple(dict.fromkeys(settings.recipe)) or _RECIPES[kind]


def _base_models(config: Config, settings: TrainingSettings) -> list[Model]:
    """Return the judges that can be trained. Each one that the user named must be among them."""
    if absent := set(settings.model).difference(config.judges):
        raise unknown("model of this sweep to train", min(absent), config.judges)
    reasons = {name: _untrainable_reason(config.model[name]) for name in config.to_tune}
    trainable = [name for name, reason in reasons.items() if not reason]
    if not trainable or (settings.model and len(trainable) < len(reasons)):
        lines = [f"{name} cannot be trained: {why}." for name, why in reasons.items() if why]
        raise UsageError(" ".join(lines) or "No model is named. Add model=NAME or hf=ID.")
    return [config.model[name] for name in trainable]


def _untrainable_reason(model: Model) -> str | None:
    if model.kind != "generative" or not loads_checkpoint(model):
        return "it is not a model that writes, with weights to load"
    if model.adapter:
        return "it has an adapter already"
    if model.thinking:
        return "it thinks, and the examples have no reasons"
    if model.tensor_parallel > 1:
        return "a copy must fit on one GPU, and it has tensor_parallel"
    return None


def _cell(sweep: Sweep, spec: TrainingSpec, model: str) -> Cell:
    """Return a model's cell on the training items, with the sweep's first template and rubric.

    The cell has no strategy, because few-shot examples would come from the held-out items.
    """
    config, name, items = sweep.config, spec.benchmark, spec.items
    mode, cls = ("pairwise", "Pairwise") if items[0].responses else ("self_eval", "SelfEval")
    base = config.model[model]
    prompt = base.prompt and dataclasses.replace(base.prompt, strategy=DIRECT)
    plain = dataclasses.replace(
        config,
        model=config.model | {model: dataclasses.replace(base, prompt=prompt)},
        judges=(model,),
        benchmark={name: config.benchmark[name]},
        mode={mode: {"_target_": f"evalcluster.modes.{cls}"}},
        modes_named=True,
        template=config.template[:1],
        rubric=config.rubric[:1],
        strategy=(),
        probes=(),
        studies=(),
        answers_from=(),
        samples=1,
    )
    return build_sweep(plain, dataclasses.replace(sweep.inputs, items={name: items})).cells[0]
