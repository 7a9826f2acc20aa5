"""This module adds the judges that a file names in a column, with `columns.judge`, to a config."""

import dataclasses
import re
from collections.abc import Iterable

from evalcluster.benchmarks.table.outputs import column_of_judge, judges_in_column
from evalcluster.config.schema import Config
from evalcluster.errors import UsageError


def with_judges_in_rows(config: Config, outputs: Iterable[str]) -> Config:
    """Return the config with each recorded judge replaced by the judges that share its column.

    `outputs` are the names of the items' recorded outputs. A judge is named as the file names it,
    and takes its settings from the column's. With several such columns, its name has the column's.
    """
    names = list(outputs)
    recorded = [model for model in config.model.values() if model.kind == "recorded"]
    shared = {m.name: found for m in recorded if (found := judges_in_column(m.path, names))}
    models = {name: model for name, model in config.model.items() if name not in shared}
    replacements: dict[str, list[str]] = {}
    for column, judges in shared.items():
        if column in (config.reference_judge, *config.answers_from):
            raise UsageError(f"{column} holds several judges, so no other key can name it as one.")
        for judge in judges:
            name = re.sub(r"[^\w.-]+", "_", judge if len(shared) == 1 else f"{judge}_{column}")
            if name in models:
                raise UsageError(f"Two models would both be named '{name}'.")
            path = column_of_judge(config.model[column].path, judge)
            models[name] = dataclasses.replace(config.model[column], name=name, path=path)
            replacements.setdefault(column, []).append(name)

    def replaced(judges: Iterable[str]) -> tuple[str, ...]:
        return tuple(new for name in judges for new in replacements.get(name, [name]))

    studies = (dataclasses.replace(s, model=s.model and replaced(s.model)) for s in config.studies)
    return dataclasses.replace(
        config, model=models, judges=replaced(config.judges), studies=tuple(studies)
    )
