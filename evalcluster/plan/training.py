"""This module chooses the models that a sweep trains, and adds them to its judges."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from evalcluster.cell_key import DIRECT
from evalcluster.config.model import ModelSettings, name_for
from evalcluster.config.schema import Config
from evalcluster.config.training import (
    PAIR_RECIPES,
    QUESTION_RECIPES,
    TrainingRecipe,
    TrainingSettings,
)
from evalcluster.errors import UsageError, unknown
from evalcluster.formats.pair_input import CLASSES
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
    items: Sequence[Item]
    #: A classifier of pairs gets these classes, which include a tie only where labels have ties.
    classes: tuple[str, ...]

    @property
    def example_count(self) -> int:
        """Return how many examples each model is trained on, rounded up to whole batches."""
        one_pass, batch_size = len(self.items), self.settings.batch_size
        if self.items[0].responses:
            one_pass = 2 * sum(item.label is not None for item in self.items)
        return math.ceil((self.settings.examples or one_pass) / batch_size) * batch_size


@dataclass(frozen=True, eq=False)
class ModelToTrain:
    """This record names one model to be fine-tuned: a base model, with a recipe for training it.

    The recipe names what is learnt, such as `generate` (to answer questions) or `evaluate` (to
    judge answers).
    """

    spec: TrainingSpec
    base: ModelSettings
    recipe: TrainingRecipe
    #: The model learns the prompts of this cell of its base model. A classifier has no cell.
    cell: Cell | None

    @property
    def name(self) -> str:
        return f"{self.base.name}_{self.recipe}"

    @property
    def learns_to_check(self) -> bool:
        """Return whether the model is trained to judge answers as right or wrong.

        Such training needs examples of wrong answers, as well as the gold answers.
        """
        return self.recipe in ("evaluate", "both")

    @property
    def untrained(self) -> ModelSettings:
        """Return a placeholder for the trained model, to plan the sweep with before training.

        It is the base model under the trained model's name. It has a made-up adapter revision, so
        that the base model's stored calls are not mistaken for its own.
        """
        return dataclasses.replace(
            self.base,
            name=self.name,
            kind="generative" if self.cell else "classifier",
            adapter_revision=self.name,
        )


def train_targets(
    sweep: Sweep, resolve: Callable[[ModelSettings], ModelSettings]
) -> list[ModelToTrain]:
    """Return the models to train: one for each combination of base model and training recipe.

    The base models are taken from the sweep's judges. The exception is the recipe `encoder`, which
    trains just one model, the one that the setting `train.encoder` names. `resolve` is called to
    fill in that model's remaining settings.
    """
    config, spec = sweep.config, _training_spec(sweep)
    recipes = recipes_of(spec.settings, spec.items)
    targets = []
    if adapter_recipes := [recipe for recipe in recipes if recipe != "encoder"]:
        for base, recipe in product(_base_models(config, spec.settings), adapter_recipes):
            cell = None if recipe == "classification_head" else _cell(sweep, spec, base.name)
            targets.append(ModelToTrain(spec, base, recipe, cell))
    if "encoder" in recipes:
        targets.append(ModelToTrain(spec, resolve(encoder_of(spec.settings)), "encoder", None))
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


def encoder_of(settings: TrainingSettings) -> ModelSettings:
    """Return the model that the setting `train.encoder` names, to be trained as a classifier.

    It is loaded in float32, because all its weights are trained, which needs full precision.
    """
    path = settings.encoder
    return ModelSettings(name=name_for(path), path=path, kind="classifier", dtype="float32")


def with_trained_models(
    sweep: Sweep, trained: Mapping[ModelToTrain, ModelSettings]
) -> tuple[Config, SweepInputs]:
    """Return the sweep's config and inputs, with the newly trained models added as judges.

    Each trained model is added to the studies that have its base model. A model from the recipe
    `encoder` has no base model among the judges, and is added to every study.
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
    """Return the training methods that `train.recipe` names, or else all that suit the items.

    Some recipes train on questions, and the others on labelled pairs. Raise a UsageError if a named
    recipe does not suit the items, or if none does.
    """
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


def _base_models(config: Config, settings: TrainingSettings) -> list[ModelSettings]:
    """Return the sweep's judges that are to be fine-tuned, skipping those that cannot be.

    Raise a UsageError if none is left, or if the setting `train.model` names a model that cannot be
    trained or is not among the judges.
    """
    if absent := set(settings.model).difference(config.judges):
        raise unknown("model of this sweep to train", min(absent), config.judges)
    reasons = {name: _untrainable_reason(config.model[name]) for name in config.to_tune}
    trainable = [name for name, reason in reasons.items() if not reason]
    if not trainable or (settings.model and len(trainable) < len(reasons)):
        lines = [f"{name} cannot be trained: {why}." for name, why in reasons.items() if why]
        raise UsageError(" ".join(lines) or "No model is named. Add model=NAME or hf=ID.")
    return [config.model[name] for name in trainable]


def _untrainable_reason(model: ModelSettings) -> str | None:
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
    """Return a cell that generates the prompts on which the base model `model` is fine-tuned.

    The cell is that model as a judge of the training items, with the sweep's first template and
    first rubric. It has no strategy, because a few-shot strategy would put items that are held out
    for evaluation into the training prompts.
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
