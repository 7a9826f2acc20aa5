"""These tests explain failures that only a GPU can produce, from vLLM's wording of them."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from evalcluster.config.model import ModelSettings
from evalcluster.engines.vllm_errors import RECORD_START, explain_failure

MODEL = ModelSettings(name="m", path="m", dtype="float16", max_length=32768)
TO_THE_PARENT = RuntimeError("Engine core initialization failed. See root cause above.")

#: Each error has the pieces of vLLM's text that lie between its values, the values, and the cure.
ERRORS = [
    (["No available memory for the cache blocks."], [], "raise model.m.tensor_parallel"),
    (
        ["Free memory on device ", " (", "/", " GiB) on startup"],
        ["cuda:0", 3.5, 79.2],
        "Only 3.5 of the GPU's 79.2 GiB are free",
    ),
    ([") exceeds available Mamba cache ", "", "blocks (", ")"], ["", "", 96], "max_num_seqs=96"),
    (["CUDA out of memory occurred when warming up sampler"], [], "max_num_batched_tokens"),
    (["Bfloat16 is only supported on GPUs"], [], "model.m.dtype=float16"),
    (["ChunkGatedDeltaRuleFunction does not support float32."], [], "model.m.dtype=bfloat16"),
    (
        [" is not supported for quantization ", "method ", ". Supported dtypes: ", ""],
        ["", "mxfp4", "[torch.bfloat16]"],
        "mxfp4 cannot run in float16. Set model.m.dtype=bfloat16.",
    ),
    (
        ["The quantization method ", " ", "is not supported for the current GPU."],
        ["mxfp4", ""],
        "too old for vLLM to run a checkpoint quantised with mxfp4",
    ),
]


def record(heading, exception):
    return f"{RECORD_START}{heading}\nTraceback (most recent call last):\n  ...\n{exception}\n"


@pytest.mark.parametrize(("pieces", "values", "cure"), ERRORS)
def test_a_childs_error_is_given_its_cure(pieces, values, cure):
    text = "".join(f"{piece}{value}" for piece, value in zip(pieces, [*values, ""], strict=True))
    logged = record("EngineCore failed to start.", f"ValueError: {text}")
    assert cure in explain_failure(MODEL, TO_THE_PARENT, logged)


@pytest.mark.vllm
def test_vllm_still_words_its_errors_so():
    package = Path(find_spec("vllm").origin).parent
    folders = ("config", "platforms", "v1/core", "v1/worker", "third_party/flash_linear_attention")
    source = "".join(f.read_text() for name in folders for f in (package / name).rglob("*.py"))
    assert [piece for pieces, *_ in ERRORS for piece in pieces if piece not in source] == []


def test_the_first_fatal_error_is_the_cause():
    logged = [
        record("An optional kernel is missing.", "ImportError: No kernel."),
        record("WorkerProc failed to start.", "KeyError: 'score.weight'"),
        record("EngineCore failed to start.", "Exception: WorkerProc initialization failed."),
    ]
    explanation = explain_failure(MODEL, TO_THE_PARENT, "".join(logged))
    assert explanation.startswith("vLLM failed with KeyError: 'score.weight'.")


def test_a_child_that_logged_nothing_is_taken_to_have_been_killed():
    assert "lack of main memory" in explain_failure(MODEL, TO_THE_PARENT, "")
