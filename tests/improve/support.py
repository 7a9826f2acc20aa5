"""A served judge that is right only once its prompt has a hidden rule, and a writer for it."""

import csv
import io
import json
import re
from contextlib import redirect_stdout
from pathlib import Path

import evalcluster
from evalcluster.plan.split import use_of
from evalcluster.store.store import Store
from tests.server import completion

RULE = "Our house style bans the word basically."
#: A writer's text must stay text, whatever it holds.
AWKWARD = "{response} {nothing} ${oc.env:HOME} <script>alert(1)</script> \x1b[31m [bold]"


def styled_rows(count=90):
    """Every second response breaks the rule, and only its rater's note says so."""
    return [
        {
            "id": f"r{n}",
            "group": f"g{n}",
            "prompt": f"Task <{n}>",
            "response": f"It is {'basically' if n % 2 else 'literally'} fine, case <{n}>.",
            "label": "fail" if n % 2 else "pass",
            "notes": f"Seen in <{n}>. {RULE}" if n % 2 else "",
        }
        for n in range(count)
    ]


def numbers_for(use, count=90, seed=0):
    return {n for n in range(count) if use_of(f"g{n}", seed) == use}


def numbers_in(text):
    return set(map(int, re.findall(r"<(\d+)>", text)))


def text_of(request):
    return "\n".join(message["content"] for message in request["messages"])


def by_hidden_rule(body):
    """The writer knows no rule: it repeats whatever follows the first sentence of a note."""
    last = body["messages"][-1]["content"]
    if body["model"] == "author":
        learnt = re.search(r"A rater's note: [^.]*\. (.*)", last)
        text = f"{learnt[1]} {AWKWARD}" if learnt else "Be careful."
        return completion(f"<think><guidance>No.</guidance></think><guidance>{text}</guidance>")
    fails = RULE in last and "It is basically" in last
    return completion("[[FAIL]]" if fails else "[[PASS]]", read=len(text_of(body)) // 4)


def write_rows(file, rows):
    with Path(file).open("w", newline="", encoding="utf-8") as out:
        writer = csv.DictWriter(out, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return str(file)


class Improver:
    """This class runs `action=improve` in a folder, and keeps what it printed and requested."""

    def __init__(self, folder, tracking_uri, server):
        self.folder, self.server, self._uri = folder, server, tracking_uri
        self.output_dir = folder / "out"
        self.judge, self.writer = f"judge@{server.url}", f"author@{server.url}"

    def run(self, rows, action="improve", **keys):
        keys = {"output_dir": self.output_dir, "mlflow": {"uri": self._uri}} | keys
        if rows:
            keys["data"] = write_rows(self.folder / "rows.csv", rows)
        start, screen = len(self.server.requests), io.StringIO()
        try:
            with redirect_stdout(screen):
                return evalcluster.evaluate(action=action, **keys)
        finally:
            self.screen = screen.getvalue()
            self.printed = " ".join(self.screen.split())
            self.requests = self.server.requests[start:]

    @property
    def record(self):
        return Store(self.output_dir).runs()[-1].sweep.improvement

    def to(self, model):
        return [text_of(request) for request in self.requests if request["model"] == model]

    def distinct_requests(self):
        return {json.dumps([one["model"], one["messages"]]) for one in self.server.requests}
