"""This module loads RewardBench 2 (Malik et al., 2025) and M-RewardBench (Gureja et al., 2024)."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from evalcluster.benchmarks.published import as_tuple
from evalcluster.benchmarks.table import RowValues, Table
from evalcluster.benchmarks.table.readers import RawTable
from evalcluster.benchmarks.table.sources import BenchmarkSourcePart
from evalcluster.config.typed import NameList
from evalcluster.judgments import FAIL, PASS

_M_REWARDBENCH_LANGUAGES = 23


class RewardBench2(Table):
    """RewardBench 2 is a benchmark of prompts that each have several right or wrong candidates."""

    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """Yield one pass/fail row for each candidate response to the row's prompt.

        In RewardBench 2's subset "Ties", prompts come in related pairs whose ids end in the same
        number. Two such prompts are not independent, so they are put in one group.
        """
        name, twins = f"{row['subset']}/{row['id']}", str(row["id"]).rpartition(":")[2]
        labelled = [(text, PASS) for text in as_tuple(row["chosen"])]
        labelled += [(text, FAIL) for text in as_tuple(row["rejected"])]
        for position, (response, label) in enumerate(labelled):
            yield {
                "id": f"{name}/{position}",
                "parallel_id": f"{row['subset']}/{twins}",
                "group": f"{row['subset']}/{twins}",
                "subset": row["subset"],
                "prompt": row["prompt"],
                "response": response,
                "label": label,
            }


@dataclass(frozen=True, kw_only=True)
class MRewardBench(Table):
    """M-RewardBench is a translation of RewardBench's pairs, with one file for each language."""

    path: str
    languages: NameList

    parts_key = "languages"

    @property
    def chosen_parts(self) -> tuple[str, ...]:
        if self.only or len(set(self.languages)) < _M_REWARDBENCH_LANGUAGES:
            return self.only or self.languages
        return ()

    def raw_tables(self, folder: Path | None) -> Iterator[RawTable]:
        parts = {
            code: BenchmarkSourcePart(
                hub={"path": self.path, "name": code, "split": "test"},
                files=(f"{code}/test-00000-of-00001.parquet",),
            )
            for code in self.languages
        }
        return Table.raw_tables(dataclasses.replace(self, parts=parts), folder)

    def expand(self, row: RowValues) -> Iterator[RowValues]:
        name = f"{row['source']}/{row['id']}"
        yield row | {"id": f"{row['part']}/{name}", "parallel_id": name}
