"""These tests keep results in a real S3 server, and reach it through a relay that can go down."""

import socket
import socketserver
import threading
import time
from contextlib import suppress

import pyarrow.dataset
import pytest
from mlflow import MlflowClient
from pandas.testing import assert_frame_equal
from pyarrow.fs import AwsDefaultS3RetryStrategy

import evalcluster
from evalcluster import UsageError, paths
from evalcluster.cli import main
from evalcluster.errors import RemoteStorageError
from evalcluster.execution import writer
from evalcluster.execution.runner import SweepRunner
from evalcluster.paths import output_path
from evalcluster.store import locks
from evalcluster.store.files import write_text
from evalcluster.store.store import Store
from tests.s3 import SECRET, WEED, S3Server
from tests.support import pairs, require


class Relay(socketserver.ThreadingTCPServer):
    """A relay passes connections on to a port, and cuts them while it is down."""

    daemon_threads = True
    is_down = False
    #: The relay cuts each connection on which it sees these bytes.
    refused = b"\0 nothing"

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self._port = port
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self._port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._copy, args=(server, client), daemon=True).start()
            self._copy(client, server)

    def _copy(self, source, target):
        with suppress(OSError):
            while (data := source.recv(2**16)) and not (self.is_down or self.refused in data):
                target.sendall(data)
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    require(WEED, "needs SeaweedFS, which `make .tools/bin/weed` installs")
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


def with_quick_retries(uri, opened=paths._file_system_of):
    """Open a bucket as the product does, but spare each request Arrow's seconds of retries."""
    files, key = opened(uri)
    rebuild, [options] = files.__reduce__()
    return rebuild(options | {"retry_strategy": AwsDefaultS3RetryStrategy(max_attempts=3)}), key


@pytest.fixture
def relay(s3, lab, monkeypatch):
    """Point the lab at a new folder in a bucket, and yield the relay that leads to it."""
    with Relay(s3.port) as relay:
        endpoint = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{relay.server_address[1]}"}
        for name, value in (s3.variables | endpoint).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(paths, "_file_system_of", with_quick_retries)
        lab.output_dir = s3.new_folder()
        yield relay
        relay.shutdown()


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 3.0)


def committed_keys(s3, lab):
    folder = f"{lab.output_dir.removeprefix('s3://')}/store/calls"
    with suppress(FileNotFoundError):
        calls = pyarrow.dataset.dataset(folder, filesystem=s3.client()).to_table()
        return calls["key"].to_pylist() if len(calls) else []
    return []


def go_down_after_a_commit(lab, relay):
    calls = output_path(lab.output_dir) / "store/calls"

    def interrupt():
        while not list(calls.glob("*/*.parquet")):
            time.sleep(0.05)
        relay.is_down = True

    threading.Thread(target=interrupt, daemon=True).start()


def test_a_bucket_runs_resumes_reports_and_loads_as_a_folder_does(s3, lab, relay, capsys):
    lab.run(limit=6)
    assert len(lab.calls()) == 12
    results = lab.run()
    assert len(lab.calls()) == 12
    assert not (lab.folder / "s3:").exists()
    assert f"{lab.output_dir}/report.html" in capsys.readouterr().out

    local = lab.run(output_dir="local", mlflow=lab.mlflow | {"experiment": "local"})
    reported = evalcluster.evaluate(action="report", output_dir=lab.output_dir, mlflow=lab.mlflow)
    for found in (results, reported, evalcluster.load(lab.output_dir)):
        assert_frame_equal(found.judgments, local.judgments)
        assert_frame_equal(found.metrics, local.metrics)
    assert len(evalcluster.load(results.output_dir, run=1).judgments) == 12

    evalcluster.evaluate(action="export", output_dir=lab.output_dir)
    folder = output_path(lab.output_dir)
    assert (folder / "export/model/judge.yaml").is_file()
    assert (folder / "evalcluster.log").read_bytes().count(b"judge loaded in") == 2
    assert b"Task \\u003c4\\u003e" in (folder / "report.html").read_bytes()
    assert not list((folder / "store/leases").glob("*"))
    parent = next(run for run in lab.mlflow_runs() if "mlflow.parentRunId" not in run.data.tags)
    artifacts = MlflowClient(lab.mlflow["uri"]).list_artifacts(parent.info.run_id)
    assert {"report.html", "report_figures"} <= {file.path for file in artifacts}
    assert parent.data.tags["output_dir"] == lab.output_dir


def test_another_file_system_that_fsspec_knows_works_too(lab):
    lab.output_dir = f"memory://{lab.folder.name}/out"
    first = lab.run()
    lab.calls()
    assert_frame_equal(lab.run().metrics, first.metrics)
    assert lab.calls() == []
    assert evalcluster.load(lab.output_dir).run == 2


