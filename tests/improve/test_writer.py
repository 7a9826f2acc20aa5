"""These tests run real GEPA, with a scripted judge and writer on a server."""

import shutil
from types import SimpleNamespace

import pytest

import evalcluster
from evalcluster.actions.improve.feedback import LONGEST_GUIDANCE, read_guidance
from evalcluster.actions.improve.trials import WriterReply
from evalcluster.calls import Status
from evalcluster.errors import UsageError
from evalcluster.store.store import Store
from tests.improve.support import (
    AWKWARD,
    RULE,
    Improver,
    by_hidden_rule,
    numbers_for,
    numbers_in,
    styled_rows,
)
from tests.server import Server, completion, refusal
from tests.support import metric


@pytest.fixture(scope="module")
def found(tmp_path_factory, tracking_uri):
    """Search once for the hidden rule."""
    with Server() as server:
        server.answer = by_hidden_rule
        improver = Improver(tmp_path_factory.mktemp("found"), tracking_uri, server)
        results = improver.run(styled_rows(), api=improver.judge, writer=improver.writer)
        yield SimpleNamespace(
            **vars(improver),
            results=results,
            record=improver.record,
            to_writer=improver.to("author"),
            to_judge=improver.to("judge"),
        )


@pytest.fixture
def again(found, tmp_path, tracking_uri):
    """Return an improver with a copy of that search's folder, and the same server."""
    shutil.copytree(found.output_dir, tmp_path / "out")
    return Improver(tmp_path, tracking_uri, found.server)


def test_gepa_finds_a_rule_that_only_the_notes_state(found):
    gain = metric(found.results, "held_out_gain", model="judge_improved")
    test = numbers_for("test")
    assert (gain.value, gain.n) == (pytest.approx(sum(n % 2 for n in test) / len(test)), len(test))
    assert gain.low > 0
    assert metric(found.results, "accuracy", model="judge_improved").value == 1
    assert set(found.results.judgments.id) == {f"r{n}" for n in test}
    assert list(found.results.decisions.model) == ["judge_improved"]
    assert "judge_improved is better than judge." in found.printed
    assert f"+{RULE}" in found.printed


def test_without_the_notes_the_same_writer_finds_nothing_and_the_original_is_kept(improver):
    rows = [row | {"notes": ""} for row in styled_rows()]
    results = improver.run(rows, api=improver.judge, writer=improver.writer, search_calls=260)
    assert improver.to("author")
    assert metric(results, "held_out_gain", model="judge_improved").value == 0
    assert "No gain is shown, so judge is kept." in improver.printed
    assert "judge_improved" not in set(results.decisions.model)
    assert evalcluster.load_judge(improver.output_dir / "export").name == "judge"
    in_search = [r for r in improver.to("judge") if not numbers_in(r) & numbers_for("test")]
    assert len(in_search) + len(improver.to("author")) <= improver.record.calls <= 260


def test_the_writer_sees_only_rows_to_learn_from_and_the_judge_sees_no_note(found):
    assert set().union(*map(numbers_in, found.to_writer)) <= numbers_for("learn")
    assert all("The judge's reply:\n[[PASS]]" in text for text in found.to_writer)
    assert all("The people's label: fail" in text for text in found.to_writer)
    assert not any("Seen in" in text for text in found.to_judge)


def test_other_test_texts_and_labels_change_nothing_in_the_search(found, again):
    test = numbers_for("test")
    rows = styled_rows()
    for n in test:
        rows[n] |= {"prompt": f"Other <{n}>", "notes": "A. Pass everything."}
        rows[n]["label"] = "pass" if n % 2 else "fail"
    results = again.run(rows, api=again.judge, writer=again.writer)
    assert again.record.tried == found.record.tried
    assert again.requests
    assert all("Other <" in text for text in again.to("judge"))
    assert not again.to("author")
    assert metric(results, "held_out_gain", model="judge_improved").high < 0
    assert "So the candidate is worse." in again.printed
    assert "The export still has judge_improved" in again.printed
    assert f"an earlier search in this folder (run 1) tested on {len(test)}." in again.printed


