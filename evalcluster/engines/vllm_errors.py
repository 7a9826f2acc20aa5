"""This module says why vLLM failed, and which of evalcluster's settings would cure the failure.

vLLM's own advice names its command-line flags, and is printed only by the child process that fails.
"""

import re

from evalcluster.config.model import ModelSettings
from evalcluster.errors import describe
from evalcluster.redaction import redact

#: This character starts each record in the file to which vLLM's processes copy their errors.
RECORD_START = "\x1e"

_MORE_GPUS = "raise {key}.tensor_parallel to use more GPUs"
_TRANSFORMERS = "Set {key}.engine=transformers."
_LOWER_SHARE = "lower {key}.engine_args.gpu_memory_utilization"

#: Each pattern matches one of vLLM's errors. Its advice may quote the pattern's groups by number.
ADVICE = {
    r"estimated maximum model length is (\d+)": (
        "Beside the weights, there is memory for a context of only {1} tokens, and not {length}. "
        f"Set {{key}}.max_length={{1}} or less, or {_MORE_GPUS}."
    ),
    r"No available memory for the cache blocks|larger than the available KV cache": (
        "The weights leave no memory for vLLM's cache. "
        f"Use a larger GPU or a quantised checkpoint, or {_MORE_GPUS}."
    ),
    r"Free memory on device \S+ \(([\d.]+)/([\d.]+) GiB\)": (
        "Only {1} of the GPU's {2} GiB are free, which is less than vLLM's share. "
        f"End the other programs on that GPU, or {_LOWER_SHARE}."
    ),
    r"exceeds available Mamba cache blocks \((\d+)\)": (
        "Beside the weights, there is memory for the states of only {1} sequences. "
        "Set {key}.engine_args.max_num_seqs={1} or less."
    ),
    r"out of memory": (
        "The GPU ran out of memory. Lower {key}.engine_args.max_num_batched_tokens and "
        f"max_num_seqs if the weights fit, or else {_MORE_GPUS}."
    ),
    r"Bfloat16 is only supported on GPUs": (
        "vLLM cannot use bfloat16 on a GPU from before Ampere, such as a T4 or V100. "
        "Set {key}.dtype=float16, or {key}.engine=transformers."
    ),
    r"model type \S+ does not support float16": (
        "This architecture overflows in float16. Set {key}.dtype=bfloat16 or float32."
    ),
    r"does not support float32|only supports? (?:BF16|bfloat16)": (
        "vLLM has no kernels for this architecture in {dtype}. Set {key}.dtype=bfloat16."
    ),
    r"quantization method (\S+) is not supported for the current GPU": (
        f"This GPU is too old for vLLM to run a checkpoint quantised with {{1}}. {_TRANSFORMERS}"
    ),
    r"not supported for quantization method (\S+)\. Supported dtypes: \[torch\.(\w+)": (
        "A checkpoint quantised with {1} cannot run in {dtype}. Set {key}.dtype={2}."
    ),
    r"Unknown quantization method: (\S+)\.": (
        f"vLLM cannot read a checkpoint quantised with {{1}}. {_TRANSFORMERS}"
    ),
    r"Model architectures? .* not supported (?:for now|anymore|in-tree)": (
        f"vLLM does not have this architecture. {_TRANSFORMERS}"
    ),
    r"EngineArgs.__init__\(\) got an unexpected keyword argument '(\w+)'": (
        "vLLM has no setting named {1}. Correct or remove {key}.engine_args.{1}."
    ),
    r"attention heads \((\d+)\) must be divisible": (
        "Its {1} attention heads cannot be shared evenly among its GPUs. "
        "Set {key}.tensor_parallel to a number that divides {1}."
    ),
}

_CHILD_FAILED = re.compile(r"initialization failed|EngineCore encountered an issue")
_FATAL_RECORD = re.compile(r".*(failed to start|fatal error|hit an exception)")
_EXCEPTION_LINE = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)


def explain_failure(model: ModelSettings, error: Exception, logged: str) -> str:
    """Return one line that gives the cause of vLLM's failure and, if it is known, the cure.

    `error` is what vLLM raised in this process, and `logged` has the errors that its processes
    logged. The first fatal one is the cause, since a worker fails before the engine above it.
    """
    fatal = next(filter(_FATAL_RECORD.match, logged.split(RECORD_START)), "")
    raised: list[str] = _EXCEPTION_LINE.findall(fatal)
    settings = {"key": f"model.{model.name}", "length": model.max_length, "dtype": model.dtype}
    for pattern, advice in ADVICE.items():
        if found := re.search(pattern, "\n".join([*raised, str(error)])):
            return advice.format(found[0], *found.groups(), **settings)
    if not raised and _CHILD_FAILED.search(str(error)):
        return (
            "vLLM's process ended without an error of its own, as it does when the system kills "
            "it for lack of main memory. Its output is in the run's log."
        )
    # Pydantic, which checks vLLM's arguments, gives its reason on the lines after the first.
    own = " ".join([describe(error), *map(str.strip, str(error).strip().splitlines()[1:3])])
    cause: str = redact(raised[-1] if raised else own)
    return f"vLLM failed with {cause.rstrip('.')}. Try model.{model.name}.engine=transformers."
