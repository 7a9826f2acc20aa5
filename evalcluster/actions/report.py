"""`action=report` rebuilds a finished run's metrics and report from its stored judgments."""

import dataclasses

from evalcluster.actions.earlier_run import match_baseline, open_baseline
from evalcluster.actions.foreign_files import check_results_folder
from evalcluster.actions.publish import publish
from evalcluster.actions.stored_runs import SelectedStoredRun, choose_run
from evalcluster.analysis import gate
from evalcluster.analysis.bounds import check_gate, check_has_baseline
from evalcluster.analysis.compute import compute_results
from evalcluster.analysis.criterion_bounds import check_bounded_criteria
from evalcluster.config.overrides import ConfigOverrides
from evalcluster.config.schema import Config
from evalcluster.config.settings import MlflowSettings
from evalcluster.redaction import public_urls
from evalcluster.reporting.files import write_report_tables
from evalcluster.reporting.mlflow.losses import log_trained_models
from evalcluster.reporting.mlflow.tracker import MlflowTracker
from evalcluster.reporting.mlflow.workers import MlflowWorker
from evalcluster.reporting.run_report import RunReport
from evalcluster.reporting.terminal.console import busy, quiet_libraries
from evalcluster.results import EARLIER_REPORTS_FOLDER, LOG_FILE, OUTPUTS_WITH_TEXTS, RunOutcome
from evalcluster.store.earlier_run import EarlierRun
from evalcluster.store.files import make_ignored_folder
from evalcluster.store.records import AnalysisSpec, DataIdentity
from evalcluster.store.store import Store

_USED_KEYS = ("action", "name", "output_dir", "data", "run", "sweep", "plugins", "verbose")


def report(
    config: Config, overrides: ConfigOverrides, data: DataIdentity | None, worker: MlflowWorker
) -> RunOutcome:
    """Recompute a finished run's metrics from its stored judgments, without calling any model.

    The results are printed, written as tables and as an HTML report, and logged to MLflow. If the
    command names `data`, the run is one that read it.
    """
    check_gate(config.require, config.reject)
    store = Store(config.directory)
    run, is_latest, warning, _ = selected = choose_run(store, config.run, data)
    baseline = open_baseline(config, before=run.number)
    folder = store.output_dir
    if not is_latest:
        folder = folder / EARLIER_REPORTS_FOLDER / str(run.number)
    check_results_folder(folder)
    with store.locked(), quiet_libraries(store.output_dir / LOG_FILE) as console:
        console.print(f"Reporting on run {run.number}: {run.manifest.command}", style="bold")
        if warning:
            console.print(warning, style="yellow")
        if unused := _unused_keys(overrides):
            console.print(
                f"A report keeps that run's settings, whatever is given for {', '.join(unused)}. "
                "To change them, run again: stored calls are reused.",
                style="yellow",
            )
        sweep = dataclasses.replace(run.sweep, analysis=_with_gate(config, selected))
        check_bounded_criteria(sweep.analysis, sweep.cells)
        items = store.load_items(run.manifest.items)
        earlier = (
            match_baseline(baseline, sweep.cells, items) if baseline else EarlierRun.kept_in(run)
        )
        check_has_baseline(sweep.analysis.gated_metrics, earlier is not None)
        if not is_latest:
            make_ignored_folder(folder, OUTPUTS_WITH_TEXTS)
        with busy(console, "Computing metrics"):
            result = compute_results(sweep, run.judgments(), run.marker.failures, earlier)
            unmet = list(gate.unmet(sweep, result))
            if warning and sweep.analysis.gated_metrics:
                unmet.append(warning)
            shown = RunReport(
                output_dir=str(store.output_dir),
                number=run.number,
                manifest=run.manifest,
                sweep=sweep,
                result=result,
                unmet=unmet,
                items=items,
                served=run.marker.served,
                warning=warning,
            )
            write_report_tables(folder, shown)
        mlflow = _mlflow_settings(sweep.mlflow, config.mlflow, overrides)
        if sweep.mlflow.uri not in (None, public_urls(mlflow.uri or "")):
            console.print(
                f"The run was logged to {sweep.mlflow.uri}, which a report contacts only if you "
                "name it with mlflow.uri.",
                style="yellow",
            )
        log_trained_models(mlflow, store)
        tracker = MlflowTracker(worker, mlflow, sweep, run.manifest, store)
        return publish(console, shown, store, folder, tracker, config.verbose)


def _with_gate(config: Config, selected: SelectedStoredRun) -> AnalysisSpec:
    """Return a run's analysis, with this command's `require` and `reject` in place of its own.

    A run with no gate takes that of a later, unfinished run, which must not be lost with that run.
    """
    source = selected.run if selected.run.has_gate or not selected.warning else selected.last
    return dataclasses.replace(
        selected.run.sweep.analysis,
        require=config.require or source.requirements,
        reject=config.reject or source.rejections,
    )


def _unused_keys(overrides: ConfigOverrides) -> list[str]:
    given = [*overrides.chosen, *overrides.added, *overrides.values]
    return [
        k
        for k in given
        if k not in _USED_KEYS and not k.startswith(("require.", "reject.", "baseline", "mlflow."))
    ]


def _mlflow_settings(
    stored: MlflowSettings, current: MlflowSettings, overrides: ConfigOverrides
) -> MlflowSettings:
    """Return the MLflow settings with which to log a new report on an earlier run.

    `stored` holds that run's settings, and `current` holds this command's. Only the experiment's
    name is taken from the run. Its folder may come from someone else, and must not decide which
    server gets the user's MLflow credentials or any texts.
    """
    if "mlflow.experiment" in overrides.values:
        return current
    return dataclasses.replace(current, experiment=stored.experiment)