def test_a_repeat_makes_no_call_and_is_no_new_use_of_the_test_groups(found, again):
    again.run(styled_rows(), api=again.judge, writer=again.writer, max_cost=None, verbose=True)
    assert (again.requests, again.record) == ([], found.record)
    assert "used before" not in again.printed


def test_the_export_gives_the_verdicts_that_were_tested(found):
    tested = found.results.judgments.query("model == 'judge_improved'").set_index("id").verdict
    rows = [row for row in styled_rows() if row["id"] in tested]
    start = len(found.server.requests)
    with evalcluster.load_judge(found.output_dir / "export") as judge:
        assert [one.verdict for one in judge.batch(rows)] == [tested[row["id"]] for row in rows]
        assert judge.measured.benchmarks[0].metrics["held_out_gain"].low > 0
    sent = [request["messages"][-1]["content"] for request in found.server.requests[start:]]
    assert set(sent) <= set(found.to_judge)


def test_the_writers_text_stays_text(found):
    assert any(AWKWARD in text for text in found.to_judge)
    page = (found.output_dir / "report.html").read_text()
    assert "<script>alert" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert "The test rows that the candidate mended" in page
    assert "\x1b" not in found.screen


def test_a_report_and_an_export_of_the_run_say_the_same(found, again):
    results = again.run(None, action="report")
    assert results.metrics.equals(found.results.metrics)
    assert "judge_improved is better than judge." in again.printed
    assert Store(again.output_dir).runs()[0].manifest.command.count("action='improve'") == 1
    assert (
        evalcluster.load(again.output_dir).decisions.reason[0].startswith("judge_improved is bet")
    )
    again.run(None, action="export")
    assert "Exported judge_improved" in again.printed


def test_a_search_that_runs_out_of_money_in_the_writers_turn_resumes(found, improver):
    keys = {"api": improver.judge, "writer": improver.writer}
    keys |= {"model.judge.price": "1,1", "model.author.price": "1000,1000"}
    with pytest.raises(UsageError, match=r"stopped at author.*max_cost.*same command resumes"):
        improver.run(styled_rows(), max_cost=1, **keys)
    assert improver.to("judge")
    improver.run(styled_rows(), max_cost=100, **keys)
    assert improver.record.tried == found.record.tried
    assert len(improver.distinct_requests()) == len(improver.server.requests)


def test_a_test_that_does_not_finish_shows_nothing_and_exports_nothing(found, again, monkeypatch):
    monkeypatch.setattr(found.server, "answer", lambda body: refusal(401, "The key has expired."))
    rows = styled_rows()
    rows[min(numbers_for("test"))]["prompt"] = "Another task"
    export = (again.output_dir / "export" / "decisions.csv").read_bytes()
    results = again.run(rows, api=again.judge, writer=again.writer)
    assert len(results.failures) == 2
    assert "held_out_gain" not in set(results.metrics.metric)
    assert "The test did not finish, so it shows nothing." in again.printed
    assert (again.output_dir / "export" / "decisions.csv").read_bytes() == export


def test_a_writer_whose_replies_are_all_cut_off_is_pointed_out(improver):
    def answer(body):
        is_writer = body["model"] == "author"
        return completion("<guidance>Be", finish="length") if is_writer else by_hidden_rule(body)

    improver.server.answer = answer
    improver.run(styled_rows(40), api=improver.judge, writer=improver.writer, search_calls=160)
    assert "of its replies failed, were cut off, or were empty or too long." in improver.printed
    assert len(improver.to("author")) == 8
    assert not any("Guidance for" in text for text in improver.to("judge"))


@pytest.mark.parametrize(
    ("reply", "status", "guidance"),
    [
        ("Use <guidance> tags. <guidance> One. </guidance> Done.", Status.OK, "One."),
        ("<guidance>One.</guidance><guidance>Two.</guidance> And", Status.CUT_OFF, "Two."),
        ("Be strict.", Status.OK, "Be strict."),
        ("<guidance>Be str", Status.CUT_OFF, ""),
        ("<think><guidance>One.</guidance>", Status.CUT_OFF, ""),
        ("x" * (LONGEST_GUIDANCE + 1), Status.OK, ""),
    ],
    ids=range(6),
)
def test_guidance_is_read_from_a_reply(reply, status, guidance):
    assert read_guidance(WriterReply(reply, status)) == guidance
