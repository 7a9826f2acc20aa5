"""This module lets a run find an exported judge's weights after the export has been moved."""

import dataclasses
from pathlib import Path

from evalcluster.config.exports import exported_judges
from evalcluster.config.overrides import ConfigOverrides
from evalcluster.config.schema import Config
from evalcluster.store.exports import copied_folders, read_export_record


def with_copied_weights(config: Config, overrides: ConfigOverrides) -> Config:
    """Return the config with an export's copy in place of each folder of weights that has gone."""
    if not (folder := overrides.config_dir):
        return config
    models = dict(config.model)
    for name in exported_judges(folder).keys() & models.keys():
        for key, copy in copied_folders(folder, name, read_export_record(folder, name)).items():
            original = getattr(models[name], key)
            is_gone = original and not Path(original).expanduser().exists()
            if is_gone and f"model.{name}.{key}" not in overrides.values:
                models[name] = dataclasses.replace(models[name], **{key: copy})  # type: ignore[arg-type]
    return dataclasses.replace(config, model=models)
