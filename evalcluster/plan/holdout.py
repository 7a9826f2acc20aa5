"""This module keeps a model from being evaluated on the groups of items that it was trained on.

That holds in the run that trains the model, and in every later run that uses it.
"""

from collections.abc import Callable, Iterator, Sequence

from evalcluster.benchmarks.selection import select
from evalcluster.benchmarks.splitting import exclude_groups, group_hashes, split_by_group
from evalcluster.config.schema import Config
from evalcluster.errors import UsageError
from evalcluster.items import Item
from evalcluster.models.training_record import training_record_of
from evalcluster.store.inputs import ItemsByBenchmark


def hold_out(
    config: Config, loaded: ItemsByBenchmark, warn: Callable[[str], None]
) -> tuple[Sequence[Item], ItemsByBenchmark]:
    """Split the loaded items into those to train on and those to evaluate on, with no shared group.

    Return the training items, shuffled by the config's seed, and the evaluation items of each
    benchmark. If the config trains no model, every item is for evaluation.
    """
    if not config.train:
        return (), loaded
    source = str(config.train.benchmark)
    training, held = split_by_group(loaded[source], config.train.held_out, config.seed)
    left = {name: items for name, items in {**loaded, source: held}.items() if items}
    if not left:
        raise UsageError("train.held_out=0 leaves nothing to evaluate on. Add a benchmark.")
    for name, items in left.items():
        apart = exclude_groups(source, training, group_hashes(name, items))
        if shared := len(training) - len(apart):
            where = "its held-out part" if name == source else name
            warn(f"{source}: {shared:,} items are not trained on, as {where} has their groups.")
        training = apart
    if not training:
        raise UsageError(f"Every group of {source} is evaluated on, so none is left to train on.")
    return select(training, None, config.seed), left


def without_trained_groups(
    config: Config, name: str, items: Sequence[Item], warn: Callable[[str], None]
) -> Sequence[Item]:
    """Return the items of benchmark `name`, without those that a model here was trained on.

    The models considered are the fine-tuned ones that judge this benchmark or answer its questions.
    An item counts as trained on if any item of its group was. Such items are dropped, with a
    warning, if the setting `skip_trained` is on. Raise a UsageError if there are any and it is off,
    or if no item would be left.
    """
    for model, hashes in _trained_on(config, name):
        kept = exclude_groups(name, items, hashes)
        if len(kept) == len(items):
            continue
        overlap = f"{model} was trained on the groups of {len(items) - len(kept):,} items of {name}"
        if not kept:
            raise UsageError(f"{overlap}, which is all of them.")
        if not config.skip_trained:
            raise UsageError(f"{overlap}. To leave them out, for every model: skip_trained=true.")
        warn(f"{overlap}, which are left out.")
        items = kept
    return items


def _trained_on(config: Config, benchmark: str) -> Iterator[tuple[str, set[str]]]:
    """Yield the name of each fine-tuned model that judges or answers on this benchmark.

    Each name comes with hashes that identify the groups of items that the model was trained on.
    """
    parts = (part for part in config.parts() if benchmark in part.benchmark)
    used = {name for part in parts for name in (*part.judges, *part.answers_from)}
    for name, model in config.model.items():
        if name in used and model.kind != "recorded" and (record := training_record_of(model)):
            yield name, set(record.marks)
