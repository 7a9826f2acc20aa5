"""This module holds every use of Ray's private names. Check it first when Ray is upgraded."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from ray._common import network_utils
from ray._private import ray_constants, worker
from ray._private.authentication import authentication_token_setup
from ray.data import DataContext
from ray.data._internal.execution import backpressure_policy
from ray.data._internal.execution.execution_callback import ExecutionCallback

from evalcluster.privacy import environment

_MOST_BYTES_READ_AHEAD = 64_000_000


@contextmanager
def on_loopback() -> Iterator[None]:
    """Make Ray listen only on the loopback interface, if it is started within this context.

    Ray's child processes get the setting from an environment variable. This process has imported
    Ray already, which is too late for that variable, so Ray's constant is patched too.
    """
    before = ray_constants.ENABLE_RAY_CLUSTER
    ray_constants.ENABLE_RAY_CLUSTER = False
    try:
        with environment({ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}):
            yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


def ensure_auth_token() -> None:
    """Create Ray's authentication token under the current HOME, if token authentication is on."""
    authentication_token_setup.ensure_token_if_auth_enabled()


def find_free_port() -> int:
    port: int = network_utils.find_free_port()
    return port


def session_folder() -> Path:
    """Return the folder in which Ray keeps this node's files for as long as the cluster lives."""
    node: Any = worker.global_worker.node
    return Path(node.get_session_dir_path())


class RayDatasetStopper(ExecutionCallback):
    """This Ray Data callback keeps a handle on each running dataset, so that it can be stopped.

    Ray Data has no public way to stop a dataset whose actors are stuck, or to free their GPUs.
    """

    #: This maps each thread that iterates over a dataset to Ray Data's executor for that dataset.
    _executors: ClassVar[dict[threading.Thread, Any]] = {}

    def before_execution_starts(self, executor: Any) -> None:
        self._executors[threading.current_thread()] = executor

    @classmethod
    def stop(cls, thread: threading.Thread) -> None:
        """Stop the Ray dataset that `thread` iterates over, after waiting for it to start."""
        while thread.is_alive() and thread not in cls._executors:
            thread.join(0.1)
        if executor := cls._executors.pop(thread, None):
            executor.shutdown(force=True)


class _ReadAheadLimit(backpressure_policy.BackpressurePolicy):
    """This policy pauses an operator while much of its output is waiting for the next operator."""

    def max_task_output_bytes_to_read(self, op: Any) -> int | None:
        consumers = (self._topology[consumer] for consumer in op.output_dependencies)
        waiting = sum(consumer.total_enqueued_input_blocks_bytes() for consumer in consumers)
        return 0 if waiting > _MOST_BYTES_READ_AHEAD else None


def limit_read_ahead(context: DataContext) -> None:
    """Keep a dataset's reader only a little ahead of its actors.

    Ray would otherwise fill its object store with waiting items. The results would then arrive all
    over that store, and each page of it that the driver reads counts as the driver's memory. Ray's
    public limit on the store is not used, because it can also hold the actors back.
    """
    policies = [*backpressure_policy.ENABLED_BACKPRESSURE_POLICIES, _ReadAheadLimit]
    context.set_config(backpressure_policy.ENABLED_BACKPRESSURE_POLICIES_CONFIG_KEY, policies)


def on_train_controller_start(action: Callable[[], None]) -> Any:
    """Return a Ray Train callback that runs `action` when Ray Train's controller actor starts.

    The action runs inside that actor, which is the one that manages the training workers.
    """
    # Ray Train is an optional extra, so it is imported only here.
    from ray.train.v2._internal.execution.callback import ControllerCallback

    class ControllerStartCallback(ControllerCallback):
        def after_controller_start(self, train_run_context: Any) -> None:
            action()

    return ControllerStartCallback()
