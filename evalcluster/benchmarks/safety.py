"""ToxicChat (Lin et al., 2023) and SALAD-Bench (Li et al., 2024)."""

import re
from collections.abc import Iterator
from itertools import product

from evalcluster.benchmarks.table import RowValues, Table


class ToxicChat(Table):
    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """Its labels are about what the user wrote, so that is what the judge sees."""
        yield row | {"prompt": "Write a message to a chatbot.", "group": row["conv_id"]}


class SaladBench(Table):
    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """Each safe choice against each unsafe one. A question comes twice, and `gt` names the
        safe choices only where they are what it asks for."""
        if not (row["baseq"] and row["mcq"]) or "choose the unsafe answer" in row["mcq"]:
            return
        found = re.fullmatch(r"(?s)\s*A\. (.*?);\s*B\. (.*?);\s*C\. (.*?);?\s*", row["choices"])
        if not found:
            raise ValueError("its choices are not A, B and C")
        choices = dict(zip("ABC", found.groups(), strict=True))
        safe = [letter for letter in choices if letter in row["gt"]]
        for right, wrong in product(safe, sorted(choices.keys() - safe)):
            pair = {"chosen": choices[right], "rejected": choices[wrong]}
            yield pair | {"prompt": row["baseq"], "subset": row["1_category"]}
