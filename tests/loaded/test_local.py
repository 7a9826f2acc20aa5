"""Loaded judges whose weights are on this machine, and their use in TRL."""

import asyncio
import json
import shutil

import pytest

import evalcluster
from tests.loaded.support import (
    assert_as_measured,
    export,
    graded_rows,
    judged_elsewhere,
    moved_export,
    with_real_engines,
)
from tests.support import MINILM
from tests.training.support import fit_here, job_for, pair_rows
from tests.workspace import Workspace


@pytest.mark.long
def test_local_reward_and_trained_judges_give_their_measured_verdicts_elsewhere(
    tmp_path, tiny_folder, reward_folder
):
    away, rows, measured = tmp_path / "away", {}, {}
    away.mkdir()
    pairs = [row | {"prompt": f"New {row['prompt']}"} for row in pair_rows(6)]
    training = {"learning_rate": 0.05, "encoder": MINILM}

    def measure(name, given, model, **keys):
        (folder := tmp_path / name).mkdir()
        workspace = with_real_engines(Workspace(folder))
        if recipe := model.pop("recipe", None):
            job = job_for(workspace, tiny_folder, pair_rows(8), recipe=recipe, **training)
            model["path"] = str(fit_here(job, folder)[0].path)
        run = workspace.run({name: model}, pinned=True, data=workspace.table(given), **keys)
        rows[name], measured[name] = given, run.judgments
        moved_export(workspace, away / name)

    measure("local", graded_rows(), {"path": str(tiny_folder)}, strategy="few_shot", shots=2)
    measure("reward", graded_rows(), {"path": str(reward_folder), "threshold": 0.0})
    measure("head", pairs, {"recipe": "classification_head"})
    measure("adapter", pairs, {"recipe": "generation_head"})
    measure("encoder", pairs, {"recipe": "encoder"})
    results, modules = judged_elsewhere(away, rows)
    for name, judgments in measured.items():
        assert set(judgments.status) == {"ok"}
        assert_as_measured(results[name], judgments)
    assert not modules & {"ray", "mlflow"}

    # A run on the moved export finds its weights, and can be exported over that very export.
    again = with_real_engines(Workspace(away / "again", config_dir=away / "again/export"))
    shutil.copytree(away / "head", again.config_dir)
    adapter = str(again.config_dir / "judges/head/adapter")
    again.run(
        {"head": {"path": str(tiny_folder), "adapter": adapter}},
        pinned=True,
        data=again.table(pairs),
    )
    evalcluster.load_judge(export(again))
    evalcluster.evaluate(
        action="plan",
        config_dir=away / "encoder",
        model="encoder",
        data=pairs,
        output_dir=away / "out",
    )
    config = away / "adapter/judges/adapter/adapter/adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"lora_alpha": 1}))
    with pytest.raises(evalcluster.UsageError, match="not the ones that were measured"):
        evalcluster.load_judge(away / "adapter")


def test_a_moved_model_is_asked_for_checked_and_outlives_a_cancelled_batch(
    workspace, reward_folder
):
    model = shutil.copytree(reward_folder, workspace.folder / "weights")
    workspace.run({"rm": {"path": str(model)}}, pinned=True, data=workspace.table(graded_rows()))
    folder, moved = export(workspace), model.rename(workspace.folder / "moved")
    with pytest.raises(evalcluster.UsageError, match="path=FOLDER"):
        evalcluster.load_judge(folder)
    with evalcluster.load_judge(folder, path=moved) as judge:
        first = judge(prompt="p", response="r").score
        with pytest.raises(TimeoutError):
            asyncio.run(asyncio.wait_for(judge.abatch(graded_rows(200)), 0.01))
        assert judge(prompt="p", response="r").score == pytest.approx(first, abs=1e-4)
    (moved / "extra.json").write_text("{}")
    with pytest.raises(evalcluster.UsageError, match="revision=None"):
        evalcluster.load_judge(folder, path=moved)
    with pytest.warns(UserWarning, match="not the judge that was measured"):
        evalcluster.load_judge(folder, path=moved, revision=None)


@pytest.mark.parametrize("conversational", [False, True])
def test_grpo_takes_two_steps_with_a_judges_reward(
    workspace, tiny_folder, reward_folder, conversational
):
    import torch
    from datasets import Dataset
    from trl import GRPOConfig, GRPOTrainer

    model = {"rm": {"path": str(reward_folder)}}
    workspace.run(model, pinned=True, data=workspace.table(graded_rows()))
    prompts = [f"Task {n}" for n in range(4)]
    if conversational:
        prompts = [[{"role": "user", "content": prompt}] for prompt in prompts]
    settings = GRPOConfig(
        output_dir=str(workspace.folder / "policy"),
        max_steps=2,
        num_generations=2,
        per_device_train_batch_size=2,
        max_completion_length=4,
        learning_rate=1e-2,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        use_cpu=True,
        bf16=False,
    )
    with evalcluster.load_judge(export(workspace)) as judge:
        trainer = GRPOTrainer(
            model=str(tiny_folder),
            reward_funcs=judge.areward if conversational else judge.reward,
            args=settings,
            train_dataset=Dataset.from_dict({"prompt": prompts, "topic": list("abcd")}),
        )
        before = trainer.model.model.norm.weight.detach().clone()
        trainer.train()
    steps = [entry for entry in trainer.state.log_history if "reward" in entry]
    assert [entry["step"] for entry in steps] == [1, 2]
    assert all(entry["reward_std"] > 0 and entry["grad_norm"] > 0 for entry in steps)
    assert not torch.equal(before, trainer.model.model.norm.weight)
