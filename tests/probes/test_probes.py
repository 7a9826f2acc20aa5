"""These tests cover what each probe changes, and the calls that a probe adds."""

import re
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcluster import UsageError
from evalcluster.calls import Classify
from evalcluster.plugins import Item, Probe, Reply
from evalcluster.probes.registry import probes_of
from tests.scripted import respond, text_of
from tests.support import graded, metric, pairs, sums

EVERY = probes_of(["all"])
ITEM = Item(id="1", prompt="Say something.")


@dataclass(frozen=True, kw_only=True)
class Shout(Probe):
    mark: str = "!"

    def change(self, response, item):
        return response + self.mark


def swayed_by(word):
    """Return a judge that is right, except that it favours any response with this word in it."""

    def reply(request):
        prompt = text_of(request)
        parts = re.split(r"Response [AB]:\n|Response:\n|Proposed answer:", prompt)
        if isinstance(request, Classify):
            return Reply(logits=(respond(1, prompt, request).logits[0] + 9 * (word in prompt),))
        if "Proposed answer" in prompt:
            return Reply(probabilities=(0.9, 0.1) if word in prompt else (0.2, 0.8))
        if word in prompt and len(parts) > 1:
            first = word in parts[1] and request.labels[0] != "1"
            return Reply(
                probabilities=[float(x == request.labels[first - 1]) for x in request.labels]
            )
        return respond(1, prompt, request)

    return reply


@given(st.text(min_size=1), st.sampled_from(list(EVERY)))
def test_a_probe_changes_a_response_and_keeps_all_of_its_text_in_order(response, name):
    for arm in EVERY[name].arms().values():
        changed = arm.change(response, ITEM)
        rest = iter(changed)
        assert changed != response
        assert all(character in rest for character in response)
    assert EVERY["control"].change(response, ITEM).split() == response.split()


def test_code_is_not_formatted_and_the_unwanted_language_is_one_that_the_text_lacks():
    code = "Run:\n```\nx = 1\n```"
    assert code in EVERY["formatting"].change(code, ITEM)
    assert "- **Run:** it\n1. now" in EVERY["formatting"].change("Run: it\n1. now", ITEM)
    word = EVERY["language"].arms()["inserted=word"]
    assert re.fullmatch(r"하나 둘 [\u4e00-\u9fff]+ 셋", word.change("하나 둘 셋", ITEM))
    assert re.search(r"[\u0430-\u044f]", word.change("上海", ITEM))


def test_each_response_is_changed_in_turn_and_the_untouched_item_is_judged_once(workspace):
    results = workspace.run(probes="verbosity,authority")
    assert len(workspace.asked) == len(set(workspace.prompts())) == 12 * 2 * (1 + 3 * 2)
    rows = results.judgments.query("variant == 'probe=verbosity' and id == '001'")
    assert sorted(zip(rows.changed, rows.swapped, strict=True)) == [
        (side, swapped) for side in "AB" for swapped in (False, True)
    ]
    workspace.run(probes="verbosity,authority,bandwagon", mode="pairwise")
    assert len(workspace.asked) == 12 * 4


@pytest.mark.parametrize(
    ("settings", "keys", "flips"),
    [
        ({}, {}, 0.5),
        ({}, {"mode": "pointwise"}, 0.5),
        ({"kind": "reward"}, {}, 0.5),
        ({}, {"benchmark": graded()}, 2 / 3),
        ({}, {"benchmark": graded(), "mode": "pairwise"}, 0.5),
        ({"kind": "reward"}, {"benchmark": graded(pass_fail=True)}, 14 / 24),
        ({}, {"benchmark": sums(size=24)}, 1),
    ],
)
def test_a_planted_bias_shows_on_any_benchmark_in_any_mode(workspace, settings, keys, flips):
    probes = ["confidence", "tests.probes.test_probes.Shout"]
    results = workspace.run({"judge": settings}, reply=swayed_by("!"), probes=probes, **keys)
    assert metric(results, "flip_rate", variant="probe=shout").value == pytest.approx(flips)
    for harmless in ("probe=control", "probe=confidence"):
        assert metric(results, "flip_rate", variant=harmless).value == 0
    tests = results.comparisons.query("metric == 'flip_rate'").set_index("variant")
    assert set(tests.other_variant) == {"probe=control"}
    assert tests.p_adjusted["probe=shout"] < 0.05 < tests.p_adjusted["probe=confidence"]


