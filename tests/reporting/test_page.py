"""These tests open report.html in a real browser."""

from itertools import pairwise

import pytest

from evalcluster.plugins import Reply
from tests.many_judges import run_many_judges
from tests.support import graded, pairs, sums
from tests.workspace import scripted

TRAP = '</script><script>document.title = "ran"</script><img src="http://127.0.0.1:9/x"> $x^2$ 한글'


def titles(page, section):
    return page.locator(f"{section} figure h3").all_inner_texts()


def test_each_figure_is_drawn_where_there_is_data_for_it(workspace, opened):
    models = {"judge": {"price": 2}, "reward": {"kind": "reward", "price": 1}}
    studies = [{"benchmark": "pairs", "mode": "pairwise,pointwise", "probes": "verbosity"}]
    workspace.run(models, benchmark=sums() | graded() | pairs(), studies=studies)
    page = opened(workspace.report(), width=360)
    assert titles(page, "#b1") == ["Ranking", "Answering against judging", "Calibration"]
    assert titles(page, "#b2") == ["Ranking", "Best of N", "Quality against cost"]
    assert titles(page, "#b3") == [
        *("Ranking", "By slice", "What else moves a judge", "Comparing against scoring"),
        *("Calibration", "Quality against cost"),
    ]
    for chart in page.locator("figure svg").all():
        assert chart.bounding_box()["height"] > 50
        assert chart.locator("text").count() > 2
    assert len(list((workspace.folder / "report_figures").glob("*.svg"))) == 12


def test_users_text_stays_text_wherever_it_appears(workspace, opened):
    rows = [
        {"id": f"{TRAP}{n}", "prompt": f"q{n}", "response_a": TRAP, "response_b": "b"}
        | {"label": "AB"[n // 2], "subset": f"<i>$한{n % 2}$", "<b>j</b>": f"{TRAP} [[A]]"}
        for n in range(4)
    ]
    workspace.run((), data=workspace.table(rows), recorded="<b>j</b>", name=TRAP)
    page = opened(workspace.report())
    assert page.title().startswith(TRAP)
    assert {"<b>j</b>", "<i>$한0$"} <= set(page.locator("svg text").all_text_contents())
    assert (page.locator("script").count(), page.locator("img, i").count()) == (2, 0)


def test_a_run_with_no_labels_or_a_failed_judge_still_has_a_report(workspace, opened):
    rows = [{"prompt": f"<{n}>", "response_a": "good", "response_b": "bad"} for n in range(8)]
    replies = {"judge": scripted, "broken": lambda request: Reply(status="error", error="Gone.")}
    workspace.run(list(replies), data=workspace.table(rows), reply=replies)
    text = opened(workspace.report()).inner_text("#b1")
    assert "No row has a label to compare with." in text
    assert "broken failed, and is left out. Every row failed. Gone." in text


@pytest.mark.long
def test_thirty_judges_on_twenty_benchmarks_stay_legible_and_small(workspace, opened):
    run_many_judges(workspace, judges=30, benchmarks=20, size=4, words=1500)
    report = workspace.report()
    assert report.stat().st_size < 9_000_000
    page = opened(report, width=390)
    assert page.locator("#evidence [name=judge] option").count() == 30
    boxes = page.evaluate("""() => [...document.querySelectorAll("#b1 figure:first-child text")]
        .filter((text) => /_\\d+b$/.test(text.textContent))
        .map((text) => text.getBoundingClientRect().toJSON())""")
    assert len(boxes) == 30
    assert all(box["height"] >= 10 and box["left"] >= 0 for box in boxes)
    assert all(above["bottom"] <= below["top"] for above, below in pairwise(boxes))
