"""These tests check that the GPU check fails when it should. It needs a GPU to do more."""

import math

import pytest

from perf import gpu_check


def calls(probability=0.7, answer="Paris", **more):
    return {
        "verdict": {"kind": "choose", "probabilities": [probability, 0.2]},
        "answer": {"kind": "generate", "text": answer},
        "same": {"kind": "generate", "text": "Seoul"},
        **more,
    }


@pytest.mark.parametrize(
    ("found", "in_float32", "in_half_precision"),
    [
        (calls(0.7001), True, True),
        (calls(0.72), False, True),
        (calls(answer="Lyon"), False, True),
        (calls(extra={"kind": "choose"}), False, True),
        (calls(0.4), False, False),
        (calls(math.nan), False, False),
        (calls(verdict={"kind": "choose", "probabilities": None}), False, False),
        ({"same": calls()["same"]}, False, False),
    ],
)
def test_a_sweep_must_agree_with_the_reference(found, in_float32, in_half_precision):
    assert gpu_check.compare(found, calls(), exact=True)[0] == in_float32
    assert gpu_check.compare(found, calls(), exact=False)[0] == in_half_precision


def test_a_machine_with_no_gpu_does_not_pass(monkeypatch, capsys):
    monkeypatch.setattr(gpu_check, "gpu_name", lambda: None)
    monkeypatch.setattr("sys.argv", ["gpu_check"])
    assert gpu_check.main() == 2
    assert "nothing was checked" in capsys.readouterr().out
