"""How well replicas scale, with an engine of fixed speed and prompts of very uneven lengths."""

import argparse
import json
import tempfile
from pathlib import Path

import pyarrow.dataset

from perf import standins
from perf.command import run


def characters_a_second(replicas: int, pairs: int) -> float:
    """From when the first replica is ready. The GPUs are logical."""
    arguments = standins.arguments(standins.Steady, size=pairs, spread=1.0)
    with tempfile.TemporaryDirectory() as scratch:
        timings = run(Path(scratch), *arguments, f"cluster.gpus={replicas}")
        calls = pyarrow.dataset.dataset(Path(scratch, "out/store/calls")).to_table(["request"])
    requests = map(json.loads, calls["request"].to_pylist())
    rate = sum(len(request["messages"][-1][1]) for request in requests) / timings.working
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
