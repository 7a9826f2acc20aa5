"""This module loads two benchmarks from KUDGE (Son et al., 2024), a Korean test of judges.

One is KUDGE Challenge, which has pairs of responses. The other has rated responses into which false
facts were inserted.
"""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.sections import Sectioned
from evalcluster.benchmarks.table import RowValues, Table
from evalcluster.benchmarks.table.headers import NumberedRow
from evalcluster.benchmarks.table.readers import RawTable
from evalcluster.items import Item

_LANGUAGES = {"English": "en", "Korean": "ko"}
_FILE_COLUMNS = {
    "instruction": "prompt",
    "chosen_response": "chosen",
    "rejected_response": "rejected",
}
# More than this share of questions must have the same numbers in both languages. Translation
# rewrites a few numbers, but unrelated questions almost never share all of theirs.
_MATCHING_SHARE = 0.8


class KudgeChallenge(Table):
    """KUDGE Challenge is a benchmark of pairs on easy and hard questions, in English and Korean."""

    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """Yield the row with standard column names, splitting its `subset` into two columns.

        A subset such as "Korean-Easy" becomes a language and a difficulty. Columns are renamed
        because the authors' own files name them differently from the copy on the Hugging Face Hub.
        The easy and the hard questions are loaded separately, but the Hub has both in one table, so
        a row is skipped unless it has the difficulty being loaded, which is `row["part"]`.
        """
        language, difficulty = row["subset"].split("-")
        if difficulty not in ("Easy", "Hard"):
            raise ValueError(f"the subset '{row['subset']}' is neither easy nor hard")
        if difficulty.lower() != row["part"]:
            # The Hub holds both parts in one table, so the other part's rows are skipped.
            return
        renamed = {_FILE_COLUMNS.get(name, name): value for name, value in row.items()}
        yield renamed | {"language": _LANGUAGES.get(language, language), "subset": difficulty}

    def load(self, folder: Path | None) -> Iterator[Item]:
        """Yield the items, giving an English question and its Korean version one `parallel_id`.

        That id marks items as versions of one another, but no column of the data links the two. So
        the nth English question is matched to the nth Korean one, provided that most questions
        matched in this way mention the same numbers, which confirms that both lists have one order.
        """
        items, twins = list(super().load(folder)), dict[str, str]()
        for subset in dict.fromkeys(item.slices["subset"] for item in items):
            english, korean = (
                [i for i in items if i.slices == {"subset": subset, "language": language}]
                for language in _LANGUAGES.values()
            )
            if not _same_order(english, korean):
                note(f"The {subset} questions cannot be matched between the two languages.")
                continue
            for n, pair in enumerate(zip(english, korean, strict=True)):
                twins |= {item.id: f"{subset}/{n}" for item in pair}
        for item in items:
            yield dataclasses.replace(item, parallel_id=twins.get(item.id, ""))


def _same_order(english: list[Item], korean: list[Item]) -> bool:
    numbers = [
        [set(re.findall(r"\d+", item.prompt)) for item in side] for side in (english, korean)
    ]
    same = [first == second for first, second in zip(*numbers, strict=False) if first]
    return len(english) == len(korean) and sum(same) > _MATCHING_SHARE * len(same)


class KudgeFalseRatings(Sectioned):
    """This benchmark holds KUDGE's responses with a planted false fact, and their intact
    originals."""

    def raw_tables(self, folder: Path | None) -> Iterator[RawTable]:
        """Yield one table of responses with a planted false fact, each followed by its original.

        The original is the same response before the fact was planted. KUDGE's file of ratings lacks
        the originals, so they are looked up in its file of pairs. A response whose original is not
        found there is still included.
        """
        tables = list(super().raw_tables(folder))
        rows = [row for table in tables for row in table.rows]
        intact = {
            values["response_with_false_info"]: values["original_response"]
            for _, values in rows
            if values["part"] == "intact"
        }
        found = []
        for number, values in (row for row in rows if row.values["part"] != "intact"):
            found.append(NumberedRow(number, values | {"parallel_id": number}))
            if values["response"] in intact:
                copy = {"intact": intact[values["response"]], "type": "none", "parallel_id": number}
                found.append(NumberedRow(number, values | copy))
        yield dataclasses.replace(tables[0], rows=found)

    def expand(self, row: RowValues) -> Iterator[RowValues]:
        for parts in super().expand(row):
            yield parts | {"response": str(row.get("intact", parts["response"])).strip()}
