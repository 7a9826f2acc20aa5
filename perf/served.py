"""This script times evalcluster beside inspect_ai's own command, on calls to a local server.

Both send the same prompts, as many at once. An untimed run of each comes first, which fills the
caches and checks that they got the same replies.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from perf.command import print_median, run_command, run_evalcluster, stored_calls
from perf.server import MODEL, Server, running_server
from perf.workloads import CONCURRENCY, served_judge, write_pairs

_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import includes
from inspect_ai.solver import generate


@task
def pairs():
    return Task(dataset=json_dataset({samples!r}), solver=generate(), scorer=includes())
"""


def write_samples(file: Path, calls: list[dict[str, Any]]) -> None:
    """Write calls as samples for inspect_ai. Each target is the reply that evalcluster got."""
    with file.open("w") as samples:
        for call in calls:
            turns = [{"role": role, "content": text} for role, text in call["messages"]]
            print(json.dumps({"input": turns, "target": call["text"]}), file=samples)


def run_inspect(program: Path, folder: Path, samples: Path, server: Server) -> float:
    """Return the seconds that inspect_ai takes, after checking that it met every target."""
    folder.mkdir()
    (folder / "pairs.py").write_text(_TASK.format(samples=str(samples)))
    command = [
        *(program, "eval", "pairs.py", "--model", f"openai-api/local/{MODEL}"),
        *("--max-connections", str(CONCURRENCY), "--temperature", "0", "--display", "none"),
    ]
    finished = run_command(command, folder, {"LOCAL_BASE_URL": server.url, "LOCAL_API_KEY": "none"})
    [log] = folder.glob("logs/*.eval")
    header = json.loads(subprocess.check_output([program, "log", "dump", "--header-only", log]))
    results = header["results"]
    assert results["completed_samples"] == len(samples.read_text().splitlines())
    assert results["scores"][0]["metrics"]["accuracy"]["value"] == 1
    return finished.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, required=True, help="the program inspect")
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    program, ours, theirs = given.peer.absolute(), [], []
    with tempfile.TemporaryDirectory() as scratch, running_server() as server:
        pairs, samples = Path(scratch, "pairs.csv"), Path(scratch, "samples.jsonl")
        write_pairs(pairs, given.calls // 2)
        arguments = [f"data={pairs}", *served_judge(server)]
        run_evalcluster(Path(scratch, "untimed"), *arguments)
        calls = stored_calls(Path(scratch, "untimed"))
        assert [call["status"] for call in calls] == ["ok"] * given.calls
        write_samples(samples, calls[:CONCURRENCY])
        run_inspect(program, Path(scratch, "peer-untimed"), samples, server)
        write_samples(samples, calls)

        floor = server.floor(given.calls, CONCURRENCY)
        for repeat in range(given.repeats):
            ours.append(run_evalcluster(Path(scratch, str(repeat)), *arguments).ended)
            theirs.append(run_inspect(program, Path(scratch, f"peer-{repeat}"), samples, server))
    print(f"The server needs {floor:.1f} s for {given.calls:,} calls, {CONCURRENCY} at once.")
    ratio = print_median("inspect_ai", theirs) / print_median("evalcluster", ours)
    print(f"evalcluster is {ratio:.2f} times as fast.")


if __name__ == "__main__":
    main()
