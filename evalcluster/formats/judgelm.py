"""This module defines the format of JudgeLM (Zhu et al., 2023), which scores both responses.

The GPT-4 reviews that were used to evaluate the Vicuna model have the same format.
"""

import ast
import re
from typing import Any

from evalcluster.formats.ballot import Ballot, Case, score_labels
from evalcluster.formats.parsing import NUMBER, Mark, last_match, narrowed, own_line_label
from evalcluster.formats.upstream import (
    PublishedJudgeFormat,
    RepositoryReader,
    UpstreamTemplates,
    find_assignments,
    rename_placeholders,
    string_value,
)
from evalcluster.judgments import TIE, A, B

# No single token is the verdict, so these labels serve only as the replies in few-shot examples.
_WINS, _LOSES, _TIES = "9 4", "4 9", "7 7"
_OPENING: dict[str, Any] = {"lead": " ", "close": "", "raw": True, "first_line": True}
_PAIR = re.compile(rf"\s{{0,9}}({NUMBER})[ ,]{{1,4}}({NUMBER})\s{{0,9}}")
_NAMED = [re.compile(rf"Assistant {n} {{0,2}}: {{0,4}}(\d,\d|{NUMBER})(?![.,]?\d)") for n in (1, 2)]


def _layout(task: str, *answers: str) -> str:
    blocks = (
        f"[The Start of Assistant {n}'s Answer]\n{answer}\n\n[The End of Assistant {n}'s Answer]"
        for n, answer in enumerate(answers, 1)
    )
    return "\n\n".join(["[Question]\n{prompt}", *blocks, f"[System]\n{task}", "### Response:"])


_BOTH = "Score each answer from 1 (useless) to 10 (flawless), whichever was shown first."
_ONE = "Score the answer from 1 (useless) to 10 (flawless)."
_TWO_NUMBERS = "line holds just the two scores, Assistant 1's first, with a space between."


class JudgeLMFormat(PublishedJudgeFormat):
    """The JudgeLM format asks for a score for each response, on the reply's first line."""

    repository = "baaivision/JudgeLM/35f6f17d9cbbdf60caf6c2c231645001a9ebe158"
    paraphrases = {  # noqa: RUF012
        "compare": _layout(f"{_BOTH} Your first {_TWO_NUMBERS}", "{response_a}", "{response_b}"),
        "compare+reason": _layout(
            f"{_BOTH} Reason step by step. Your last {_TWO_NUMBERS}", "{response_a}", "{response_b}"
        ),
        "rate": _layout(f"{_ONE} Your first line holds just the score.", "{response}"),
        "rate+reason": _layout(
            f"{_ONE} Reason step by step. Your last line holds just the score.", "{response}"
        ),
    }

    def extract_templates(self, read: RepositoryReader) -> UpstreamTemplates:
        source = read("judgelm/llm_judge/common.py")
        pair = {"question": "prompt", "answer_1": "response_a", "answer_2": "response_b"}
        # JudgeLM grades a single answer as the second of a pair, after a reference that scores 10.
        single = pair | {"answer_1": "reference", "answer_2": "response"}
        return {
            "compare": _conversation(source, "conv_judge_pair", pair),
            "compare+reference": _conversation(source, "conv_judge_pair_w_reference", pair),
            "rate+reference": _conversation(source, "conv_judge_single_w_reference", single),
        }

    def compare(self, case: Case) -> Ballot:
        labels = {_WINS: A, _LOSES: B, _TIES: TIE}
        ballot = Ballot(prompt="", labels=labels, find=_two_scores, writes=True, **_OPENING)
        return self.fill_template("compare", case, ballot)

    def rate(self, case: Case) -> Ballot:
        ballot = Ballot(prompt="", labels=score_labels(1, 10), find=own_line_label, **_OPENING)
        return self.fill_template("rate", case, ballot)


def _conversation(source: str, name: str, placeholders: dict[str, str]) -> str:
    call = find_assignments(source, name)[0]
    given = (
        {keyword.arg: keyword.value for keyword in call.keywords}
        if isinstance(call, ast.Call)
        else {}
    )
    system, template, task, appendix = (
        string_value(given[part]) for part in ("system", "prompt_template", "prompt", "appendix")
    )
    return rename_placeholders(
        f"{system}\n{template.replace('{prompt}', task)}{appendix}", **placeholders
    )


def _two_scores(reply: str) -> Mark | None:
    """Read the scores that a reply gives two responses, and return a verdict label for the winner.

    The scores are alone on the first or last line, or else follow "Assistant 1:" and "Assistant
    2:". Whatever they are, the label returned is "9 4" if the first is higher, "4 9" if the second
    is, and "7 7" if they are equal: these are the format's verdict labels for A, B and tie. Return
    None unless there are two scores from 1 to 10.
    """
    reply = narrowed(reply)
    lines = reply.strip().split("\n")
    if pair := _PAIR.fullmatch(lines[0]) or _PAIR.fullmatch(lines[-1]):
        found = list(pair.groups())
    else:
        found = [
            mark.label.replace(",", ".")
            for pattern in _NAMED
            if (mark := last_match(pattern, reply))
        ]
    if len(found) < 2 or not all(1 <= float(score) <= 10 for score in found):
        return None
    first, second = map(float, found)
    return Mark(_TIES if first == second else _WINS if first > second else _LOSES)
