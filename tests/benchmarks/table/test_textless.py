"""A table with only labels and recorded outputs, and none of the judged texts."""

import pytest

from evalcluster.analysis.audit import audit_labels
from evalcluster.errors import UsageError
from evalcluster.reporting.audit import describe_audit
from tests.support import metric


def votes(size=40, **columns):
    usual = {"id": str, "label": lambda n: "AB"[n % 2], "j": lambda n: "AB"[n % 2 or n < 4]}
    return [{k: value(n) for k, value in (usual | columns).items() if value} for n in range(size)]


def items(workspace, rows, **keys):
    return workspace.items(data=workspace.table(rows), recorded="j", **keys)


@pytest.mark.parametrize(
    ("row", "keys", "responses"),
    [
        ({"label": "model_b", "j": "tie (bothbad)"}, {}, 2),
        ({"label": 2, "j": 2, "j_swapped": 1}, {}, 2),
        ({"label": 2, "j": 2, "author_a": "x", "author_b": "y"}, {}, 2),
        ({"label": "x", "j": "x"}, {"labels": {"A": "x", "B": "y"}}, 2),
        ({"label": 2, "j": 2}, {"shape": "pairs"}, 2),
        ({"label": 2, "j": 2}, {"shape": "ratings"}, 1),
        ({"label": 4, "j": 3}, {}, 1),
        ({"j": "pass"}, {}, 1),
        ({"label": 2, "j": 2, "author": "x"}, {}, 1),
    ],
)
def test_the_shape_is_inferred_from_what_is_there(workspace, row, keys, responses):
    [item] = items(workspace, [row], **keys)
    assert len(item.responses) == responses


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"label": 2, "j": 1}], "Add shape=pairs"),
        ([{"label": "A", "j": "A", "author": "x"}], "Add shape=pairs"),
        ([{"input": "q", "output": "a", "label": 4, "j": 4}], "columns.response=output"),
        ([{"response": "a", "label": 4, "j": 4}], "it lacks prompt"),
        ([{"rater": "x", "label": 4, "j": 4}], "columns.id=NAME"),
    ],
)
def test_a_doubtful_table_is_refused(workspace, rows, message):
    with pytest.raises(UsageError, match=message):
        items(workspace, rows)


def test_a_judge_that_reads_texts_is_refused(workspace):
    with pytest.raises(UsageError, match="Only recorded judges can do without the texts"):
        workspace.sweep(data=workspace.table(votes()), recorded="j")


def test_rows_are_independent_unless_they_share_a_prompt(workspace):
    assert len({item.group for item in items(workspace, votes())}) == 40
    assert len({item.group for item in items(workspace, votes(prompt=lambda n: n % 5))}) == 5


def test_a_raters_row_with_the_authors_reversed_is_turned_round(workspace):
    rows = [
        {"id": 1, "rater": "r", "author_a": "x", "author_b": "y", "label": "A", "j": "A"},
        {"id": 1, "rater": "s", "author_a": "y", "author_b": "x", "label": "B", "j": ""},
    ]
    [item] = items(workspace, rows)
    assert item.raters == {"r": "A", "s": "A"}


@pytest.mark.parametrize(
    "columns",
    [
        {},
        {"label": lambda n: ("pass", "fail")[n % 2], "j": lambda n: ("pass", "fail")[n % 3 == 0]},
        {"label": lambda n: n % 5 + 1, "j": lambda n: n % 4 + 1, "group": lambda n: n // 4},
    ],
)
def test_nothing_is_said_of_length_or_duplicates(workspace, columns):
    results = workspace.run((), data=workspace.table(votes(**columns)), recorded="j")
    assert not results.metrics.metric.str.contains("length|longer|short").any()
    assert results.judgments.length_a.isna().all()
    [check] = results.checks.query("check == 'length'").itertuples()
    assert (check.state, "does not have them" in check.detail) == ("not_measured", True)
    audit = " ".join(describe_audit(audit_labels(items(workspace, votes(**columns)), 0)))
    assert "repeated rows and lengths are not checked" in audit
    assert "Label and length" not in audit
    assert "not in the data" in workspace.report().read_text()


def test_drift_matches_rows_by_id(workspace):
    workspace.run((), data=workspace.table(votes()), recorded="j")
    later = workspace.table(votes()[:0:-1])
    results = workspace.run((), data=later, recorded="j", baseline=workspace.folder)
    assert results.changed_verdicts.empty
    assert "0 of 39 verdicts changed" in workspace.printed()


def test_arena_votes_need_no_labels_key(workspace, data_dir):
    lines = (data_dir / "arena_votes/votes.csv").read_text().splitlines()[:301]
    columns = {"label": "winner", "author_a": "model_a", "author_b": "model_b", "id": "num"}
    data = workspace.file("votes.csv", "\n".join(lines))
    results = workspace.run((), data=data, recorded="gpt4", columns=columns)
    rows = [line.replace(" (bothbad)", "").split(",") for line in lines[1:]]
    assert metric(results, "accuracy").value == pytest.approx(sum(r[3] == r[4] for r in rows) / 300)
