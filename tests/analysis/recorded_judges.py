"""Files of labelled items, with the outputs of simulated judges whose skill is known."""

import numpy as np
import pandas as pd

KINDS = ("pairs", "pass_fail", "ratings")


class Data:
    """Each item has a quality, which its label gives away and which `length` may follow."""

    def __init__(self, kind="pairs", size=300, seed=0, length=0.0, set_size=1):
        self.kind, self.size, self.set_size = kind, size, set_size
        self.random = np.random.default_rng(seed)
        self.quality = self.random.normal(size=size)
        self.length = length * self.quality + self.random.normal(size=size)

    def output(self, values):
        if self.kind == "ratings":
            return values
        return np.where(values > 0, *(("A", "B") if self.kind == "pairs" else ("pass", "fail")))

    def judge(self, noise):
        """A noise of 0.3 is right nine times in ten, 1 three in four, and 50 is a coin."""
        return self.output(self.quality + self.random.normal(0, noise, self.size))

    def right_on(self, share):
        """Return verdicts that are right on exactly this share of the items."""
        right = self.random.permutation(self.size) < round(share * self.size)
        return self.output(np.where(right, self.quality, -self.quality))

    def frame(self, **columns):
        texts = ["x" * max(round(100 + 20 * extra), 1) for extra in self.length]
        responses = {"response": texts}
        if self.kind == "pairs":
            responses = {"response_a": texts, "response_b": "y" * 100}
        prompts = [f"q{n // self.set_size}" for n in range(self.size)]
        labels = {"label": self.output(self.quality)}
        return pd.DataFrame({"prompt": prompts, **responses, **labels, **columns})

    def run(self, workspace, judges, more=None, **keys):
        """Return the results for these judges' outputs. `more` holds any other columns."""
        file = workspace.folder / "labels.csv"
        self.frame(**judges, **(more or {})).to_csv(file, index=False)
        return workspace.run((), data=str(file), recorded=list(judges), **keys)


def swapped(verdicts):
    """Return what a judge with no position bias says when the responses are swapped."""
    return np.where(verdicts == "A", "B", "A")


def decision(results, purpose="judge"):
    [row] = results.decisions[results.decisions.purpose == purpose].itertuples()
    return row


def states(results, check):
    rows = results.checks[results.checks.check == check]
    return dict(zip(rows.model, rows.state, strict=True))


def detail(results, model, check):
    [text] = results.checks.query("model == @model and check == @check").detail
    return text
