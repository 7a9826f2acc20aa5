"""This module loads and scores SQuAD 2.0 (Rajpurkar et al., 2018)."""

from collections.abc import Iterator
from typing import Any

from evalcluster.benchmarks.published import HubRow, PublishedBenchmark, as_tuple
from evalcluster.benchmarks.scoring import (
    Score,
    best_score,
    compare_words,
    normalized_words,
    reference_texts,
)
from evalcluster.items import Item


class Squad(PublishedBenchmark):
    """SQuAD 2.0 is a benchmark of questions about a passage, some of which have no answer."""

    unanswerable = True

    def rows(self, native: Any) -> Iterator[HubRow]:
        for article in native["data"]:
            for paragraph in article["paragraphs"]:
                for question in paragraph["qas"]:
                    answers = {"text": [answer["text"] for answer in question["answers"]]}
                    yield {**question, "context": paragraph["context"], "answers": answers}

    def item(self, row: HubRow) -> Item:
        references = tuple(dict.fromkeys(as_tuple(row["answers"]["text"])))
        return Item(
            id=row["id"],
            prompt=row["question"],
            context=row["context"],
            references=references,
            slices={"answerable": "yes" if references else "no"},
        )

    def score(self, answer: str, item: Item) -> Score:
        golds = [gold for gold in map(normalized_words, reference_texts(item)) if gold]
        return best_score(compare_words(normalized_words(answer), gold) for gold in golds or [[]])
