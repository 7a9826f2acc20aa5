"""This module reads a sweep's inputs: items, templates, rubrics and published judges' prompts."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from evalcluster.benchmarks.base import Benchmark
from evalcluster.benchmarks.loading import load_items
from evalcluster.benchmarks.selection import select, select_examples
from evalcluster.benchmarks.table import Table
from evalcluster.benchmarks.table.criterion_columns import with_keys_of
from evalcluster.benchmarks.table.label_coding import HIGHER
from evalcluster.benchmarks.table.rater_notes import note_columns
from evalcluster.benchmarks.table.sheets.joining import KnownDraws
from evalcluster.cell_key import OWN_PROMPT
from evalcluster.config.model import ModelSettings
from evalcluster.config.schema import Config
from evalcluster.config.texts import read_text
from evalcluster.config.typed import build_component
from evalcluster.errors import UsageError, describe
from evalcluster.formats.registry import fetch_wordings, format_of
from evalcluster.formats.upstream import PublishedJudgeFormat, UpstreamTemplates
from evalcluster.functions.loading import signature_of
from evalcluster.items import Item
from evalcluster.judgments import PASS
from evalcluster.keys import recorded_name
from evalcluster.plan.criteria import shared_notes_once
from evalcluster.plan.holdout import hold_out, without_trained_groups
from evalcluster.plan.judges_in_rows import with_judges_in_rows
from evalcluster.plan.variants import own_texts, variants
from evalcluster.store.inputs import SweepInputs
from evalcluster.store.sheets import read_sheet_records

#: Every metric is computed again for each slice of each cell, so a benchmark may have only so many.
MOST_SLICES = 500


def load_inputs(config: Config, warn: Callable[[str], None]) -> tuple[Config, SweepInputs]:
    """Load the items, templates and rubrics that a config names, and return (config, inputs).

    The returned config also has the benchmark settings that were inferred from the data.
    """
    texts = read_texts(config)
    shots = _shots(config, texts)
    recorded = {m.path: m for m in config.model.values() if m.kind == "recorded"}
    self_coded = tuple(path for path, model in recorded.items() if model.pattern or model.labels)
    functions = (signature_of(model) for model in config.model.values() if model.is_function)
    given = tuple(dict.fromkeys(name for signature in functions for name in signature.columns))
    scorers = tuple(path for path, model in recorded.items() if model.expects_scores)
    if config.data_dir and not Path(config.data_dir).expanduser().is_dir():
        raise UsageError(f"data_dir: there is no folder {config.data_dir}.")
    settled, loaded, missing = dict(config.benchmark), {}, {}
    benchmarks, notes = benchmarks_of(config), dict[str, list[str]]()
    draws = cache(partial(_known_draws, config))
    # A recorded judge that a benchmark's config lists is not looked for in any other table.
    listed = {judge for b in benchmarks.values() if isinstance(b, Table) for judge in b.recorded}
    for name, benchmark in benchmarks.items():
        criterion = benchmark.criterion if isinstance(benchmark, Table) else ""
        if isinstance(benchmark, Table):
            judges = tuple(j for j in recorded if j in benchmark.recorded or j not in listed)
            benchmark = dataclasses.replace(
                benchmark,
                given_columns=given if benchmark.data else (),
                note_columns=note_columns(config.notes, criterion) if config.writer else (),
                draws=draws(benchmark.labels_from) if benchmark.data else None,
                needs_texts=_needs_texts(config, name),
            )
            _check_direction(benchmark, [recorded[judge] for judge in judges])
            benchmark = dataclasses.replace(
                benchmark, recorded=judges, self_coded=self_coded, scorers=scorers
            )
        try:
            items, settings, notes[name] = load_items(name, benchmark, config.data_dir)
        except UsageError as error:
            missing[name] = str(error).removeprefix(f"Benchmark {name}: ").removesuffix(".")
            # A mistake in the user's own file is theirs to mend before anything is paid for.
            is_own = isinstance(benchmark, Table) and benchmark.data
            is_trained_on = config.train and name == config.train.benchmark
            if criterion:
                raise UsageError(with_keys_of(criterion, str(error))) from error.__cause__
            if is_own or is_trained_on or len(missing) == len(config.benchmark):
                raise
            continue
        settled[name] = config.benchmark[name] | settings
        loaded[name] = items
    for note in shared_notes_once(notes, benchmarks):
        warn(note)
    training, left = hold_out(config, loaded, warn)
    left = {name: without_trained_groups(config, name, items, warn) for name, items in left.items()}
    inputs = SweepInputs(
        items={name: select(items, config.limit, config.seed) for name, items in left.items()},
        examples={n: select_examples(left[n], shots[n], config.seed) for n in left if n in shots},
        texts=texts,
        wordings=_wordings(config, warn),
        missing=missing,
        all_items=loaded,
        training=training,
    )
    for name, items in inputs.items.items():
        _check_slices(name, items, isinstance(benchmarks[name], Table))
    outputs = (name for items in loaded.values() for name in items[0].recorded)
    return with_judges_in_rows(dataclasses.replace(config, benchmark=settled), outputs), inputs


def benchmarks_of(config: Config) -> dict[str, Benchmark]:
    return {
        name: build_component(Benchmark, settings, "benchmark", name)
        for name, settings in config.benchmark.items()
    }


def read_texts(config: Config) -> dict[str, str]:
    """Return the text of every template and rubric that the config uses.

    A file's text is listed under its path. A text that is written in a model's config is listed
    under the name of its setting, such as "model.NAME.prompt.rubric".
    """
    inline = {key: text for m in config.model.values() for key, text in own_texts(m).items()}
    return {file: read_text(file) for file in text_files(config)} | inline


def text_files(config: Config) -> list[str]:
    """Return the files of the templates and rubrics that the config uses."""
    own = [file for model in config.model.values() for file in model.template]
    return [*(file for file in config.template if file != OWN_PROMPT), *config.rubric, *own]


def _needs_texts(config: Config, benchmark: str) -> bool:
    """Return whether any of a benchmark's judges reads its texts. A recorded judge does not."""
    parts = (part for part in config.parts() if benchmark in part.benchmark)
    kinds = {config.model[name].kind for part in parts for name in part.judges}
    return kinds != {"recorded"} or bool(config.train)


