"""What each recipe is examples_of, and what is kept from it."""

import json
import re
from collections import Counter

import pyarrow as pa
import pytest

from evalcluster.actions.train import wrong_answers
from evalcluster.calls import Classify, Generate, Reply
from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError
from evalcluster.execution.replay import unfinished
from evalcluster.models.resolve import resolve_model
from evalcluster.models.tokenizer import ChatTokenizer
from evalcluster.store.schemas import CALLS, call_row
from evalcluster.store.store import Store
from evalcluster.training.closed_book import ClosedBookQASweep
from evalcluster.training.job import training_job
from tests.training.support import cities, on_a_cpu, pair_rows, plan_training
from tests.workspace import scripted


def with_negatives(workspace, sweep, targets):
    """Without the passage, it knows the answer to every third question."""
    call_store, asked = Store(workspace.folder).call_store(retry_errors=True), []
    blind = ClosedBookQASweep(targets)
    for cell in blind.cells:
        for replay in list(unfinished(cell, blind.items(cell), call_store)):
            [call] = replay.missing_calls
            asked.append(call.request)
            n = int(re.search(r"<(\d+)>", call.request.messages[0].content)[1])
            row = call_row(call.key, call.request, Reply(text="Atlantis" if n % 3 else f"town{n}"))
            call_store.commit(call.model, pa.Table.from_pylist([row], CALLS))
    return {p.recipe: training_job(p, wrong_answers(p, call_store)) for p in targets}, asked


def examples_of(job):
    """Each example's prompt, and the part that has a loss."""
    decode = ChatTokenizer(job.model).decode
    return [
        (decode(tokens[:-reply].tolist()), decode(tokens[-reply:].tolist()))
        for tokens, reply, _ in job.examples
    ]


def test_the_arms_have_one_budget_and_balanced_verdicts(workspace, tiny_folder):
    sweep, targets = plan_training(workspace, tiny_folder, cities(40), examples=45, batch_size=8)
    jobs, asked = with_negatives(workspace, sweep, targets)
    assert {recipe: c.steps for recipe, c in jobs.items()} == dict.fromkeys(jobs, 6)
    assert len({job.record.key for job in jobs.values()}) == 3

    def kinds(recipe):
        return Counter(re.sub(r"town\d+", "gold", reply) for _, reply in examples_of(jobs[recipe]))

    right, wrong, gold = (f"{text}<|im_end|>" for text in ("[[Correct]]", "[[Incorrect]]", "gold"))
    assert kinds("generate") == {gold: 48}
    assert kinds("evaluate") == {right: 24, wrong: 24}
    assert kinds("both") == {gold: 24, right: 12, wrong: 12}

    assert all(isinstance(r, Generate) and "Passage" not in r.messages[0].content for r in asked)
    for prompt, reply in examples_of(jobs["evaluate"]):
        n = int(re.search(r"<(\d+)>", prompt)[1])
        assert n % 3, "a right closed-book answer is no negative"
        assert "Passage:" in prompt
        assert prompt.endswith("<|im_start|>assistant\n")
        assert f"Proposed answer: {'Atlantis' if reply == wrong else f'town{n}'}\n" in prompt


def test_a_head_sees_each_pair_in_both_orders(workspace, tiny_folder):
    rows = [row | {"label": "tie"} if n == 3 else row for n, row in enumerate(pair_rows(8))]
    rows[5]["label"] = None
    recipes = "generation_head,classification_head"
    sweep, targets = plan_training(
        workspace, tiny_folder, rows, recipe=recipes, held_out=0.1, batch_size=2
    )
    jobs, _ = with_negatives(workspace, sweep, targets)
    labelled = [item for item in sweep.inputs.training if item.label]
    assert len(jobs["generation_head"].examples) == 2 * len(labelled) < 2 * 7
    for prompt, reply in examples_of(jobs["generation_head"]):
        expected = "C" if "<3>" in prompt else "A" if "Response A:\ngood" in prompt else "B"
        assert reply == f"[[{expected}]]<|im_end|>"
    head = jobs["classification_head"]
    assert head.classes == 3
    for tokens, target, _ in head.examples:
        text = ChatTokenizer(head.model).decode(tokens.tolist())
        assert target == (2 if "<3>" in text else 0 if "Response A:\ngood" in text else 1)


def test_an_item_that_is_too_long_is_passed_over_and_the_budget_is_kept(workspace, tiny_folder):
    rows = cities(20)
    for row in rows[::2]:
        row["context"] += " word" * 2000
    sweep, targets = plan_training(workspace, tiny_folder, rows, recipe="generate", examples=32)
    [job] = with_negatives(workspace, sweep, targets)[0].values()
    long = sum(len(item.context) > 2000 for item in sweep.inputs.training)
    assert (len(job.examples), job.too_long, job.items) == (32, long, 10 - long)
    assert long


