"""This module defines the formats of Prometheus 1 and 2 (Kim et al., 2023 and 2024)."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass

from evalcluster.formats.ballot import Ballot, Case, Verdict, score_labels
from evalcluster.formats.parsing import Mark, last_match, mask_matches, narrowed
from evalcluster.formats.upstream import (
    PublishedJudgeFormat,
    RepositoryReader,
    UpstreamTemplates,
    rename_placeholders,
    string_constant,
    wrap_in_inst,
)
from evalcluster.judgments import A, B

# The captured text includes any ending that would change a label's meaning, such as "A and" or "4
# out of 1", so that such a reply matches no verdict label.
_RESULT = re.compile(
    r"\[RESULT\][\s:]{0,9}(?:Response |Score:? )?[(\[]{0,2}"
    r"(-?\w{0,9}(?:[.,]\d{1,20}){0,2}(?:(?:-| ?/ ?| out of )\d{1,3}| (?:tie|and|or)\b)?)",
    re.IGNORECASE,
)
_ECHO = re.compile(r"\[RESULT\] ?\(?(?:A or B|an integer|1 ?(?:-|to) ?5)")

# Prometheus needs a rubric, so an item that has none is given this one.
_CRITERION = "[How well does the response do what was asked?]"
_RUBRIC = f"""{_CRITERION}
Score 1: It is wrong, or beside the point.
Score 2: It does a little of what was asked, with serious faults.
Score 3: It does the main part, with clear faults.
Score 4: It does nearly all, with slight faults.
Score 5: It does all that was asked, and is right throughout."""


def _absolute(reference: str = "") -> str:
    return (
        "###Task Description:\nSay how the response measures up to the rubric. Then write "
        "[RESULT] (an integer from 1 to 5), and nothing more.\n\n"
        "###The instruction to evaluate:\n{prompt}\n\n###Response to evaluate:\n{response}\n\n"
        f"{reference}###Score Rubrics:\n{{rubric}}\n\n###Feedback: "
    )


def _relative(reference: str = "") -> str:
    return (
        "###Task Description:\nSay how each response measures up to the rubric. Then name the "
        "better one with [RESULT] (A or B), and write nothing more.\n\n"
        "###Instruction:\n{prompt}\n\n"
        "###Response A:\n{response_a}\n\n###Response B:\n{response_b}\n\n"
        f"{reference}###Score Rubric:\n{{rubric}}\n\n###Feedback: "
    )


@dataclass(frozen=True, kw_only=True)
class PrometheusFormat(PublishedJudgeFormat):
    """The Prometheus 2 format asks for feedback by a rubric, and then for [RESULT] and a
    verdict."""

    always_reasons = True
    repository = "prometheus-eval/prometheus-eval/485d2b4eaeebbebf991d76ab6698bdd94799e213"
    paraphrases = {  # noqa: RUF012
        "compare": _relative(),
        "compare+reference": _relative("###Reference Answer:\n{reference}\n\n"),
        "rate": _absolute(),
        "rate+reference": _absolute("###Reference Answer (Score 5):\n{reference}\n\n"),
    }

    #: If this flag is set, prompts go through the model's chat template. Otherwise they get the
    #: authors' own markup for Mistral.
    chat: bool = True

    def extract_templates(self, read: RepositoryReader) -> UpstreamTemplates:
        source = read("libs/prometheus-eval/prometheus_eval/prompts.py")
        pair = {"response_A": "response_a", "response_B": "response_b"}
        tasks = {"rate": ("ABSOLUTE", {"response": "response"}), "compare": ("RELATIVE", pair)}
        found = {}
        for task, (name, responses) in tasks.items():
            names = {"instruction": "prompt", "rubric": "rubric", **responses}
            found[task] = rename_placeholders(
                string_constant(source, f"{name}_PROMPT_WO_REF"), **names
            )
            found[f"{task}+reference"] = rename_placeholders(
                string_constant(source, f"{name}_PROMPT"), reference_answer="reference", **names
            )
            system = string_constant(source, f"{name[:3]}_SYSTEM_PROMPT")
            found |= {f"{task}.system": system, f"{task}+reference.system": system}
        return found

    def apply_markup(self, ballot: Ballot) -> Ballot:
        return ballot if self.chat else wrap_in_inst(ballot, ballot.system and f"{ballot.system}\n")

    def compare(self, case: Case) -> Ballot:
        case = dataclasses.replace(case, rubric=case.rubric or _CRITERION)
        return self.fill_template("compare", case, _ballot({"A": A, "B": B}))

    def rate(self, case: Case) -> Ballot:
        case = dataclasses.replace(case, rubric=case.rubric or _RUBRIC)
        return self.fill_template("rate", case, _ballot(score_labels(1, 5)))


@dataclass(frozen=True, kw_only=True)
class Prometheus1Format(PrometheusFormat):
    """This is the format of Prometheus 1, which rates one response against a reference answer.

    Its authors published a prompt for that task only, so other tasks use evalcluster's wording.
    """

    repository = "prometheus-eval/prometheus/f165242b9d09fd944e173d4a48db143dc5b6cc21"

    chat: bool = False

    def extract_templates(self, read: RepositoryReader) -> UpstreamTemplates:
        text = string_constant(read("evaluation/run.py"), "input_text").strip("\n")
        text = re.sub(r"(?s)\[\[orig_criteria.*description\]", "{rubric}", text)
        text = re.sub(r"\[orig_(\w+)\]", r"{\1}", text)
        names = {"instruction": "prompt", "reference_answer": "reference"}
        script = read("evaluation/benchmark/run_absolute_scoring.py")
        return {
            "rate+reference": rename_placeholders(
                text, response="response", rubric="rubric", **names
            ),
            "rate+reference.system": re.findall(r'set_system_message\("(.*)"\)', script)[0],
        }

    def apply_markup(self, ballot: Ballot) -> Ballot:
        opening = ballot.system and f"<<SYS>>\n{ballot.system}\n<</SYS>>\n\n"
        return ballot if self.chat else wrap_in_inst(ballot, opening)


def _ballot(labels: Mapping[str, Verdict]) -> Ballot:
    return Ballot(prompt="", labels=labels, lead="[RESULT] ", close="", find=_result, writes=True)


def _result(reply: str) -> Mark | None:
    return last_match(_RESULT, mask_matches(_ECHO, narrowed(reply)))
