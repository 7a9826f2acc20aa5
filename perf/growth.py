"""This script measures how whole commands grow, from a usual size to ten times that size.

It gives CPU time, which does not depend on how busy the machine is, and the largest process's peak
memory. Each command scores two recorded judges in a new folder, and so with a new MLflow store.
"""

import argparse
import csv
import random
import resource
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from perf.command import ROOT, run_command


class Workload(NamedTuple):
    """A workload is the size of a file of ratings."""

    items: int
    raters: int = 1
    slices: int = 1
    #: The file has a row for each vote if this is true, and otherwise a column for each rater.
    row_per_vote: bool = False


#: Each workload is listed with the field that is made ten times as large.
WORKLOADS = {
    "rows": (Workload(2000), "items"),
    "raters": (Workload(200, raters=10), "raters"),
    "crowd": (Workload(200, raters=100), "raters"),
    "votes": (Workload(200, raters=10, row_per_vote=True), "raters"),
    "crowd_votes": (Workload(20, raters=300, row_per_vote=True), "raters"),
    "slices": (Workload(2000, slices=50), "slices"),
}


def write_ratings(file: Path, size: Workload) -> list[str]:
    """Write a CSV file of this size, and return the arguments that score its two judges."""
    chance, raters = random.Random(0), [f"r{n}" for n in range(size.raters)]
    with file.open("w", newline="") as text:
        sheet = csv.writer(text)
        labels = ["rater", "label"] if size.row_per_vote else raters
        sheet.writerow(["id", "prompt", "response", "team", "first", "second", *labels])
        for n in range(size.items):
            worth = chance.uniform(1, 5)
            first, second, *votes = (
                round(min(5, max(1, chance.gauss(worth, 1)))) for _ in range(size.raters + 2)
            )
            row = [
                n,
                f"Task {n}",
                "word " * chance.randint(20, 200),
                n % size.slices,
                first,
                second,
            ]
            ends = zip(raters, votes, strict=True) if size.row_per_vote else [votes]
            sheet.writerows([*row, *end] for end in ends)
    columns = [] if size.row_per_vote else [f"columns.label={','.join(raters)}"]
    return [f"data={file}", "recorded=first,second", "slice_by=team", *columns]


def measure(size: Workload, checkout: Path) -> tuple[float, float]:
    """Run the command on a new file, and return its seconds of CPU and its gigabytes."""
    with tempfile.TemporaryDirectory() as scratch:
        arguments = write_ratings(Path(scratch, "ratings.csv"), size)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        finished = run_command(
            [sys.executable, "-m", "evalcluster", *arguments],
            Path(scratch),
            {"PYTHONPATH": str(checkout)},
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    finished.check_mlflow()
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, finished.gigabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--checkout", type=Path, default=ROOT, metavar="DIR")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    for name in given.workloads:
        usual, field = WORKLOADS[name]
        times = []
        for size in (usual, usual._replace(**{field: 10 * getattr(usual, field)})):
            runs = [measure(size, given.checkout.resolve()) for _ in range(given.repeats)]
            seconds, gigabytes = map(statistics.median, zip(*runs, strict=True))
            times.append(seconds)
            print(f"{size}: {seconds:.1f} s of CPU, {gigabytes:.2f} GB", flush=True)
        print(f"{name}: ten times the {field} take {times[1] / times[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
