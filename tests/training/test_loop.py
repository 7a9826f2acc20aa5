"""Real training of tiny models, in this process."""

import json
import shutil
from statistics import fmean

import pytest
import torch
from safetensors.torch import load_file

from evalcluster.calls import Choose
from evalcluster.config.model import ModelSettings
from evalcluster.engines.hf.networks import load_network
from evalcluster.errors import ModelError, UsageError
from evalcluster.formats.ballot import Case
from evalcluster.formats.base import Format
from evalcluster.formats.pair_input import pair_input
from evalcluster.items import Item
from evalcluster.plan.notes import notes
from tests.support import MINILM
from tests.training.support import cities, fit_here, job_for, on_a_cpu, pair_rows, replies_of
from tests.workspace import Workspace

UNSEEN = [Item(id="", prompt=f"Task <{n}>", responses=("", "")) for n in (100, 1000)]
ORDERS = [("good", "poor"), ("poor", "good")]
BALLOTS = [
    Choose(Format().compare(Case(prompt=item.prompt, responses=pair)).messages, ("A", "B"), "[[")
    for item in UNSEEN
    for pair in ORDERS
]
PAIRS = [pair_input(item, *pair) for item in UNSEEN for pair in ORDERS]
BRISK = {"examples": 240, "batch_size": 4, "learning_rate": 5e-3}


@pytest.fixture(scope="module")
def heads(tiny_folder, tmp_path_factory):
    workspace, found = Workspace(tmp_path_factory.mktemp("heads")), {}

    def head(recipe):
        if recipe not in found:
            more = {"encoder": MINILM, "encoder_learning_rate": 3e-4}
            job = job_for(workspace, tiny_folder, pair_rows(60), recipe=recipe, **BRISK, **more)
            found[recipe] = fit_here(job, workspace.folder)
        folder, steps = found[recipe]
        return ModelSettings(name=recipe, path=str(folder.path)), [step.loss for step in steps]

    return head


def leads(replies):
    """Of A over B."""
    return [a - b for a, b in (reply.probabilities or reply.logits for reply in replies)]


@pytest.mark.parametrize("recipe", ["generation_head", "classification_head", "encoder"])
def test_a_head_lowers_its_loss_and_then_judges_unseen_pairs_rightly(heads, recipe):
    model, losses = heads(recipe)
    assert len(losses) == 60
    assert fmean(losses[-5:]) < 0.7 * fmean(losses[:5])
    writes = recipe == "generation_head"
    assert on_a_cpu(model).kind == ("generative" if writes else "classifier")
    found = leads(replies_of(model, BALLOTS if writes else PAIRS))
    assert [lead > 0 for lead in found] == [True, False, True, False]


def test_an_adapter_changes_the_replies_and_is_known_by_its_content(heads, tiny_folder, tmp_path):
    tuned, base = heads("generation_head")[0], ModelSettings(name="base", path=str(tiny_folder))
    before, after = (sum(replies_of(m, BALLOTS)[0].probabilities) for m in (base, tuned))
    assert after > 10 * before

    moved = ModelSettings(name="moved", path=str(tiny_folder), adapter=str(tmp_path / "copy"))
    shutil.copytree(tuned.path, moved.adapter)
    assert on_a_cpu(moved).fingerprint == on_a_cpu(tuned).fingerprint != on_a_cpu(base).fingerprint
    config = tmp_path / "copy" / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"lora_alpha": 1}))
    assert on_a_cpu(moved).fingerprint != on_a_cpu(tuned).fingerprint


def test_an_adapter_for_another_model_is_not_passed_over(heads, tiny_folder, tmp_path):
    shutil.copytree(tiny_folder, tmp_path / "shallow")
    config = tmp_path / "shallow" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 1}))
    model = ModelSettings(
        name="m", path=str(config.parent), adapter=heads("generation_head")[0].path
    )
    with pytest.raises(ModelError, match="is for another model"):
        replies_of(model, BALLOTS)
    with pytest.raises(UsageError, match="is not an adapter's folder"):
        on_a_cpu(ModelSettings(name="m", path=str(tiny_folder), adapter=str(tmp_path)))


