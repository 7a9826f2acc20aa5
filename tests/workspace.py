"""Sweeps of scripted replies in this process, for tests of what is asked and what it means."""

import dataclasses
import io
import json
import re

from evalcluster.actions.earlier_run import match_baseline, open_baseline
from evalcluster.actions.run import finish_run
from evalcluster.config.compose import compose
from evalcluster.config.overrides import ConfigOverrides
from evalcluster.execution.local import run_locally
from evalcluster.models.resolve import resolve_model
from evalcluster.plan.inputs import load_inputs
from evalcluster.plan.records import sweep_record
from evalcluster.plan.sweep import build_sweep, check_components
from evalcluster.plugins import Engine, EngineTraits, ModelError
from evalcluster.reporting.files import read_results
from evalcluster.reporting.html import ReportPage
from evalcluster.reporting.terminal.console import make_console
from evalcluster.reporting.terminal.decisions import print_decisions, print_drift, print_warnings
from evalcluster.reporting.terminal.summary import print_summary
from evalcluster.reporting.terminal.systems import print_systems
from evalcluster.store.store import Store
from tests.scripted import respond, text_of
from tests.support import pairs


class Workspace:
    def __init__(self, folder, config_dir=None):
        self.config_dir = config_dir
        self.folder = folder
        #: The latest run's calls, as the model's name and the request.
        self.asked = []
        self.warnings = []

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return str(self.folder / name)

    def table(self, rows):
        return self.file("table.jsonl", "\n".join(map(json.dumps, rows)))

    def sweep(self, models=("judge",), pinned=False, **keys):
        models = models if isinstance(models, dict) else {name: {} for name in models}
        keys = {"model": {n: {"path": n} | more for n, more in models.items()}} | keys
        keys = {key: value for key, value in keys.items() if value != {}}
        benchmark = {} if "data" in keys else {"benchmark": pairs()}
        config = compose(ConfigOverrides.from_keywords(benchmark | keys, self.config_dir))
        check_components(config)
        if pinned:
            found = {
                name: resolve_model(m, lambda: False, False) for name, m in config.model.items()
            }
            config = dataclasses.replace(config, model=found)
        return build_sweep(*load_inputs(config, self.warnings.append))

    def run(self, *models, reply=None, **keys):
        sweep, self.asked = self.sweep(*models, **keys), []
        call_store = Store(self.folder).call_store(retry_errors=True)
        assert run_locally(sweep, call_store, engine=self._engine(reply or scripted)) == {}
        store = Store(self.folder)
        config = dataclasses.asdict(sweep.config)
        with store.locked():
            record, baseline = sweep_record(sweep), open_baseline(sweep.config)
            run = store.begin_run(config, sweep.inputs, record, "evalcluster")
            if baseline:
                match_baseline(baseline, record.cells, sweep.inputs.items).keep_in(run)
        self.run_report = finish_run(run, sweep, store, call_store, {})
        self.outcome = self.run_report.result
        return read_results(self.folder, self.folder)

    def _engine(self, replies):
        """Return an engine that answers with a function, or with each model's own."""
        asked = self.asked

        class FunctionEngine(Engine):
            traits = EngineTraits(holds_model=False, uses_gpu=False)

            async def reply(self, request):
                name = self.model.name
                asked.append((name, request))
                try:
                    return (replies[name] if isinstance(replies, dict) else replies)(request)
                except Exception as error:  # A fault in a test must not pass for a failed call.
                    raise ModelError(repr(error)) from error

        return FunctionEngine

    def report(self):
        ReportPage(self.run_report).write(
            self.folder, Store(self.folder).call_store(retry_errors=False)
        )
        return self.folder / "report.html"

    def printed(self):
        """Return what the latest run prints with `verbose=true`, as one line."""
        console = make_console(text := io.StringIO())
        console.width = 500
        print_summary(console, self.run_report)
        print_warnings(console, self.run_report, verbose=True)
        print_drift(console, self.run_report)
        print_decisions(console, self.run_report)
        print_systems(console, self.run_report)
        return " ".join(text.getvalue().split())

    def items(self, **keys):
        """In the order of their ids."""
        [items] = self.sweep((), **keys).inputs.items.values()
        return sorted(items, key=lambda item: (len(item.id), item.id))

    def prompts(self):
        return [request.messages[-1].content for _, request in self.asked]


def scripted(request):
    prompt = text_of(request)
    reply = respond(int(re.search(r"<(\d+)>", prompt)[1]), prompt, request)
    return dataclasses.replace(reply, prompt_tokens=10, seconds=0.25)
