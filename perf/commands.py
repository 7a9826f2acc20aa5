"""This script times whole commands, and compares them with those of an earlier checkout.

Each run starts in a new folder, and so with a new MLflow store. The checkouts take turns.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from perf.command import ROOT, print_median, run_evalcluster
from perf.server import Server, running_server
from perf.workloads import served_judge, write_pairs, write_recorded

#: Each workload has a default number of rows. A sweep's is a limit for each benchmark.
ROWS = {"served": 200, "recorded": 2000, "quickstart": None, "tour": None}


def arguments_for(workload: str, rows: int | None, file: Path, server: Server) -> list[str]:
    """Write a workload's rows to a file if it needs one, and return the command's arguments."""
    match workload:
        case "served":
            write_pairs(file, rows)
            return [f"data={file}", *served_judge(server)]
        case "recorded":
            write_recorded(file, rows)
            return [f"data={file}", "recorded=judge,rm"]
        case _:
            # Both checkouts get this one's sweep file, which the baseline may lack.
            conf = file.with_name("conf")
            (conf / "sweep").mkdir(parents=True)
            shutil.copy(ROOT / "conf" / "sweep" / f"{workload}.yaml", conf / "sweep")
            limit = [f"limit={rows}"] if rows else []
            return ["--config-dir", str(conf), f"+sweep={workload}", *limit]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=ROWS)
    parser.add_argument("--baseline", type=Path, metavar="DIR", help="an earlier checkout")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    checkouts = {"this checkout": ROOT}
    if given.baseline:
        if not (given.baseline / "evalcluster").is_dir():
            parser.error(f"{given.baseline} is not a checkout of evalcluster.")
        checkouts["the baseline"] = given.baseline.resolve()

    seconds = {name: [] for name in checkouts}
    with tempfile.TemporaryDirectory() as scratch, running_server() as server:
        rows = given.rows or ROWS[given.workload]
        arguments = arguments_for(given.workload, rows, Path(scratch, "labels.csv"), server)
        for _ in range(given.repeats):
            for name, checkout in checkouts.items():
                folder = Path(tempfile.mkdtemp(dir=scratch))
                seconds[name].append(run_evalcluster(folder, *arguments, checkout=checkout).ended)
    medians = [print_median(name, timings) for name, timings in seconds.items()]
    if given.baseline:
        print(f"This checkout takes {medians[0] / medians[1]:.2f} of the baseline's time.")


if __name__ == "__main__":
    main()
