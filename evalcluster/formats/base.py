"""This module defines the default format, `brackets`, which every other format subclasses."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from evalcluster.formats.ballot import Ballot, Case, Verdict, score_labels
from evalcluster.formats.labels import YES_OR_NO
from evalcluster.judgments import FAIL, PASS, TIE, A, B

_MORE_FAITHFUL = "carries out the instruction more faithfully and accurately"
_GRADE = "[[Correct]] if so, or [[Incorrect]] if not."
_GRADES = {"Correct": PASS, "Incorrect": FAIL}


@dataclass(frozen=True, kw_only=True)
class Format:
    """A format writes a judge's prompts and parses its replies. Subclass it to change either.

    Each prompt puts the passage and the instruction before the responses. Prompts about the same
    item then share a prefix, which an engine with a prefix cache computes only once.
    """

    #: This flag is False if the format's judges give only scores, which a threshold then turns into
    #: a pass or a fail.
    passes: ClassVar[bool] = True
    #: This flag is True if the format's prompts ask for reasons under every strategy.
    always_reasons: ClassVar[bool] = False

    def compare(self, case: Case) -> Ballot:
        """Return the ballot that asks which of two responses is better."""
        first, second = case.responses
        better = "is better by the rubric" if case.rubric else _MORE_FAITHFUL
        tie = " Reply [[C]] if neither is better." if case.ties else ""
        return self._ballot(
            case,
            f"Response A:\n{first}\n\nResponse B:\n{second}\n\nWhich response {better}?",
            f"[[A]] if it is Response A, or [[B]] if it is Response B.{tie}",
            {"A": A, "B": B} | ({"C": TIE} if case.ties else {}),
        )

    def rate(self, case: Case) -> Ballot:
        """Return the ballot that asks the judge to give one response a score."""
        low, high = case.scale
        return self._ballot(
            case,
            f"Response:\n{case.responses[0]}\n\n"
            f"How good is the response{' by the rubric' if case.rubric else ''}?",
            f"with one whole score from [[{low}]] to [[{high}]], where higher is better.",
            score_labels(low, high),
        )

    def check(self, case: Case) -> Ballot:
        """Return the ballot that asks whether one response passes or fails.

        The judge is told to hold the response to whichever of a passage, a reference answer and a
        rubric the case has. For a short answer to a question, it is asked if the answer is right.
        """
        [response] = case.responses
        if case.question:
            rule = 'When the passage gives no answer, the right one is "unanswerable". '
            asked = f"{rule if case.unanswerable else ''}Is the proposed answer right?"
            return self._ballot(case, f"Proposed answer: {response}\n\n{asked}", _GRADE, _GRADES)
        standards = {
            "stay true to the passage": case.context,
            "agree with the reference answer": case.reference,
            "meet the rubric": case.rubric,
        }
        if case.by_rubric_alone and case.rubric:
            standards = {"meet the rubric": case.rubric}
        met = " and ".join(standard for standard, given in standards.items() if given)
        return self._ballot(
            case,
            f"Response:\n{response}\n\n"
            f"Does the response {met or 'carry out the instruction, with no mistake'}?",
            "[[PASS]] if so, or [[FAIL]] if not.",
            {"PASS": PASS, "FAIL": FAIL},
        )

    def grade(self, question: str, answer: str, references: list[str]) -> Ballot:
        """Return the ballot that asks whether an answer matches a reference.

        The prompt is for a model that serves as the oracle.
        """
        listed = "\n".join(f"- {reference}" for reference in references)
        return Ballot(
            prompt=f"Question: {question}\n\nAccepted answers:\n{listed}\n\n"
            f"Proposed answer: {answer}\n\n"
            "Does the proposed answer mean the same as one of the accepted answers? "
            f"Reply {_GRADE}",
            labels=_GRADES,
        )

    def with_prompt(self, ballot: Ballot, prompt: str) -> Ballot:
        """Return a copy of the ballot whose prompt is `prompt`, the user's filled-in template.

        The copy keeps the verdict labels and the parser of the reply, but has no system message.
        """
        return dataclasses.replace(ballot, prompt=prompt, system="", paraphrased=False)

    def _ballot(
        self, case: Case, question: str, reply: str, labels: Mapping[str, Verdict]
    ) -> Ballot:
        """Return a ballot whose prompt is assembled from its parts.

        The prompt has the item's passage, instruction, reference and rubric, then `question` (the
        responses and what is asked about them), and then `reply` (how to write the verdict).
        `labels` maps each verdict label on offer to its verdict.
        """
        how = "Think it through step by step, and then reply" if case.reason else "Reply"
        return Ballot(
            prompt=f"{prompt_opening(case)}{question} {how} {reply}",
            labels=labels,
            writes=case.reason,
            spellings=YES_OR_NO if PASS in labels.values() else {},
        )


def passage_section(context: str) -> str:
    return _section("Passage", context)


def guidance_sections(case: Case) -> str:
    return _section("Reference answer", case.reference) + _section("Rubric", case.rubric)


def prompt_opening(case: Case) -> str:
    """Return the part of a prompt before the responses: passage, instruction, reference and
    rubric."""
    asked = f"Question: {case.prompt}" if case.question else f"Instruction:\n{case.prompt}"
    return f"{passage_section(case.context)}{asked}\n\n{guidance_sections(case)}"


def _section(heading: str, text: str) -> str:
    return f"{heading}:\n{text}\n\n" if text else ""
