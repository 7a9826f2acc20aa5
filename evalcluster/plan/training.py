"""Which models a sweep trains, and the sweep with them among its judges."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from evalcluster.config.model import Model, name_for
from evalcluster.config.schema import Config
from evalcluster.config.training import (
    PAIR_RECIPES,
    QUESTION_RECIPES,
    TrainingRecipe,
    TrainingSettings,
)
from evalcluster.errors import UsageError, unknown
from evalcluster.formats.strategies import DIRECT
from evalcluster.items import Item, ItemKind, kind_of
from evalcluster.models.resolve import loads_checkpoint
from evalcluster.plan.cell import Cell
from evalcluster.plan.sweep import Sweep, build_sweep
from evalcluster.store.inputs import SweepInputs

_RECIPES = {ItemKind.QUESTIONS: QUESTION_RECIPES, ItemKind.PAIRS: PAIR_RECIPES}


@dataclass(frozen=True, eq=False)
class TrainTarget:
    base: Model
    recipe: TrainingRecipe
    #: Its base model's cell on the training items, whose prompts it learns. A classifier has none.
    cell: Cell | None

    @property
    def name(self) -> str:
        return f"{self.base.name}_{self.recipe}"

    @property
    def untrained(self) -> Model:
        """As it is loaded for training. With this revision, no stored call is taken for its own."""
        return dataclasses.replace(
            self.base,
            name=self.name,
            kind="generative" if self.cell else "classifier",
            adapter_revision=self.name,
        )


def train_targets(sweep: Sweep, pin: Callable[[Model], Model]) -> list[TrainTarget]:
    config, settings = sweep.config, settings_of(sweep)
    recipes = recipes_of(settings, sweep.inputs.training)
    found = []
    for base in _bases(config, settings) if set(recipes) != {"encoder"} else ():
        for recipe in (recipe for recipe in recipes if recipe != "encoder"):
            cell = None if recipe == "classification_head" else _cell(sweep, base.name)
            found.append(TrainTarget(base, recipe, cell))
    if "encoder" in recipes:
        found.append(TrainTarget(pin(encoder_of(settings)), "encoder", None))
    for target in (target for target in found if target.name in config.model):
        raise UsageError(f"Two models would both be named '{target.name}'.")
    return found


def settings_of(sweep: Sweep) -> TrainingSettings:
    assert sweep.config.train
    return sweep.config.train


def encoder_of(settings: TrainingSettings) -> Model:
    # All its weights are trained, which half precision does not bear.
    path = settings.encoder
    return Model(name=name_for(path), path=path, kind="classifier", dtype="float32")


def with_trained_models(
    sweep: Sweep, trained: Mapping[TrainTarget, Model]
) -> tuple[Config, SweepInputs]:
    """Each joins the studies that its base model is in, and an encoder joins them all."""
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
    kind = kind_of(items)
    if kind is ItemKind.PAIRS and all(item.label is None for item in items):
        raise UsageError(f"Training needs labels, and its part of {settings.benchmark} has none.")
    if kind not in _RECIPES:
        raise UsageError(
            f"Training needs questions or labelled pairs, and {settings.benchmark} has single "
            "responses."
        )
    for recipe in set(settings.recipe).difference(_RECIPES[kind]):
        raise UsageError(
            f"train.recipe={recipe} is not for {kind}, which {settings.benchmark} has. "
            f"Choose from: {', '.join(_RECIPES[kind])}."
        )
    return tuple(dict.fromkeys(settings.recipe)) or _RECIPES[kind]


def _bases(config: Config, settings: TrainingSettings) -> list[Model]:
    for name in set(settings.model).difference(config.judges):
        raise unknown("model of this sweep to train", name, config.judges)
    reasons = {name: _untrainable_reason(config.model[name]) for name in config.to_tune}
    able = [name for name, unsupported_reason in reasons.items() if not unsupported_reason]
    if not able or (settings.model and len(able) < len(reasons)):
        why = [f"{name} cannot be trained: {o}." for name, o in reasons.items() if o]
        raise UsageError(" ".join(why) or "No model is named. Add model=NAME or hf=ID.")
    return [config.model[name] for name in able]


def _untrainable_reason(model: Model) -> str | None:
    reasons = {
        "it is not a model that writes, with weights to load": model.kind != "generative"
        or not loads_checkpoint(model),
        "it has an adapter already": model.adapter,
        "it thinks, and the examples have no reasons": model.thinking,
        "a copy must fit on one GPU, and it has tensor_parallel": model.tensor_parallel > 1,
    }
    return next(
        (unsupported_reason for unsupported_reason, holds in reasons.items() if holds), None
    )


def _cell(sweep: Sweep, model: str) -> Cell:
    """With the sweep's first template and rubric, and no strategy: examples for few_shot would
    come from the held-out part."""
    config, name, items = sweep.config, str(settings_of(sweep).benchmark), sweep.inputs.training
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
