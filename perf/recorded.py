"""Times `data=FILE recorded=...` as a whole command, from nothing, MLflow's new store included."""

import csv
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = (2_000, 20_000)
WORDS = ["the", "judge", "answer", "reason", "because", "model", "right", "wrong", "서울", "東京"]


def prose(words: int) -> str:
    return " ".join(random.choices(WORDS, k=words))


def pair(n: int) -> dict[str, object]:
    first, second = (f"{prose(80)} [[{random.choice('AB')}]]" for _ in range(2))
    responses = {"response_a": prose(150), "response_b": prose(150), "label": random.choice("AB")}
    outputs = {"judge": first, "judge_swapped": second}
    return {"prompt": f"{n}", **responses, **outputs, "rm_a": random.random(), "rm_b": 0.5}


def rating(n: int) -> dict[str, object]:
    outputs = {"judge": f"{prose(80)} [[{random.randint(1, 5)}]]", "rm": random.gauss()}
    return {"prompt": f"{n // 4}", "response": prose(150), "label": random.randint(1, 5), **outputs}


def seconds(rows: list[dict[str, object]]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "labels.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        command = [sys.executable, "-m", "evalcluster", "data=labels.csv", "recorded=judge,rm"]
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - started


def main() -> None:
    random.seed(0)
    for make in (pair, rating):
        small, large = (
            seconds([make(n) | {"subset": f"s{n // 4 % 5}"} for n in range(size)]) for size in SIZES
        )
        print(
            f"{make.__name__}s: {small:.1f} s and {large:.1f} s for {SIZES}: {large / small:.1f}x"
        )


if __name__ == "__main__":
    main()
