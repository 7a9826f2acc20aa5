"""This module loads MT-Bench's human judgments (Zheng et al., 2023)."""

from collections.abc import Iterator

from evalcluster.benchmarks.table import RowValues, Table
from evalcluster.judgments import TIE, A, B


class MTBench(Table):
    """This benchmark holds MT-Bench's human votes on which of two models answered better.

    Its conversations have two turns, and each row is one person's vote on one of the turns.
    """

    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """Yield the row as a labelled pair of responses if an expert voted, and otherwise nothing.

        Each row is one vote, by either an expert or an author of the MT-Bench paper. The authors'
        votes are skipped, because the authors themselves do not count those as human votes.
        """
        if not row["judge"].startswith("expert"):
            return
        # Raters saw a pair in either order, so every vote is put in the same order.
        a, b = sorted("ab", key=lambda side: str(row[f"model_{side}"]))
        winners = {f"model_{a}": A, f"model_{b}": B}
        messages = 2 * int(row["turn"])
        yield row | {
            "id": f"{row['question_id']}/{row['turn']}/{row[f'model_{a}']}/{row[f'model_{b}']}",
            "prompt": row["conversation_a"][0]["content"],
            "response_a": row[f"conversation_{a}"][:messages],
            "response_b": row[f"conversation_{b}"][:messages],
            "author_a": row[f"model_{a}"],
            "author_b": row[f"model_{b}"],
            "label": TIE if TIE in row["winner"] else winners.get(row["winner"], row["winner"]),
        }