@pytest.mark.parametrize("fault", ["down", "no such bucket", "wrong key"])
def test_a_bucket_that_cannot_be_written_fails_before_any_call(
    lab, relay, fault, monkeypatch, capfd
):
    relay.is_down = fault == "down"
    if fault == "no such bucket":
        lab.output_dir = "s3://NOT_A_BUCKET/out"
    if fault == "wrong key":
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    assert main(lab.arguments()) == 2
    message = capfd.readouterr().err
    assert lab.output_dir in message
    assert "Check that the bucket exists" in message
    assert lab.calls() == []


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"output_dir": f"s3://key:{SECRET}@bucket/out"}, "no password"),
        ({"output_dir": "nowhere://bucket/out"}, "cannot be opened"),
        (
            {"output_dir": "memory://out", "train": {"recipe": "encoder"}},
            "needs a local output_dir",
        ),
    ],
)
def test_an_output_dir_that_cannot_work_is_refused(lab, keys, message):
    with pytest.raises(UsageError, match=message) as refusal:
        lab.run(**keys)
    assert SECRET not in str(refusal.value)


def test_an_upload_that_is_cut_short_raises_and_leaves_the_old_file(lab, relay):
    file = output_path(lab.output_dir) / "file"
    write_text(file, "")
    relay.refused = b"the new text"
    with pytest.raises(RemoteStorageError):
        write_text(file, "the new text")
    assert file.read_bytes() == b""


def test_calls_wait_for_a_bucket_that_comes_back(s3, lab, relay, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_SECONDS", 0.1)
    lab.plant(seconds=0.5)
    waits = []

    def come_back_once_awaited(self, job, activity):
        if "Waiting up to 1800 s" in activity:
            waits.append(activity)
            relay.is_down = False

    monkeypatch.setattr(SweepRunner, "_announce", come_back_once_awaited)
    go_down_after_a_commit(lab, relay)
    results = lab.run({"judge": {"batch_size": 1}}, benchmark=pairs(size=24))
    assert waits
    assert results.failures == {}
    keys = committed_keys(s3, lab)
    assert len(lab.calls()) == len(keys) == len(set(keys)) == 48


@pytest.mark.usefixtures("short_leases")
def test_a_bucket_that_stays_away_loses_no_committed_call(s3, lab, relay, capfd, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_SECONDS", 0.1)
    lab.plant(seconds=0.5)
    go_down_after_a_commit(lab, relay)
    keys = {"benchmark": pairs(size=48), "cluster": {"timeout": 2}}
    assert main(lab.arguments({"judge": {"batch_size": 1}}, **keys)) == 1
    assert "the same command resumes" in capfd.readouterr().err
    saved = len(committed_keys(s3, lab))
    relay.is_down = False
    lab.plant()
    lab.calls()
    assert lab.run(benchmark=pairs(size=48)).failures == {}
    assert 0 < saved == 96 - len(lab.calls())


@pytest.mark.usefixtures("relay", "short_leases")
def test_of_runs_that_start_together_only_one_writes(lab):
    outcomes, all_tried = [], threading.Barrier(4)

    def start():
        try:
            with Store(output_path(lab.output_dir)).locked():
                outcomes.append("writes")
                all_tried.wait(60)
        except UsageError as error:
            outcomes.append(str(error)[:22])
            all_tried.wait(60)

    threads = [threading.Thread(target=start) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(outcomes) == ["Another run is writing"] * 3 + ["writes"]


@pytest.mark.usefixtures("short_leases")
def test_a_run_that_was_cut_off_and_replaced_writes_nothing_more(s3, lab, relay, monkeypatch):
    cut_off = output_path(lab.output_dir)
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.variables["AWS_ENDPOINT_URL"])
    successor = output_path(lab.output_dir)
    with Store(cut_off).locked():
        relay.is_down = True
        with Store(successor).locked():
            relay.is_down = False
            with pytest.raises(UsageError, match="another run has taken it over"):
                write_text(cut_off / "late", "text")
            write_text(successor / "own", "text")
    assert {file.name for file in successor.glob("*")} == {"store", "own"}


@pytest.mark.long
def test_a_refresh_resumes_in_a_bucket(lab, relay, server):
    model = {"path": "m", "base_url": server.url, "price": "0,1000", "max_tokens": 10}
    keys, calls = lab.keys((), limit=2) | {"model": {"m": model}}, []
    for more in ({}, {"refresh": True, "max_cost": 0.035}, {"refresh": True}, {}):
        server.requests.clear()
        evalcluster.evaluate(**keys, **more)
        calls.append(len(server.requests))
    assert calls == [4, 3, 1, 0]
