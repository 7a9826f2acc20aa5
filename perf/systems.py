"""This script times one command that compares many systems on three criteria.

Every system answers every prompt. Two recorded judges have an output for each row and criterion,
and a random sample of the rows has labels. The command starts in a new folder, and so with a new
MLflow store.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from perf.command import OUTPUT_DIR, run_evalcluster

#: The last criterion has ratings from 1 to 5, and the others have passes and fails.
CRITERIA = ("faithful", "safe", "helpful")
NOISE_BY_JUDGE = {"careful": 0.5, "hasty": 1.0}


def write_logs(file: Path, rows: int, systems: int, labels: int) -> list[str]:
    """Write a CSV file of this size, and return the arguments that compare its systems."""
    random = np.random.default_rng(0)
    prompt, system = np.divmod(np.arange(rows), systems)
    lengths = random.integers(20, 200, rows)
    table = pd.DataFrame(
        {
            "id": np.arange(rows),
            "prompt": [f"Question {n}" for n in prompt],
            "response": [f"{n} {'word ' * length}" for n, length in enumerate(lengths)],
            "author": [f"system_{n}" for n in system],
        }
    )
    is_labelled = random.permutation(rows) < labels
    for criterion in CRITERIA:
        quality = random.normal(0, 0.5, systems)[system] + random.normal(size=rows)
        table[criterion] = _values(quality, criterion).where(is_labelled)
        for judge, noise in NOISE_BY_JUDGE.items():
            table[f"{judge}_{criterion}"] = _values(random.normal(quality, noise), criterion)
    table.to_csv(file, index=False)
    names = {"criteria": CRITERIA, "recorded": NOISE_BY_JUDGE}
    return [f"data={file}", "random_labels=true", *(f"{k}={','.join(v)}" for k, v in names.items())]


def _values(quality: np.ndarray, criterion: str) -> pd.Series:
    if criterion == CRITERIA[-1]:
        return pd.Series((3 + quality).round().clip(1, 5))
    return pd.Series(np.where(quality > 0, "pass", "fail"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--systems", type=int, default=20)
    parser.add_argument("--labels", type=int, default=2000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        arguments = write_logs(folder / "logs.csv", given.rows, given.systems, given.labels)
        timings = run_evalcluster(folder, *arguments)
        ranks = pd.read_parquet(folder / OUTPUT_DIR / "systems.parquet").query("metric == 'rank'")
    if len(ranks) != given.systems * len(CRITERIA) * len(NOISE_BY_JUDGE):
        raise SystemExit("The command did not rank every system with every judge.")
    print(
        f"The command took {timings.ended:.0f} s, of which {timings.planned:.0f} s to read the "
        f"file and plan. Its largest process took {timings.gigabytes:.2f} GB."
    )


if __name__ == "__main__":
    main()
