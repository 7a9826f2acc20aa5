"""This script checks both engines on this machine's GPU, and measures their speed.

It runs the tests that use a GPU. It then runs one sweep in several ways, and compares each with
plain forward passes in float32. It exits with 1 if a check fails, and with 2 if there is no GPU.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from perf.command import OUTPUT_DIR, ROOT, run_command, run_evalcluster, stored_calls
from perf.workloads import LARGEST_DIFFERENCE, SMALL_MODEL, local_judge, write_pairs

NO_GPU = "This machine has no GPU that torch can use, so nothing was checked."
# These tests hold every packed architecture and shipped family to a plain forward pass on the CPU.
_TESTS = (
    "tests/engines/test_packed.py::"
    "test_each_architecture_gives_what_it_does_for_one_prompt_with_no_cache",
    "tests/engines/test_packing_check.py",
    "tests/engines/test_families.py",
)
_ONE_PROMPT_AT_A_TIME = ("attn_implementation=sdpa", "batch_tokens=1")
# On a CPU, rounding to bfloat16 alone moves SmolLM2's probabilities by 0.06.
_LARGEST_DIFFERENCE_IN_HALF_PRECISION = 0.2
# A sweep that gives no result for this many seconds fails, so that a hang cannot hold up the rest.
_TIMEOUT = 300
# These are the numbers of items in the sweeps in float32, and in those in half precision.
_ITEMS_ON_CUDA, _ITEMS_ELSEWHERE = (20, 1000), (3, 4)

Calls = dict[str, dict[str, Any]]


class Sweep(NamedTuple):
    """A sweep is one way to run the same model on the same items."""

    engine: str
    dtype: str
    #: The sweep judges this many pairs, and answers and judges at most this many questions.
    items: int
    engine_args: tuple[str, ...] = ()

    def __str__(self) -> str:
        how = {"vllm": "vLLM", "transformers": "plain" if self.engine_args else "packed"}
        return f"{how[self.engine]} in {self.dtype}"


def gpu_name() -> str | None:
    """Return the name of the GPU that the engines would use, or None if there is none."""
    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    return "Apple silicon" if torch.backends.mps.is_available() else None


def report(passed: bool, text: str) -> bool:
    print(f"{'ok    ' if passed else 'FAILED'} {text}", flush=True)
    return passed


def run_tests() -> bool:
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", "not vllm", *_TESTS]
    tests = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    output = (tests.stdout + tests.stderr if tests.returncode else tests.stdout).strip()
    shown = output if tests.returncode else output.splitlines()[-1]
    return report(not tests.returncode, f"architectures and shipped families: {shown}")


def run_sweep(sweep: Sweep, model: str) -> tuple[Calls, str]:
    """Run a sweep on one replica, and return its calls by their keys, and its speed in words."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_pairs(folder / "pairs.csv", sweep.items)
        timings = run_evalcluster(
            folder,
            *local_judge(model, sweep.engine, sweep.dtype),
            *(f"model.judge.engine_args.{setting}" for setting in sweep.engine_args),
            *("model.judge.replicas=1", "model.judge.max_tokens=16", f"cluster.timeout={_TIMEOUT}"),
            *("data=pairs.csv", "benchmark=demo_qa", f"limit={sweep.items}"),
        )
        for line in (folder / OUTPUT_DIR / "evalcluster.log").read_text().splitlines():
            if "runs in padded batches" in line:
                raise SystemExit(line)
        calls = stored_calls(folder)
    tokens = sum(call["prompt_tokens"] for call in calls)
    speed = (
        f"{tokens / timings.working:,.0f} prompt tokens a second "
        f"({len(calls):,} calls in {timings.working:.1f} s, after {timings.loaded:.0f} s to start)"
    )
    return {call["key"]: call for call in calls}, speed


def compare(calls: Calls, reference: Calls, exact: bool) -> tuple[bool, str]:
    """Return whether the calls agree with the reference's, and how closely in words.

    Rounding in half precision may change an answer, and then its verdict has no counterpart.
    """
    shared = [(calls[key], reference[key]) for key in calls.keys() & reference.keys()]
    texts = [
        ours["text"] == theirs["text"] for ours, theirs in shared if ours["kind"] == "generate"
    ]
    verdicts = [
        (ours["probabilities"], theirs["probabilities"])
        for ours, theirs in shared
        if ours["kind"] == "choose"
    ]
    if not (verdicts and all(ours and theirs for ours, theirs in verdicts)):
        return False, "some verdicts have no probabilities"
    gap = np.abs(np.concatenate([np.subtract(*pair) for pair in verdicts])).max()
    agrees = gap < _LARGEST_DIFFERENCE_IN_HALF_PRECISION and any(texts)
    if exact:
        agrees = gap < LARGEST_DIFFERENCE and all(texts) and calls.keys() == reference.keys()
    return bool(agrees), (
        f"{len(verdicts)} verdicts' probabilities are within {gap:.1e}, "
        f"and {sum(texts)} of {len(texts)} answers are the same"
    )


def check_engines(engines: list[str], model: str) -> list[bool]:
    """Run the reference sweep and then two on each engine, and return whether each passed."""
    on_cuda = torch.cuda.is_available()
    few, many = _ITEMS_ON_CUDA if on_cuda else _ITEMS_ELSEWHERE
    half = "float16" if on_cuda and torch.cuda.get_device_capability() < (8, 0) else "bfloat16"
    plain = Sweep("transformers", "float32", few, _ONE_PROMPT_AT_A_TIME)
    try:
        reference, speed = run_sweep(plain, model)
    except SystemExit as failure:
        return [report(False, f"{plain}: {failure}")]
    passed = [report(True, f"{plain}, the reference: {speed}")]
    for engine in engines:
        for sweep in (Sweep(engine, "float32", few), Sweep(engine, half, many)):
            try:
                calls, speed = run_sweep(sweep, model)
            except SystemExit as failure:
                passed.append(report(False, f"{sweep}: {failure}"))
            else:
                agrees, how = compare(calls, reference, exact=sweep.dtype == "float32")
                passed.append(report(agrees, f"{sweep}: {how}; {speed}"))
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--allow-cpu", action="store_true", help="rehearse if there is no GPU")
    given = parser.parse_args()
    gpu, started = gpu_name(), time.monotonic()
    if not (gpu or given.allow_cpu):
        print(f"{NO_GPU} Add --allow-cpu to rehearse the checks on the CPU.")
        return 2
    print(f"{given.model} runs on {gpu or 'the CPU'}, with torch {torch.__version__}.", flush=True)
    models = ",".join(dict.fromkeys([SMALL_MODEL, given.model]))
    run_command([sys.executable, "-m", "evalcluster", "action=download", f"hf={models}"], ROOT, {})

    passed, engines = [run_tests()], ["transformers"]
    if find_spec("vllm") and gpu != "Apple silicon":
        engines.append("vllm")
    elif torch.cuda.is_available():
        passed.append(report(False, "vLLM is not installed. Install evalcluster's vllm extra."))
    else:
        print("vLLM is not checked, since it cannot run here.")
    passed += check_engines(engines, given.model)
    print(f"{sum(passed)} of {len(passed)} checks passed in {time.monotonic() - started:.0f} s.")
    if not gpu:
        print("This machine has no GPU, so these results say nothing about one.")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
