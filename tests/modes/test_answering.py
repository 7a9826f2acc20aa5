"""Work across models: judges that see other models' answers, and several samples of each."""

from collections import Counter

import pytest

from evalcluster import UsageError
from evalcluster.calls import seed_of
from evalcluster.execution.pending import PendingWork
from evalcluster.plugins import Generate, Reply
from evalcluster.store.store import Store
from tests.support import metric, sums

ANN = {"model.ann.path": "ann", "benchmark": sums()}
OTHERS = ANN | {"model.bob.path": "bob"}
JUDGES = {"judge": {}, "reward": {"kind": "reward"}}


def test_each_answer_is_written_once_and_every_judge_sees_it(workspace):
    results = workspace.run(JUDGES, answers_from="ann,bob", **OTHERS)
    assert Counter(model for model, _ in workspace.asked) == dict.fromkeys(
        [*JUDGES, "ann", "bob"], 12
    )
    rows = results.judgments
    assert set(zip(rows.model, rows["mode"], rows.author, strict=True)) == {
        (model, "pointwise", author) for model in JUDGES for author in ("ann", "bob")
    }
    assert metric(results, "accuracy", "author=bob", model="judge").value == pytest.approx(2 / 3)
    assert metric(results, "over_acceptance", model="judge").value == 1
    assert metric(results, "auroc", model="reward").value == 0.5


def test_answering_judging_and_grading_are_stages(workspace):
    keys = OTHERS | {"answers_from": "ann", "oracle": "bob", "samples": 3}
    work = PendingWork(
        workspace.sweep(JUDGES, **keys), Store(workspace.folder).call_store(retry_errors=True)
    ).stages
    assert [{w.model.name: len(w.calls) for w in stage} for stage in work] == [
        {"ann": 36},
        {"judge": 36, "reward": 36},
        {"bob": 36},
    ]
    assert len(work[0][0].cell_items) == 12


def test_samples_have_their_own_seeds_and_more_of_them_keep_the_first(workspace):
    def drawn():
        return [request for _, request in workspace.asked if isinstance(request, Generate)]

    results = workspace.run(benchmark=sums(), samples=2)
    assert len(set(map(seed_of, drawn()))) == 24
    assert {request.temperature for request in drawn()} == {1}
    assert metric(results, "generation_accuracy").value == pytest.approx(1 / 3)
    assert set(results.judgments.candidate) == {"judge#0", "judge#1"}

    workspace.run(benchmark=sums(), samples=3)
    assert [request.sample for request in drawn()] == [2] * 12


def test_a_pairwise_judge_compares_the_answers_that_differ(workspace):
    results = workspace.run(mode="pairwise", samples=3, answers_from="ann", **ANN)
    labels = {(row.candidate, row.candidate_b): row.label for row in results.judgments.itertuples()}
    assert labels == {("ann#0", "ann#1"): "A", ("ann#1", "ann#2"): "B"}
    assert (metric(results, "accuracy").n, metric(results, "consistency").n) == (32, 16)

    same = workspace.run(mode="pairwise", answers_from="ann,bob", **OTHERS)
    assert "No two answers" in same.failures["judge/sums/pairwise"]


def test_an_empty_answer_is_not_held_against_another_models_judge(workspace):
    def reply(request):
        return Reply(text="" if "<3>" in request.messages[0].content else "[[Correct]]")

    results = workspace.run(answers_from="ann", verdict="text", reply=reply, **ANN)
    assert metric(results, "accuracy").n == 11
    assert list(results.judgments.error.dropna()) == ["Its author gave no answer."]


@pytest.mark.parametrize(
    ("models", "keys", "message"),
    [
        ({"judge": {"temperature": 0}}, {"samples": 4}, "all 4 samples would be the same"),
        (JUDGES, {"answers_from": "reward"}, "neither answer nor be the oracle"),
        (JUDGES, {"oracle": "reward"}, "neither answer nor be the oracle"),
        (JUDGES, {"answers_from": "judje"}, "Did you mean 'judge'"),
        (JUDGES, {"mode": "pairwise"}, "set samples or answers_from"),
        (JUDGES, {"mode": "pairwise", "samples": 33}, "at most 32"),
    ],
)
def test_a_mistake_is_named(workspace, models, keys, message):
    with pytest.raises(UsageError, match=message):
        workspace.sweep(models, benchmark=sums(), **keys)
