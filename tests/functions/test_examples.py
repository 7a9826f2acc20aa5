"""These tests run the examples of docs/functions.md, with the real libraries and a mock model."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest

import evalcluster
from evalcluster.cli import main
from tests.server import completion
from tests.support import ROOT, metric, require

PAGE = (ROOT / "docs" / "functions.md").read_text()
DEEPEVAL = ROOT / ".venv-deepeval"


def example(project, file):
    """Save an example's module, and return the arguments of the command that follows it."""
    blocks = re.search(rf"```python\n(# {file}\n.*?)```\s+```bash\n(.*?)```", PAGE, re.S)
    (project.folder / file).write_text(blocks[1])
    keys = {key: value for key, value in project.keys().items() if key != "function"}
    given = shlex.split(blocks[2].partition("evalcluster data=labels.csv")[2])
    return [*given, *(f"{key}={value}" for key, value in keys.items())]


def serve(server, good, poor):
    def answer(body):
        reply = good if "good answer" in json.dumps(body["messages"]) else poor
        status, sent = completion(json.dumps(reply), model="gpt-4.1")
        sent["choices"][0] |= {"index": 0}
        sent["choices"][0]["message"] |= {"role": "assistant"}
        return status, sent | {"id": "1", "object": "chat.completion", "created": 1}

    server.answer = answer
    return {"OPENAI_BASE_URL": server.url, "OPENAI_API_BASE": server.url, "OPENAI_API_KEY": "mock"}


def test_the_rule(project):
    rows = [{"prompt": f"Q{n}", "response": "http" * (n % 2), "label": n % 2} for n in range(8)]
    project.data(rows)
    assert main(example(project, "rules.py")) == 0
    assert metric(evalcluster.load(project.lab.output_dir), "accuracy", variant="").value == 1


def test_the_mlflow_scorer(project, server, monkeypatch):
    replies = ({"rationale": "It is so.", "result": word} for word in ("yes", "no"))
    for name, value in serve(server, *replies).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("MLFLOW_MODEL_CATALOG_URI", "")
    assert main(example(project, "mlflow_judge.py")) == 0
    results = evalcluster.load(project.lab.output_dir)
    assert (metric(results, "accuracy").value, len(server.requests)) == (1, 24)
    assert "It is so." in results.judgments.reply[0]


@pytest.mark.long
def test_the_deepeval_metric(project, server):
    require(DEEPEVAL.is_dir(), "DeepEval is installed by `make test-long`")
    variables = serve(server, *({"score": score, "reason": "It is so."} for score in (8, 3)))
    variables |= {"DEEPEVAL_TELEMETRY_OPT_OUT": "1", "PYTHONPATH": f"{ROOT}:{DEEPEVAL}"}
    command = [sys.executable, "-m", "evalcluster", *example(project, "deepeval_judge.py")]
    subprocess.run(command, env=os.environ | variables, check=True, timeout=600)
    results = evalcluster.load(project.lab.output_dir)
    assert (metric(results, "accuracy").value, len(server.requests)) == (1, 24)
    assert set(results.judgments.score) == {0.8, 0.3}
