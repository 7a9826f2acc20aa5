"""This module loads HotpotQA (Yang et al., 2018) in its distractor setting."""

from collections.abc import Iterator
from typing import Any

from evalcluster.benchmarks.published import HubRow, PublishedBenchmark, join_titled_paragraphs
from evalcluster.benchmarks.scoring import Score, compare_words, normalized_words, reference_texts
from evalcluster.items import Item

_ALL_OR_NOTHING = (["yes"], ["no"], ["noanswer"])


class HotpotQA(PublishedBenchmark):
    """HotpotQA is a benchmark of two-hop questions. Only the answer is scored, not the evidence."""

    answer_hint = "To a yes-or-no question, reply yes or no."

    def rows(self, native: Any) -> Iterator[HubRow]:
        for row in native:
            titles, sentences = zip(*row["context"], strict=True)
            yield {**row, "id": row["_id"], "context": {"title": titles, "sentences": sentences}}

    def item(self, row: HubRow) -> Item:
        context = row["context"]
        answer_type = "yes_no" if row["answer"] in ("yes", "no") else "span"
        return Item(
            id=row["id"],
            prompt=row["question"],
            context=join_titled_paragraphs(
                zip(context["title"], map("".join, context["sentences"]), strict=True)
            ),
            references=(row["answer"],),
            slices={"type": row["type"], "answer_type": answer_type},
        )

    def score(self, answer: str, item: Item) -> Score:
        given, gold = normalized_words(answer), normalized_words(reference_texts(item)[0])
        if given != gold and (given in _ALL_OR_NOTHING or gold in _ALL_OR_NOTHING):
            return Score(0.0, 0.0)
        # Unlike SQuAD's scorer, HotpotQA's gives an F1 of 0 when both sides are empty.
        return compare_words(given, gold) if given or gold else Score(1.0, 0.0)
