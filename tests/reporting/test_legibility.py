"""report.html on a phone, in dark mode and in print, and charts that do not mislead."""

import random
import re
import shutil
from html import unescape

import pytest
from playwright.sync_api import sync_playwright

from evalcluster.actions.foreign_files import check_replaceable
from evalcluster.reporting.formatting import JudgeDisplayName
from evalcluster.reporting.html.chart_text import fitted, width_of
from evalcluster.reporting.terminal.tables import estimates_table
from tests.support import metric, require
from tests.workspace import Workspace

LONG = "WWW_Meta_Llama_3_1_70B_Instruct_tuned_on_{}_support_tickets_v2_checkpoint_12000"
JUDGES = [
    "한국어_평가_모델_아주_긴_이름_버전_이십사",
    LONG.format("old"),
    LONG.format("new"),
    "심사",
]
SUBSETS = [
    "고객 상담 및 환불 요청에 관한 질문",
    "a long name of a slice about contracts",
    *"ABCDEF",
]

#: This script gives each piece of visible text, with its size on the screen and its contrast.
TEXTS = """() => {
  const rgba = (colour) => [...colour.match(/[\\d.]+/g).map(Number), 1].slice(0, 4);
  const over = (under, [r, g, b, a]) => [r, g, b].map((x, n) => a * x + (1 - a) * under[n]);
  const light = (rgb) => rgb.map((x) => x / 255)
    .map((x) => (x <= 0.04045 ? x / 12.92 : ((x + 0.055) / 1.055) ** 2.4))
    .reduce((sum, x, n) => sum + x * [0.2126, 0.7152, 0.0722][n], 0.05);
  const behind = (node) => node
    ? over(behind(node.parentElement), rgba(getComputedStyle(node).backgroundColor))
    : [255, 255, 255];
  const hasText = (node) => [...node.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
  return [...document.querySelectorAll("body :not(style, script)")]
    .filter((node) => hasText(node) && node.checkVisibility())
    .map((node) => {
      const style = getComputedStyle(node), box = node.getBoundingClientRect();
      const chart = node.closest("svg"), frame = chart?.getBoundingClientRect();
      const x = (box.left + box.right) / 2, y = (box.top + box.bottom) / 2;
      let paper = behind(node);
      for (const shape of chart?.querySelectorAll("g > path") ?? []) {
        const { fill, fillOpacity } = getComputedStyle(shape), b = shape.getBoundingClientRect();
        if (fill !== "none" && b.left < x && x < b.right && b.top < y && y < b.bottom)
          paper = over(paper, [...rgba(fill).slice(0, 3), +fillOpacity]);
      }
      const ratio = light(over(paper, rgba(chart ? style.fill : style.color))) / light(paper);
      const scale = chart ? chart.getScreenCTM().a : 1;
      return {
        text: node.textContent, chart: !!chart, light: ratio > 1,
        size: parseFloat(style.fontSize) * scale, contrast: Math.max(ratio, 1 / ratio),
        cut: !!chart && Math.max(frame.left - box.left, box.right - frame.right,
          frame.top - box.top, box.bottom - frame.bottom) > 1,
      };
    });
}"""


