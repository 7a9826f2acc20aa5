"""This script times a served judge's `load_judge`, and its first calls, each in a new process.

python -m perf.load_judge
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import evalcluster
from tests.server import Server, completion

_REPEATS = 7
_PROGRAM = """
import json, sys, time

def clocks():
    return time.perf_counter(), time.process_time()

marks = [clocks()]
import evalcluster
judge = evalcluster.load_judge(sys.argv[1])
marks.append(clocks())
for n in range(2):
    assert judge(prompt=f"Question {n}", response="Answer").verdict == "pass"
    marks.append(clocks())
print(json.dumps([(b[0] - a[0], b[1] - a[1]) for a, b in zip(marks, marks[1:])]))
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Server() as server:
        server.in_turn(completion("[[PASS]]"))
        rows = [{"prompt": f"q{n}", "response": "r", "label": "pass"} for n in range(20)]
        mlflow = {"uri": f"sqlite:///{folder}/mlflow.db"}
        output_dir = Path(folder, "run")
        model = {"judge": {"path": "judge", "base_url": server.url}}
        evalcluster.evaluate(data=rows, model=model, output_dir=output_dir, mlflow=mlflow)
        evalcluster.evaluate(action="export", output_dir=output_dir)
        command = [sys.executable, "-c", _PROGRAM, str(output_dir / "export")]
        runs = [json.loads(subprocess.check_output(command)) for _ in range(_REPEATS)]
    steps = ("import and load_judge", "first call", "second call")
    for step, times in zip(steps, zip(*runs, strict=True), strict=True):
        wall, cpu = map(statistics.median, zip(*times, strict=True))
        print(f"{step}: {wall:.3f} s ({cpu:.3f} s of CPU)")


if __name__ == "__main__":
    main()
