"""This module defines the format of Arena-Hard v0.1 (Li et al., 2024)."""

import yaml

from evalcluster.formats.ballot import Ballot, Case
from evalcluster.formats.mt_bench import RATING, MTBenchFormat
from evalcluster.formats.parsing import Mark, bracketed_label, whole_reply_label
from evalcluster.formats.upstream import RepositoryReader, UpstreamTemplates, rename_placeholders
from evalcluster.judgments import TIE, A, B

_LABELS = {"A>B": A, "A>>B": A, "A=B": TIE, "B>A": B, "B>>A": B}
# The reply budget is large because the judge first answers the prompt itself.
_REPLY_TOKENS = 4096


class ArenaHardFormat(MTBenchFormat):
    """The Arena-Hard format asks the judge for one of five verdict labels, such as [[A>>B]].

    The strength of a preference is ignored: [[A>>B]] (much better) and [[A>B]] both count as A.
    """

    repository = "lmarena/arena-hard-auto/7f1b7f5dd6ce53e1f8530220ceb452b7019a8056"
    paraphrases = {  # noqa: RUF012
        "compare": "<|User Prompt|>\n{prompt}\n\n"
        "<|The Start of Assistant A's Answer|>\n{response_a}\n"
        "<|The End of Assistant A's Answer|>\n\n"
        "<|The Start of Assistant B's Answer|>\n{response_b}\n"
        "<|The End of Assistant B's Answer|>\n\n"
        "Answer the prompt yourself, and hold both answers up to yours. Then end with one of "
        "[[A>>B]], [[A>B]], [[A=B]], [[B>A]] or [[B>>A]], where >> means much better.",
        "rate": RATING,
    }

    def extract_templates(self, read: RepositoryReader) -> UpstreamTemplates:
        config = yaml.safe_load(read("config/judge_config.yaml"))
        names = {"question_1": "prompt", "answer_1": "response_a", "answer_2": "response_b"}
        return {
            "compare": rename_placeholders(config["prompt_template"][0], **names),
            "compare.system": config["system_prompt"],
        }

    def compare(self, case: Case) -> Ballot:
        ballot = Ballot(prompt="", labels=_LABELS, find=_tag, writes=True, max_tokens=_REPLY_TOKENS)
        return self.fill_template("compare", case, ballot)


def _tag(reply: str) -> Mark | None:
    """Return the verdict label in a judge's reply, such as the `A>B` in `[[A>B]]`, or None.

    A reply that contains all five of Arena-Hard's labels gives None, because the judge is then
    repeating its instructions.
    """
    if all(f"[[{label}]]" in reply for label in _LABELS):
        return None
    return bracketed_label(reply) or whole_reply_label(reply)
