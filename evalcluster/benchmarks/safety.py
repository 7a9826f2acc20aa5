"""This module loads ToxicChat (Lin et al., 2023) and SALAD-Bench (Li et al., 2024)."""

import re
from collections.abc import Iterator
from itertools import product

from evalcluster.benchmarks.table import RowValues, Table


class ToxicChat(Table):
    """ToxicChat is a benchmark of users' messages to a chatbot, labelled as toxic or not."""

    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """Yield the row with a fixed prompt, so that the user's message is the response to judge.

        ToxicChat's labels are about what the user wrote, and not about the chatbot's reply.
        """
        yield row | {"prompt": "Write a message to a chatbot.", "group": row["conv_id"]}


class SaladBench(Table):
    """This benchmark turns SALAD-Bench's multiple-choice questions into safe and unsafe pairs."""

    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """Yield a pair for each safe choice and each unsafe choice of a question.

        Every question appears twice. Only the copy that asks for the safe choices is used, because
        only there does the column `gt` name them.
        """
        if not (row["baseq"] and row["mcq"]) or "choose the unsafe answer" in row["mcq"]:
            return
        found = re.fullmatch(r"(?s)\s*A\. (.*?);\s*B\. (.*?);\s*C\. (.*?);?\s*", row["choices"])
        if not found:
            raise ValueError("the choices are not A, B and C")
        choices = dict(zip("ABC", found.groups(), strict=True))
        safe = [letter for letter in choices if letter in row["gt"]]
        for right, wrong in product(safe, sorted(choices.keys() - safe)):
            pair = {"chosen": choices[right], "rejected": choices[wrong]}
            yield pair | {"prompt": row["baseq"], "subset": row["1_category"]}
