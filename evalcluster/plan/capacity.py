"""This module measures this machine's cores and memory, and refuses models that will not fit.

The check comes before any weights are downloaded.
"""

import ctypes
import math
import os
import platform
import re
import runpy
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from evalcluster.config.model import ModelSettings
from evalcluster.config.schema import Config
from evalcluster.errors import UsageError
from evalcluster.models.resolve import GpuFamily, loads_checkpoint

_SMALL_MODELS = ["smollm2_135m", "smollm2_360m"]
_CPU_QUOTA_FILE = Path("/sys/fs/cgroup/cpu.max")
# vLLM takes this share of each GPU's memory, unless `gpu_memory_utilization` says otherwise.
_VLLM_SHARE_OF_GPU = 0.92
# Ray gives each node with GPUs a resource that names their model.
_RAY_APPLE_SILICON = re.compile(r"accelerator_type:(M\d(-Pro|-Max|-Ultra)?|Apple-Silicon)")
_RAY_PRE_AMPERE = re.compile(
    r"accelerator_type:(T4G?|V100S?|P100|P40?|(GeForce-)?(RTX-20[678]0|GTX-).*)"
)


class MachineMemory(NamedTuple):
    """This tuple gives the sizes of a machine's main memory and of each GPU's, in gigabytes."""

    memory: float
    gpus: tuple[float, ...]
    #: Apple silicon runs a large model in main memory, but in half precision.
    gpu_family: GpuFamily = "usual"

    def __str__(self) -> str:
        if self.gpus:
            return f"{len(self.gpus)} x {min(self.gpus):.0f} GB of GPU memory"
        if self.gpu_family == "apple":
            return f"Apple silicon with {self.memory:.0f} GB of memory"
        return f"no GPU and {self.memory:.0f} GB of memory"


def count_cpus() -> int:
    """Return how many cores this process may use, given its CPU affinity and container quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    if _CPU_QUOTA_FILE.exists():
        quota, period = _CPU_QUOTA_FILE.read_text().split()
        if quota != "max":
            return min(cores, math.ceil(int(quota) / int(period)))
    return cores


def count_gpus() -> int:
    """Return the number of GPUs that torch sees, avoiding torch's slow import where possible.

    The count decides a model's engine and precision, and so which stored calls can be reused. It
    must therefore match torch's own count, and the import is skipped only when that is sure to be
    0.
    """
    if "torch" not in sys.modules and _torch_cannot_see_gpus():
        return 0
    import torch

    return torch.cuda.device_count()


@cache
def _torch_cannot_see_gpus() -> bool:
    """Return whether torch is a CPU build, or a CUDA build on Linux with no NVIDIA driver."""
    spec = find_spec("torch")
    if not (spec and spec.origin):
        return False
    build = runpy.run_path(str(Path(spec.origin).with_name("version.py")))
    if build["hip"]:
        return False
    if not build["cuda"]:
        return True
    return sys.platform == "linux" and not any(map(_loads, ("libnvidia-ml.so.1", "libcuda.so.1")))


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def local_gpu_family() -> GpuFamily:
    """Return the family of this machine's GPUs, which limits a model's engine and precision."""
    if (sys.platform, platform.machine()) == ("darwin", "arm64"):
        return "apple"
    if not (count := count_gpus()):
        return "usual"
    import torch

    oldest = min(torch.cuda.get_device_capability(device) for device in range(count))
    return "pre_ampere" if oldest < (8, 0) and not torch.version.hip else "usual"


def cluster_gpu_family(nodes: Iterable[Mapping[str, float]]) -> GpuFamily:
    """Return the family of a cluster's GPUs, given the resources that Ray lists for each node.

    One node with old GPUs decides for all, since a replica may be placed on it.
    """
    with_gpus = [node for node in nodes if node.get("GPU")]
    if with_gpus and all(any(map(_RAY_APPLE_SILICON.fullmatch, node)) for node in with_gpus):
        return "apple"
    old = any(_RAY_PRE_AMPERE.fullmatch(name) for node in with_gpus for name in node)
    return "pre_ampere" if old else "usual"


def this_machine(most_gpus: int | None) -> MachineMemory:
    """Return the sizes of this machine's main memory and of its first `most_gpus` GPUs.

    If `most_gpus` is None, every GPU is included.
    """
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    if not (devices := range(count_gpus())[:most_gpus]):
        return MachineMemory(memory, (), local_gpu_family())
    import torch

    sizes = (torch.cuda.get_device_properties(device).total_memory for device in devices)
    return MachineMemory(memory, tuple(size / 1e9 for size in sizes), local_gpu_family())


def with_known_size(models: Iterable[ModelSettings]) -> list[ModelSettings]:
    """Return the models that load their own weights, and whose configs give a parameter count."""
    return [model for model in models if model.billions and loads_checkpoint(model)]


def check_capacity(config: Config, machine: MachineMemory) -> None:
    """Raise a UsageError that suggests a smaller sweep, if any model is too large to load."""
    sized = with_known_size(config.model.values())
    needs = {model.name: need for model in sized if (need := unmet_need(model, machine))}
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


def unmet_need(model: ModelSettings, machine: MachineMemory) -> str | None:
    """Describe what a model needs if it does not fit on the machine, or return None if it fits.

    An example is "140 GB of weights, on 2 GPUs". Only the weights are counted, so a model that fits
    may still lack the memory to process its prompts.
    """
    halves = bool(machine.gpus) or machine.gpu_family == "apple"
    full_precision = model.dtype == "float32" or (model.dtype == "auto" and not halves)
    weights, shares = (model.billions or 0) * (4 if full_precision else 2), model.tensor_parallel
    room = usable = sum(sorted(machine.gpus)[:shares]) or machine.memory
    if machine.gpus and model.engine != "transformers":
        usable *= float(model.engine_args.get("gpu_memory_utilization", _VLLM_SHARE_OF_GPU))
    if weights <= usable and shares <= max(len(machine.gpus), 1):
        return None
    need = f"{weights:.0f} GB of weights" + (f", on {shares} GPUs" if shares > 1 else "")
    if usable < weights <= room:
        return f"{need}, where vLLM may use only {usable:.1f} GB"
    return need
