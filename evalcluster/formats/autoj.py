"""This module defines the format of Auto-J (Li et al., 2023)."""

import re

from evalcluster.formats.ballot import Ballot, Case, score_labels
from evalcluster.formats.parsing import Mark, last_match, mask_matches
from evalcluster.formats.upstream import (
    PublishedJudgeFormat,
    RepositoryReader,
    UpstreamTemplates,
    rename_placeholders,
    string_constant,
    wrap_in_inst,
)
from evalcluster.judgments import TIE, A, B

# Whatever follows the last "final decision is" is read as the decision, so that an earlier decision
# cannot stand in for an unreadable one.
_DECISION = re.compile(
    r"final decision is[ :]{1,5}(?:a )?(response [12](?!\d)|\w{0,20})", re.IGNORECASE
)
_ECHO = re.compile(r"final decision is Response 1 ?(?:/|,|or|and) ?Response 2", re.IGNORECASE)


def _layout(task: str, *fields: str) -> str:
    data = "\n***\n".join(["[BEGIN DATA]", "[Query]: {prompt}", *fields, "[END DATA]"])
    return f"{data}\n\n{task}"


class AutoJFormat(PublishedJudgeFormat):
    """The Auto-J format asks for a critique, and then for a decision or a rating."""

    always_reasons = True
    repository = "GAIR-NLP/auto-j/c272c387d4c038cefbef529f40eb4e113edfca12"
    paraphrases = {  # noqa: RUF012
        "compare": _layout(
            "Set out what tells the two responses apart. Then name the better one, in the words "
            '"So, the final decision is Response 1 / Response 2 / Tie".',
            "[Response 1]: {response_a}",
            "[Response 2]: {response_b}",
        ),
        "rate": _layout(
            'Criticise the response. Then end with "Rating: [[n]]", with n from 1 to 10.',
            "[Response]: {response}",
        ),
    }

    def extract_templates(self, read: RepositoryReader) -> UpstreamTemplates:
        source = read("codes/constants_prompt.py")
        pair = {"response": "response_a", "response_another": "response_b"}
        return {
            "compare": rename_placeholders(
                string_constant(source, "pairwise_tie"), prompt="prompt", **pair
            ),
            "rate": rename_placeholders(
                string_constant(source, "single"), prompt="prompt", response="response"
            ),
        }

    def apply_markup(self, ballot: Ballot) -> Ballot:
        return wrap_in_inst(ballot)

    def compare(self, case: Case) -> Ballot:
        ballot = Ballot(
            prompt="",
            labels={"Response 1": A, "Response 2": B, "Tie": TIE},
            lead=" So, the final decision is ",
            close=".",
            find=_decision,
            writes=True,
        )
        return self.fill_template("compare", case, ballot)

    def rate(self, case: Case) -> Ballot:
        ballot = Ballot(prompt="", labels=score_labels(1, 10), lead=" Rating: [[", writes=True)
        return self.fill_template("rate", case, ballot)


def _decision(reply: str) -> Mark | None:
    return last_match(_DECISION, mask_matches(_ECHO, reply))
