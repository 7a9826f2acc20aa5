"""PandaLM (Wang et al., 2023): 1, 2 or Tie on the first line. It was not trained to rate."""

from collections.abc import Mapping

from evalcluster.formats.ballot import Ballot, Case, Verdict, scores
from evalcluster.formats.parsing import on_its_own_line
from evalcluster.formats.upstream import (
    ReadFile,
    UpstreamFormat,
    Wordings,
    assigned,
    constant,
    renamed,
    text_of,
)
from evalcluster.judgments import TIE, A, B

_PAIR = "### Response 1:\n{response_a}\n\n### Response 2:\n{response_b}"
_ONE = "### Response 1:\n{response}"
_CHOOSE = "Decide which response does the task better."
_RATE = "Decide how well the response does the task."
_REASON = "Reason step by step, and put on your last line"


def _layout(task: str, responses: str) -> str:
    return f"{task}\n\n### Instruction:\n{{prompt}}\n\n{responses}\n\n### Evaluation:\n"


class PandaLM(UpstreamFormat):
    repository = "WeOpenML/PandaLM/68238877d37171ffc5f8f55fbbbb711c058e6456"
    paraphrases = {  # noqa: RUF012
        "compare": _layout(f"{_CHOOSE} Your first line is 1, 2 or Tie.", _PAIR),
        "compare+reason": _layout(f"{_CHOOSE} {_REASON} just 1, 2 or Tie.", _PAIR),
        "rate": _layout(f"{_RATE} Your first line is a score from 1 to 10.", _ONE),
        "rate+reason": _layout(f"{_RATE} {_REASON} just a score from 1 to 10.", _ONE),
    }

    def extract(self, read: ReadFile) -> Wordings:
        source = read("pandalm/utils/pandalm_inference.py")
        with_input, without = (
            text_of(node).replace("{rsp}", constant(source, "rsp"))
            for node in assigned(source, "input_sequence")[:2]
        )
        names = {"instruction": "prompt", "resp1": "response_a", "resp2": "response_b"}
        return {
            "compare": renamed(without, **names),
            "compare+context": renamed(with_input, input="context", **names),
        }

    def compare(self, case: Case) -> Ballot:
        return self.worded("compare", case, _ballot({"1": A, "2": B, "Tie": TIE}))

    def rate(self, case: Case) -> Ballot:
        return self.worded("rate", case, _ballot(scores(1, 10)))


def _ballot(labels: Mapping[str, Verdict]) -> Ballot:
    return Ballot(
        prompt="", labels=labels, lead="", close="", find=on_its_own_line, raw=True, first_line=True
    )
