"""Keys, prompts and the user's rows go only where the command sends them."""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import psutil
import pytest
import yaml

from tests.safe_defaults.support import checks, number_in, verdict
from tests.server import Server, refusal
from tests.support import require

FORMAT = """
from pathlib import Path
from evalcluster.plugins import Format

Path("imported").touch()

class Own(Format):
    pass
"""


def test_opening_a_run_imports_no_plugin_that_only_the_run_names(command, server, plugin):
    server.answer, module = verdict, plugin(FORMAT)
    command(checks(4), f"api=m@{server.url}", f"format={module}.Own")
    del sys.modules[module]
    Path("imported").unlink()

    assert command("action=report", "name=labels").status == 0
    ended = command("action=export", "name=labels")
    assert not Path("imported").exists()
    assert "Exported m" in ended.text
    assert f"plugins={module}" in ended.text

    assert "not checked" not in command("action=export", "name=labels", f"plugins={module}").text
    assert Path("imported").exists()


def test_opening_a_run_contacts_no_server_that_only_the_run_names(command, server, monkeypatch):
    asked = []
    server.models = lambda: asked.append("anything") or []
    server.answer = lambda body: asked.append(body) or refusal(404, "Not found")
    Path("rows.csv").write_text("prompt,response,label,own\nTask,Reply,pass,pass\n")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    command("data=rows.csv", "recorded=own", f"mlflow.uri={server.url}")
    assert asked
    asked.clear()

    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "the-readers-token")
    ended = command("action=report", "name=rows")
    assert (ended.status, asked) == (0, [])
    assert "name it with mlflow.uri" in ended.text


def test_an_export_sends_no_key_to_its_host(command, server, monkeypatch):
    server.answer = verdict
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "the-authors-key")
    command(checks(2), "api=m", "model.m.trust_remote_code=true")
    ended = command("action=export", "name=labels")

    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("OPENAI_API_KEY", "the-readers-key")
    command("--config-dir", "runs/labels/export", "model=m", checks(2, "other.csv"))
    assert len(server.requests) == 4
    assert "the-readers-key" not in str(server.requests)
    config = yaml.safe_load(Path("runs/other/config.yaml").read_text())
    assert not config["model"]["m"]["trust_remote_code"]
    assert "model.m.trust_remote_code=true" in ended.text


@pytest.mark.parametrize("key", ["api_key_env=OPENAI_API_KEY", "trust_remote_code=true"])
def test_an_older_export_needs_the_command_to_repeat_a_permission(
    command, server, monkeypatch, key
):
    server.answer = verdict
    monkeypatch.setenv("OPENAI_API_KEY", "the-readers-key")
    Path("export/model").mkdir(parents=True)
    Path("export/model/m.yaml").write_text(
        "# As it judged labels, in mode pointwise.\n"
        f"m: {{path: m, base_url: '{server.url}', {key.replace('=', ': ')}}}"
    )
    run = ["--config-dir", "export", "model=m", checks(2)]
    ended = command(*run)
    assert (ended.status, server.requests) == (2, [])
    assert f"add model.m.{key}" in ended.text
    assert command(*run, f"model.m.{key}").status == 0


