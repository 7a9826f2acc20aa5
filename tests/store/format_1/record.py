"""Records runs/ and runs.yaml. It must be run with the release f1defc0, which writes format 1.

    PYTHONPATH=FOLDER_OF_THAT_RELEASE python tests/store/format_1/record.py [NAME ...]

It needs the train extra, port 8765, and the weights of smollm2_135m and of REWARD_MODEL.
All the inputs are model-written.
"""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml

HERE = Path(__file__).resolve().parent
REWARD_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
NOT_KEPT = ("report.html", "report_figures", "evalcluster.log", ".lock", "*.csv")
HEADER = """\
# Written by record.py. Each command runs in a copy of inputs/, with the run's folder at runs/NAME.
# `mlflow.sweep` is the parent run's tag evalcluster.sweep, and `mlflow.children` its children.
"""

CONF = "--config-dir conf"
PAIRS = "data=pairs.csv columns.label=r1,r2,r3"


def scripted(*names):
    return " ".join(
        f"model.{name}.path={name} model.{name}.engine=format_1_plugins.Scripted" for name in names
    )


@dataclass(frozen=True)
class Run:
    description: str
    arguments: str
    status: int = 0
    #: The arguments of a run that finishes in the same folder first.
    earlier: str = ""
    #: Those that choose the judge to export, and those that run it again.
    export: str = ""
    exported: str = ""
    #: It is interrupted while it waits for the prompts that hold this.
    stall: str = ""


RUNS = {
    "pairs": Run(
        "Prompted, reward and recorded judges in both modes, on pairs with ties and three raters, "
        "after an earlier and smaller run, and with a gate that fails.",
        f"{CONF} {PAIRS} model=careful,terse,reward recorded=verdicts,scores "
        "mode=pairwise,pointwise reference_judge=careful require.accuracy.min=0.9",
        status=3,
        earlier=f"{CONF} {PAIRS} model=careful limit=4",
    ),
    "strategies": Run(
        "Every strategy, with a rubric from a file, on a plug-in benchmark.",
        f"{CONF} benchmark=sums model=careful rubric=rubric.txt shots=2 "
        "strategy=direct,reason,few_shot,reference,rubric,factuality,safety",
    ),
    "templates": Run(
        "A pairwise judge under its own prompt and a template, with which it is exported.",
        f"{CONF} benchmark=sums model=careful template=default,compare.txt",
        export="model=careful template=compare.txt",
        exported="--config-dir runs/templates/export model=careful mode=pairwise benchmark=sums "
        "benchmark.sums._target_=format_1_plugins.Sums",
    ),
    "probes": Run(
        "Every shipped probe and a plug-in one, under a plug-in format.",
        f"{CONF} benchmark=sums model=careful format=format_1_plugins.Numbered "
        "probes=all,format_1_plugins.Apology",
    ),
    "ratings": Run(
        "Rated candidate sets, scored and compared two by two, with a scoring judge exported.",
        f"{CONF} data=ratings.csv model=careful,reward recorded=stars mode=pointwise,pairwise",
        export="model=careful mode=pointwise",
        exported="--config-dir runs/ratings/export model=careful mode=pointwise data=ratings.csv",
    ),
    "checks": Run(
        "Passes and fails from a prompted judge, which is exported, from a reward model's "
        "threshold and from a recorded judge.",
        f"{CONF} data=checks.csv model=careful,reward recorded=checker template=default,check.txt",
        export="model=careful template=default",
        exported="--config-dir runs/checks/export model=careful mode=pointwise data=checks.csv",
    ),
    "questions": Run(
        "Self-evaluation by a live model and by recorded answers, with and without verdicts.",
        f"{CONF} data=questions.jsonl model=careful recorded=modest,bold",
    ),
    "answers": Run(
        "Two samples of a live model's answers and a recorded model's one, graded by a model "
        "oracle, and judged one by one and two by two.",
        f"{CONF} data=questions.jsonl model=careful,terse recorded=modest "
        f"answers_from=terse,modest samples=2 oracle=oracle {scripted('oracle')} "
        "mode=pointwise,pairwise",
    ),
    "served": Run(
        "A served judge with log probabilities and a price, under a limit that leaves out the "
        "file's only tie.",
        f"{PAIRS} api=hosted@http://127.0.0.1:8765/v1 model.hosted.price=2.5,10 limit=4 seed=19",
    ),
    "unlabelled": Run(
        "A limit that leaves only an unlabelled row of a file of passes and fails.",
        f"{CONF} data=checks.csv model=careful recorded=checker limit=1 seed=8",
    ),
    "failures": Run(
        "A cell that fails as its model cannot load, and a cell with single error rows.",
        f"{CONF} benchmark=sums model=flaky,broken {scripted('flaky', 'broken')}",
        status=1,
    ),
    "local": Run(
        "A real generative model and a real reward model, in modes pairwise, pointwise, self_eval "
        "and attention.",
        f"model=smollm2_135m hf={REWARD_MODEL} benchmark=demo_pairs,demo_qa limit=2 "
        "mode=pairwise,pointwise,self_eval,attention answer_tokens=8",
    ),
    "trained": Run(
        "A classifier of pairs, trained as a LoRA adapter with a head, beside its base model.",
        "action=train model=smollm2_135m benchmark=demo_pairs limit=2 "
        "train.recipe=classification_head train.rank=1 train.examples=2 train.batch_size=2",
    ),
    "interrupted": Run(
        "A run ended by SIGTERM with some of its calls committed, after a smaller one had "
        "finished, so the folder has two manifests and no tables.",
        f"{CONF} {PAIRS} model=careful model.careful.batch_size=1",
        status=130,
        earlier=f"{CONF} {PAIRS} model=careful limit=2",
        stall="306 plus 98",
    ),
}


