"""This module builds a sweep, which is the list of cells that a config and its inputs give."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import starmap

from evalcluster.cell_key import CellKey
from evalcluster.config.schema import EVERY_WRITER, FIRST_WRITER, RULE_ORACLES, Config
from evalcluster.config.typed import build_component
from evalcluster.disk_list import filtered
from evalcluster.errors import UsageError, unknown
from evalcluster.formats.base import Format
from evalcluster.formats.registry import format_of
from evalcluster.items import Item
from evalcluster.judges.client import GenerativeModelClient
from evalcluster.metrics.official import SCORERS
from evalcluster.modes.base import EvaluationMode
from evalcluster.modes.oracles import AutoOracle, ExactMatchOracle, F1Oracle, ModelOracle, Oracle
from evalcluster.plan.benchmark_data import PreparedBenchmark
from evalcluster.plan.cell import Cell
from evalcluster.plan.cell_builder import CellBuilder
from evalcluster.plan.criteria import is_for
from evalcluster.plan.inputs import benchmarks_of, read_texts
from evalcluster.plan.judges import JudgeSpec
from evalcluster.plan.scores import check_score_settings
from evalcluster.plan.subsets import ItemSubset, RaceStop
from evalcluster.plan.unlabelled import check_labels, labelled_subsets
from evalcluster.plan.variants import variants
from evalcluster.probes.registry import probes_of
from evalcluster.store.inputs import SweepInputs


@dataclass(frozen=True)
class Sweep:
    """A sweep is every cell that one command evaluates, with the items of each."""

    config: Config
    inputs: SweepInputs
    cells: tuple[Cell, ...]
    #: Each line names a combination that cannot run, and gives the reason.
    skipped: tuple[str, ...]
    #: Each of these cells judges only a subset of its benchmark's items.
    subsets: Mapping[CellKey, ItemSubset] = field(default_factory=dict, kw_only=True)
    #: Each cell that `unlabelled=winner` chose is listed with why it could not finish, or with "".
    winners: Mapping[CellKey, str] = field(default_factory=dict, kw_only=True)
    #: A race keeps each of these cells to fewer items still, unless it is one of those winners.
    stops: Mapping[CellKey, RaceStop] = field(default_factory=dict, kw_only=True)

    def items(self, cell: Cell) -> Sequence[Item]:
        """Return a cell's items as its mode has arranged them, such as joined into pairs."""
        return self._arrange(cell, self.subset(cell))

    def subset(self, cell: Cell) -> ItemSubset | None:
        """Return the subset that a cell judges, or None if it judges all its benchmark's items."""
        if stop := self.stop(cell):
            return stop.subset
        return None if self.winners.get(cell.key) == "" else self.subsets.get(cell.key)

    def stop(self, cell: Cell) -> RaceStop | None:
        """Return where a race has stopped a cell, if it has."""
        return None if self.winners.get(cell.key) == "" else self.stops.get(cell.key)

    def unjudged_items(self, cell: Cell) -> Sequence[Item]:
        """Return the arranged items that a cell would also have if it had no subset."""
        own = {item.id for item in self.items(cell)}
        return filtered(self._arrange(cell, None), lambda item: item.id not in own)

    def with_winners(self, winners: Mapping[CellKey, str]) -> "Sweep":
        return dataclasses.replace(self, winners=winners)

    @cached_property
    def benchmarks(self) -> dict[str, PreparedBenchmark]:
        return _benchmark_data(self.config, self.inputs)

    def _arrange(self, cell: Cell, subset: ItemSubset | None) -> Sequence[Item]:
        if (key := (cell.key.benchmark, cell.key.mode, subset)) not in self._arranged:
            items = subset.items if subset else self.inputs.items[cell.key.benchmark]
            self._arranged[key] = cell.mode.arrange(items)
        return self._arranged[key]

    @cached_property
    def _arranged(self) -> dict[tuple[str, str, ItemSubset | None], Sequence[Item]]:
        return {}


def check_components(config: Config) -> None:
    """Build and discard each benchmark, mode, probe, format and prompt that the config names.

    Mistakes in the config are thereby raised before any data is loaded.
    """
    for benchmark in benchmarks_of(config).values():
        if benchmark.official not in (None, *SCORERS):
            raise unknown("official", str(benchmark.official), SCORERS)
    modes_of(config)
    texts = read_texts(config)
    for study in config.parts():
        probes_of(study.probes)
        for model in config.model.values():
            format_of(model)
            variants(study, model, texts)


