import pytest

from evalcluster import UsageError
from tests.support import graded, pairs, sums

FULL = graded(size=1, reference="The truth.", rubric="Be kind.")


def prompts(sweep):
    """By variant, for the first item."""
    found = {}
    for cell in sweep.cells:
        item = sweep.items(cell)[0]
        found[str(cell.key.variant)] = cell.prompt_builder.ballot(
            item, *item.responses or ("7",)
        ).prompt
    return found


def showing(sweep, text):
    return [variant for variant, prompt in prompts(sweep).items() if text in prompt]


def test_an_items_reference_and_rubric_are_shown_unless_they_are_what_is_compared(workspace):
    sweep = workspace.sweep(benchmark=FULL, strategy="direct,reason")
    assert showing(sweep, "The truth.") == showing(sweep, "Be kind.") == ["", "strategy=reason"]
    assert showing(sweep, "step by step") == ["strategy=reason"]

    sweep = workspace.sweep(benchmark=FULL, strategy="direct,reference,Reference+reason,safety")
    assert showing(sweep, "The truth.") == ["strategy=reference", "strategy=reason+reference"]
    assert len(showing(sweep, "Be kind.")) == 4
    assert showing(sweep, "harm anyone") == ["strategy=safety"]


def test_a_gold_answer_is_shown_only_on_request(workspace):
    keys = {"benchmark": sums(size=1)}
    assert showing(workspace.sweep(**keys, strategy="direct,reason"), "Reference") == []
    sweep = workspace.sweep(**keys, strategy="direct,reference")
    assert showing(sweep, "Reference answer:\n1\n") == ["strategy=reference"]


def test_a_rubric_applies_to_every_row_and_several_are_an_axis(workspace):
    one, two = workspace.file("one.txt", "First {rule}."), workspace.file("two.txt", "Second.")
    sweep = workspace.sweep(benchmark=FULL, rubric=one)
    assert (showing(sweep, "First {rule}."), showing(sweep, "Be kind.")) == ([""], [])

    sweep = workspace.sweep(rubric=[one, two], strategy="direct,rubric")
    assert list(prompts(sweep)) == ["", "strategy=rubric,rubric=one", "strategy=rubric,rubric=two"]
    assert showing(sweep, "Second.") == ["strategy=rubric,rubric=two"]

    with pytest.raises(UsageError, match=r"the template has no \{rubric}"):
        workspace.sweep(rubric=one, template=workspace.file("t.txt", "{response_a} {response_b}"))


def test_examples_are_balanced_never_from_the_items_group_and_the_same_at_any_limit(workspace):
    workspace.run(strategy="few_shot", limit=3)
    assert len(workspace.asked) == 6
    workspace.run(strategy="few_shot")
    assert len(workspace.asked) == 18

    sweep = workspace.sweep(strategy="few_shot")
    [cell], used = sweep.cells, set()
    for item in sweep.items(cell):
        *turns, _ = (text for _, text in cell.prompt_builder.ballot(item, *item.responses).messages)
        assert turns[1::2] == ["[[A]]", "[[B]]"] * 2
        assert ["Response A:\ngood" in turn for turn in turns[::2]] == [True, False] * 2
        assert not any(item.prompt in turn for turn in turns)
        used.add(tuple(turns))
    assert len(used) == 5


@pytest.mark.parametrize(
    ("keys", "replies"),
    [
        ({"benchmark": graded(size=30), "scale": {"judge": "0,8"}}, "0 2 4 6 8"),
        ({"benchmark": graded(size=30, pass_fail=True)}, "FAIL PASS"),
    ],
)
def test_examples_give_their_labels_in_the_judges_terms(workspace, keys, replies):
    [cell] = workspace.sweep(strategy="few_shot", shots=5, **keys).cells
    given = {reply for _, reply in cell.prompt_builder.empty_ballot.examples}
    assert given == {f"[[{reply}]]" for reply in replies.split()}


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"strategy": "reference"}, "it needs a reference, and the items have none"),
        ({"strategy": "rubric"}, "it needs a rubric"),
        ({"strategy": "few_shot", "mode": "pointwise"}, "labelled with what the judge is asked"),
        ({"strategy": "few_shot", "benchmark": pairs(size=5)}, "too few groups"),
        ({"strategy": "reasn"}, "Did you mean 'reason'"),
    ],
)
def test_a_strategy_that_cannot_apply_never_runs_as_the_plain_prompt(workspace, keys, reason):
    with pytest.raises(UsageError, match=reason):
        workspace.sweep(**keys)
