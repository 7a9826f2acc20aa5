"""This test plants a secret in every setting and variable that can hold one, and seeks them all."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest

import evalcluster
from tests.safe_defaults.support import checks, number_in, verdict
from tests.server import refusal

PLUGINS = """
import os
from dataclasses import dataclass, field
from evalcluster.plugins import *

@dataclass(frozen=True, kw_only=True)
class Rows(Benchmark):
    url: str
    connection: str
    source: dict = field(default_factory=dict)

    def load(self, folder):
        print("Connecting with", self)
        for n in range(4):
            yield Item(id=str(n), prompt=f"Task <{n}>", responses=("Reply",), label="pass")

@dataclass(frozen=True, kw_only=True)
class Wording(Format):
    service_token: str

class Noisy(Engine):
    traits = EngineTraits(holds_model=False, uses_gpu=False)

    async def reply(self, request):
        print("Sending", self.model, dict(os.environ), flush=True)
        raise RuntimeError(f"Refused: {self.model.engine_args} {os.environ['GATEWAY_PASS']}")
"""

VARIABLES = (
    *("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "HF_TOKEN", "GATEWAY_PASS", "JUDGE_LOGIN"),
    *("MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD", "AWS_SECRET_ACCESS_KEY"),
)
ARGUMENTS = ("x-api-key", "api-key", "apiKey", "secret_key", "hf_token", "tenant", "options.login")


def everything_written(folder):
    """Yield each file's name and bytes, and the values of a compressed table too."""
    for file in folder.rglob("*"):
        if file.is_file() and file.suffix not in (".py", ".pyc") and "conf" not in file.parts:
            yield file, file.read_bytes()
            if file.suffix == ".parquet":
                table = pq.read_table(file)
                yield file, repr([table.to_pylist(), table.schema.metadata]).encode()


@pytest.mark.parametrize("executor", ["local", pytest.param("ray", marks=pytest.mark.ray)])
def test_no_secret_is_written(command, server, plugin, monkeypatch, tmp_path, request, executor):
    if executor == "ray":
        request.getfixturevalue("ray_with_four_gpus")
    planted = []

    def secret():
        planted.append(f"zq{len(planted):02}Xv7Lm2Kp9Rt4Wd")
        return planted[-1]

    def echo(body):
        said = f"Refused: {body} {server.requests[-1]['headers']}"
        return refusal(400, said) if number_in(body) == 0 else verdict(body)

    server.answer, module = echo, plugin(PLUGINS)
    if executor == "ray":  # The shared Ray was started before the module was written.
        import ray.cloudpickle

        ray.cloudpickle.register_pickle_by_value(__import__(module))
    for name in (*VARIABLES, "FROM_CONFIG"):
        monkeypatch.setenv(name, secret())
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:{secret()}@127.0.0.1:9")
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/noisy.yaml").write_text(
        f"noisy: {{path: 'db://me:{secret()}@host', engine: {module}.Noisy, "
        "api_key_env: GATEWAY_PASS, engine_args: {account: '${oc.env:FROM_CONFIG}'}}"
    )
    url = server.url.replace("//", f"//me:{secret()}@").replace("/v1", f"/{secret()}/v1")
    mlflow = f"sqlite:///{tmp_path}/mlflow.db?access_token={secret()}"
    ended = command(
        *(
            "--config-dir",
            "conf",
            "model=noisy",
            f"api=m@{url}",
            checks(40),
            f"executor={executor}",
        ),
        *(f"model.m.engine_args.{name}={secret()}" for name in ARGUMENTS),
        f"model.m.engine_args.auth={{api_key: {secret()}}}",
        f"model.m.engine_args.squeezed={{api_key:{secret()}}}",
        f"model.m.engine_args.extra_headers=[Bearer {secret()}]",
        "model.m.engine_args.password=918273645",
        "model.m.api_key_env=JUDGE_LOGIN",
        *(f"model.m.format={module}.Wording", f"model.m.format.service_token={secret()}"),
        *("benchmark=rows", f"benchmark.rows._target_={module}.Rows"),
        f"benchmark.rows.url=https://host/rows?sig={secret()}",
        f"benchmark.rows.connection={secret()}",
        f"benchmark.rows.source.token={secret()}",
        f"benchmark.rows.source.storage_options.key={secret()}",
        f"mlflow.uri={mlflow}",
    )
    assert ended.status == 1, ended.text
    printed = ended.text + command("action=report", "name=labels", f"mlflow.uri={mlflow}").text
    printed += command("action=export", "name=labels", "benchmark=labels").text
    assert "Exported m" in printed
    assert "MLflow is not up to date" not in printed

    settings = {"path": "m", "base_url": server.url, "engine_args": {"auth": {"id": secret()}}}
    keys = {"model": {"m": settings}, "data": "labels.csv", "executor": "local"}
    evalcluster.evaluate(**keys, name="python", limit=2, mlflow={"uri": mlflow})

    written = [("the terminal", printed.encode()), *everything_written(tmp_path)]
    assert {"mlflow.db", "evalcluster.log", "m.yaml"} <= {Path(name).name for name, _ in written}
    # A message that is cut short may hold only the start of a secret.
    starts = [secret[:8].encode() for secret in (*planted, "918273645")]
    assert [(name, s) for name, content in written for s in starts if s in content] == []