def build_sweep(config: Config, inputs: SweepInputs) -> Sweep:
    """Return the sweep that holds the cells of all the config's studies, sorted by benchmark.

    The benchmarks keep the order that they have in the config.
    """
    cells: dict[str, Cell] = {}
    skipped = [f"{name}, which did not load: {why}" for name, why in inputs.missing.items()]
    for study in config.parts():
        built, reasons = _build_study(_with_named_authors(study), inputs)
        skipped += reasons
        for cell in built:
            if not cell.makes_same_calls(cells.setdefault(cell.name, cell)):
                raise UsageError(f"Two studies have the cell {cell.name}, with different settings.")
    lines = tuple(dict.fromkeys(skipped))
    if config.judges and not cells:
        raise UsageError(f"Nothing can run. Skipped {'; '.join(lines)}.")
    ordered = sorted(cells.values(), key=lambda c: list(config.benchmark).index(c.key.benchmark))
    subsets = {}
    if config.unlabelled != "all" and config.action != "label":
        subsets = labelled_subsets(ordered, inputs.items)
        check_labels(ordered, subsets, config.unlabelled, config.limit)
    return Sweep(config, inputs, tuple(ordered), lines, subsets=subsets)


def modes_of(config: Config) -> dict[str, EvaluationMode]:
    return {
        name: build_component(EvaluationMode, settings, "mode", name)
        for name, settings in config.mode.items()
    }


def _build_study(config: Config, inputs: SweepInputs) -> tuple[list[Cell], list[str]]:
    """Return one study's cells, and messages that say which cells cannot run and why.

    Each message names a mode (or the probes), a benchmark, and the judges that are affected.
    """
    _check_authors_and_oracle(config)
    formats = {name: format_of(m, inputs.wordings.get(name)) for name, m in config.model.items()}
    specs = [
        JudgeSpec(model=model, format=formats[model.name], variant=variant, seed=config.seed)
        for model in map(config.model.__getitem__, config.judges)
        for variant in variants(config, model, inputs.texts)
    ]
    modes, probes, oracle = modes_of(config), probes_of(config.probes), _oracle(config, formats)
    cells: list[Cell] = []
    skipped: dict[tuple[str, str], list[str]] = {}
    for name, data in _benchmark_data(config, inputs).items():
        builder = CellBuilder(config=config, data=data, modes=modes, oracle=oracle)
        for spec in (one for one in specs if is_for(one.model, data.criterion)):
            built, reasons = builder.cells(spec)
            for cell in built:
                check_score_settings(cell)
                cells.append(cell)
                if probes and not cell.judge.makes_calls:
                    reasons["probes"] = "a recorded judge cannot be shown a changed response"
                elif not cell.mode.needs_attention:
                    cells += starmap(cell.with_probe, probes.items())
            variant = str(spec.variant.key)
            judge = f"{spec.model.name} ({variant})" if variant else spec.model.name
            for mode, reason in reasons.items():
                skipped.setdefault((f"{mode} on {name}", reason), []).append(judge)

    return cells, [
        f"{what}{'' if len(judges) == len(specs) else ' for ' + ', '.join(judges)}: {reason}"
        for (what, reason), judges in skipped.items()
    ]


def _benchmark_data(config: Config, inputs: SweepInputs) -> dict[str, PreparedBenchmark]:
    return {
        name: PreparedBenchmark(
            name=name,
            benchmark=benchmark,
            all_items=inputs.all_items.get(name, inputs.items[name]),
            selected=inputs.items[name],
            examples=tuple(inputs.examples.get(name, ())),
            scale=config.scale,
            ties=config.ties,
        )
        for name, benchmark in benchmarks_of(config).items()
        if name in inputs.items
    }


def _with_named_authors(config: Config) -> Config:
    """Return the config with `all` and `first` in the setting `answers_from` expanded to names.

    That setting lists the models that answer a benchmark's questions. `all` stands for every judge
    that can generate text, and `first` for the first such judge.
    """
    judges = (config.model[name] for name in config.judges)
    writers = [model.name for model in judges if model.writes and not model.untrained]
    meant = {EVERY_WRITER: writers, FIRST_WRITER: writers[:1]}
    authors = [author for name in config.answers_from for author in meant.get(name, [name])]
    return dataclasses.replace(config, answers_from=tuple(dict.fromkeys(authors)))


def _oracle(config: Config, formats: Mapping[str, Format]) -> Oracle:
    if config.oracle == "auto":
        return AutoOracle(config.f1_threshold)
    if config.oracle == "f1":
        return F1Oracle(config.f1_threshold)
    if config.oracle == "exact_match":
        return ExactMatchOracle()
    client = GenerativeModelClient(config.model[config.oracle], config.seed)
    return ModelOracle(client, formats[config.oracle])


def _check_authors_and_oracle(config: Config) -> None:
    for name, model in config.model.items():
        is_copy = any(name == config.model[judge].inspected_name for judge in config.judges)
        if (model.pattern or model.labels) and name not in config.judges and not is_copy:
            raise UsageError(f"{name} is no judge here, so its pattern and labels have no effect.")
    for name in {*config.answers_from, config.oracle}.difference(RULE_ORACLES):
        if config.model[name].is_function:
            raise UsageError(f"{name} is a function, so it can neither answer nor be the oracle.")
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