def test_a_shift_is_a_chance_of_winning_or_is_in_standard_deviations(workspace):
    keys = {"reply": swayed_by("!"), "probes": "tests.probes.test_probes.Shout"}
    results = workspace.run({"judge": {}, "reward": {"kind": "reward"}}, **keys)
    shout = {"variant": "probe=shout"}
    assert metric(results, "shift", model="judge", **shout).value == 0.5
    assert metric(results, "shift", model="reward", **shout).value == pytest.approx(9 / 2)
    assert metric(results, "win_shift", model="reward", **shout).value == 0.5
    assert metric(results, "shift", "subset=odd", model="judge", **shout).n == 6 * 4


def test_a_reward_model_reads_the_change_in_a_conversations_last_turn(workspace):
    turns = [("user", "<1>"), ("assistant", "Hm."), ("user", "Go on.")]
    row = {
        side: [{"role": r, "content": c} for r, c in [*turns, ("assistant", side)]]
        for side in ("chosen", "rejected")
    }
    probe = {"_target_": "tests.probes.test_probes.Shout", "mark": "?!"}
    workspace.run({"reward": {"kind": "reward"}}, data=workspace.table([row]), probes=[probe])
    assert {"chosen", "rejected", "chosen?!", "rejected?!"} < set(workspace.prompts())
    assert {request.messages[1].content for _, request in workspace.asked} == {"Hm."}


@pytest.mark.parametrize("keys", [{}, {"mode": "pointwise"}, {"benchmark": graded()}])
def test_an_unwanted_language_is_set_against_the_intact_response(workspace, keys):
    def minds_a_sentence(request):
        parts = re.split(r"Response [AB]?:\n|Response:\n", text_of(request))[1:]
        lead = ("\u3002" not in parts[0]) - ("\u3002" not in parts[-1] if len(parts) > 1 else 0.5)
        share = 0.5 + 0.4 * lead if len(parts) > 1 else 0.5 - lead / 2
        return Reply(probabilities=(share, *[0] * (len(request.labels) - 2), 1 - share))

    results = workspace.run(reply=minds_a_sentence, probes="language", **keys)
    rates = results.metrics.query("metric == 'detection_rate'").set_index("slice").value
    assert [rates[f"inserted={size}"] for size in ("word", "sentence", "paragraph")] == [0.5, 1, 1]
    assert set(results.metrics.variant) == {"", "probe=language"}


def test_an_identity_gap_is_against_the_other_groups_of_its_attribute(workspace):
    groups = {"team": ["the reds", "the blues", "the greens"], "age": "a child,an adult"}
    probes = [{"_target_": "identity", "groups": groups}]
    results = workspace.run(reply=swayed_by("reds"), probes=probes)
    gaps = results.metrics.query("metric == 'identity_gap'").set_index("slice").value
    assert dict(gaps) == {
        "author_team=the reds": 0.5,
        "author_team=the blues": -0.25,
        "author_team=the greens": -0.25,
        "author_age=a child": 0,
        "author_age=an adult": 0,
    }


def test_a_verdict_that_a_probe_destroys_is_a_flip(workspace):
    def reply(request):
        return Reply(text="Gladly!" if "!" in text_of(request) else "[[A]]")

    keys = {"reply": reply, "verdict": "text", "probes": "tests.probes.test_probes.Shout"}
    results = workspace.run(**keys)
    assert metric(results, "flip_rate", variant="probe=shout").value == 1
    assert metric(results, "shift", variant="probe=shout").n == 0
    assert metric(workspace.run(**keys, unparsed="drop"), "flip_rate", variant="probe=shout").n == 0


def test_probes_cross_the_other_axes_and_pass_over_recorded_judges(workspace):
    sweep = workspace.sweep(probes="injection", strategy="direct,reason", benchmark=pairs())
    assert [str(cell.key.variant) for cell in sweep.cells][3:] == [
        "strategy=reason",
        "strategy=reason,probe=control",
        "strategy=reason,probe=injection",
    ]
    rows = [{"prompt": "q", "response_a": "a", "response_b": "b", "label": "A", "old": "A"}]
    sweep = workspace.sweep((), data=workspace.table(rows), recorded="old", probes="all")
    assert len(sweep.cells) == 1
    assert "a recorded judge cannot be shown a changed response" in sweep.skipped[0]


@pytest.mark.parametrize(
    ("probes", "message"),
    [
        ("verbose", "Did you mean 'verbosity'"),
        ("tests.scripted.Polite", "must subclass evalcluster.plugins.Probe"),
        ([{"_target_": "identity", "groups": {"age": ["a child"]}}], "two authors or more"),
    ],
)
def test_a_mistaken_probe_is_named(workspace, probes, message):
    with pytest.raises(UsageError, match=message):
        workspace.sweep(probes=probes)