def _known_draws(config: Config, label_files: Sequence[str]) -> KnownDraws:
    return KnownDraws(read_sheet_records(config.directory, label_files), config.random_labels)


def _check_direction(table: Table, judges: Sequence[ModelSettings]) -> None:
    """Raise a UsageError if every recorded judge of a table contradicts `labels.higher=pass`."""
    if judges and table.labels.get(HIGHER) == PASS and not any(j.higher_is_better for j in judges):
        raise UsageError(
            f"labels.{HIGHER}={PASS} and {judges[0].settings_key}.higher_is_better=false "
            "contradict each other. Remove one of them."
        )


def _check_slices(name: str, items: Sequence[Item], is_table: bool) -> None:
    """Raise a UsageError if a benchmark's items have too many slices to give metrics for each."""
    slices = {pair for item in items for pair in item.slices.items()}
    if len(slices) <= MOST_SLICES:
        return
    [(column, values)] = Counter(column for column, _ in slices).most_common(1)
    advice = "Leave that out of the items' slices."
    if is_table:
        advice = (
            f"Leave {column} out of slice_by. If its rows are not independent, set "
            f"columns.group={column} instead."
        )
        if column in ("subset", "language"):
            advice = (
                f"To do without those, set columns.{column}=null, and leave it out of slice_by."
            )
    raise UsageError(
        f"Benchmark {name} has {len(slices):,} slices, and the limit is {MOST_SLICES:,}. "
        f"{values:,} of them are values of {column}. {advice}"
    )


def _shots(config: Config, texts: Mapping[str, str]) -> dict[str, int]:
    """Map each benchmark to the largest number of few-shot examples that a judge is shown on it.

    A benchmark on which no judge is shown examples is left out.
    """
    found: dict[str, int] = {}
    for study in config.parts():
        for name in study.judges:
            if shots := max(one.shots for one in variants(study, study.model[name], texts)):
                found |= {key: max(found.get(key, 0), shots) for key in study.benchmark}
    return found


def _wordings(config: Config, warn: Callable[[str], None]) -> dict[str, UpstreamTemplates]:
    """Fetch the original prompts of published judges, and return them by the judge's name.

    Some formats reproduce a published judge, and read its prompts from that project's repository.
    Each such format is fetched once. A judge whose config supplies its own wording is skipped.
    """
    fetched: dict[tuple[type, str | None], UpstreamTemplates] = {}
    wordings = {}
    for name in config.judges:
        model = config.model[name]
        format = format_of(model)
        if (
            isinstance(format, PublishedJudgeFormat)
            and model.prompted
            and not (model.template or format.wordings or (model.prompt and model.prompt.template))
        ):
            key = (type(format), format.source)
            fetched[key] = wordings[name] = fetched[key] if key in fetched else _fetch(format, warn)
    return wordings


def _fetch(format: PublishedJudgeFormat, warn: Callable[[str], None]) -> UpstreamTemplates:
    try:
        return fetch_wordings(format)
    except Exception as error:  # A file with an unexpected layout can fail in any way.
        cause = describe(error.__cause__ or error)
        problem = f"The wording of {recorded_name(format)} cannot be read ({cause})."
        if format.source:
            raise UsageError(
                f"{problem} Is {format.source} a copy of {format.repository}?"
            ) from error
        warn(f"{problem} Our own stands in, and the results are marked as paraphrased.")
        return {}
