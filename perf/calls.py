"""What evalcluster itself costs: an engine that answers at once, beside rows that only pass
through Ray Data."""

import argparse
import pickle
import tempfile
import time
from collections.abc import AsyncIterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset

from evalcluster.runner.embedded import embedded_ray
from evalcluster.runner.placement import Shape
from evalcluster.runner.pool import Spool, pipeline
from perf import standins
from perf.command import run

BATCH_PAIRS = 500


class PassThrough:
    async def __call__(self, batch: pa.Table) -> AsyncIterator[pa.Table]:
        prompts = [
            item.prompt + "".join(item.responses) for item in pickle.loads(batch[0][0].as_py())
        ]
        yield pa.table({"request": prompts * 2})


def pass_through(pairs: int, folder: Path) -> float:
    """Seconds, with the start of Ray. It makes no prompts, keys or files."""
    started, items = time.perf_counter(), standins.Pairs(size=pairs).load(None)
    batches = iter(lambda: list(islice(items, BATCH_PAIRS)), [])
    shape = Shape(1, gpus=0, threads=1, cpus=1, batch_size=BATCH_PAIRS, overlap=4)
    with embedded_ray(cpus=None, gpus=0):
        dataset = pipeline(Spool(folder / "rows.arrow", batches), PassThrough, (), shape)
        blocks = dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
        assert sum(map(len, blocks)) == 2 * pairs
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, nargs="+", default=[100_000, 1_000_000])
    ends = []
    for calls in parser.parse_args().calls:
        arguments = standins.arguments(standins.Instant, size=calls // 2)
        arguments.append(f"model.judge.batch_size={BATCH_PAIRS}")
        with tempfile.TemporaryDirectory() as scratch:
            first, again = (run(Path(scratch), *arguments) for _ in range(2))
            stored = pa.dataset.dataset(Path(scratch, "out/store/calls")).count_rows()
            assert stored == calls, stored
            peer = pass_through(calls // 2, Path(scratch))
        ends.append(first.ended)
        print(
            f"{calls:,} calls\n"
            f"  all stored after {first.stored:.0f} s: {calls / first.stored:,.0f} a second\n"
            f"  Ray Data alone takes {peer:.0f} s: {peer / first.stored:.2f} of that\n"
            f"  with metrics, the report and MLflow: {first.ended:.0f} s, "
            f"{first.ended / ends[0]:.1f} times the first size's\n"
            f"  the driver's peak memory: {max(first.gigabytes, again.gigabytes):.2f} GB\n"
            f"  a rerun finds nothing to do after {again.planned:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
