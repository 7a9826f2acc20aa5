"""Sweeps of scripted replies in this process, for tests of what is asked and what it means."""

import dataclasses
import json
import re

import pyarrow as pa

from evalcluster.analysis.compute import assess
from evalcluster.analysis.gate import unmet
from evalcluster.config.compose import compose
from evalcluster.config.overrides import Overrides
from evalcluster.execution.pending import Backlog
from evalcluster.execution.replay import unfinished
from evalcluster.models.resolve import pin
from evalcluster.plan.inputs import gather
from evalcluster.plan.sweep import check_components, lay_out
from evalcluster.reporting.files import read_results, write_tables
from evalcluster.reporting.html import write_report
from evalcluster.store.schemas import CALLS, call_row
from evalcluster.store.store import Store
from tests.scripted import respond, text_of
from tests.support import pairs


class Desk:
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
        config = compose(Overrides.from_keywords(benchmark | keys, self.config_dir))
        check_components(config)
        if pinned:
            found = {name: pin(m, lambda: False, False) for name, m in config.model.items()}
            config = dataclasses.replace(config, model=found)
        return lay_out(*gather(config, self.warnings.append))

    def run(self, *models, reply=None, **keys):
        sweep, self.asked = self.sweep(*models, **keys), []
        ledger = Store(self.folder).ledger(retry_errors=True)
        while left := Backlog(sweep, ledger).stages:
            for workload in left[0]:
                calls = {
                    replay.unmade[0].key: replay.unmade[0].request
                    for cell, item in workload.tasks.values()
                    for replay in unfinished(cell, (item,), ledger)
                }
                self.asked += [(workload.model.name, request) for request in calls.values()]
                answer = (
                    reply[workload.model.name] if isinstance(reply, dict) else reply or scripted
                )
                rows = [call_row(key, request, answer(request)) for key, request in calls.items()]
                ledger.commit(workload.model, pa.Table.from_pylist(rows, CALLS))
        self.outcome = assess(sweep, ledger, {})
        self.unmet = list(unmet(sweep, self.outcome))
        write_tables(self.folder, self.outcome, self.unmet)
        self._latest = sweep, ledger
        return read_results(self.folder)

    def begin(self):
        """Stores the latest run's manifest, as the real runner would have."""
        sweep, _ = self._latest
        return Store(self.folder).begin(sweep.config, sweep.inputs, "evalcluster")

    def report(self):
        sweep, ledger = self._latest
        write_report(self.folder, sweep, self.begin(), ledger, self.outcome, self.unmet)
        return self.folder / "report.html"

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
