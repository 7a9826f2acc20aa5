"""This script measures how well replicas scale, on prompts of very uneven lengths."""

import argparse
import tempfile
from pathlib import Path

from perf.command import run_evalcluster, stored_calls
from perf.workloads import FixedSpeedEngine, synthetic_sweep


def characters_a_second(replicas: int, pairs: int) -> float:
    """Return how fast replicas on logical GPUs read prompts, once the first replica is ready."""
    arguments = synthetic_sweep(FixedSpeedEngine, size=pairs, spread=1.0)
    with tempfile.TemporaryDirectory() as scratch:
        timings = run_evalcluster(Path(scratch), *arguments, f"cluster.gpus={replicas}")
        calls = stored_calls(Path(scratch))
    rate = sum(len(call["messages"][-1][1]) for call in calls) / timings.working
    print(f"{replicas} on {len(calls):,} calls: {timings.working:.1f} s, {rate:,.0f} characters/s")
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicas", type=int, default=8)
    parser.add_argument("--pairs-each", type=int, default=3000)
    given = parser.parse_args()
    one, many = (characters_a_second(n, n * given.pairs_each) for n in (1, given.replicas))
    print(f"efficiency: {many / (given.replicas * one):.0%}")


if __name__ == "__main__":
    main()
