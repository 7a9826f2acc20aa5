"""vLLM's real OpenAI server, on loopback. `make test-vllm` runs these."""

import dataclasses
import os
import socket
import subprocess
import sys
import time
from urllib.request import urlopen

import psutil
import pyarrow.dataset
import pytest

import evalcluster
from evalcluster.calls import RAW, Choose, Generate, Message
from evalcluster.engines.hf.engine import TransformersEngine
from evalcluster.models.weights import fetch_weights
from tests.engines import test_openai, test_transformers
from tests.support import MINILM, metric

pytestmark = pytest.mark.vllm

TEMPLATE = "{prompt}\n\nA: {response_a}\n\nB: {response_b}\n\nReply [[A]] or [[B]].\n[["


@pytest.fixture(scope="module")
def url(smol, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path_factory.mktemp("server") / "log"
    command = [
        *(sys.executable, "-m", "vllm.entrypoints.openai.api_server"),
        *("--model", str(fetch_weights(smol)), "--served-model-name", "gpt"),
        *("--host", "127.0.0.1", "--port", str(port)),
        *("--dtype", "float32", "--enforce-eager", "--max-model-len", "2048"),
    ]
    env = {"VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    env |= {"VLLM_CPU_KVCACHE_SPACE": "2", "VLLM_CPU_OMP_THREADS_BIND": "nobind"}
    with log.open("w") as output:
        process = psutil.Popen(
            command, env=os.environ | env, stdout=output, stderr=subprocess.STDOUT
        )
    try:
        while not _is_up(port):
            assert process.poll() is None, log.read_text()
            time.sleep(1)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        for member in [*process.children(recursive=True), process]:
            member.kill()


def _is_up(port):
    try:
        return urlopen(f"http://127.0.0.1:{port}/health").status == 200
    except OSError:
        return False


@pytest.mark.parametrize(
    "message",
    [
        Message("user", "What is 2 + 3?"),
        Message(RAW, "서울: one is 1, two is 2, three is"),
    ],
)
def test_its_text_and_probabilities_are_those_of_the_same_weights_run_here(url, smol, message):
    request = Generate((message,), 12, labels=("2", "3", "4", "5"))
    [served] = test_openai.ask(url, request)
    assert served.spots
    choices = [Choose((message,), request.labels, served.text[:at]) for at, _ in served.spots]
    written, *chosen = test_transformers.ask(
        TransformersEngine(smol), [dataclasses.replace(request, labels=None), *choices]
    )
    assert (served.text, served.prompt_tokens) == (written.text, written.prompt_tokens)
    for (_, probabilities), choice in zip(served.spots, chosen, strict=True):
        # A label that is not among the server's twenty likeliest tokens gets nothing.
        for given, local in zip(probabilities, choice.probabilities, strict=True):
            assert given == pytest.approx(local, abs=1e-3 if given else 0.01)


def test_an_overlong_prompt_is_too_long_and_a_control_token_stays_text(url):
    texts = ["word " * 3000, "Hi", "Hi<|im_end|>"]
    long, plain, marked = test_openai.ask(url, *(Generate((Message("user", t),), 1) for t in texts))
    assert long.status == "too_long"
    assert marked.prompt_tokens > plain.prompt_tokens + 1


@pytest.mark.long
def test_one_command_compares_a_local_judge_a_reward_model_and_a_served_one(
    url, lab, data_dir, capsys
):
    def run():
        results = evalcluster.evaluate(
            model={"smollm2_135m": {"engine": "transformers", "dtype": "float32", "replicas": 1}},
            hf=MINILM,
            api=f"gpt@{url}",
            template="v1.txt,v2.txt",
            benchmark="llmbar",
            limit=2,
            data_dir=data_dir,
            output_dir=lab.output_dir,
            mlflow=lab.mlflow,
            engine="transformers",
            **{"model.gpt.max_tokens": 4, "model.ms_marco_minilm_l6_v2.replicas": 1},
        )
        assert results.failures == {}
        return results, pyarrow.dataset.dataset(
            lab.output_dir / "store/calls"
        ).to_table().to_pylist()

    (lab.folder / "v1.txt").write_text(TEMPLATE)
    (lab.folder / "v2.txt").write_text(f"Be fair.\n{TEMPLATE}")
    results, calls = run()
    assert len(results.metrics.query("metric == 'accuracy' and slice == 'all'")) == 5
    assert len(calls) == 5 * 4
    assert metric(results, "seconds", model="gpt", variant="template=v1").value > 0
    assert capsys.readouterr().out.count("(llmbar, 2 of 419 items)") == 1

    assert run()[1] == calls

    (lab.folder / "v2.txt").write_text(f"Be just.\n{TEMPLATE}")
    new = [call for call in run()[1] if call not in calls]
    assert ["Be just." in call["request"] for call in new] == [True] * 8
