"""`action=check` tries a sweep on a few items, where it would run, and keeps the calls for it."""

from collections.abc import Iterator
from dataclasses import replace

from rich.console import Console

from evalcluster.actions.prepare import (
    check_model,
    open_for_calls,
    prepare,
    resolved_model,
)
from evalcluster.actions.spending import check_estimate
from evalcluster.actions.unlabelled_costs import most_cost_of_winners
from evalcluster.config.schema import Config
from evalcluster.engines.base import traits_of
from evalcluster.errors import UsageError, describe
from evalcluster.execution.executor import Executor
from evalcluster.execution.judgments import collect_judgments
from evalcluster.execution.pending import ModelStageJob, PendingWork
from evalcluster.execution.placement import ReplicaPoolSizing
from evalcluster.execution.runner import SweepRunner, counts_towards_max_cost
from evalcluster.execution.settling import settled_cells
from evalcluster.execution.trial import (
    call_averages,
    forecast_seconds,
    trial_of,
)
from evalcluster.plan.capacity import this_machine, unmet_need, with_known_size
from evalcluster.plan.records import sweep_record
from evalcluster.redaction import public_urls
from evalcluster.reporting.findings import (
    Finding,
    Severity,
    describe_duration,
    print_findings,
    reply_findings,
)
from evalcluster.reporting.mlflow.client import MlflowExperiment
from evalcluster.reporting.terminal.console import busy
from evalcluster.reporting.terminal.progress import CallProgressDisplay
from evalcluster.results import CheckOutcome
from evalcluster.store.store import Store


def check(config: Config) -> CheckOutcome:
    """Try every model and benchmark, print a line for each, and forecast the rest of the sweep."""
    with open_for_calls(config) as (store, console, executor):
        trial = _Trial(config, store, executor, console)
        trial.run()
        findings = [_mlflow_finding(config), *trial.findings()]
        print_findings(console, findings)
        for line in trial.forecast():
            console.print(line)
        problems = [str(finding) for finding in findings if finding.severity is Severity.PROBLEM]
        count = {0: "no problem", 1: "1 problem"}.get(len(problems), f"{len(problems)} problems")
        console.print(
            f"The check found {count}. The sweep will reuse the calls made.", style="bold"
        )
    return CheckOutcome(problems)


class _TrialProgressDisplay(CallProgressDisplay):
    """This display leaves out the engines' warnings, which a check lists among its findings."""

    def warned(self, job: ModelStageJob, warning: str) -> None:
        pass


