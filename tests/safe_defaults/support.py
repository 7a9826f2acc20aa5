"""These helpers write small files of labels, and script a served judge for them."""

import re
from pathlib import Path

import pandas as pd

from tests.server import completion, refusal

TOO_LONG = refusal(400, "This model's maximum context length is 8 tokens.")


def write(name, rows):
    pd.DataFrame(rows).to_csv(name, index=False)
    return f"data={name}"


def checks(count, name="labels.csv"):
    """Write rows that pass if their number is odd."""
    rows = (
        {"prompt": f"Task <{n}>", "response": f"Reply {n}", "label": "pass" if n % 2 else "fail"}
        for n in range(count)
    )
    return write(name, rows)


def number_in(body):
    return int(re.search(r"<(\d+)>", body["messages"][-1]["content"])[1])


def verdict(body, right=True, **fields):
    return completion("[[PASS]]" if number_in(body) % 2 == right else "[[FAIL]]", **fields)


def recorded(name="labels.csv", wrong=0, **columns):
    """Write ten rows that pass, of which the recorded judge `own` fails the first `wrong`."""
    Path(name).parent.mkdir(exist_ok=True)
    rows = (
        {"prompt": f"Task {n}", "response": "Reply", "label": "pass"}
        | {"own": "fail" if n < wrong else "pass", **columns}
        for n in range(10)
    )
    return write(name, rows)


def contents(folder="."):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}
