"""This package writes report.html, a single file that makes no network request."""

import base64
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from evalcluster.analysis.ranking import LowerRankedCell, growth_to_confirm
from evalcluster.analysis.results import CellResult
from evalcluster.calls import Status
from evalcluster.metrics.registry import METRIC_SPECS
from evalcluster.paths import OutputPath
from evalcluster.reporting.checks import (
    CHECK_WORDINGS,
    STATE_LABELS,
    describe_check,
    describe_remedy,
)
from evalcluster.reporting.comparisons import describe_gaps, describe_panel, describe_raters
from evalcluster.reporting.decisions import DecisionText
from evalcluster.reporting.decisions.rows import judge_rows, overview_rows, problem_summary
from evalcluster.reporting.drift import describe_earlier_run
from evalcluster.reporting.formatting import (
    DEMONSTRATION,
    INTERVALS_LEGEND,
    MAIN_METRICS,
    describe_items,
    for_sentence,
    for_table,
    rounded_count,
)
from evalcluster.reporting.html.changes import judge_changes
from evalcluster.reporting.html.examples import SCRIPTS, page_evidence
from evalcluster.reporting.html.figures import benchmark_figures
from evalcluster.reporting.html.figures.base import ReportFigure
from evalcluster.reporting.html.figures.judges import overview
from evalcluster.reporting.html.figures.systems import system_figures
from evalcluster.reporting.html.improvement import moved_rows
from evalcluster.reporting.html.view import BenchmarkReportView
from evalcluster.reporting.run_report import RunReport
from evalcluster.reporting.served import describe_served
from evalcluster.reporting.systems.standings import StandingsText
from evalcluster.reporting.warnings import UNPARSED_TREATMENTS, describe_warnings
from evalcluster.results import FIGURES_FOLDER, REPORT_FILE
from evalcluster.store.calls import CallStore
from evalcluster.store.files import write_text

# A page of this size can be mailed. The error examples get the room that the rest leaves.
_MOST_BYTES = 9_000_000
_LONGEST_STEM = 40
_STYLE_SHEETS = ("report.css", "decision.css", "evidence.css")
_INTERVAL = re.compile(r"\[-?[\d.]+, -?[\d.]+\]")


@dataclass(frozen=True, kw_only=True)
class _PageSection:
    """A page section holds everything that report.html shows about one benchmark."""

    view: BenchmarkReportView
    #: A benchmark's decisions open the first of its sections, and are left out of any other.
    decisions: Sequence[DecisionText]
    warnings: dict[CellResult, list[str]]
    #: These sentences describe the raters, the judges' gaps, and the judges as a panel.
    comparisons: list[str]
    figures: list[ReportFigure]
    systems: StandingsText | None
    system_figures: list[ReportFigure]


