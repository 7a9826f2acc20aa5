"""What a reader must know about a cell's rows before trusting its figures."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.dataset import dataset

from evalcluster.calls import Status
from evalcluster.config.model import Model
from evalcluster.config.settings import UnparsedPolicy
from evalcluster.judgments import FAIL, NO_ANSWER, NO_LABEL

_LOW_LABEL_MASS = 0.5
_MANY_WORDY_ANSWERS = 0.1
_TREATMENT = {"wrong": "scored as wrong", "drop": "left out", "tie": "scored as ties"}


def warnings(judgments: pa.Table, model: Model, unparsed: UnparsedPolicy) -> Iterator[str]:
    field, treated, keys = pc.field, _TREATMENT[unparsed], f"model.{model.name}"
    if judgments["rating"].null_count < len(judgments):
        treated = "left out of the correlations"
    status = field("status")
    ungraded, blank = field("error").isin([NO_LABEL]), field("error").isin([NO_ANSWER])
    unanswered = field("f1").is_valid() & field("answer").is_null()
    limit = "the server's context" if model.served else f"{keys}.max_length"
    by_text = (status == Status.OK) & field("label_mass").is_null()
    findings = {
        f"judgments had no verdict, and are {treated}": (status == Status.UNPARSED) & ~unanswered,
        f"judgments ran out of {keys}.max_tokens, and are {treated}": (
            (status == Status.CUT_OFF) & ~unanswered
        ),
        f"judgments did not fit {limit}, and are left out": status == Status.TOO_LONG,
        "judgments failed, and are left out. A rerun retries them": (
            (status == Status.ERROR) & ~ungraded & ~blank
        ),
        "answers got no grade, and are left out. Check the oracle's max_tokens, max_length "
        "and verdict": ungraded,
        "judgments have no label, and count in no accuracy": (
            (status == Status.OK) & field("label").is_null() & field("rating").is_null()
        ),
        "replies had no answer to judge, and are left out": blank,
        f"replies had no answer to judge, and their verdicts are {treated}": unanswered & ~blank,
        "answers ran out of tokens. Raise answer_tokens, or their author's max_tokens": (
            field("answer_cut_off")
        ),
    }
    mass = pc.mean(judgments["label_mass"]).as_py()
    if model.verdict == "probabilities" and (model.served or mass is not None):
        findings["judgments came with no probabilities, and are read from the text"] = by_text
    count_of = dataset(judgments).count_rows
    for finding, rows in findings.items():
        if count := count_of(rows):
            yield f"{count:,} of {len(judgments):,} {finding}."

    wordy = count_of((field("label") == FAIL) & field("contains_reference"))
    if wordy >= _MANY_WORDY_ANSWERS * len(judgments):
        yield (
            f"{wordy:,} of {len(judgments):,} answers are marked wrong but contain a gold answer. "
            "A model can grade whole sentences: oracle=MODEL."
        )
    if mass is not None and mass < _LOW_LABEL_MASS:
        yield (
            f"the labels got only {mass:.0%} of its probability, so it would mostly write "
            "something else. Try verdict=text."
        )
