"""This module writes warnings about problems in a cell's judgments, such as unparsed replies."""

from collections.abc import Iterator

from evalcluster.analysis.system_order import MOST_SYSTEMS
from evalcluster.analysis.warnings import JudgmentProblem, LowLabelMassWarning, row_warnings
from evalcluster.config.model import ModelSettings
from evalcluster.metrics.frame import JudgmentFrame

#: Each phrase says what one `unparsed` setting does with a reply that has no verdict.
UNPARSED_TREATMENTS = {"wrong": "scored as wrong", "drop": "left out", "tie": "scored as ties"}

#: Each text follows a count such as "3 of 40".
_PROBLEM_TEXTS = {
    JudgmentProblem.NO_VERDICT: "judgments had no verdict, and are {treatment}.",
    JudgmentProblem.REPLY_CUT_OFF: (
        "judgments ran out of model.{model}.max_tokens, and are {treatment}."
    ),
    JudgmentProblem.REPLY_FILTERED: (
        "judgments were withheld by the server's content filter, and are {treatment}."
    ),
    JudgmentProblem.PROMPT_TOO_LONG: "judgments did not fit {limit}, and are left out.{remedy}",
    JudgmentProblem.CALL_FAILED: "judgments failed, and are left out. A rerun retries them.",
    JudgmentProblem.ANSWER_UNGRADED: (
        "answers got no grade, and are left out. Check the oracle's max_tokens, max_length and "
        "verdict."
    ),
    JudgmentProblem.ANSWER_UNCLEAR: (
        "judgments are left out, because their answers contain a gold answer but may not mean it. "
        "To have a model grade them, set oracle=MODEL."
    ),
    JudgmentProblem.LABELS_WITHHELD: (
        "judgments are of answers that contain a gold answer but may not mean it. That is too many "
        "to leave out, so the figures that need grades are withheld. Choose who grades the "
        "answers: oracle=MODEL, or oracle=f1 to go by F1 alone."
    ),
    JudgmentProblem.UNLABELLED: "judgments have no label, and are left out of accuracy.",
    JudgmentProblem.TIE_NOT_OFFERED: (
        "judgments are of pairs that are labelled as ties. They are left out of accuracy, because "
        "no tie was offered."
    ),
    JudgmentProblem.NO_ANSWER_LEFT_OUT: "replies had no answer to judge, and are left out.",
    JudgmentProblem.NO_ANSWER_UNPARSED: (
        "replies had no answer to judge, and their verdicts are {treatment}."
    ),
    JudgmentProblem.ANSWER_CUT_OFF: (
        "answers ran out of tokens. Raise answer_tokens, or their author's max_tokens."
    ),
    JudgmentProblem.NO_PROBABILITIES: (
        "judgments came with no probabilities, and are read from the text."
    ),
    JudgmentProblem.WORDY_ANSWER: (
        "answers are graded as wrong but contain a gold answer. This oracle may be too strict or "
        "too weak for whole sentences. Try oracle=auto, or a stronger model."
    ),
}
#: A recorded judge's calls cannot be made again, or with other settings.
_TEXTS_IF_RECORDED = {
    JudgmentProblem.REPLY_CUT_OFF: "recorded replies were cut off, and are {treatment}.",
    JudgmentProblem.PROMPT_TOO_LONG: "recorded calls were refused as too long, and are left out.",
    JudgmentProblem.CALL_FAILED: "recorded calls failed or are not in the file, and are left out.",
}


def describe_warnings(
    rows: JudgmentFrame, model: ModelSettings, has_default_oracle: bool = False
) -> Iterator[str]:
    """Yield a warning for each problem in a cell's judgments, such as replies that were cut off."""
    treatment = UNPARSED_TREATMENTS[rows.scoring.unparsed]
    if rows.table["rating"].null_count < len(rows.table):
        treatment = "left out of the correlations"
    texts = _PROBLEM_TEXTS | (_TEXTS_IF_RECORDED if model.kind == "recorded" else {})
    limit, remedy = f"model.{model.name}.max_length", ""
    if model.served:
        limit = "the server's context"
        remedy = f" Serve a longer context, or lower model.{model.name}.max_tokens."
    for warning in row_warnings(rows, model, has_default_oracle):
        if isinstance(warning, LowLabelMassWarning):
            yield (
                f"The judge gave the verdict labels only {warning.label_mass:.0%} of its "
                "probability, so it would mostly write something else. Try verdict=text."
            )
        else:
            text = texts[warning.problem]
            text = text.format(treatment=treatment, limit=limit, remedy=remedy, model=model.name)
            yield f"{warning.affected:,} of {warning.total:,} {text}"
    if (authors := len(rows.table["author"].drop_null().unique())) > MOST_SYSTEMS:
        yield f"The {authors:,} authors are not compared as systems. The limit is {MOST_SYSTEMS}."
