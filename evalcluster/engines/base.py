"""The contract of an engine, and how a model finds its own."""

import inspect
import sys
from abc import ABC, abstractmethod

from evalcluster.calls import Reply, Request
from evalcluster.config.model import Model
from evalcluster.config.typed import import_subclass
from evalcluster.errors import UsageError, unknown

#: The engines that load weights. They are slow to import, so they are named, not imported.
LOCAL_ENGINES = {
    "transformers": "evalcluster.engines.hf.engine.TransformersEngine",
    "vllm": "evalcluster.engines.vllm.VllmEngine",
}
ENGINES = LOCAL_ENGINES | {"openai": "evalcluster.engines.openai.OpenAIEngine"}

_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
#: Processes that share a node need no other address.
ON_LOOPBACK = {
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": _LOOPBACK,
    "NCCL_SOCKET_IFNAME": _LOOPBACK,
}


class Engine(ABC):
    """One replica of a model, made inside its Ray actor."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    async def reply(self, request: Request) -> Reply:
        """Called many times at once; batching is up to the engine.

        An exception fails this call alone. ModelError says that no later call can succeed.
        """

    def close(self) -> None:  # noqa: B027 (optional)
        """Ends whatever would outlive the actor."""


def engine_class(model: Model) -> type[Engine]:
    target = ENGINES.get(model.engine, model.engine)
    if "." not in target:
        raise unknown("engine", target, ["auto", *ENGINES])
    cls = import_subclass(Engine, target, "model", model.name, "engine")
    if not inspect.iscoroutinefunction(cls.reply):
        raise UsageError(f"{target}.reply must be an `async def`.")
    return cls