class _Trial:
    """A trial runs each model of a sweep on one replica, and on a few items of each cell."""

    def __init__(self, config: Config, store: Store, executor: Executor, console: Console) -> None:
        self._config, self._executor, self._console = config, executor, console
        self._call_store = store.call_store(retry_errors=True)
        with busy(console, "Reading the models' configs"):
            self._failures = dict(_unusable_models(config, executor))
        # A single replica gets full batches, and leaves room to try the other models beside it.
        singles = {name: replace(model, replicas=1) for name, model in config.model.items()}
        self._sweep = prepare(
            replace(config, model=singles), store, executor, console, self._failures
        )
        for name, reason in list(self._failures.items()):
            self._failures[singles[name].inspected_name] = reason
        with busy(console, "Finding the calls to make"):
            self._left = PendingWork(self._sweep, self._call_store)
        self._called = {job.model.name: job.model for job in self._left.jobs}
        self._runner = SweepRunner(self._call_store, executor, config.max_cost)

    def run(self) -> None:
        """Make the trial's calls, and note which models fail and how fast the others are."""
        for name, model in self._called.items():
            try:
                if name not in self._failures:
                    check_model(model, self._executor)
            except UsageError as error:
                self._failures[name] = describe(error)
        can_use_gpus = [name for name, model in self._called.items() if traits_of(model).uses_gpu]
        on_gpus = can_use_gpus if can_use_gpus and self._executor.has_gpus() else []
        trial = self._trial = trial_of(self._sweep, self._left, on_gpus)
        progress = _TrialProgressDisplay(self._console)
        with progress.live:
            pending = PendingWork(trial, self._call_store, self._failures)
            self._failures = self._runner.run(pending, [progress], self._failures)
        with busy(self._console, "Finding the calls that are left"):
            self._left.refresh(failed=())
        working = (model for name, model in self._called.items() if name not in self._failures)
        found = {m.name: call_averages(m, trial, self._left, self._call_store) for m in working}
        self._averages = {name: averages for name, averages in found.items() if averages}

    def findings(self) -> Iterator[Finding]:
        """Yield a finding for each benchmark and each model, and for what else stops the sweep."""
        inputs = self._sweep.inputs
        for name, items in inputs.items.items():
            yield Finding(
                Severity.OK, f"benchmark {name}", f"It has {len(items):,} items to judge."
            )
        for name, why in inputs.missing.items():
            yield Finding(Severity.PROBLEM, f"benchmark {name}", f"It did not load: {why}.")
        trial = self._trial
        try:
            trial = trial.with_cells(settled_cells(trial, self._call_store))
        except UsageError as error:
            yield Finding(Severity.PROBLEM, "function", str(error))
        judged = collect_judgments(trial, self._call_store, self._failures)
        cells = [(cell, judged.tables[cell.key]) for cell in sweep_record(trial).cells]
        blocked = {c.name for job in self._blocked_jobs() for c in job.cells}
        for name in self._sweep.config.model:
            own = [(c, rows) for c, rows in cells if c.key.model == name and c.name not in blocked]
            faults = [] if name in self._failures else list(reply_findings(name, own))
            yield from faults or [self._model_finding(name)]
            for warning in self._runner.warnings[name]:
                yield Finding(Severity.WARNING, f"model {name}", warning)
        for name in sorted(blocked & self._failures.keys()):  # These cells were stopped.
            yield Finding(Severity.PROBLEM, f"cell {name}", self._failures[name])
        if self._config.train:
            yield Finding(Severity.WARNING, "training", "A check trains no model.")
        try:
            later = most_cost_of_winners(self._sweep, self._left, self._call_store)
            check_estimate(self._left, self._config.max_cost, later)
        except UsageError as error:
            yield Finding(Severity.PROBLEM, "max_cost", str(error))

    def forecast(self) -> Iterator[str]:
        """Yield the lines that say how long the rest of the sweep should take, and its cost."""
        left = {name: calls for name in self._called if (calls := self._calls_left(name))}
        yield ""
        if not left:
            yield "The sweep has no calls left to make."
        if averages := self._averages:
            seconds = forecast_seconds(self._left, averages, self._runner.load_seconds, self._place)
            yield (
                f"The sweep's remaining {sum(map(left.__getitem__, averages)):,} calls should take "
                f"about {describe_duration(seconds)}. That is a rough figure from a few items, "
                "without the time to start workers or to compute metrics."
            )
        costs = {n: a.dollars * left[n] for n, a in averages.items() if a.dollars is not None}
        if costs:
            yield f"The calls to {', '.join(costs)} should cost about ${sum(costs.values()):,.2f}."
        may_cost = {name for name in averages if counts_towards_max_cost(self._called[name])}
        if unpriced := sorted(may_cost - costs.keys()):
            yield f"No cost is known for {', '.join(unpriced)}. Set model.NAME.price to see one."
        if unmeasured := [name for name in left if name not in averages]:
            yield f"No time or cost could be measured for {', '.join(unmeasured)}."
        if self._config.unlabelled == "winner" and self._sweep.subsets:
            yield "That leaves out the winner's calls on unlabelled items, which action=plan shows."

    def _model_finding(self, name: str) -> Finding:
        subject, model = f"model {name}", self._sweep.config.model[name]
        if failure := self._failures.get(name):
            return Finding(Severity.PROBLEM, subject, failure.removeprefix(f"Model {name}: "))
        if name not in self._called:
            return Finding(Severity.OK, subject, "It was not tried, since it has no call to make.")
        if name not in self._runner.load_seconds:
            text = "It was not tried, since it needs the replies of a model that has failed."
            return Finding(Severity.WARNING, subject, text)
        text = "It answered."
        if traits_of(model).holds_model:
            loading = describe_duration(self._runner.load_seconds[name])
            text = f"It loaded in {loading}, and answered."
        if averages := self._averages.get(name):
            left = self._calls_left(name)
            text += f" It has {left:,} calls left, at {averages.seconds:.2g} s each on one replica."
        return Finding(Severity.OK, subject, text)

    def _blocked_jobs(self) -> list[ModelStageJob]:
        """Return the jobs of the trial that are undone, because some model has failed."""
        return PendingWork(self._trial, self._call_store).jobs if self._failures else []

    def _calls_left(self, name: str) -> int:
        return sum(len(job.calls) for job in self._left.jobs if job.model.name == name)

    def _place(self, job: ModelStageJob) -> ReplicaPoolSizing:
        """Return the pool that the job would get in the sweep, where it has its own replicas."""
        asked = self._config.model.get(job.model.name)
        model = replace(job.model, replicas=asked.replicas if asked else None)
        return self._executor.place(replace(job, model=model))


def _unusable_models(config: Config, executor: Executor) -> Iterator[tuple[str, str]]:
    """Yield the name of each model that is too large here or cannot be read, with the reason."""
    for name, model in config.model.items():
        if with_known_size([model]) and executor.on_this_machine:
            machine = this_machine(config.cluster.gpus)
            if need := unmet_need(model, machine):
                cure = "Run it on a cluster, with cluster.address=ADDRESS, or leave it out."
                yield name, f"It has {need}, and this machine has {machine}. {cure}"
                continue
        try:
            resolved_model(model, executor)
        except UsageError as error:
            yield name, describe(error)


def _mlflow_finding(config: Config) -> Finding:
    experiment = MlflowExperiment(config.mlflow)
    with experiment.guarded():
        experiment.open()
    if experiment.problem:
        cure = "Start its server, or set mlflow.uri. A sweep would go on without it."
        return Finding(Severity.PROBLEM, "MLflow", f"{experiment.problem.rstrip('.')}. {cure}")
    return Finding(Severity.OK, "MLflow", f"Runs will be logged to {public_urls(experiment.uri)}.")
