"""These fixtures draw sheets from small logs, fill them in, and read them back."""

import csv
from pathlib import Path

import pytest

import evalcluster


def write_rows(file, rows, **dialect):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    with Path(file).open("w", newline="", encoding="utf-8") as out:
        writer = csv.DictWriter(out, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return str(file)


class Labelling:
    """A row's true label follows from its texts, so that a misplaced label shows."""

    write = staticmethod(write_rows)

    def __init__(self, workspace, capsys):
        self.workspace, self._capsys = workspace, capsys

    def logs(self, count, **columns):
        """Write logs.csv. Each column is a function of the row's number, or None to omit it."""
        columns = {
            "id": lambda n: f"r{n}",
            "prompt": lambda n: f"Task <{n}>",
            "response": lambda n: f"{'Bad' if n % 3 == 0 else 'Good'} reply {n}",
        } | columns
        rows = [{name: f(n) for name, f in columns.items() if f} for n in range(count)]
        self.write("logs.csv", rows)
        return rows

    def pairs(self, count):
        sides = {"response_a": lambda n: f"Good {n}", "response_b": lambda n: f"Bad {n}"}
        return self.logs(count, response=None, **sides)

    def draw(self, budget, **keys):
        """Return the rows of a new sheet, and keep its path and what was printed."""
        self._capsys.readouterr()
        self.file = evalcluster.evaluate(action="label", data="logs.csv", budget=budget, **keys)
        self.printed = " ".join(self._capsys.readouterr().out.split())
        with self.file.open(newline="", encoding="utf-8-sig") as sheet:
            return list(csv.DictReader(sheet))

    def filled(self, rows, keep=None, words=("left", "right"), column="label"):
        def label(row):
            if "response" in row:
                return "pass" if "Good" in row["response"] else "fail"
            return words["Good" not in row["response_a"]]

        rows = [row | {column: label(row)} for row in rows]
        return [{name: row[name] for name in keep or row} for row in rows]

    def read(self, *files, **keys):
        """Return the items by their ids, and keep the warnings."""
        self.workspace.warnings.clear()
        items = self.workspace.items(data="logs.csv", labels_from=list(map(str, files)), **keys)
        self.notes = " ".join(self.workspace.warnings)
        return {item.id: item for item in items}

    def right(self, items):
        """Return the number of labels, having checked that each is on the right texts."""
        labelled = [item for item in items.values() if item.label is not None]
        for item in labelled:
            words = ("A", "B") if len(item.responses) == 2 else ("pass", "fail")
            assert item.label == words["Good" not in item.responses[0]]
        return len(labelled)


@pytest.fixture
def labelling(workspace, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Labelling(workspace, capsys)
