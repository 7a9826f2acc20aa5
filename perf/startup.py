"""This script times the commands that only print."""

import statistics
import subprocess
import sys
import timeit
from functools import partial


def main() -> None:
    for argument in ("--help", "action=list"):
        command = [sys.executable, "-m", "evalcluster", argument]
        once = partial(subprocess.run, command, check=True, capture_output=True)
        print(f"{argument}: {statistics.median(timeit.repeat(once, number=1, repeat=7)):.2f} s")


if __name__ == "__main__":
    main()
