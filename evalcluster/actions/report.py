"""`action=report`: rebuild the latest run's outputs from its store alone."""

import dataclasses

from evalcluster.actions.publish import publish
from evalcluster.analysis.gate import check_names
from evalcluster.config.overrides import Overrides
from evalcluster.config.schema import Config
from evalcluster.config.settings import MlflowSettings
from evalcluster.plan.sweep import build_sweep
from evalcluster.privacy import HIDDEN
from evalcluster.reporting.files import write_config
from evalcluster.reporting.terminal.console import quiet_libraries
from evalcluster.results import LOG_FILE, RunStatus
from evalcluster.store.store import Store

_USED_KEYS = ("action", "name", "output_dir", "sweep", "mlflow.uri", "mlflow.experiment")


def report(config: Config, overrides: Overrides) -> RunStatus:
    check_names(config.require)
    store = Store(config.directory)
    manifest = store.latest_manifest()
    with store.locked(), quiet_libraries(config.directory / LOG_FILE) as console:
        from evalcluster.reporting.mlflow.losses import log_trained_models
        from evalcluster.reporting.mlflow.tracker import MlflowTracker

        console.print(f"Reporting on: {manifest.command}", style="bold")
        given = [*overrides.chosen, *overrides.added, *overrides.values]
        if unused := [
            key for key in given if key not in _USED_KEYS and not key.startswith("require.")
        ]:
            console.print(
                f"A report keeps that run's settings, whatever is given for {', '.join(unused)}. "
                "To change them, run again: stored calls are reused.",
                style="yellow",
            )
        settings = dataclasses.replace(
            manifest.config, require=config.require or manifest.config.require
        )
        sweep = build_sweep(settings, store.inputs(manifest))
        write_config(store.output_dir, manifest)
        mlflow = _mlflow(manifest.config.mlflow, config.mlflow, overrides)
        log_trained_models(mlflow, store)
        tracker = MlflowTracker(mlflow, sweep, manifest, store)
        call_store = store.call_store(retry_errors=False)
        return publish(console, sweep, manifest, call_store, {}, tracker, store)


def _mlflow(
    stored: MlflowSettings, current: MlflowSettings, overrides: Overrides
) -> MlflowSettings:
    """Where the run logged to, unless told otherwise or its password was not kept."""
    if "mlflow.uri" in overrides.values or HIDDEN in (stored.uri or ""):
        stored = dataclasses.replace(stored, uri=current.uri)
    if "mlflow.experiment" in overrides.values:
        stored = dataclasses.replace(stored, experiment=current.experiment)
    return stored
