"""This script measures what evalcluster itself costs for each call on Ray.

It times an engine that answers at once, beside rows that only pass through Ray Data.
"""

import argparse
import pickle
import tempfile
import time
from collections.abc import AsyncIterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset

from evalcluster.execution.placement import ReplicaPoolSizing
from evalcluster.execution.ray.embedded import embedded_ray
from evalcluster.execution.ray.pool import BatchFileDatasource, pipeline
from perf.command import run_evalcluster
from perf.workloads import InstantEngine, SyntheticPairs, synthetic_sweep

BATCH_PAIRS, REPLICAS = 500, 2


class PassThroughWorker:
    """This worker returns two texts for each pair, and makes no prompts, keys or files."""

    async def __call__(self, batch: pa.Table) -> AsyncIterator[pa.Table]:
        prompts = [
            item.prompt + "".join(item.responses) for item in pickle.loads(batch[0][0].as_py())
        ]
        yield pa.table({"requests": [prompts * 2]})  # Ray Data makes a block of this row.


def pass_through(pairs: int, folder: Path) -> float:
    """Return the seconds from the first block to the last, when Ray Data only moves the pairs."""
    items = SyntheticPairs(size=pairs).load(None)
    batches = iter(lambda: list(islice(items, BATCH_PAIRS)), [])
    shape = ReplicaPoolSizing(
        REPLICAS, gpus=0, threads=1, cpus=1, batch_size=BATCH_PAIRS, batches_in_flight=4
    )
    with embedded_ray(cpus=None, gpus=0):
        dataset = pipeline(
            BatchFileDatasource(folder / "rows.arrow", batches), PassThroughWorker, (), shape
        )
        blocks = dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
        arrivals = [(time.perf_counter(), len(block[0][0])) for block in blocks]
    assert sum(rows for _, rows in arrivals) == 2 * pairs
    return arrivals[-1][0] - arrivals[0][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, nargs="+", default=[100_000, 1_000_000])
    ends = []
    for calls in parser.parse_args().calls:
        arguments = synthetic_sweep(InstantEngine, size=calls // 2)
        arguments += [f"model.judge.batch_size={BATCH_PAIRS}", f"model.judge.replicas={REPLICAS}"]
        with tempfile.TemporaryDirectory() as scratch:
            first, again = (run_evalcluster(Path(scratch), *arguments) for _ in range(2))
            stored = pa.dataset.dataset(Path(scratch, "out/store/calls")).count_rows()
            assert stored == calls, stored
            peer = pass_through(calls // 2, Path(scratch))
        ends.append(first.ended)
        print(
            f"{calls:,} calls\n"
            f"  found after {first.planned:.0f} s; a replica is ready after {first.loaded:.0f} s\n"
            f"  made and stored in {first.working:.0f} s: {calls / first.working:,.0f} a second\n"
            f"  or, from the command's start, {calls / first.stored:,.0f} a second\n"
            f"  Ray Data alone, from its first block: {calls / peer:,.0f} rows a second, "
            f"{first.working / peer:.0f} times as many\n"
            f"  with metrics, the report and MLflow: {first.ended:.0f} s, "
            f"{first.ended / ends[0]:.1f} times the first size's\n"
            f"  the driver's peak memory: {max(first.gigabytes, again.gigabytes):.2f} GB\n"
            f"  a rerun finds nothing to do after {again.planned:.0f} s, "
            f"and ends after {again.ended:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
