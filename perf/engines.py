"""This script times a loaded engine beside lm-eval or bare vLLM, on the same prompts and weights.

Loading is left out. The peer runs in this process, so it must be installed beside evalcluster.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from evalcluster.privacy import NO_TELEMETRY
from perf.command import run_evalcluster, stored_calls
from perf.peers import BareVllm, LmEval
from perf.workloads import LARGEST_DIFFERENCE, SMALL_MODEL, first_of_llmbar, local_judge, prompt_of

#: Each workload is a function from a number of items to the arguments that choose them.
WORKLOADS = {
    "pairs": first_of_llmbar,
    "answers": lambda limit: ["benchmark=squad_v2,drop", f"limit={limit}"],
}


def best(name: str, work: Callable[[Any], list[Any]], settings: Any) -> tuple[float, list[Any]]:
    """Do the work at each batch size, and return the fastest try's seconds and results."""
    tries = []
    for setting in settings:
        started = time.perf_counter()
        found = work(setting)
        tries.append((time.perf_counter() - started, found))
        print(f"peer, {name}{f' in batches of {setting}' if setting else ''}: {tries[-1][0]:.1f} s")
    return min(tries)


def peer_seconds(peer: LmEval | BareVllm, calls: list[dict[str, Any]], exact: bool) -> float:
    """Return the seconds that the peer takes for the calls. If `exact`, its replies must agree."""
    written, scored = ([c for c in calls if c["kind"] == kind] for kind in ("generate", "choose"))
    peer.score([("A warm-up: [[", "A")], peer.settings[0])
    writing = 0.0
    if written:
        prompts = [prompt_of(call, peer.tokenizer) for call in written]
        work = partial(peer.write, prompts, written[0]["max_tokens"])
        writing, texts = best("writing", work, peer.settings)
        same = sum(a.strip() == b["text"].strip() for a, b in zip(texts, written, strict=True))
        print(f"{same} of {len(texts)} answers are the same")
        assert same == len(texts) or not exact
    cases = [(prompt_of(call, peer.tokenizer), x) for call in scored for x in call["labels"]]
    scoring, bare = best("scoring", partial(peer.score, cases), peer.settings)
    # evalcluster also counts each label after a space. The peer is timed without that work.
    spaced = peer.score([(prompt, f" {label}") for prompt, label in cases], peer.settings[0])
    ours = np.concatenate([call["probabilities"] for call in scored])
    difference = np.abs(np.add(bare, spaced) - ours).max()
    print(f"{len(ours)} probabilities differ by at most {difference:.1e}")
    assert difference < LARGEST_DIFFERENCE or not exact
    return writing + scoring


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("overrides", nargs="*", help="for evalcluster, such as data_dir=DIR")
    parser.add_argument("--engine", choices=["transformers", "vllm"], default="transformers")
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--limit", type=int, default=30, help="items of each benchmark")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 4, 16, 64])
    parser.add_argument("--alone", action="store_true", help="without the peer, to tune settings")
    given = parser.parse_intermixed_args()
    os.environ.update(NO_TELEMETRY)
    judge = local_judge(given.model, given.engine, given.dtype)
    judge.append("model.judge.replicas=1" if given.engine == "vllm" else "executor=local")
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks = WORKLOADS[given.workload](given.limit)
        ours = run_evalcluster(Path(scratch), *judge, *benchmarks, *given.overrides)
        calls = stored_calls(Path(scratch))
    tokens = sum(call["prompt_tokens"] for call in calls)
    print(f"evalcluster: {len(calls)} calls of {tokens:,} tokens in {ours.working:.1f} s")
    print(f"  of which the engine worked for {sum(call['seconds'] for call in calls):.1f} s")
    print(f"  after {ours.loaded:.1f} s to start and load; {ours.ended:.1f} s with its report")
    if given.alone:
        return

    started = time.perf_counter()
    if given.engine == "vllm":
        peer = BareVllm(given.model, given.dtype)
    else:
        peer = LmEval(given.model, given.dtype, given.batch_sizes)
    print(f"peer, loading: {time.perf_counter() - started:.1f} s")
    theirs = peer_seconds(peer, calls, exact=given.dtype == "float32")
    print(f"evalcluster is {theirs / ours.working:.2f} times as fast")


if __name__ == "__main__":
    main()
