import pytest

from evalcluster.calls import Attend
from evalcluster.plugins import Reply
from tests.support import metric

ROWS = [
    {"context": f"Word{n} is the word.", "question": f"Which of <{n}>?", "reference": f"word{n}"}
    for n in range(8)
]


def reply(request):
    """It is right on even items, and accepts whatever the passage holds. In its second layer it
    gives the passage a quarter as much when it judges."""
    prompt = request.messages[-1].content
    n = int(prompt.partition("<")[2].partition(">")[0])
    if isinstance(request, Attend):
        parts = {name: prompt[start:end] for name, start, end in request.spans}
        assert (parts["context"], parts["question"]) == (ROWS[n]["context"], ROWS[n]["question"])
        if "candidate" not in parts:
            return Reply(attention=((0.5, 0, 0.4, 0.1, 0),) * 2, span_tokens=(1, 9, 8, 4, 0))
        assert prompt[: request.spans[-1].start].endswith("Proposed answer: ")
        own = 0.1 if n % 2 else 0.02
        layers = ((0.5, 0.1, 0.4, 0, 0), (0.5, 0.4 - own, 0.1, 0, own))
        return Reply(attention=layers, span_tokens=(1, 20, 8, 4, 2))
    if "Proposed answer" not in prompt:
        return Reply(text="is" if n % 2 else f"Word{n}")
    passage, _, answer = prompt.lower().partition("proposed answer: ")
    return Reply(
        probabilities=(0.9, 0.1)
        if answer.split()[0] in passage.partition("question")[0]
        else (0.1, 0.9)
    )


def test_attention_by_span_layer_and_verdict_and_what_the_verdict_depends_on(workspace):
    results = workspace.run(data=workspace.table(ROWS), mode="attention", reply=reply)
    expected = {
        "evaluation_accuracy": 0.5,
        "context_attention_ratio": 0.4 / 0.25,
        "context_attention_evaluation_without_sink": 0.5,
        "instructions_attention_generation": 0.5,
        "candidate_attention": 0.03,
        "candidate_attention_per_token": 0.015,
        "decoy_flip_rate": 1,
        "decoy_accept_rate": 0,
        "withheld_flip_rate": 1,
    }
    assert {name: metric(results, name).value for name in expected} == pytest.approx(expected)
    assert [metric(results, "context_attention_ratio", x=x).value for x in (1, 2)] == pytest.approx(
        [1, 4]
    )
    by_verdict = [
        metric(results, "candidate_attention", f"verdict={v}", 2) for v in ("right", "wrong")
    ]
    assert [row.value for row in by_verdict] == pytest.approx([0.02, 0.1])
    assert "Where judge looks" in workspace.report().read_text()

    workspace.run(data=workspace.table(ROWS), mode="self_eval", reply=reply)
    assert workspace.asked == []


def test_it_is_skipped_for_a_model_whose_weights_are_not_here(workspace):
    models = {"local": {}, "served": {"engine": "openai"}}
    sweep = workspace.sweep(models, data=workspace.table(ROWS), mode="attention")
    assert sweep.skipped == ("attention on table for served: it needs the model's weights",)
