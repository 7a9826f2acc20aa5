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
        """Yield the nine pairs of a right and a wrong response to one prompt.

        A pair is hard when the wrong response has the more elaborate style.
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
