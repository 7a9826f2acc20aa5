"""This module defines the base class of engines, and finds the engine that a model names.

It also defines the traits by which an engine declares its needs, such as a GPU.
"""

import inspect
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from evalcluster.calls import Reply, Request
from evalcluster.config.model import ModelSettings
from evalcluster.config.typed import import_subclass
from evalcluster.errors import UsageError, unknown

_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
#: These variables keep vLLM, Gloo and NCCL on loopback, which suffices within one node.
ON_LOOPBACK = {
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": _LOOPBACK,
    "NCCL_SOCKET_IFNAME": _LOOPBACK,
}


@dataclass(frozen=True, kw_only=True)
class EngineTraits:
    """An engine's traits say what it needs, such as a GPU or a process of its own.

    They decide which executor runs the engine, and which resources are reserved for it.
    """

    #: The engine keeps a model in memory. An engine that only calls an API holds no model.
    holds_model: bool
    #: The engine runs its model on a GPU where there is one.
    uses_gpu: bool
    #: The engine is best run in a process of its own, so `executor=auto` chooses Ray for it.
    prefers_own_process: bool = False
    #: The engine writes long replies slowly even on a GPU, so it is given them in small batches.
    generates_slowly: bool = False

    def __post_init__(self) -> None:
        if self.uses_gpu and not self.holds_model:
            raise ValueError("An engine that uses a GPU must declare holds_model=True.")


class Engine(ABC):
    """An engine answers requests for one replica of one model."""

    #: The default traits assume the most: a model on a GPU, in a process of its own.
    traits: ClassVar[EngineTraits] = EngineTraits(
        holds_model=True, uses_gpu=True, prefers_own_process=True
    )

    #: These sentences tell the user what went wrong in loading, if the engine works nonetheless.
    warnings: Sequence[str] = ()

    def __init__(self, model: ModelSettings) -> None:
        self.model = model

    @abstractmethod
    async def reply(self, request: Request) -> Reply:
        """Answer one request. Many requests are in flight at once, and the engine may batch them.

        An exception fails this call alone. Raise ModelError if no later call can succeed.
        """

    def close(self) -> None:  # noqa: B027 (optional)
        """Release whatever would outlive the engine, such as a child process."""


class _BuiltInEngineSpec(NamedTuple):
    """This record holds a built-in engine's import path and its traits.

    The traits can thus be read without importing the engine's class, which is slow.
    """

    target: str
    traits: EngineTraits


_HOLDS_NOTHING = EngineTraits(holds_model=False, uses_gpu=False)
_BUILT_IN = {
    "transformers": _BuiltInEngineSpec(
        "evalcluster.engines.hf.engine.TransformersEngine",
        EngineTraits(holds_model=True, uses_gpu=True, generates_slowly=True),
    ),
    "vllm": _BuiltInEngineSpec(
        "evalcluster.engines.vllm.VllmEngine",
        EngineTraits(holds_model=True, uses_gpu=True, prefers_own_process=True),
    ),
    "openai": _BuiltInEngineSpec("evalcluster.engines.openai.OpenAIEngine", _HOLDS_NOTHING),
    "function": _BuiltInEngineSpec("evalcluster.engines.function.FunctionEngine", _HOLDS_NOTHING),
}


def is_plugin(model: ModelSettings) -> bool:
    """Return whether the model's engine is a class of the user's own."""
    return "." in model.engine


def traits_of(model: ModelSettings) -> EngineTraits:
    """Return the traits of the model's engine, such as whether it uses a GPU.

    A built-in engine's traits come from a table, since importing its class is slow. If the engine
    is still `auto`, assume the OpenAI engine for a model with a `base_url`. Otherwise assume
    Transformers, which is what `auto` resolves to on a machine with no GPU.
    """
    if model.kind == "recorded":
        return _HOLDS_NOTHING
    if model.engine == "auto":
        return _BUILT_IN["openai" if model.base_url else "transformers"].traits
    if model.engine in _BUILT_IN:
        return _BUILT_IN[model.engine].traits
    return engine_class(model).traits


def engine_class(model: ModelSettings) -> type[Engine]:
    """Import and return the class of the model's engine, and refuse a malformed plug-in."""
    target = _BUILT_IN[model.engine].target if model.engine in _BUILT_IN else model.engine
    if "." not in target:
        raise unknown("engine", target, {"auto", *_BUILT_IN} - {"function"})
    cls = import_subclass(Engine, target, "model", model.name, "engine")
    if not inspect.iscoroutinefunction(cls.reply):
        raise UsageError(f"{target}.reply must be an `async def`.")
    if not isinstance(cls.traits, EngineTraits):
        raise UsageError(f"{target}.traits must be an evalcluster.plugins.EngineTraits.")
    return cls
