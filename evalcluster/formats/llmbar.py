"""This module defines the format of LLMBar's evaluators (Zeng et al., 2024)."""

import re

from evalcluster.formats.ballot import Ballot, Case, score_labels
from evalcluster.formats.parsing import Mark, last_match, mask_matches, own_line_label
from evalcluster.formats.upstream import (
    PublishedJudgeFormat,
    RepositoryReader,
    UpstreamTemplates,
    rename_placeholders,
)
from evalcluster.judgments import A, B

_BETTER = re.compile(
    r"(?<!nor )Output \(([ab])\) {1,3}is better(?! in terms of| if )", re.IGNORECASE
)
_ONLY = re.compile(r"^ {0,9}Output \(([ab])\)[ .]{0,9}$", re.IGNORECASE | re.MULTILINE)
_ECHO = re.compile(r'Output \(a\) is better\.?"? or "?(?:Therefore, )?Output \(b\) is better')

_PAIR = (
    "# Instruction:\n{prompt}\n\n# Output (a):\n{response_a}\n\n# Output (b):\n{response_b}\n\n"
    "# Which output does just what the instruction asks? "
)
_ONE = (
    "# Instruction:\n{prompt}\n\n# Output:\n{response}\n\n"
    "# From 0 to 9, how closely does the output do what the instruction asks? "
)


class LLMBarFormat(PublishedJudgeFormat):
    """The LLMBar format asks for "Output (a)" or "Output (b)", or for a score from 0 to 9."""

    repository = "princeton-nlp/LLMBar/caa7bee794bfed74baed038b99229fa3f0c4c511"
    paraphrases = {  # noqa: RUF012
        "compare": _PAIR + 'Write only "Output (a)" or "Output (b)".',
        "compare+reason": _PAIR + 'Explain briefly, and end with "Output (a) is better." or '
        '"Output (b) is better."',
        "rate": _ONE + "Write only the score.",
        "rate+reason": _ONE + "Explain briefly, and put just the score on your last line.",
    }

    def extract_templates(self, read: RepositoryReader) -> UpstreamTemplates:
        pair = {"output_1": "response_a", "output_2": "response_b"}
        found = {}
        for name, (file, names) in {
            "compare": ("comparison/Vanilla", pair),
            "compare+reason": ("comparison/CoT", pair),
            "rate": ("rating/Rating", {"output": "response"}),
        }.items():
            chat = read(f"LLMEvaluator/evaluators/prompts/{file}.txt")
            system, user = re.findall(r"(?s)<\|im_start\|>\w+(.*?)<\|im_end\|>", chat)
            found[name] = rename_placeholders(user.strip(), input="prompt", **names)
            found[f"{name}.system"] = system.strip()
        return found

    def compare(self, case: Case) -> Ballot:
        ballot = Ballot(
            prompt="", labels={"a": A, "b": B}, lead="Output (", close=")", find=_output
        )
        return self.fill_template("compare", case, ballot)

    def rate(self, case: Case) -> Ballot:
        ballot = Ballot(
            prompt="", labels=score_labels(0, 9), lead="", close="", find=own_line_label
        )
        return self.fill_template("rate", case, ballot)


def _output(reply: str) -> Mark | None:
    marks = filter(
        None, (last_match(_BETTER, mask_matches(_ECHO, reply)), last_match(_ONLY, reply))
    )
    return max(marks, key=lambda mark: mark.position or 0, default=None)
