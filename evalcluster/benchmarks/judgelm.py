"""This module loads JudgeLM's validation set (Zhu et al., 2023)."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from evalcluster.benchmarks.table import RowValues, Table
from evalcluster.benchmarks.table.headers import NumberedRow
from evalcluster.benchmarks.table.readers import RawTable
from evalcluster.benchmarks.table.values import parse_number
from evalcluster.errors import UsageError
from evalcluster.judgments import TIE, A, B


class JudgeLM(Table):
    """This benchmark holds JudgeLM's pairs of responses, labelled by GPT-4's scores for them.

    The pairs are in one file. GPT-4's reviews, which hold the scores, are in another.
    """

    def raw_tables(self, folder: Path | None) -> Iterator[RawTable]:
        """Yield one table that joins the file of response pairs to the file of GPT-4's reviews.

        The nth review belongs to the nth pair, which is how JudgeLM's authors match them.
        """
        pairs, *others = super().raw_tables(folder)
        if [len(table.rows) for table in others] != [len(pairs.rows)]:
            raise UsageError("JudgeLM needs a file of pairs, and a file with as many reviews.")
        rows = []
        for (position, pair), (_, review) in zip(pairs.rows, others[0].rows, strict=True):
            if review.get("question_id", pair.get("question_id")) != pair.get("question_id"):
                raise UsageError(f"row {position} of {others[0].name} reviews another question.")
            rows.append(
                NumberedRow(position, pair | {"text": review["text"]} if "text" in review else pair)
            )
        yield dataclasses.replace(pairs, rows=rows)

    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """Yield the row labelled A, B or tie, according to which response GPT-4 scored higher.

        The two scores are on the first line of GPT-4's review, in the column `text`. A row whose
        review has no scores is dropped, as JudgeLM's authors drop it.
        """
        first_line = row["text"].partition("\n")[0].replace(",", " ")
        match list(map(parse_number, first_line.split(" "))):
            case [float(a), float(b)] if min(a, b) >= 0:
                yield row | {"label": TIE if a == b else A if a > b else B}
