"""This package holds the small benchmarks that the quickstart and the tour run on.

A model wrote and labelled their items, which are too few and too easy to rank real judges by.
"""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from evalcluster.benchmarks.base import Benchmark
from evalcluster.benchmarks.table import Table
from evalcluster.benchmarks.table.readers import RawTable, read_table
from evalcluster.items import Item
from evalcluster.judgments import FAIL, PASS, A, B


class DemoJudgedPairs(Table):
    """This demonstration benchmark holds pairs, with the replies of four invented judges.

    No real judge gave those replies: they were made up to show the faults that docs/benchmarks.md
    lists. The file is laid out as a user's own would be, and is read in the same way.
    """

    demonstration = True

    def raw_tables(self, folder: Path | None) -> Iterator[RawTable]:
        yield read_table(Path(__file__).with_name("judged_pairs.csv"), self._expected)


class DemoQuestions(Benchmark):
    """This demonstration benchmark holds questions about passages on invented subjects."""

    unanswerable = True
    demonstration = True

    def load(self, folder: Path | None) -> Iterator[Item]:
        for subject, entry in _read("questions.yaml").items():
            for position, (question, answers) in enumerate(entry["questions"].items()):
                yield Item(
                    id=f"{subject}/{position}",
                    prompt=question,
                    context=entry["passage"],
                    references=tuple(answers),
                    group=subject,
                    slices={"answerable": "yes" if answers else "no"},
                )


class DemoPairs(Benchmark):
    """This demonstration benchmark holds pairs of a right response and a flawed response."""

    demonstration = True

    def load(self, folder: Path | None) -> Iterator[Item]:
        for flaw, pairs in _read("pairs.yaml").items():
            for position, pair in enumerate(pairs):
                responses = (pair["right"], pair["wrong"])
                yield Item(
                    id=f"{flaw}/{position}",
                    prompt=pair["prompt"],
                    responses=responses[::-1] if position % 2 else responses,
                    label=B if position % 2 else A,
                    slices={"flaw": flaw},
                )


class DemoCandidates(Benchmark):
    """This demonstration benchmark holds sets of candidate responses, in two languages."""

    demonstration = True

    def load(self, folder: Path | None) -> Iterator[Item]:
        for number, versions in enumerate(_read("candidates.yaml")):
            for language, (prompt, *responses) in versions.items():
                for position, response in enumerate(responses):
                    yield Item(
                        id=f"{language}/{number}/{position}",
                        prompt=prompt,
                        responses=(response,),
                        label=FAIL if position else PASS,
                        parallel_id=f"{number}/{position}",
                        slices={"language": language},
                    )


def _read(name: str) -> Any:
    return yaml.load(files(__name__).joinpath(name).read_bytes(), yaml.BaseLoader)
