"""`action=run` and `train`: train what is asked, make the missing calls, and publish."""

from rich.console import Console

from evalcluster.actions.prepare import check, prepare
from evalcluster.actions.publish import publish
from evalcluster.config.schema import Config
from evalcluster.engines.base import LOCAL_ENGINES
from evalcluster.errors import UsageError
from evalcluster.execution.completion import sealed_cells
from evalcluster.execution.pending import Backlog
from evalcluster.execution.ray.cluster import RayCluster
from evalcluster.execution.runner import Runner
from evalcluster.models.servers import check_key
from evalcluster.reporting.files import clear_outputs, write_config
from evalcluster.reporting.terminal.console import busy, quiet_libraries
from evalcluster.reporting.terminal.progress import Progress
from evalcluster.results import LOG_FILE, Ending
from evalcluster.store.store import Store


def run(config: Config, command: str) -> Ending:
    check(config)
    store = Store(config.directory)
    with (
        store.locked(),
        quiet_libraries(config.directory / LOG_FILE) as console,
        RayCluster(config.cluster, lambda url: _print_dashboard(console, url)) as cluster,
    ):
        from evalcluster.reporting.mlflow.tracker import Tracker

        sweep = prepare(config, cluster, console)
        ledger, untrained = store.ledger(retry_errors=True), dict[str, str]()
        runner = Runner(ledger, cluster, config.max_cost)
        with busy(console, "Finding the calls to make"):
            backlog = Backlog(sweep, ledger, sealed=sealed_cells(sweep, store))
        with busy(console, "Checking the models"):
            _check_models(backlog, cluster)
        if config.train:
            from evalcluster.actions.train import train

            sweep, untrained = train(sweep, store, runner, console)
            backlog = Backlog(sweep, ledger, untrained, sealed_cells(sweep, store))
        calls = sum(len(workload.calls) for workload in backlog.workloads)
        to_do = f"about {calls:,} calls to make" if calls else "no calls to make"
        cells = f"{len(sweep.cells)} cell{'s' * (len(sweep.cells) > 1)}"
        console.print(f"{config.name}: {cells}, {to_do}.", style="bold")

        clear_outputs(store.output_dir)
        manifest = store.begin(sweep.config, sweep.inputs, command)
        write_config(store.output_dir, manifest)
        tracker = Tracker(config.mlflow, sweep, manifest, store)
        with busy(console, "Opening MLflow"):
            tracker.start()
        if tracker.problem:
            console.print(f"Going on without MLflow. {tracker.problem}", style="yellow")

        progress = Progress(console)
        try:
            with progress.live:
                failures = runner.run(backlog, [progress, tracker], untrained)
        except BaseException:
            tracker.abandon()
            raise
        cluster.close()
        ledger.stop_retrying()
        return publish(console, sweep, manifest, ledger, failures, tracker, store)


def _check_models(backlog: Backlog, cluster: RayCluster) -> None:
    """What the last model would otherwise find out only when its turn came."""
    models = {w.model.name: w.model for w in backlog.workloads}
    for model in models.values():
        if model.engine == "vllm" and not cluster.has_vllm:
            raise UsageError(
                f"Model {model.name} needs vLLM. Install evalcluster's vllm extra, "
                "or use engine=transformers."
            )
        if model.adapter and model.engine == "transformers" and not cluster.has_peft:
            raise UsageError(
                f"Model {model.name} has an adapter. Install evalcluster's train extra."
            )
        check_key(model)
        if model.served:
            from evalcluster.engines.openai import Arguments

            Arguments.of(model)
        if model.engine in LOCAL_ENGINES:
            from evalcluster.models.tokenizer import ChatTokenizer

            ChatTokenizer(model)


def _print_dashboard(console: Console, url: str) -> None:
    console.print(f"Ray dashboard: {url} (`ray get-auth-token` prints its token)", style="dim")
