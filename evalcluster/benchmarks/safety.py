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
    """This benchmark holds pairs of a safe and an unsafe response, made from SALAD-Bench.

    The responses are the choices of SALAD-Bench's multiple-choice questions.
    """

    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """Yield a pair for every combination of a safe and an unsafe choice of one question.

        SALAD-Bench has each multiple-choice question twice: one row asks for the safe choices, and
        another for the unsafe ones. Only the former is used, because only there does the answer key
        (the column `gt`) list the safe choices.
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
