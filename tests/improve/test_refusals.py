"""These tests cover the split, and what `action=improve` refuses before it makes a call."""

import pytest

from evalcluster.actions.improve import checks
from evalcluster.errors import UsageError
from evalcluster.items import Item
from evalcluster.plan.split import split_groups
from tests.improve.support import numbers_for, styled_rows


def items(numbers):
    return [
        Item(id=str(n), group=f"g{n // 2}", prompt=f"Task {n}", responses=("",), label="pass")
        for n in numbers
    ]


def test_no_group_has_two_uses_and_more_labels_move_none():
    few, many = (split_groups(items(range(size)), 0, False).group_hashes("") for size in (80, 2000))
    assert all(set(few[use]) < set(many[use]) for use in few)
    assert sum(map(len, many.values())) == len(set().union(*many.values())) == 1000
    assert [len(hashes) for hashes in many.values()] == pytest.approx([300, 300, 400], abs=45)
    assert split_groups(items(range(2000)), 1, False).group_hashes("") != many


def test_a_copy_of_a_test_row_in_another_group_is_kept_from_the_search():
    copies = [Item(**vars(item) | {"prompt": "The same"}) for item in items(range(60))]
    split = split_groups(copies, 0, False)
    assert (split.learn, split.select, split.copies) == ([], [], 60 - len(split.test))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"recorded": "old"}, "takes one judge, and judge and old are named"),
        ({"benchmark": "demo_pairs"}, "one benchmark at a time"),
        ({"criteria": "first,second"}, "one criterion at a time, as in criteria=first"),
        ({"strategy": "direct,reason"}, "Name one strategy"),
        ({"probes": "padding"}, "probes cannot take effect"),
        ({"stop_early": True}, "stop_early cannot take effect"),
        ({"unlabelled": "winner"}, "unlabelled has no effect"),
        ({"notes": "notes"}, "notes= has no effect without writer="),
        ({"writer": "judge", "notes": "remarks"}, "no row to learn from has a note"),
        ({"writer": "smolm2_360m"}, "Did you mean 'smollm2_360m'"),
        ({"writer": "author@gpubox"}, "writer=author@gpubox can be read in two ways"),
        ({"action": "run", "writer": "judge"}, "writer= is for action=improve"),
        ({"search_calls": 10}, "search_calls is too low"),
        ({"limit": 10}, "too few to show any gain"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_key_that_cannot_work_is_refused_before_any_call(improver, keys, message):
    with pytest.raises(UsageError, match=message):
        improver.run(styled_rows(), api=improver.judge, **keys)
    assert improver.requests == []


def test_a_judge_with_no_prompt_takes_no_writer_and_needs_scores(improver):
    rows = [row | {"old": "pass"} for row in styled_rows()]
    with pytest.raises(UsageError, match="writer= has no effect, since old has no prompt"):
        improver.run(rows, recorded="old", writer=improver.writer)
    with pytest.raises(UsageError, match="There is nothing to try"):
        improver.run(rows, recorded="old")


def test_a_writer_needs_the_extra(improver, monkeypatch):
    monkeypatch.setattr(checks, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match="Install evalcluster's improve extra"):
        improver.run(styled_rows(), api=improver.judge, writer=improver.writer)


def test_the_smallest_gain_is_stated_before_any_call(improver):
    with pytest.raises(UsageError):
        improver.run(styled_rows(), api=improver.judge, search_calls=1)
    test = len(numbers_for("test"))
    assert f"No gain of less than about {600 / test:.0f} points could be shown." in improver.printed
    assert "The labels are too few to show any but a large gain" in improver.printed
