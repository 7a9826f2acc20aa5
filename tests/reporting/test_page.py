"""These tests open report.html in a real browser."""

import shutil
from itertools import pairwise

import pytest
from playwright.sync_api import sync_playwright

from evalcluster.plugins import Reply
from tests.many_judges import run_many_judges
from tests.support import graded, pairs, require, sums
from tests.workspace import scripted

TRAP = '</script><script>document.title = "ran"</script><img src="http://127.0.0.1:9/x"> $x^2$ 한글'


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium"), "chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser):
    """Yield a function that opens a page, and check that no page loads or logs anything else."""
    page, requests, messages, urls = browser.new_page(), [], [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(error.message))

    def open_(path, width=1280):
        page.set_viewport_size({"width": width, "height": 900})
        urls.append(path.as_uri())
        page.goto(urls[-1])
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_
    page.close()
    assert (requests, messages) == (urls, [])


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


def test_the_filter_works_and_a_case_shows_the_prompt_as_sent(workspace, opened):
    workspace.run("ab", benchmark=pairs() | sums(), verdict="text")
    page = opened(workspace.report())
    assert page.inner_text("#found") == "20 of 20 cases"
    page.select_option("[name=benchmark]", "pairs")
    page.select_option("[name=judge]", "b")
    page.select_option("[name=kind]", "Mistake")
    assert page.locator(".case").count() == 3
    page.fill("[name=text]", "TASK <4>")
    page.click(".case summary")
    summary = "The verdict is the first response. The label is the second response."
    assert summary in page.inner_text(".case")
    prompt, reply = page.locator(".case pre").all_inner_texts()
    assert prompt.removeprefix("[user]\n") in workspace.prompts()
    assert "Response A:\npoor" in prompt
    assert reply == "I say [[A]]"


def test_users_text_stays_text_wherever_it_appears(workspace, opened):
    rows = [
        {"id": f"{TRAP}{n}", "prompt": f"q{n}", "response_a": TRAP, "response_b": "b", "label": "B"}
        | {"subset": f"<i>$한{n % 2}$", "<b>j</b>": f"{TRAP} [[A]]"}
        for n in range(4)
    ]
    workspace.run((), data=workspace.table(rows), recorded="<b>j</b>", name=TRAP)
    page = opened(workspace.report())
    page.click(".case summary")
    assert TRAP in page.inner_text(".case")
    assert page.title().startswith(TRAP)
    assert {"<b>j</b>", "<i>$한0$"} <= set(page.locator("svg text").all_text_contents())
    assert (page.locator("script").count(), page.locator("img, i").count()) == (2, 0)


def test_a_run_with_no_labels_or_a_failed_judge_still_has_a_report(workspace, opened):
    rows = [{"prompt": f"<{n}>", "response_a": "good", "response_b": "bad"} for n in range(8)]
    replies = {"judge": scripted, "broken": lambda request: Reply(status="error", error="Gone.")}
    workspace.run(list(replies), data=workspace.table(rows), reply=replies)
    text = opened(workspace.report()).inner_text("#b1")
    assert "No judge can be ranked." in text
    assert "broken failed, and is left out. Every row failed. Gone." in text


@pytest.mark.long
def test_thirty_judges_on_twenty_benchmarks_stay_legible_and_small(workspace, opened):
    run_many_judges(workspace, judges=30, benchmarks=20, size=4, words=1500)
    report = workspace.report()
    assert report.stat().st_size < 10_000_000
    page = opened(report, width=390)
    assert page.locator("#filter [name=judge] option").count() == 31
    boxes = page.evaluate("""() => [...document.querySelectorAll("#b1 figure:first-child text")]
        .filter((text) => /_\\d+b$/.test(text.textContent))
        .map((text) => text.getBoundingClientRect().toJSON())""")
    assert len(boxes) == 30
    assert all(box["height"] >= 10 and box["left"] >= 0 for box in boxes)
    assert all(above["bottom"] <= below["top"] for above, below in pairwise(boxes))
