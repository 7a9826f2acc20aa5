"""This module defines the format of MT-Bench's judge prompts (Zheng et al., 2023)."""

import json

from evalcluster.formats.ballot import Ballot, Case, score_labels
from evalcluster.formats.upstream import (
    PublishedJudgeFormat,
    RepositoryReader,
    UpstreamTemplates,
    rename_placeholders,
)
from evalcluster.judgments import TIE, A, B

RATING = (
    "[Question]\n{prompt}\n\n"
    "[The Start of Assistant's Answer]\n{response}\n[The End of Assistant's Answer]\n\n"
    "Say briefly what is good and bad in the answer. Then score it from [[1]] to [[10]]."
)


class MTBenchFormat(PublishedJudgeFormat):
    """The MT-Bench format asks for reasons, and then for a verdict label such as [[A]] or [[7]]."""

    always_reasons = True
    repository = "lm-sys/FastChat/0e6e7fdc78bf64aceea1508694ce4e6472810b8b"
    paraphrases = {  # noqa: RUF012
        "compare": "[User Question]\n{prompt}\n\n"
        "[The Start of Assistant A's Answer]\n{response_a}\n[The End of Assistant A's Answer]\n\n"
        "[The Start of Assistant B's Answer]\n{response_b}\n[The End of Assistant B's Answer]\n\n"
        "Compare the answers briefly, without regard to their order or length. Then name the "
        "better one with [[A]] or [[B]]. Reply [[C]] if neither is.",
        "rate": RATING,
    }

    def extract_templates(self, read: RepositoryReader) -> UpstreamTemplates:
        lines = read("fastchat/llm_judge/data/judge_prompts.jsonl").strip().split("\n")
        rows = {row["name"]: row for row in map(json.loads, lines)}
        pair = {"answer_a": "response_a", "answer_b": "response_b"}
        one, reference = {"answer": "response"}, {"ref_answer_1": "reference"}
        found = {}
        for name, (theirs, names) in {
            "compare": ("pair-v2", pair),
            "compare+reference": ("pair-math-v1", pair | reference),
            "rate": ("single-v1", one),
            "rate+reference": ("single-math-v1", one | reference),
        }.items():
            found[name] = rename_placeholders(
                rows[theirs]["prompt_template"], question="prompt", **names
            )
            found[f"{name}.system"] = rows[theirs]["system_prompt"]
        return found

    def compare(self, case: Case) -> Ballot:
        ballot = Ballot(prompt="", labels={"A": A, "B": B, "C": TIE}, writes=True)
        return self.fill_template("compare", case, ballot)

    def rate(self, case: Case) -> Ballot:
        return self.fill_template(
            "rate", case, Ballot(prompt="", labels=score_labels(1, 10), writes=True)
        )