class ReportPage:
    """A report page draws a run's charts once, and can then be written with or without quotes."""

    def __init__(self, report: RunReport) -> None:
        self._report, self._views = report, _views(report)
        self._sections = [_page_section(view, self._views, report) for view in self._views]
        self._overview = (
            list(overview(self._views)) if report.summary or not report.criteria else []
        )
        script = "".join(map(_read, SCRIPTS))
        self._render = partial(
            _templates().get_template("report.html.j2").render,
            sweep=report.sweep,
            manifest=report.manifest,
            sections=self._sections,
            overview=self._overview,
            unmet=report.unmet,
            changes=list(judge_changes(report)),
            moved_rows=list(moved_rows(report)),
            served=list(describe_served(report)),
            report=report,
            style=Markup("".join(map(_read, _STYLE_SHEETS))),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def write(self, folder: OutputPath, call_store: CallStore) -> None:
        """Write report.html to `folder`, and save each of its charts there as an SVG file."""
        _write_figures(folder / FIGURES_FOLDER, self._overview, self._sections)
        room = _MOST_BYTES - len(self._render(quotes=True, examples={}).encode())
        examples = page_evidence(self._views, self._report, call_store, room)
        write_text(folder / REPORT_FILE, self._render(quotes=True, examples=examples))

    def without_quotes(self) -> str:
        """Return the page without the examples and the error messages, which quote the data."""
        return self._render(quotes=False)


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _views(report: RunReport) -> list[BenchmarkReportView]:
    sections = report.result.sections()
    benchmarks = [section.cells[0].cell.key.benchmark for section in sections]
    return [
        BenchmarkReportView(
            section,
            number,
            one_of_several=benchmarks.count(benchmark) > 1,
            decisions=[text for text in report.decisions if text.decision.benchmark == benchmark],
        )
        for number, (section, benchmark) in enumerate(zip(sections, benchmarks, strict=True), 1)
    ]


def _page_section(
    view: BenchmarkReportView, views: list[BenchmarkReportView], report: RunReport
) -> _PageSection:
    systems = next((x for x in report.systems if x.standings.judge in view.section.cells), None)
    names = {result: view.name(result) for result in view.finished}
    first = next(one for one in views if one.cell.key.benchmark == view.cell.key.benchmark)
    return _PageSection(
        view=view,
        decisions=view.decisions if view is first else (),
        warnings={
            one: list(describe_warnings(one.rows, one.cell.model, one.cell.has_default_oracle))
            for one in view.finished
        },
        comparisons=[*describe_raters(names), *describe_gaps(names), *describe_panel(view.section)],
        figures=benchmark_figures(view),
        systems=systems,
        system_figures=system_figures(systems) if systems else [],
    )


def _items_to_settle(runner_up: LowerRankedCell) -> str:
    """Return table text for how many more items would show that the highest judge beats another."""
    if runner_up.beaten:
        return "lost the race" if runner_up.lost_race else "settled"
    growth = runner_up.comparison and growth_to_confirm(runner_up.comparison)
    if not growth:
        return "too close"
    return f"{rounded_count((growth - 1) * runner_up.result.labelled_items):,}"


def _dim_intervals(text: str) -> Markup:
    """Return `text` as escaped HTML, with each interval such as "[60.5, 71.0]" in small type.

    This keeps the intervals from interrupting the sentence around them.
    """
    return Markup(_INTERVAL.sub(r'<small class="interval">\g<0></small>', str(escape(text))))


def _write_figures(
    folder: OutputPath, overview_figures: list[ReportFigure], sections: list[_PageSection]
) -> None:
    figures = {figure.name: figure for figure in overview_figures}
    for section in sections:
        stem = re.sub(r"\W+", "_", section.view.title)[:_LONGEST_STEM].strip("_")
        for figure in (*section.system_figures, *section.figures):
            figures[f"{section.view.number:02}-{stem}-{figure.name}"] = figure
    for earlier in folder.glob("*.svg"):
        earlier.unlink()
    for name, figure in figures.items():
        write_text(folder / f"{name}.svg", figure.chart.svg)


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__name__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.filters |= {
        "count": "{:,}".format,
        "describe_check": describe_check,
        "describe_items": describe_items,
        "dim_intervals": _dim_intervals,
        "for_sentence": for_sentence,
        "for_table": for_table,
        "problem_summary": problem_summary,
        "describe_remedy": describe_remedy,
    }
    templates.globals |= {
        "CHECK_WORDINGS": CHECK_WORDINGS,
        "INTERVALS_LEGEND": INTERVALS_LEGEND,
        "STATE_LABELS": STATE_LABELS,
        "DEMONSTRATION": DEMONSTRATION,
        "MAIN_METRICS": MAIN_METRICS,
        "METRIC_SPECS": METRIC_SPECS,
        "UNPARSED_TREATMENTS": UNPARSED_TREATMENTS,
        "Status": Status,
        "describe_earlier_run": describe_earlier_run,
        "items_to_settle": _items_to_settle,
        "judge_rows": judge_rows,
        "overview_rows": overview_rows,
    }
    return templates
