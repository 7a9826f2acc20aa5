"""report.html: one file, which asks nothing of the network."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from evalcluster.calls import Status
from evalcluster.privacy import redact
from evalcluster.reporting.checks import CheckState, TrustCheck, checks
from evalcluster.reporting.comparisons import gaps, together
from evalcluster.reporting.html.conclusion import answer, more_items
from evalcluster.reporting.html.examples import evidence
from evalcluster.reporting.html.figures import pictures_of
from evalcluster.reporting.html.figures.base import ReportFigure
from evalcluster.reporting.html.figures.judges import overview
from evalcluster.reporting.html.view import HEADLINES, BenchmarkView
from evalcluster.reporting.run_report import RunReport
from evalcluster.reporting.terminal import tables
from evalcluster.reporting.warnings import warnings
from evalcluster.results import FIGURES_FOLDER, REPORT_FILE
from evalcluster.store.calls import CallStore
from evalcluster.store.files import write_text
from evalcluster.store.records import SweepRecord

# Small enough to mail. The evidence gets what the rest leaves of it.
_MOST_BYTES = 9_000_000
_LONGEST_STEM = 40
_INTERVAL = re.compile(r"\[-?[\d.]+, -?[\d.]+\]")


def write_report(output_dir: Path, report: RunReport, call_store: CallStore) -> None:
    """With each of its pictures as a file too."""
    sweep, sections = report.sweep, report.result.sections()
    uses = Counter(section.cells[0].cell.key.benchmark for section in sections)
    views = [
        BenchmarkView(section, number, uses[section.cells[0].cell.key.benchmark] > 1)
        for number, section in enumerate(sections, 1)
    ]
    benchmarks, across = [_benchmark(view, sweep) for view in views], list(overview(views))
    _write_figures(output_dir / FIGURES_FOLDER, across, benchmarks)

    script = files(__name__).joinpath("report.js").read_text(encoding="utf-8")
    page = partial(
        _templates().get_template("report.html.j2").render,
        sweep=sweep,
        manifest=report.manifest,
        benchmarks=benchmarks,
        overview=across,
        unmet=report.unmet,
        report=report,
        style=Markup(files(__name__).joinpath("report.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    room = _MOST_BYTES - len(page(evidence={}).encode())
    text = page(evidence=evidence(views, report.items, call_store, room)._asdict())
    write_text(output_dir / REPORT_FILE, text)


def _benchmark(view: BenchmarkView, sweep: SweepRecord) -> dict[str, Any]:
    section, unparsed = view.section, sweep.analysis.unparsed
    checked = {outcome: checks(outcome, section) for outcome in view.finished}
    notes = {o: list(warnings(o.judgments, o.cell.model, unparsed)) for o in view.finished}
    named = {str(view.name(outcome)): outcome for outcome in view.finished}
    return {
        "view": view,
        "answer": answer(view, next(iter(checked.values()), [])),
        "checks": checked,
        "concerns": {outcome: _concerns(found) for outcome, found in checked.items()},
        "notes": notes,
        "further": [*gaps(named), *together(section.across)],
        "pictures": pictures_of(view),
    }


def _concerns(checked: Sequence[TrustCheck]) -> str:
    """In a few words, which must not pass a lack of data off as a clean record."""
    topics = {state: [c.topic for c in checked if c.state is state] for state in CheckState}
    if topics[CheckState.PROBLEM]:
        return ", ".join(topic[0].lower() + topic[1:] for topic in topics[CheckState.PROBLEM])
    counts = {
        "unclear": len(topics[CheckState.UNCLEAR]),
        "not measured": len(topics[CheckState.UNMEASURED]),
    }
    return "; ".join(["none found", *(f"{count} {how}" for how, count in counts.items() if count)])


def _prose(text: str) -> Markup:
    """With its intervals set back, so that the sentence can be read past them."""
    return Markup(_INTERVAL.sub(r'<small class="interval">\g<0></small>', str(escape(text))))


def _write_figures(
    folder: Path, across: list[ReportFigure], benchmarks: list[dict[str, Any]]
) -> None:
    figures = {picture.name: picture for picture in across}
    for benchmark in benchmarks:
        view = benchmark["view"]
        stem = re.sub(r"\W+", "_", view.title)[:_LONGEST_STEM].strip("_")
        figures |= {f"{view.number:02}-{stem}-{p.name}": p for p in benchmark["pictures"]}
    for earlier in folder.glob("*.svg"):
        earlier.unlink()
    for name, picture in figures.items():
        write_text(folder / f"{name}.svg", picture.chart.svg)


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__name__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.filters |= {"points": tables.points, "redact": redact, "count": "{:,}".format}
    templates.filters["prose"] = _prose
    templates.globals |= {"COLUMNS": tables.COLUMNS, "HEADLINES": HEADLINES, "Status": Status}
    templates.globals |= {"DEMONSTRATION": tables.DEMONSTRATION, "more_items": more_items}
    return templates