def test_the_loss_is_that_of_the_replies_alone_however_they_are_batched(workspace, tiny_folder):
    from evalcluster.training.loop import _batch, _JudgeTrainer

    rows = [row | {"reference": "far " * (n % 5) + "away"} for n, row in enumerate(cities(16))]
    job = job_for(workspace, tiny_folder, rows, recipe="generate", batch_size=8)
    network, expected = load_network(job.model, "cpu", None), []
    for tokens, reply, _ in job.examples:
        ids = torch.tensor(tokens).long()[None]
        labels = ids.masked_fill(torch.arange(len(tokens)) < len(tokens) - reply, -100)
        expected.append(network(ids, labels=labels).loss.item())
    assert len({example.target for example in job.examples}) > 2
    [step] = fit_here(job, workspace.folder)[1]
    padded = _JudgeTrainer.compute_loss(None, network, _batch(network.config, job.examples, False))
    assert [step.loss, padded.item()] == pytest.approx([fmean(expected)] * 2, abs=1e-4)


def test_an_interrupted_training_ends_with_the_same_weights(workspace, tiny_folder):
    settings = {"recipe": "generate", "examples": 20, "batch_size": 2, "checkpoint_seconds": 0}
    job = job_for(workspace, tiny_folder, cities(30), **settings)
    whole, every_step = fit_here(job, workspace.folder / "whole")
    folder, _ = fit_here(job, workspace.folder, stop_after=7)
    assert (folder.finished, folder.steps_saved) == (False, 6)
    folder, later = fit_here(job, workspace.folder)
    assert later == every_step[6:]
    for name in ("adapter_model.safetensors", "training.json"):
        assert (folder.path / name).read_bytes() == (whole.path / name).read_bytes()
    assert any(
        w.any()
        for n, w in load_file(folder.path / "adapter_model.safetensors").items()
        if "lora_B" in n
    )
    assert list(folder.path.parent.iterdir()) == [folder.path]


def test_a_trained_model_is_refused_on_the_groups_that_it_saw(heads, workspace):
    model = {"tuned": {"path": heads("classification_head")[0].path}}
    renamed = workspace.file("later.jsonl", "\n".join(map(json.dumps, pair_rows(70))))
    with pytest.raises(UsageError, match=r"groups of 30 items of later.*skip_trained=true"):
        workspace.sweep(model, data=renamed, pinned=True)
    sweep = workspace.sweep(model, data=renamed, pinned=True, skip_trained=True)
    assert len(sweep.inputs.items["later"]) == 40


def test_a_run_says_when_a_tuned_judge_gets_other_prompts_than_it_learnt(heads, workspace):
    model = {"tuned": {"path": heads("generation_head")[0].path}}
    keys = {"data": workspace.table(pair_rows(90)[60:]), "pinned": True, "skip_trained": True}
    assert notes(workspace.sweep(model, **keys)) == []
    assert "trained on other prompts" in notes(workspace.sweep(model, format="json", **keys))[0]


@pytest.mark.vllm
@pytest.mark.parametrize(
    "recipe", ["generation_head", pytest.param("classification_head", marks=pytest.mark.long)]
)
def test_an_adapter_gives_the_same_numbers_in_both_engines(heads, recipe):
    model, requests = heads(recipe)[0], BALLOTS if recipe == "generation_head" else PAIRS
    ours, theirs = (replies_of(model, requests, engine=e) for e in ("transformers", "vllm"))
    for one, other in zip(ours, theirs, strict=True):
        assert other.probabilities == pytest.approx(one.probabilities, rel=1e-3)
        assert other.logits == pytest.approx(one.logits, abs=1e-3)
    assert [lead > 0 for lead in leads(theirs)] == [True, False, True, False]
