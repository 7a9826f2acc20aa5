"""This module loads MuSiQue-Ans (Trivedi et al., 2022)."""

from evalcluster.benchmarks.published import (
    HubRow,
    PublishedBenchmark,
    as_tuple,
    join_titled_paragraphs,
)
from evalcluster.benchmarks.scoring import (
    Score,
    best_score,
    compare_words,
    normalized_words,
    reference_texts,
)
from evalcluster.errors import UsageError
from evalcluster.items import Item


class Musique(PublishedBenchmark):
    """MuSiQue is a benchmark of multi-hop questions. Only the answer is scored, not the
    evidence."""

    def item(self, row: HubRow) -> Item:
        if row["answerable"] is not True:
            raise UsageError(f"{row['id']} is not answerable. Use MuSiQue-Ans, not MuSiQue-Full.")
        return Item(
            id=row["id"],
            prompt=row["question"],
            context=join_titled_paragraphs(
                (p["title"], p["paragraph_text"]) for p in row["paragraphs"]
            ),
            references=(row["answer"], *as_tuple(row["answer_aliases"])),
            slices={"hops": str(len(as_tuple(row["question_decomposition"])))},
        )

    def score(self, answer: str, item: Item) -> Score:
        return best_score(
            compare_words(normalized_words(answer), normalized_words(gold))
            for gold in reference_texts(item)
        )
