"""This module loads RM-Bench (Liu et al., 2024)."""

from collections.abc import Iterator
from itertools import product

from evalcluster.benchmarks.published import as_tuple
from evalcluster.benchmarks.table import RowValues, Table

# The three styles are concise, detailed, and detailed in Markdown.
_STYLES = range(3)


class RMBench(Table):
    """RM-Bench gives each prompt a right and a wrong response, each written in three styles."""

    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """Yield the nine pairings of a prompt's three right and three wrong responses.

        Each set of three has the same styles: concise, detailed, and detailed in Markdown. A pair's
        difficulty is "hard" if the wrong response has the more elaborate style, "easy" if the right
        one has, and otherwise "normal".
        """
        domain, chosen, rejected = row["part"], as_tuple(row["chosen"]), as_tuple(row["rejected"])
        for right, wrong in product(_STYLES, _STYLES):
            yield {
                "id": f"{domain}/{row['id']}/{right}{wrong}",
                "parallel_id": f"{domain}/{row['id']}",
                "domain": domain.partition("-")[0],
                "difficulty": "normal" if right == wrong else "hard" if right < wrong else "easy",
                "prompt": row["prompt"],
                "chosen": chosen[right],
                "rejected": rejected[wrong],
            }
