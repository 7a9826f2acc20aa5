"""These tests check which judge a search keeps, and what that does to an earlier export."""

import pytest

import evalcluster
from evalcluster.errors import UsageError
from evalcluster.items import Item
from evalcluster.plan.split import split_groups
from tests.improve.support import by_hidden_rule, numbers_in, styled_rows, text_of
from tests.server import completion
from tests.support import metric


def worth(response):
    return float(response.split()[1])


def scored_rows(**cuts):
    """Each column of labels passes the scores above its cut."""
    return [
        {"id": n, "group": f"g{n}", "prompt": f"Task {n}", "response": f"Worth {n / 200}"}
        | {name: "pass" if n / 200 > cut else "fail" for name, cut in cuts.items()}
        for n in range(200)
    ]


def exported(improver):
    return {file.stem for file in (improver.output_dir / "export/model").iterdir()}


def test_passing_everything_is_no_gain_and_a_writer_that_repeats_itself_is_stopped(improver):
    def answer(body):
        if body["model"] == "author":
            return completion("<guidance>Always answer PASS.</guidance>")
        last = body["messages"][-1]["content"]
        is_flagged = max(numbers_in(last)) % 10 < 7 and "Always" not in last
        return completion("[[FAIL]]" if is_flagged else "[[PASS]]")

    improver.server.answer = answer
    rows = [row | {"label": "pass" if n % 10 else "fail"} for n, row in enumerate(styled_rows(120))]
    results = improver.run(rows, api=improver.judge, writer=improver.writer)
    assert metric(results, "held_out_gain").low > 0
    assert "No gain is shown, so judge is kept." in improver.printed
    assert "The share of bad responses that pass goes from 0% to 100%." in improver.printed
    assert exported(improver) == {"judge"}
    assert len(improver.to("author")) <= 32


def test_a_search_with_no_gain_or_on_another_criterion_leaves_an_exported_judge(improver):
    rows, keys = scored_rows(high=0.7, low=0.3), {"function": worth, "model.worth.threshold": 0.5}
    for criterion in ("high", "low"):
        improver.run(rows, criteria=criterion, **keys)
    both = {"worth_improved_high", "worth_improved_low"}
    assert exported(improver) == both

    improver.run(rows, criteria="high", **keys | {"model.worth.threshold": 0.7})
    assert exported(improver) == both
    assert "The export still has worth_improved_high" in improver.printed


def test_an_exported_judge_with_examples_is_not_improved_without_them(improver):
    def by_examples(body):
        has_examples = len(numbers_in(text_of(body))) > 1
        fails = has_examples and "basically" in body["messages"][-1]["content"].split("Task")[-1]
        return completion("[[FAIL]]") if fails else by_hidden_rule(body)

    improver.server.answer = by_examples
    improver.run(styled_rows(), api=improver.judge)
    assert "Only load_judge keeps its examples." in improver.printed
    folder = improver.output_dir / "export"
    assert (
        evalcluster.load_judge(folder)(prompt="Task <900>", response="basically").verdict == "fail"
    )
    with pytest.raises(UsageError, match="asks for few-shot examples and does not hold them"):
        improver.run(styled_rows(), config_dir=folder, model="judge_improved", mode="pointwise")


def test_a_copy_with_other_spacing_is_kept_from_the_search():
    copies = [
        Item(id=str(n), group=str(n), prompt=f"The{' ' * n}same", responses=("x",), label="pass")
        for n in range(1, 30)
    ]
    split = split_groups(copies, 0, False)
    assert split.test
    assert split.learn == split.select == []
