"""Stored replies are reused for the model that gave them, and for no other."""

import itertools
import os
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

import pyarrow.dataset
import pytest
from safetensors.torch import load_file, save_file

import evalcluster
from evalcluster.models import file_hashes
from tests.safe_defaults.support import checks, number_in, verdict
from tests.server import Server, completion, refusal
from tests.support import metric


def accuracy():
    return metric(evalcluster.load("runs/labels"), "accuracy").value


def serve(server, weights):
    server.models = lambda: [{"id": "m", "root": f"/weights/{weights}", "max_model_len": 99}]
    server.answer = lambda body: verdict(body, right=weights == "good", model="m")


def test_a_server_that_lists_other_weights_is_called_again(command, server):
    run = [checks(10), f"api=m@{server.url}"]
    serve(server, "good")
    command(*run)
    serve(server, "poor")
    ended = command(*run)
    assert (accuracy(), len(server.requests)) == (0, 20)
    assert "/weights/poor" in ended.text

    serve(server, "good")
    command(*run)
    assert (accuracy(), len(server.requests)) == (1, 20)


def test_a_listing_that_only_tells_the_time_changes_nothing(command, server):
    clock = itertools.count(int(time.time()))
    server.models, server.answer = lambda: [{"id": "m", "created": next(clock)}], verdict
    for _ in range(2):
        command(checks(4), f"api=m@{server.url}")
    assert len(server.requests) == 4

    server.models = lambda: [{"id": "m", "created": 1_700_000_000}]
    command(checks(4), f"api=m@{server.url}")
    assert len(server.requests) == 8


def test_a_moved_alias_never_mixes_two_models_in_one_figure(command, server):
    server.answer = lambda body: verdict(body, model="m-january")
    command(checks(10), f"api=m@{server.url}")
    server.answer = lambda body: verdict(body, right=False, model="m-june")
    ended = command(checks(16), f"api=m@{server.url}")
    assert (ended.status, accuracy(), len(server.requests)) == (0, 0, 26)
    assert "now answers as m-june" in ended.text
    assert metric(evalcluster.load("runs/labels", run=1), "accuracy").value == 1


def test_a_rerun_that_needs_no_call_sees_that_an_alias_has_moved(command, server):
    def alias(name, right):
        return lambda body: (
            verdict(body, right, model=name) if "<" in str(body) else completion("OK", model=name)
        )

    run = [checks(10), f"api=m@{server.url}", "require.accuracy.min=0.5"]
    server.answer = alias("m-january", right=True)
    assert (command(*run).status, command(*run).status, len(server.requests)) == (0, 0, 11)
    server.answer = alias("m-june", right=False)
    assert (command(*run).status, accuracy(), len(server.requests)) == (3, 0, 22)
    server.answer = lambda body: refusal(401, "The key has expired.")
    assert (command(*run).status, accuracy()) == (3, 0)


def test_a_server_that_answers_as_several_models_fails(command, server):
    server.answer = lambda body: verdict(body, model=f"backend-{number_in(body) % 2}")
    ended = command(checks(20), f"api=m@{server.url}")
    assert ended.status == 1
    assert "as several models" in ended.text
    assert len(server.requests) <= 30


def test_a_rerun_with_no_server_says_when_its_replies_were_made(command):
    with Server() as server:
        serve(server, "good")
        run, day = [checks(4), f"api=m@{server.url}"], f"{datetime.now(UTC):%Y-%m-%d}"
        command(*run)
    ended = command(*run)
    assert (ended.status, accuracy()) == (0, 1)
    assert "Its replies were made" in ended.text
    assert day in ended.text.partition("Its replies were made")[2]
    assert "Its replies were made" in Path("runs/labels/report.html").read_text()


def test_a_new_key_in_a_header_keeps_the_stored_calls(command, server):
    server.answer = verdict
    for key in ("first-key", "second-key"):
        command(checks(4), f"api=m@{server.url}", f"model.m.engine_args.x-api-key={key}")
    assert len(server.requests) == 4


def calls():
    return pyarrow.dataset.dataset("runs/labels/store/calls").count_rows()


def test_weights_are_known_by_their_content(command, reward_folder):
    first = Path(shutil.copytree(reward_folder, "a/scorer"))
    command(checks(4), f"hf={first}")
    scores = evalcluster.load("runs/labels").judgments.score

    copy = Path(shutil.copytree(first, "b/scorer", copy_function=shutil.copyfile))
    command(checks(4), f"hf={copy}")
    assert calls() == 4

    file = first / "model.safetensors"
    before, weights = file.stat(), {k: v.clone() for k, v in load_file(file).items()}
    weights["score.weight"] *= -1
    save_file(weights, file, metadata={"format": "pt"})
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    command(checks(4), f"hf={first}")
    assert list(evalcluster.load("runs/labels").judgments.score) == pytest.approx(list(-scores))


def test_large_weights_are_hashed_once(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "cache"))
    hashed, read = [], file_hashes._hash
    monkeypatch.setattr(file_hashes, "_hash", lambda file: hashed.append(file) or read(file))
    (file := tmp_path / "model.safetensors").write_bytes(bytes(2**24))
    assert file_hashes.content_hashes([file]) == file_hashes.content_hashes([file])
    assert hashed == [file]
