"""Whether this machine can hold a sweep's models, as far as is known before any download."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from evalcluster.config.model import Model
from evalcluster.config.schema import Config
from evalcluster.engines.base import LOCAL_ENGINES
from evalcluster.errors import UsageError

_SMALL_MODELS = ["smollm2_135m", "smollm2_360m"]


class MachineMemory(NamedTuple):
    """In gigabytes."""

    memory: float
    gpus: tuple[float, ...]

    def __str__(self) -> str:
        gpus = f"{len(self.gpus)} x {min(self.gpus):.0f} GB of GPU memory" if self.gpus else ""
        return gpus or f"no GPU and {self.memory:.0f} GB of memory"


def this_machine(most_gpus: int | None) -> MachineMemory:
    import torch

    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    devices = range(torch.cuda.device_count())[:most_gpus]
    sizes = (torch.cuda.get_device_properties(device).total_memory for device in devices)
    return MachineMemory(memory / 1e9, tuple(size / 1e9 for size in sizes))


def sized(models: Iterable[Model]) -> list[Model]:
    """Those that would be loaded here, and whose configs say how large they are."""
    return [
        m for m in models if m.billions and m.engine in ("auto", *LOCAL_ENGINES) and not m.base_url
    ]


def check_capacity(config: Config, machine: MachineMemory) -> None:
    needs = {m.name: need for m in sized(config.model.values()) if (need := _unmet(m, machine))}
    if not needs:
        return
    fitting = [name for name in config.judges if name not in needs]
    writers = [name for name in fitting if config.model[name].writes] or _SMALL_MODELS
    smaller = [f"model={','.join(dict.fromkeys([*writers, *fitting]))}"]
    helpers = [key for key in ("oracle", "reference_judge") if getattr(config, key) in needs]
    smaller += [f"{key}={writers[-1]}" for key in helpers]
    raise UsageError(
        "\n".join(
            [
                f"This machine has {machine}, which is too small for:",
                *(f"  {name}: {need}" for name, need in needs.items()),
                "Nothing was downloaded. To scale the sweep down, add",
                f"  {' '.join(smaller)} limit=20",
                "or run it on a cluster, with cluster.address=ADDRESS. For a quantised model, "
                "set model.NAME.billions=null.",
            ]
        )
    )


def _unmet(model: Model, machine: MachineMemory) -> str | None:
    """The weights alone, so a model that passes may still lack room for its prompts."""
    whole = model.dtype == "float32" or (model.dtype == "auto" and not machine.gpus)
    weights, shares = (model.billions or 0) * (4 if whole else 2), model.tensor_parallel
    room = sum(sorted(machine.gpus)[:shares]) or machine.memory
    if weights <= room and shares <= max(len(machine.gpus), 1):
        return None
    return f"{weights:.0f} GB of weights" + f", on {shares} GPUs" * (shares > 1)
