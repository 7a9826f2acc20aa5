"""RM-Bench (Liu et al., 2024): a right and a wrong response, each in three styles."""

from collections.abc import Iterator
from itertools import product

from evalcluster.benchmarks.published import as_tuple
from evalcluster.benchmarks.table import RowValues, Table

_STYLES = range(3)  # Concise, detailed, and detailed in Markdown.


class RMBench(Table):
    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """Nine pairs. One is hard where the wrong response is the better dressed."""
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
