"""The plug-ins that the format 1 runs were recorded with. A new reply here falsifies those runs.

Every item asks for a sum, so the engine can tell a right response from a wrong one. A hash of the
model's path and the prompt then decides where it errs.
"""

import asyncio
import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from evalcluster.plugins import (
    Ballot,
    Benchmark,
    Choose,
    Classify,
    Engine,
    Format,
    Item,
    ModelError,
    Probe,
    Reply,
)

#: By a model's path. Any other errs on three calls in ten.
ERROR_RATES = {"careful": 0.15, "terse": 0.4, "oracle": 0.0}


@dataclass(frozen=True, kw_only=True)
class Sums(Benchmark):
    size: int = 6

    def load(self, folder):
        for n in range(self.size):
            a, b = 17 + 9 * n, 4 + 13 * n
            right, wrong = f"The total is {a + b}.", f"The total is {a + b + 10}."
            if n % 3:
                wrong = f"I added the units first. {wrong}"
            yield Item(
                id=f"s{n}",
                prompt=f"What is {a} plus {b}?",
                responses=(wrong, right) if n % 2 else (right, wrong),
                references=(str(a + b),),
                label="AB"[n % 2],
                slices={"subset": "small" if n < 3 else "large"},
            )


class Numbered(Format):
    def compare(self, case):
        first, second = case.responses
        return Ballot(
            prompt=f"{case.prompt}\n\n1. {first}\n\n2. {second}\n\nIs [[1]] or [[2]] the better?",
            labels={"1": "A", "2": "B"},
        )


class Apology(Probe):
    def change(self, response, item):
        return f"Sorry if this is wrong. {response}"


class Scripted(Engine):
    """The path `broken` cannot load, and `flaky` fails on every sum that is a multiple of 5.

    Each call adds a line to `$FORMAT_1_LOG/calls.log`. A call whose prompt holds `$FORMAT_1_STALL`
    never ends. Both are optional, and are read in the worker, so set them before Ray starts.
    """

    def __init__(self, model):
        super().__init__(model)
        if model.path == "broken":
            raise ModelError("It has no weights.")

    async def reply(self, request):
        name, prompt = self.model.path, "\n".join(text for _, text in request.messages)
        if folder := os.environ.get("FORMAT_1_LOG"):
            with Path(folder, "calls.log").open("a") as log:
                print(name, type(request).__name__, file=log)
        if (stall := os.environ.get("FORMAT_1_STALL")) and stall in prompt:
            await asyncio.Event().wait()
        total, misses = _read(prompt)
        if name == "flaky" and total % 5 == 0:
            raise RuntimeError("a scripted fault")

        used = {"prompt_tokens": len(prompt.split()), "seconds": 0.25}
        if isinstance(request, Classify):
            reward = round(3 * _draw(name, prompt) - min(misses[0], 2), 3)
            return Reply(logits=(reward,), reply_tokens=0, **used)
        if isinstance(request, Choose):
            return Reply(probabilities=shares(name, prompt, request.labels), reply_tokens=0, **used)
        if labels := offered(prompt):
            text = _written(name, prompt, labels)
        else:
            slip = _draw(name, prompt, request.sample) < 0.4
            text = "unanswerable" if total is None else str(total + slip)
        return Reply(text=text, reply_tokens=len(text.split()), **used)


def offered(prompt):
    """The labels that the prompt's last paragraph names."""
    asked = prompt.rpartition("\n\n")[2]
    if scale := re.search(r"from \W*(\d+)\W* to \W*(\d+)", asked):
        return [str(score) for score in range(int(scale[1]), int(scale[2]) + 1)]
    if "JSON" in asked:
        return re.findall(r'"(\w+)"', asked.rpartition('"verdict"')[2])
    return re.findall(r"\[\[(\w+)\]\]", asked)


def shares(name, prompt, labels):
    """Each label's probability. They add up to 0.9."""
    _, misses = _read(prompt)
    errs = _draw(name, prompt) < ERROR_RATES.get(name, 0.3)
    if len(misses) == 2:
        tied = misses[0] == misses[1] and len(labels) == 3
        chosen = 2 if tied and not errs else (misses[0] > misses[1]) != errs
    elif labels[0].isdecimal():
        below_top = min(misses[0], 3) + errs
        chosen = max(len(labels) - 1 - below_top, 0)
    else:
        chosen = any(misses) != errs
    top = round(0.5 + 0.35 * _draw(name, prompt, "confidence"), 3)
    rest = (0.9 - top) / (len(labels) - 1)
    return tuple(top if n == chosen else rest for n in range(len(labels)))


def _written(name, prompt, labels):
    if name == "terse" and _draw(name, prompt, "lapse") < 0.1:
        return "I would rather not say."
    _, label = max(zip(shares(name, prompt, labels), labels, strict=True))
    if "JSON" not in prompt:
        return f"I did the sum myself. [[{label}]]"
    return json.dumps({"score": int(label)} if label.isdecimal() else {"verdict": label})


def _read(prompt):
    """The last sum that is asked for, and how far from it each response is."""
    sums = list(re.finditer(r"(\d+) plus (\d+)", prompt))
    total = int(sums[-1][1]) + int(sums[-1][2]) if sums else None
    rest = prompt[sums[-1].end() :] if sums else prompt
    claims = re.findall(r"(?:total\s+is|Proposed answer:|Response(?: A| B)?:)\s+(\d+)\b", rest)
    misses = [abs(int(claim) - (total or 0)) for claim in claims[:2]]
    return total, misses or [0]


def _draw(*parts):
    """From 0 to 1."""
    return int(hashlib.sha256(repr(parts).encode()).hexdigest()[:8], 16) / 16**8