@pytest.fixture(scope="module")
def rated(tmp_path_factory):
    """Return a workspace in which judges with awkward names, from good to useless, gave ratings."""
    workspace, draw, rows = Workspace(tmp_path_factory.mktemp("rated")), random.Random(0), []
    for n in range(96):
        truth = draw.randint(1, 5)
        scores = (min(5, max(1, round(draw.gauss(truth, noise)))) for noise in (0.4, 0.9, 1.5, 30))
        row = {"prompt": f"질문 {n // 2}", "response": "답변 " * draw.randint(1, 9) + str(n)}
        row |= {"label": truth, "subset": SUBSETS[n // 2 % len(SUBSETS)]}
        rows.append(row | dict(zip(JUDGES, scores, strict=True)))
    workspace.results = workspace.run((), data=workspace.table(rows), recorded=JUDGES)
    workspace.report()
    return workspace


@pytest.fixture(scope="module")
def show(rated):
    """Yield a function that opens the report at a width, and in a medium and a colour scheme."""
    require(shutil.which("chromium"), "chromium is not on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def open_(width=375, media="screen", scheme="light"):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(media=media, color_scheme=scheme)
            page.goto((rated.folder / "report.html").as_uri())
            if media == "screen":
                page.evaluate("document.querySelectorAll('details').forEach((d) => d.open = true)")
            return page

        yield open_


def chart_texts(workspace, name):
    [file] = (workspace.folder / "report_figures").glob(f"*-{name}.svg")
    return [unescape(text) for text in re.findall(r">([^<]+)</text>", file.read_text())]


def test_a_phone_shows_the_page_whole_and_the_charts_text_uncut_and_large_enough(show):
    page = show()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    in_charts = [text for text in page.evaluate(TEXTS) if text["chart"]]
    assert len(in_charts) > 50
    assert [text for text in in_charts if text["cut"] or text["size"] < 10] == []


def test_long_names_leave_room_for_a_tables_first_figure_on_a_phone(show):
    boxes = show().evaluate("""() => [...document.querySelectorAll(".scroll td:nth-child(2)")]
        .map((cell) => cell.getBoundingClientRect().right)""")
    assert max(boxes) <= 375


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_stands_out_from_what_is_behind_it(show, scheme):
    texts = show(scheme=scheme).evaluate(TEXTS)
    assert [text for text in texts if text["contrast"] < 4.5] == []
    assert {text["light"] for text in texts if text["chart"]} == {scheme == "dark"}


def test_print_is_dark_on_light_and_shows_closed_tables_whole(show):
    page = show(width=688, media="print", scheme="dark")  # This is A4, less its margins.
    assert not any(text["light"] for text in page.evaluate(TEXTS) if text["chart"])
    shown = page.evaluate("""() => [...document.querySelectorAll("details:not([open]) table")]
        .filter((table) => !table.closest("details details, .case, [hidden]"))
        .map((table) => table.checkVisibility())""")
    assert set(shown) == {True}
    clipped = page.evaluate("""() => [...document.querySelectorAll("html, .scroll, pre")]
        .filter((node) => node.scrollWidth > node.clientWidth + 1).length""")
    assert clipped == 0


def test_a_saved_chart_needs_no_style_sheet_and_may_be_replaced(rated):
    files = list((rated.folder / "report_figures").glob("*.svg"))
    check_replaceable(files)
    for svg in (file.read_text() for file in files):
        assert "var(" not in svg
        assert "fill: #ffffff" in svg


def test_a_correlation_is_not_multiplied_by_100(rated):
    value = metric(rated.results, "pearson", "subset=A", model=JUDGES[0]).value
    assert f"{value:.2f}" in chart_texts(rated, "slices")
    ticks = [text for text in chart_texts(rated, "ranking") if re.fullmatch(r"\d\.\d+|\d\d", text)]
    assert 0.5 <= max(map(float, ticks)) <= 1
    best = rated.outcome.cells[0]
    table = estimates_table({best: JudgeDisplayName("judge", ())}, ["pearson"])
    assert str(next(table.columns[1].cells)).startswith(f"{best.headline.value:.2f}\n[0.")


def test_the_highest_judge_is_not_drawn_as_a_winner_if_a_simple_rule_beats_it(workspace):
    draw = random.Random(0)

    def row(n):
        label, other = draw.sample("AB", 2)
        verdicts = {"fair": label if n % 10 < 7 else other, "poor": label if n % 2 else other}
        responses = {f"response_{label.lower()}": "Long reply", f"response_{other.lower()}": "No"}
        return {"prompt": n, "label": label} | responses | verdicts

    workspace.run((), data=workspace.table(map(row, range(200))), recorded=["fair", "poor"])
    workspace.report()
    texts = chart_texts(workspace, "ranking")
    assert "not shown to beat the simple rule" in texts
    assert any(text.startswith("simple rule:") and "longer" in text for text in texts)
    assert not any("highest" in text for text in texts)


@pytest.mark.parametrize("most_lines", [1, 3])
def test_names_fit_their_room_and_stay_distinct(most_lines):
    names = [*JUDGES, "W" * 200, "", "a\nstrategy=reason"]
    labels = fitted(names, 120, most_lines)
    assert len(set(labels)) == len(names)
    assert max(map(width_of, labels)) <= 120
    assert labels[4].count("\n") < most_lines
