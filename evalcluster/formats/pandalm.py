"""This module defines the format of PandaLM (Wang et al., 2023)."""

from collections.abc import Mapping

from evalcluster.formats.ballot import Ballot, Case, Verdict, score_labels
from evalcluster.formats.parsing import own_line_label
from evalcluster.formats.upstream import (
    PublishedJudgeFormat,
    RepositoryReader,
    UpstreamTemplates,
    find_assignments,
    rename_placeholders,
    string_constant,
    string_value,
)
from evalcluster.judgments import TIE, A, B

_PAIR = "### Response 1:\n{response_a}\n\n### Response 2:\n{response_b}"
_ONE = "### Response 1:\n{response}"
_CHOOSE = "Decide which response does the task better."
_RATE = "Decide how well the response does the task."
_REASON = "Reason step by step, and put on your last line"


def _layout(task: str, responses: str) -> str:
    return f"{task}\n\n### Instruction:\n{{prompt}}\n\n{responses}\n\n### Evaluation:\n"


class PandaLMFormat(PublishedJudgeFormat):
    """The PandaLM format asks for 1, 2 or Tie on the first line. PandaLM was not trained to
    rate."""

    repository = "WeOpenML/PandaLM/68238877d37171ffc5f8f55fbbbb711c058e6456"
    paraphrases = {  # noqa: RUF012
        "compare": _layout(f"{_CHOOSE} Your first line is 1, 2 or Tie.", _PAIR),
        "compare+reason": _layout(f"{_CHOOSE} {_REASON} just 1, 2 or Tie.", _PAIR),
        "rate": _layout(f"{_RATE} Your first line is a score from 1 to 10.", _ONE),
        "rate+reason": _layout(f"{_RATE} {_REASON} just a score from 1 to 10.", _ONE),
    }

    def extract_templates(self, read: RepositoryReader) -> UpstreamTemplates:
        source = read("pandalm/utils/pandalm_inference.py")
        with_input, without = (
            string_value(node).replace("{rsp}", string_constant(source, "rsp"))
            for node in find_assignments(source, "input_sequence")[:2]
        )
        names = {"instruction": "prompt", "resp1": "response_a", "resp2": "response_b"}
        return {
            "compare": rename_placeholders(without, **names),
            "compare+context": rename_placeholders(with_input, input="context", **names),
        }

    def compare(self, case: Case) -> Ballot:
        return self.fill_template("compare", case, _ballot({"1": A, "2": B, "Tie": TIE}))

    def rate(self, case: Case) -> Ballot:
        return self.fill_template("rate", case, _ballot(score_labels(1, 10)))


def _ballot(labels: Mapping[str, Verdict]) -> Ballot:
    return Ballot(
        prompt="", labels=labels, lead="", close="", find=own_line_label, raw=True, first_line=True
    )
