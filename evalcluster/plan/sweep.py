"""From a config and its inputs to cells."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap

from evalcluster.config.model import Model
from evalcluster.config.schema import EVERY_WRITER, FIRST_WRITER, RULE_ORACLES, Config
from evalcluster.config.typed import build_component
from evalcluster.errors import UsageError, unknown
from evalcluster.formats.base import Format
from evalcluster.formats.registry import format_of
from evalcluster.items import Item, ItemKind
from evalcluster.judges.client import ModelClient
from evalcluster.metrics.official import SCORERS
from evalcluster.modes.base import Cell, Mode
from evalcluster.modes.oracles import ExactMatchOracle, F1Oracle, ModelOracle, Oracle
from evalcluster.plan.cells import CellBuilder, UnsupportedError
from evalcluster.plan.inputs import benchmarks_of, read_texts
from evalcluster.plan.variants import PromptVariant, variants
from evalcluster.probes.registry import probes_of
from evalcluster.store.inputs import SweepInputs


@dataclass(frozen=True)
class Sweep:
    config: Config
    inputs: SweepInputs
    cells: tuple[Cell, ...]
    #: The combinations that cannot apply, each with its reason.
    skipped: tuple[str, ...]

    def items(self, cell: Cell) -> tuple[Item, ...]:
        return self._arranged[cell.benchmark_name, cell.mode_name]

    @cached_property
    def _arranged(self) -> dict[tuple[str, str], tuple[Item, ...]]:
        modes = {(cell.benchmark_name, cell.mode_name): cell.mode for cell in self.cells}
        return {key: mode.arrange(self.inputs.items[key[0]]) for key, mode in modes.items()}


def check_components(config: Config) -> None:
    """Finds a mistake in any of them before the slow work of loading data."""
    for benchmark in benchmarks_of(config).values():
        if benchmark.official not in (None, *SCORERS):
            raise unknown("official", str(benchmark.official), SCORERS)
    modes_of(config)
    texts = read_texts(config)
    for part in config.parts():
        probes_of(part.probes)
        for model in config.model.values():
            format_of(model)
            variants(part, model, texts)


def build_sweep(config: Config, inputs: SweepInputs) -> Sweep:
    cells: dict[str, Cell] = {}
    skipped = [f"{name}, which is missing: {why}" for name, why in inputs.missing.items()]
    for part in config.parts():
        made, reasons = _build_study(_with_authors(part), inputs)
        skipped += reasons
        for cell in made:
            if not cell.asks_as(cells.setdefault(cell.name, cell)):
                raise UsageError(f"Two studies have the cell {cell.name}, with different settings.")
    lines = tuple(dict.fromkeys(skipped))
    if config.judges and not cells:
        raise UsageError(f"Nothing can run. Skipped {'; '.join(lines)}.")
    ordered = sorted(cells.values(), key=lambda c: list(config.benchmark).index(c.benchmark_name))
    return Sweep(config, inputs, tuple(ordered), lines)


def _build_study(config: Config, inputs: SweepInputs) -> tuple[list[Cell], list[str]]:
    _check_helpers(config)
    judges = {name: ModelClient(model, config.seed) for name, model in config.model.items()}
    formats = {name: format_of(m, inputs.wordings.get(name)) for name, m in config.model.items()}
    ways = [
        (model, variant)
        for model in config.judges
        for variant in variants(config, config.model[model], inputs.texts)
    ]
    modes, probes, cells = modes_of(config), probes_of(config.probes), []
    skipped: dict[tuple[str, str], list[str]] = {}
    for name, benchmark in benchmarks_of(config).items():
        if name not in inputs.items:
            continue
        maker = CellBuilder(
            config=config,
            name=name,
            benchmark=benchmark,
            items=inputs.items[name],
            examples=inputs.examples.get(name, ()),
            judges=judges,
            formats=formats,
            oracle=_oracle(config, judges, formats),
        )
        for model, variant in ways:
            made, reasons = _cells(maker, config.model[model], variant, modes)
            if probes and config.model[model].kind == "recorded":
                reasons["probes"] = "a recorded judge cannot be shown a changed response"
            for cell in made:
                unprobed = cell.recording or cell.mode.looks_inside
                cells += [cell, *(() if unprobed else starmap(cell.probed, probes.items()))]
            for mode, reason in reasons.items():
                who = f"{model} ({variant.name})" if variant.name else model
                skipped.setdefault((f"{mode} on {name}", reason), []).append(who)

    return cells, [
        f"{what}{'' if len(who) == len(ways) else ' for ' + ', '.join(who)}: {reason}"
        for (what, reason), who in skipped.items()
    ]


def _with_authors(config: Config) -> Config:
    """Only now that the models are pinned is it known which of them write."""
    judges = (config.model[name] for name in config.judges)
    writers = [model.name for model in judges if model.writes and not model.untrained]
    meant = {EVERY_WRITER: writers, FIRST_WRITER: writers[:1]}
    authors = [author for name in config.answers_from for author in meant.get(name, [name])]
    return dataclasses.replace(config, answers_from=tuple(dict.fromkeys(authors)))


def _cells(
    maker: CellBuilder, model: Model, variant: PromptVariant, modes: Mapping[str, Mode]
) -> tuple[list[Cell], dict[str, str]]:
    """One in each named mode, or else in the first usual one that suits; and why not, by mode."""
    named = maker.config.modes_named
    cells, reasons = [], {}
    for name in modes if named else _usual_modes(maker, model, variant):
        try:
            cells.append(maker.make(model.name, variant, name, modes[name]))
        except UnsupportedError as reason:
            reasons[name] = str(reason)
        # A judge may have left both verdicts and scores.
        if cells and not named and model.kind != "recorded":
            break
    return cells, reasons if named else {} if cells else dict([next(iter(reasons.items()))])


def _usual_modes(maker: CellBuilder, model: Model, variant: PromptVariant) -> list[str]:
    if maker.kind is ItemKind.QUESTIONS and (
        model.kind == "recorded" or not maker.config.answers_from
    ):
        usual = ["self_eval", "pointwise", "pairwise"]
    elif model.native_scheme == "pairwise" or (
        maker.kind is ItemKind.PAIRS and model.native_scheme != "pointwise"
    ):
        usual = ["pairwise", "pointwise"]
    else:
        usual = ["pointwise", "pairwise"]
    compares = {"response_a" in template.fields for template in variant.templates}
    return [name for name in usual if not compares or (name == "pairwise") in compares]


def modes_of(config: Config) -> dict[str, Mode]:
    return {
        name: build_component(Mode, settings, "mode", name)
        for name, settings in config.mode.items()
    }


def _oracle(
    config: Config, judges: Mapping[str, ModelClient], formats: Mapping[str, Format]
) -> Oracle:
    if config.oracle == "f1":
        return F1Oracle(config.f1_threshold)
    if config.oracle == "exact_match":
        return ExactMatchOracle()
    return ModelOracle(judges[config.oracle], formats[config.oracle])


def _check_helpers(config: Config) -> None:
    for name in {*config.answers_from, config.oracle}.difference(RULE_ORACLES):
        if config.model[name].classifies or config.model[name].native_scheme:
            raise UsageError(
                f"{name} is trained only to judge, so it can neither answer nor be the oracle."
            )
    if config.oracle in config.model and config.model[config.oracle].kind == "recorded":
        raise UsageError(f"{config.oracle} is recorded, so it cannot be the oracle.")
    for name in config.answers_from or config.judges:
        if config.samples > 1 and config.model[name].temperature == 0:
            raise UsageError(
                f"With model.{name}.temperature=0, all {config.samples} samples would be the same."
            )
