"""Each model runs in a mode that it can, and what cannot apply is skipped with its reason."""

import pytest

from evalcluster import UsageError
from evalcluster.plan.notes import notes
from tests.support import graded, pairs, sums

SHORTLIST = {
    "open": {},
    "reward": {"kind": "reward"},
    "compares": {"native_scheme": "pairwise"},
    "rates": {"native_scheme": "pointwise"},
}


def test_with_no_mode_named_each_model_takes_its_own(workspace):
    sweep = workspace.sweep(SHORTLIST, benchmark=pairs() | graded() | sums())
    assert [cell.name for cell in sweep.cells] == [
        *("open/pairs/pairwise", "reward/pairs/pointwise"),
        *("compares/pairs/pairwise", "rates/pairs/pointwise"),
        *("open/graded/pointwise", "reward/graded/pointwise"),
        *("compares/graded/pairwise", "rates/graded/pointwise"),
        "open/sums/self_eval",
    ]
    assert sweep.skipped == (
        "self_eval on sums for reward, compares, rates: it writes no answers. "
        "It can judge others': set answers_from",
    )


def test_named_modes_run_wherever_they_can(workspace):
    sweep = workspace.sweep(SHORTLIST, mode="self_eval,pairwise,pointwise")
    assert len(sweep.cells) == 7
    assert sweep.skipped == (
        "self_eval on pairs: it needs questions with gold answers",
        "pairwise on pairs for reward: a reward model scores one response at a time",
    )


def test_a_template_chooses_its_mode_and_spares_models_that_cannot_take_it(workspace):
    files = [
        workspace.file("two.txt", "{response_a} {response_b}"),
        workspace.file("one.txt", "{response}"),
    ]
    sweep = workspace.sweep(SHORTLIST, template=files)
    assert [cell.name for cell in sweep.cells] == [
        *("open/pairs/pairwise/template=two", "open/pairs/pointwise/template=one"),
        *("reward/pairs/pointwise", "compares/pairs/pairwise", "rates/pairs/pointwise"),
    ]
    [reason] = workspace.sweep(template=files, mode="pairwise").skipped
    assert reason == "pairwise on pairs for judge (template=one): its template asks for a score"


def test_a_placeholder_that_would_always_be_empty_is_not_filled_in_silence(workspace):
    with pytest.raises(UsageError, match="it needs a context, and the items have none"):
        workspace.sweep(template=workspace.file("t.txt", "{context} {response}"))


@pytest.mark.parametrize(
    ("keys", "scale"),
    [
        ({}, (1, 10)),
        ({"benchmark": graded()}, (1, 5)),
        ({"benchmark": graded(), "scale": {"judge": "0,100"}}, (0, 100)),
    ],
)
def test_a_judge_is_offered_the_labels_scale_unless_told_otherwise(workspace, keys, scale):
    [cell] = workspace.sweep(mode="pointwise", **keys).cells
    assert cell.prompt_builder.empty_ballot.scale == scale


@pytest.mark.parametrize(
    ("scale", "message"),
    [("10,1", "lowest rating and then"), ("5", "such as 1,10"), ("0,1000", "at most 101 scores")],
)
def test_a_wrong_scale_is_refused(workspace, scale, message):
    with pytest.raises(UsageError, match=message):
        workspace.sweep(scale={"judge": scale})


def test_a_setting_that_does_less_than_it_seems_to_is_pointed_out(workspace):
    template = workspace.file("t.txt", "{prompt} {response} {reference} from 1 to 3")
    keys = {"benchmark": "demo_qa", "template": template, "answers_from": "open"}
    sweep = workspace.sweep(SHORTLIST, **keys, scale={"judge": "1,7"}, mode="pointwise")
    assert sweep.cells[0].key.variant.parts == ("template=t", "gold=shown")
    assert [note.removeprefix(template)[:26] for note in notes(sweep)] == [
        " seems to ask for scores f",
        " has no {context}, so demo",
        "compares keeps its own pro",
        "rates keeps its own prompt",
    ]
    assert len(notes(workspace.sweep(samples=2, answers_from="judge"))) == 2
    assert notes(workspace.sweep()) == []