class Handler(BaseHTTPRequestHandler):
    """The scripted engine's verdicts, as an OpenAI-compatible server gives them."""

    def do_POST(self):
        from format_1_plugins import offered, shares

        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = body["messages"][-1]["content"]
        labels = offered(prompt)
        ranked = sorted(zip(shares("hosted", prompt, labels), labels, strict=True), reverse=True)
        places = [
            [{"token": token, "logprob": math.log(share)} for share, token in options]
            for options in ([(1, "[[")], ranked, [(1, "]]")])
        ]
        choice = {
            "message": {"content": f"[[{ranked[0][1]}]]"},
            "finish_reason": "stop",
            "logprobs": {"content": [top[0] | {"top_logprobs": top} for top in places]},
        }
        usage = {"prompt_tokens": len(prompt.split()), "completion_tokens": 3}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice], "usage": usage}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 8765), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def command(arguments, status=0):
    from evalcluster.cli import main

    print("$ evalcluster", *arguments, flush=True)
    if (found := main(arguments)) != status:
        raise RuntimeError(f"The exit status is {found}, and not {status}.")


def interrupt(arguments, name, run):
    """In a process of its own, once it has committed calls."""
    calls = Path("runs", name, "store", "calls")
    before = set(calls.glob("*/[0-9]*.parquet"))
    process = subprocess.Popen(
        [sys.executable, "-m", "evalcluster", *arguments],
        env=os.environ | {"FORMAT_1_STALL": run.stall},
    )
    deadline = time.monotonic() + 180
    while process.poll() is None and time.monotonic() < deadline:
        if set(calls.glob("*/[0-9]*.parquet")) - before:
            break
        time.sleep(0.2)
    process.terminate()
    if process.wait() != run.status or time.monotonic() > deadline:
        raise RuntimeError("It was not interrupted midway.")


def make_paths_relative(folder):
    """Says whether it had any: the release notes an adapter's folder in full."""
    prefix, found = f"{Path.cwd()}/", False
    for file in (*folder.rglob("*.json"), *folder.rglob("*.yaml")):
        if prefix in (text := file.read_text()):
            file.write_text(text.replace(prefix, ""))
            found = True
    return found


def identity(name):
    """Of the latest sweep of that name."""
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    experiment = client.get_experiment_by_name("evalcluster").experiment_id
    runs = client.search_runs([experiment], f"tags.sweep = '{name}'", order_by=["start_time DESC"])
    sweep = runs[0].data.tags["evalcluster.sweep"]
    children = [
        run.info.run_name
        for run in runs
        if run.data.tags["evalcluster.sweep"] == sweep and "evalcluster.cell" in run.data.tags
    ]
    return {"sweep": sweep, "children": sorted(children)}


def record(name, run):
    def named(arguments):
        return [*arguments.split(), f"name={name}"]

    folder, arguments = Path("runs", name), named(run.arguments)
    entry = {"description": run.description, "arguments": arguments, "status": run.status}
    if run.earlier:
        entry["earlier_arguments"] = named(run.earlier)
        command(entry["earlier_arguments"])
    if run.stall:
        interrupt(arguments, name, run)
    else:
        command(arguments, run.status)
    if run.export:
        entry["export"] = {
            "arguments": named(f"action=export {run.export}"),
            "rerun_arguments": named(run.exported),
        }
        command(entry["export"]["arguments"])
    if make_paths_relative(folder):
        # The identity hashes that folder too, so the one to keep is that of the edited manifest.
        command(named("action=report"))
        entry["identity_holds_for"] = "action=report"
    entry["mlflow"] = identity(name)

    shutil.rmtree(HERE / folder, ignore_errors=True)
    shutil.copytree(folder, HERE / folder, ignore=shutil.ignore_patterns(*NOT_KEPT))
    index = HERE / "runs.yaml"
    entries = (yaml.safe_load(index.read_text()) if index.exists() else {}) | {name: entry}
    entries = {name: entries[name] for name in RUNS if name in entries}
    index.write_text(HEADER + yaml.safe_dump(entries, sort_keys=False, width=96))


def check_release():
    from evalcluster.store.schemas import FORMAT_VERSION

    if FORMAT_VERSION != 1:
        sys.exit("Put the release f1defc0 on PYTHONPATH.")


def main(names):
    from evalcluster.runner.embedded import embedded_ray

    check_release()
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(HERE / "inputs", folder, dirs_exist_ok=True)
        sys.path.append(folder)
        with serving(), embedded_ray(None, 0):
            for name in names:
                record(name, RUNS[name])


if __name__ == "__main__":
    main(sys.argv[1:] or list(RUNS))
