"""This module finds problems in a cell's judgments that could make its metrics misleading.

Examples are failed calls, replies that were cut off, and items without labels.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import pyarrow.compute as pc
from pyarrow.dataset import dataset

from evalcluster.analysis.left_out import has_many_ungraded
from evalcluster.calls import Status
from evalcluster.completions import FILTERED
from evalcluster.config.model import ModelSettings
from evalcluster.judgments import FAIL, NO_ANSWER, NO_LABEL
from evalcluster.metrics.frame import JudgmentFrame

_LOW_LABEL_MASS = 0.5
_MANY_WORDY_ANSWERS = 0.1


class JudgmentProblem(Enum):
    """A judgment problem is something wrong with one judgment, of which a report warns.

    The judgment may lack a verdict, be left out of the metrics, or be scored against a doubtful
    label.
    """

    NO_VERDICT = auto()
    REPLY_CUT_OFF = auto()
    REPLY_FILTERED = auto()
    PROMPT_TOO_LONG = auto()
    CALL_FAILED = auto()
    #: The oracle gave no grade to the answer that was judged.
    ANSWER_UNGRADED = auto()
    #: The default oracle could not tell whether the answer states the gold answer that it contains.
    ANSWER_UNCLEAR = auto()
    #: So many answers are unclear that none of the cell's labels is used.
    LABELS_WITHHELD = auto()
    UNLABELLED = auto()
    #: The row is labelled as a tie, but the judge was offered no tie.
    TIE_NOT_OFFERED = auto()
    #: The model gave no answer to judge, and the row is left out.
    NO_ANSWER_LEFT_OUT = auto()
    #: The model gave no answer to judge, and the row counts as having no verdict.
    NO_ANSWER_UNPARSED = auto()
    ANSWER_CUT_OFF = auto()
    NO_PROBABILITIES = auto()
    #: The answer is graded as wrong, although it contains a gold answer.
    WORDY_ANSWER = auto()


class JudgmentWarning(NamedTuple):
    """A judgment warning says how many of a cell's judgments have a given problem.

    An example of a problem is a reply that was cut off.
    """

    problem: JudgmentProblem
    affected: int
    total: int


class LowLabelMassWarning(NamedTuple):
    """This warning says that a judge gave little probability to the tokens that stand for verdicts.

    `label_mass` is the total probability of those tokens, such as A and B, averaged over a cell's
    judgments. If it is low, the model would usually have written something else, so verdicts that
    are read from those tokens' probabilities are unreliable.
    """

    label_mass: float


def row_warnings(
    rows: JudgmentFrame, model: ModelSettings, has_default_oracle: bool
) -> Iterator[JudgmentWarning | LowLabelMassWarning]:
    """Yield a warning for each kind of problem in a cell's judgments, such as failed calls."""
    judgments, field = rows.judgments, pc.field
    count, total = dataset(judgments).count_rows, len(judgments)
    status, label = field("status"), field("label")
    ok = status == Status.OK
    ungraded, blank = field("error").isin([NO_LABEL]), field("error").isin([NO_ANSWER])
    unanswered = field("f1").is_valid() & field("answer").is_null()
    filtered = field("error").is_valid() & pc.starts_with(field("error"), FILTERED)
    counts = {
        JudgmentProblem.NO_VERDICT: count((status == Status.UNPARSED) & ~unanswered),
        JudgmentProblem.REPLY_CUT_OFF: count((status == Status.CUT_OFF) & ~unanswered & ~filtered),
        JudgmentProblem.REPLY_FILTERED: count((status == Status.CUT_OFF) & filtered),
        JudgmentProblem.PROMPT_TOO_LONG: count(status == Status.TOO_LONG),
        JudgmentProblem.CALL_FAILED: count((status == Status.ERROR) & ~ungraded & ~blank),
        JudgmentProblem.ANSWER_UNGRADED: count(ungraded),
        JudgmentProblem.UNLABELLED: count(ok & label.is_null() & field("rating").is_null()),
        JudgmentProblem.TIE_NOT_OFFERED: int(rows.left_out_ties.sum()),
        JudgmentProblem.NO_ANSWER_LEFT_OUT: count(blank),
        JudgmentProblem.NO_ANSWER_UNPARSED: count(unanswered & ~blank),
        JudgmentProblem.ANSWER_CUT_OFF: count(field("answer_cut_off")),
    }
    if has_default_oracle:
        unclear = counts.pop(JudgmentProblem.ANSWER_UNGRADED)
        if has_many_ungraded(judgments):
            counts |= {JudgmentProblem.LABELS_WITHHELD: unclear, JudgmentProblem.UNLABELLED: 0}
        else:
            counts[JudgmentProblem.ANSWER_UNCLEAR] = unclear
    label_mass = pc.mean(judgments["label_mass"]).as_py()
    if model.verdict == "probabilities" and (model.served or label_mass is not None):
        counts[JudgmentProblem.NO_PROBABILITIES] = count(ok & field("label_mass").is_null())
    wordy = count((label == FAIL) & field("contains_reference"))
    if wordy >= _MANY_WORDY_ANSWERS * total:
        counts[JudgmentProblem.WORDY_ANSWER] = wordy
    for problem, affected in counts.items():
        if affected:
            yield JudgmentWarning(problem, affected, total)
    if label_mass is not None and label_mass < _LOW_LABEL_MASS:
        yield LowLabelMassWarning(label_mass)
