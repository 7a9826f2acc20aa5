"""This script measures the driver's peak memory on many distinct items of 4 KB.

It runs the whole command on a user's file, with an engine that answers at once, and then
`action=report`. The temporary folder needs room for about five times the size of the file.
"""

import argparse
import csv
import json
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from perf.command import OUTPUT_DIR, ROOT, run_command
from perf.workloads import InstantEngine

ITEM_BYTES = 4096
#: Each kind of item has these columns of text, and these labels.
KINDS = {
    "pairs": (("prompt", "response_a", "response_b"), ("A", "B")),
    "pass_fail": (("prompt", "response"), ("pass", "fail")),
}
_ROWS_AT_ONCE = 10_000

Rows = Iterator[dict[str, str]]


def distinct_rows(kind: str, count: int) -> Rows:
    """Yield labelled rows that share no text, so that each is a group of its own."""
    chance, (columns, labels) = random.Random(0), KINDS[kind]
    for _ in range(count):
        sizes = (ITEM_BYTES // len(columns) // 2 + chance.randint(-50, 50) for _ in columns)
        texts = (chance.randbytes(size).hex() for size in sizes)
        yield dict(zip(columns, texts, strict=True)) | {"label": chance.choice(labels)}


def write_jsonl(file: Path, rows: Rows) -> None:
    with file.open("w") as text:
        text.writelines(f"{json.dumps(row)}\n" for row in rows)


def write_csv(file: Path, rows: Rows) -> None:
    first = next(rows)
    with file.open("w", newline="") as text:
        csv.writer(text).writerows(chain([first, first.values()], map(dict.values, rows)))


def write_parquet(file: Path, rows: Rows) -> None:
    tables = map(pa.Table.from_pylist, iter(lambda: list(islice(rows, _ROWS_AT_ONCE)), []))
    first = next(tables)
    with pq.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


WRITERS: dict[str, Callable[[Path, Rows], None]] = {
    "jsonl": write_jsonl,
    "csv": write_csv,
    "parquet": write_parquet,
}


def measure(name: str, folder: Path, checkout: Path, *arguments: str) -> None:
    """Run a checkout's evalcluster in a folder, and print its peak memory and its time."""
    command = [sys.executable, "-m", "evalcluster", f"output_dir={OUTPUT_DIR}", *arguments]
    finished = run_command(command, folder, {"PYTHONPATH": str(checkout)})
    finished.check_mlflow()
    print(f"  {name}: {finished.gigabytes:.2f} GB, in {finished.seconds:.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--kind", choices=KINDS, default="pairs")
    parser.add_argument("--format", choices=WRITERS, default="jsonl")
    parser.add_argument("--executor", choices=("ray", "local"), default="ray")
    parser.add_argument("--checkout", type=Path, default=ROOT, help="the checkout to measure")
    given = parser.parse_args()
    judge = {
        "path": "judge",
        "engine": f"{InstantEngine.__module__}.{InstantEngine.__name__}",
        "batch_size": 500,
    }
    arguments = [f"executor={given.executor}", "model=judge"]
    arguments += (f"model.judge.{key}={value}" for key, value in judge.items())
    for count in given.items:
        with tempfile.TemporaryDirectory() as scratch:
            folder, checkout = Path(scratch), given.checkout.resolve()
            file = folder / f"rows.{given.format}"
            WRITERS[given.format](file, distinct_rows(given.kind, count))
            gigabytes = file.stat().st_size / 1e9
            print(f"{count:,} items ({given.kind}) in {gigabytes:.2f} GB of {file.name}")
            measure("the run", folder, checkout, f"data={file}", *arguments)
            measure("action=report", folder, checkout, "action=report")


if __name__ == "__main__":
    main()