def test_training_and_evaluation_share_no_group_at_any_limit(workspace, tiny_folder):
    rows = [row | {"context": f"Passage {n // 4}"} for n, row in enumerate(cities(40))]
    whole, _ = plan_training(workspace, tiny_folder, rows, held_out=0.3)
    [held] = whole.inputs.items.values()
    assert (len(whole.inputs.training), len(held)) == (28, 12)
    assert not {i.context for i in held} & {i.context for i in whole.inputs.training}
    few, _ = plan_training(workspace, tiny_folder, rows, {"limit": 3}, held_out=0.3)
    assert (few.inputs.training, few.inputs.items) == (whole.inputs.training, {"table": held[:3]})


def test_what_another_benchmark_has_is_not_trained_on(workspace, tiny_folder):
    """Though it is set in other letters, and its instruction and input are apart."""
    rows = [row | {"prompt": "TASK", "context": f"<{n}>"} for n, row in enumerate(pair_rows(20))]
    others = {"benchmark": {"pairs": {"_target_": "tests.scripted.Pairs", "size": 5}}}
    sweep, _ = plan_training(
        workspace, tiny_folder, rows, others, held_out=0, recipe="generation_head"
    )
    assert {item.context for item in sweep.inputs.training} == {f"<{n}>" for n in range(5, 20)}
    assert workspace.warnings == ["table: 5 items are not trained on, as pairs has their groups."]
    assert list(sweep.inputs.items) == ["pairs"]


def test_a_model_whose_own_prompt_has_examples_is_trained_without_them(workspace, tiny_folder):
    keys = {"model.base.prompt": {"strategy": "few_shot"}}
    sweep, targets = plan_training(
        workspace, tiny_folder, pair_rows(30), keys, recipe="generation_head"
    )
    [job] = with_negatives(workspace, sweep, targets)[0].values()
    shown = {task for prompt, _ in examples_of(job) for task in re.findall(r"Task <\d+>", prompt)}
    assert shown == {item.prompt for item in sweep.inputs.training}


def test_a_format_with_no_tie_is_taught_the_other_pairs(workspace, tiny_folder):
    rows = [row | {"label": "tie"} if n % 3 else row for n, row in enumerate(pair_rows(30))]
    sweep, targets = plan_training(
        workspace, tiny_folder, rows, {"format": "llmbar"}, recipe="generation_head"
    )
    [job] = with_negatives(workspace, sweep, targets)[0].values()
    assert job.items == sum(item.label != "tie" for item in sweep.inputs.training) > 0


def test_each_tuned_judge_gets_its_change_from_the_base_that_was_asked_alike(workspace):
    def reply(request):
        return Reply(logits=(1.0, 0.0)) if isinstance(request, Classify) else scripted(request)

    models = {"base": {}, "tuned": {"tuned_from": "base"}}
    models["head"] = {"tuned_from": "base", "kind": "classifier"}
    found = workspace.run(models, reply=reply, strategy="reason,factuality").metrics
    changes = found.query("metric == 'accuracy_change'")
    assert list(zip(changes.model, changes.value, strict=True)) == [
        ("tuned", 0),
        ("tuned", 0),
        ("head", pytest.approx(12 / 24 - 21 / 24)),
    ]


def test_a_multimodal_base_gets_the_engine_that_can_run_its_adapters(tmp_path):
    (tmp_path / "config.json").write_text('{"text_config": {"max_position_embeddings": 64}}')
    model = ModelSettings(name="m", path=str(tmp_path))
    engines = [
        resolve_model(model, lambda: True, True, to_tune).engine for to_tune in (False, True)
    ]
    assert engines == ["vllm", "transformers"]


def test_pinning_again_keeps_a_class_whose_name_is_a_number(tmp_path):
    config = {"architectures": ["XForSequenceClassification"], "id2label": {0: "1", 1: "2", 2: "3"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    once = on_a_cpu(ModelSettings(name="m", path=str(tmp_path), reward_label="3"))
    assert (on_a_cpu(once), once.reward_label) == (once, "#2")


@pytest.mark.parametrize(
    ("rows", "train", "message"),
    [
        (cities(4), {"recipe": "encoder"}, "encoder is not for questions"),
        (cities(4), {"recipe": "genrate"}, "Unknown train.recipe 'genrate'. Did you mean"),
        (cities(4), {"epochs": 2}, "Unknown train key 'epochs'"),
        (cities(4), {"benchmark": "drop"}, "Unknown benchmark of this sweep"),
        (cities(4), {"model": "other"}, "Unknown model of this sweep to train"),
        (cities(4), {"held_out": 0}, "leaves nothing to evaluate on"),
        (cities(1), {}, "none is left to train on"),
        ([{"prompt": str(n), "response": "a", "label": n} for n in (1, 2)], {}, "single responses"),
        ([row | {"label": None} for row in pair_rows(4)], {}, "needs labels"),
    ],
)
def test_a_mistake_is_named(workspace, tiny_folder, rows, train, message):
    with pytest.raises(UsageError, match=message):
        plan_training(workspace, tiny_folder, rows, **train)
