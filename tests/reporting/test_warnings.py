"""These tests check the warnings about a cell's rows."""

import pyarrow as pa
import pytest

from evalcluster.config.model import ModelSettings
from evalcluster.judgments import JUDGMENTS, NO_ANSWER, NO_LABEL
from evalcluster.metrics.frame import JudgmentFrame, ScoringSpec
from evalcluster.reporting.warnings import describe_warnings

FINE = {"status": "ok", "label": "pass", "answer": "7", "f1": 1.0, "label_mass": 0.9}


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({}, None),
        ({"status": "unparsed"}, "1 of 2 judgments had no verdict, and are scored as wrong"),
        ({"status": "cut_off"}, "judgments ran out of model.m.max_tokens"),
        ({"status": "too_long"}, "did not fit model.m.max_length"),
        ({"status": "error", "error": "oops"}, "A rerun retries them"),
        ({"status": "error", "error": NO_LABEL}, "Check the oracle's"),
        ({"status": "unparsed", "answer": None}, "had no answer to judge"),
        ({"answer_cut_off": True}, "Raise answer_tokens"),
        ({"status": "error", "error": NO_ANSWER, "answer": None}, "to judge, and are left out"),
        ({"label_mass": None}, "no probabilities, and are read from the text"),
        ({"status": "unparsed", "rating": 3}, "left out of the correlations"),
        ({"label": "fail", "contains_reference": True}, "oracle=auto"),
        ({"label_mass": 0.0}, "the verdict labels only 45%"),
        ({"label": "tie"}, "1 of 2 judgments are of pairs that are labelled as ties"),
    ],
)
def test_each_problem_gets_its_own_warning_and_no_other(row, expected):
    judgments = pa.Table.from_pylist([FINE, FINE | row], JUDGMENTS)
    rows = JudgmentFrame(judgments, ScoringSpec(unparsed="wrong", seed=0))
    found = list(describe_warnings(rows, ModelSettings(name="m", path="m")))
    assert [expected in warning for warning in found] == ([True] if expected else [])
