"""This module defines a task: the question that a judge is asked about a benchmark's items."""

from dataclasses import dataclass
from typing import Literal

#: A judge compares two responses, rates one, or checks whether one passes. A format has a method
#: of each name.
Question = Literal["compare", "rate", "check"]

#: A family is a set of metrics. Cells of one benchmark can be compared if they have the same one.
FamilyName = Literal["self_eval", "pairwise", "ratings", "pass_fail", "answers"]
#: A fixed threshold gives verdicts in these families. Rows with no label at all count as ratings.
FAMILIES_WITH_THRESHOLD = ("pass_fail", "ratings")

#: A criterion's labels on single responses are of one of these kinds.
CriterionKind = Literal["pass_fail", "rating"]

DEFAULT_SCALE = (1, 10)


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    """A task spec holds the question that a judge is asked, and the answers that it may give.

    By default the spec is inferred from the benchmark's labels: for example, a tie is offered if
    some labels are ties. Each cell infers its spec from the whole benchmark, so running only a
    sample of the items (the setting `limit`) does not change it. A config, including that of an
    exported judge, can instead state the task, which then does not depend on the labels.
    """

    question: Question
    #: Whether a tie is one of the verdicts on a pair.
    ties: bool = False
    #: The lowest and the highest score. A reward has none, and a verdict needs none.
    scale: tuple[float, float] | None = None
    #: Whether the judge is told that "unanswerable" can be the right answer to a question.
    unanswerable: bool = False

    def __str__(self) -> str:
        """Return what is asked for, in words that can follow "The judge is asked for"."""
        if self.question == "compare":
            return "the better response, or a tie" if self.ties else "the better response"
        if self.question == "check":
            rule = ', where "unanswerable" can be right' if self.unanswerable else ""
            return f"a pass or a fail{rule}"
        return "a score from {:g} to {:g}".format(*self.scale) if self.scale else "a score"