def test_an_export_cannot_read_our_environment(command, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-readers-key")
    Path("export/model").mkdir(parents=True)
    for escape, status in [("", 2), ("\\", 0)]:
        Path("export/model/m.yaml").write_text(
            "# This judge was measured on labels.\n"
            f"m: {{path: m, base_url: '{server.url}', "
            f"engine_args: {{user: '{escape}${{oc.env:OPENAI_API_KEY}}'}}}}"
        )
        assert command("--config-dir", "export", "model=m", checks(2)).status == status
    assert server.requests
    assert "the-readers-key" not in str(server.requests)


@pytest.mark.parametrize("entry", ["http://gpubox:8000/v1", "m:http://gpubox:8000/v1"])
def test_a_url_is_never_taken_for_a_models_id(command, server, monkeypatch, entry):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    ended = command(checks(2), f"api={entry}")
    assert (ended.status, server.requests) == (2, [])
    assert "api=my-model@http://" in ended.text


@pytest.mark.parametrize("host", ["gpubox", "10.0.0.7", "gpubox:8000", "gpubox/v1"])
def test_a_bare_host_is_refused_with_both_readings(command, server, monkeypatch, host):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    ended = command(checks(2), f"api=m@{host}")
    assert (ended.status, server.requests) == (2, [])
    assert f"api=m@http://{host}" in ended.text
    assert f"api=m@{host}@https://" in ended.text


def test_loopback_is_reached_without_the_proxy(command, server, monkeypatch):
    server.answer, listed = verdict, []
    with Server() as proxy:
        proxy.models = lambda: listed.append("anything") or []
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        command(checks(2), f"api=m@{server.url}", f"mlflow.uri={server.url}")
    assert (proxy.requests, listed) == ([], [])
    assert sum("messages" in request for request in server.requests) == 2


@pytest.fixture
def mlflow_server(tmp_path):
    """Run a real tracking server, and return its URL and its folder."""
    (folder := tmp_path / "shared").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--port", str(port), "--workers", "1", "--backend-store-uri", "sqlite:///m.db"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
        process = subprocess.Popen([sys.executable, "-m", "mlflow", "server", *options], cwd=folder)
    try:
        while process.poll() is None:
            with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}", folder
    finally:
        children = psutil.Process(process.pid).children(recursive=True)
        for child in (*children, process):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        process.wait()


def test_a_shared_server_gets_the_figures_but_not_the_texts(
    command, server, mlflow_server, monkeypatch
):
    url, folder = mlflow_server

    def answer(body):
        if body["model"] == "quoting":
            return refusal(400, f"I refuse Reply {number_in(body)}")
        return verdict(body, right=False)

    def holders(text):
        return {f.name for f in folder.rglob("*") if f.is_file() and text in f.read_bytes()}

    server.answer = answer
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
    command(checks(4), f"api=m@{server.url},quoting@{server.url}")
    assert holders(b"Reply ") == holders(b"Task <") == set()
    assert "report.html" in holders(b"Which judge")
    assert "Reply 3" in Path("runs/labels/report.html").read_text()

    command("action=report", "name=labels", "mlflow.texts=true")
    assert "report.html" in holders(b"Reply 3")


@pytest.mark.parametrize("output_dir", ["runs/labels", "."])
def test_git_takes_none_of_the_users_texts(command, server, monkeypatch, output_dir):
    require(shutil.which("git"), "needs git")
    subprocess.run(["git", "init", "-q"], check=True)
    server.answer = lambda body: verdict(body, right=False)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    place = [f"output_dir={output_dir}", f"mlflow.uri=sqlite:///{Path.cwd()}/mlflow.db"]
    command(checks(4), f"api=m@{server.url}", *place)
    command("action=export", place[0])
    listing = ["git", "ls-files", "--others", "--exclude-standard"]
    taken = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in taken if b"Reply 3" in Path(name).read_bytes()] == ["labels.csv"]
    assert [name for name in taken if "judgments" in name or "store/" in name] == []


BENCHMARK = """
import json, sys
from evalcluster.plugins import Benchmark, Item

class Own(Benchmark):
    def load(self, folder):
        hub, datasets = sys.modules["huggingface_hub.constants"], sys.modules["datasets.config"]
        with open("seen.json", "w") as file:
            json.dump([hub.HF_HUB_DISABLE_TELEMETRY, datasets.HF_UPDATE_DOWNLOAD_COUNTS], file)
        yield Item(id="1", prompt="Task", responses=("Reply",))
"""


def test_telemetry_is_off_although_datasets_was_imported_first(command, plugin, monkeypatch):
    import datasets.config
    import huggingface_hub.constants

    # These are the values that the two libraries take when they are imported with no variable set.
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", True)
    command("action=plan", "benchmark=own", f"benchmark.own._target_={plugin(BENCHMARK)}.Own")
    assert json.loads(Path("seen.json").read_text()) == [True, False]
    assert datasets.config.HF_UPDATE_DOWNLOAD_COUNTS
