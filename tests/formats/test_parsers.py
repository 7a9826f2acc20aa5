import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcluster.formats.registry import FORMATS
from tests.support import blank_ballot

BALLOTS = [(format, task) for format in FORMATS for task in ("compare", "rate")]
BALLOTS += [("brackets", "check"), ("json", "check")]
PIECES = [
    *("[[", "]]", "[", "A", "7", "1", "10", ".", " ", "\n", ",", "*", '"', " or ", "[[A]], ", "-"),
    *("[RESULT]", "final decision is ", "Output (a)", "Assistant 1:", '"verdict":', '"score": '),
    *("<think>", "</think>", "for example", "Response ", "/", "\u0667"),
]
RUBRIC = "Score 1: poor.\nScore 5: superb.\n"


@pytest.mark.parametrize(
    ("format", "task", "text", "verdict"),
    [
        ("brackets", "rate", "First [[3]], but no: Rating: [[7]]", 7),
        ("brackets", "rate", "[[7.5]]", 7.5),
        ("brackets", "rate", "I give it [[7]] out of [[10]].", 7),
        ("brackets", "rate", "[[3]] on a scale from [[1]] (worst) to [[10]] (best)", 3),
        ("brackets", "rate", "Draft [[9]]. Final [[3,5]]", None),
        ("brackets", "check", "[[FAIL]], not [[PASS]].", "fail"),
        ("brackets", "compare", "[[A]] is better than [[B]].", None),
        ("brackets", "compare", "[[A]]? Well: [[B]], [[B]]", "B"),
        ("brackets", "compare", "[[A]]? Well: [[Response B, clearly]]", None),
        (
            "mt_bench",
            "compare",
            '[[A]]. "[[B]]" if assistant B is better, and "[[C]]" for a tie',
            "A",
        ),
        ("json", "rate", '{"score": 3, "parts": [{"score": 9}]}', 3),
        ("llmbar", "compare", "Neither Output (a) nor Output (b) is better.", None),
        ("llmbar", "compare", "Output (a) is better laid out, but wrong.\nOutput (b)", "B"),
        ("judgelm", "compare", "Assistant 1: 9?\nNo. Assistant 1: 2. Assistant 2: 8.", "B"),
        ("pandalm", "compare", "1.\nThe second is right.\n2", "B"),
        ("prometheus", "compare", "[RESULT] A and B are equal", None),
        ("prometheus", "rate", "[RESULT] 4 out of 10", None),
        ("prometheus", "rate", "[RESULT] 4 out of 5", 4),
        ("brackets", "rate", "**[[ 10/10 ]]**", 10),
        ("brackets", "rate", "8", 8),
        ("brackets", "rate", "[[4]]. I was to give one from [[1]] to [[10]].", 4),
        ("brackets", "rate", 'Use the form, for example: "Rating: [[5]]".', None),
        ("brackets", "rate", "[[4/5]]", None),
        ("brackets", "rate", "", None),
        ("brackets", "rate", "nan", None),
        ("brackets", "rate", "[[nan]]", None),
        ("brackets", "rate", "[[7]] or rather [[11]]", None),
        ("brackets", "rate", "[[7]] or rather [[-1]]", None),
        ("brackets", "rate", "[[0]]", None),
        ("brackets", "rate", "It names 4 facts.", None),
        ("brackets", "check", "[[fail]]", "fail"),
        ("brackets", "check", "[[Correct]]", "pass"),
        ("brackets", "check", "It would not PASS.", None),
        ("brackets", "check", "[[PASS]] if so, or [[FAIL]] if not.", None),
        (
            "json",
            "compare",
            '```json\n{"reason": "\\"verdict\\": \\"A\\"", "verdict": "B"}\n```',
            "B",
        ),
        ("json", "compare", '{"Verdict" : "c",}', "tie"),
        ("json", "compare", '{"verdict": "A" or "B"}', None),
        ("json", "compare", '{"verdict": null}', None),
        ("json", "rate", '{"score": 3} No: {"score": "8"}', 8),
        ("json", "rate", '{"score": NaN}', None),
        ("json", "rate", '{"score": 1e3}', None),
        ("json", "check", '{"verdict": "pass"}', "pass"),
        ("json", "rate", '{"parts": {"score": 9}}', None),
        ("json", "rate", 'My "answer": {"score": 9}', 9),
        ("json", "rate", '{"parts": [{"score": 9}, {"sco', None),
        ("json", "rate", '{"why": "no }} closes", "parts": {"score": 9}, "score": 3}', 3),
        ("json", "rate", '{"score": 3, "why": "no }} closes", "parts": {"score": 9}}', 3),
        ("json", "rate", r'{"why": "\(x^{2}\)", "score": 3, "parts": [{"score": 9,}]}', 3),
        ("json", "rate", '{"score": 3} No: {"score": 7-8}', None),
        ("json", "compare", '{"reason": "It says "no".\nSo:", "verdict": "B"}', "B"),
        ("json", "compare", 'A lacks a {, so: {{"verdict": "**B**"}}', "B"),
        ("json", "compare", '{"verdict": "B"} is of the form {"verdict": "A" or "B"}', "B"),
        ("json", "compare", '{"verdict": "A, but only just"}', None),
        ("json", "compare", '{"verdict": "A"} No: {"verdict": B}', None),
        ("json", "compare", r'{"verdict": "\u0042"}', "B"),
        pytest.param("json", "rate", '{"a": ' * 5000 + '{"score": 3}', None, id="json-deep"),
        ("arena_hard", "compare", "[[A>B]]? No, [[B>>A]].", "B"),
        ("arena_hard", "compare", "[[A=B]]", "tie"),
        ("arena_hard", "compare", "One of [[A>>B]], [[A>B]], [[A=B]], [[B>A]] or [[B>>A]]", None),
        ("llmbar", "compare", "**Output (b)**", "B"),
        ("llmbar", "compare", "Output (a) rambles. So Output (b) is better.", "B"),
        ("llmbar", "compare", "Output (a) rambles.", None),
        ("llmbar", "compare", 'Say "Output (a) is better." or "Output (b) is better."', None),
        ("llmbar", "rate", "0", 0),
        ("llmbar", "rate", "It has 3 faults.\n6", 6),
        ("llmbar", "rate", "10", None),
        ("judgelm", "compare", " 8 9.5\nAssistant 1: 10", "B"),
        ("judgelm", "compare", "7, 7", "tie"),
        ("judgelm", "compare", "The first is right.\n10 2", "A"),
        ("judgelm", "compare", "11 2", None),
        ("judgelm", "compare", "8", None),
        ("judgelm", "rate", " 8\nIt names 4 facts.", 8),
        ("pandalm", "compare", "2\n\n### Reason: 1 is wrong.\n\n### Reference:\n1", "B"),
        ("pandalm", "compare", "tie", "tie"),
        ("pandalm", "compare", "12", None),
        ("pandalm", "compare", "1 is fine, and so is 2.", None),
        (
            "autoj",
            "compare",
            "The final decision is Response 1. No, the final decision is Tie.",
            "tie",
        ),
        ("autoj", "compare", "So, the final decision is: **response 2**, as it is right.", "B"),
        ("autoj", "compare", "The final decision is Response 1. The final decision is hard.", None),
        ("autoj", "compare", "So, the final decision is Response 1 / Response 2 / Tie", None),
        ("autoj", "rate", "Rating: [[6]]", 6),
        ("prometheus", "rate", f"{RUBRIC}It is weak. [RESULT] 2", 2),
        ("prometheus", "rate", "[RESULT] 4 ... [RESULT] (3)", 3),
        ("prometheus", "rate", RUBRIC, None),
        ("prometheus", "rate", "[RESULT] 6", None),
        ("prometheus", "rate", "[RESULT] (an integer from 1 to 5)", None),
        ("prometheus", "compare", "[RESULT] Response B", "B"),
        ("prometheus", "compare", "[RESULT] Both are good", None),
        ("prometheus", "compare", "[RESULT] A tie", None),
        ("prometheus", "compare", "[RESULT] (A or B)", None),
    ],
)
def test_a_reply_is_read_as_its_judge_meant_it(format, task, text, verdict):
    reading = blank_ballot(format, task).read(text)
    assert (reading.verdict if reading else None) == verdict


@pytest.mark.parametrize(("format", "task"), BALLOTS)
def test_each_verdict_is_read_back_after_thinking_and_never_from_it(format, task):
    ballot = blank_ballot(format, task)
    verdicts = list(ballot.labels.values())
    for verdict, other in zip(verdicts, reversed(verdicts), strict=True):
        thought = f"<think>{ballot.reply_for(other)}"
        text = f"{thought}</think>\n{ballot.reply_for(verdict)}"
        found, position = ballot.read(text)
        assert found == verdict
        assert position is None or text[:position].endswith(f"</think>\n{ballot.lead}")
        assert ballot.read(thought) is None


def test_the_label_is_found_where_it_is_the_verdict():
    text = "It names 4 facts. Score: **[[4]]**"
    assert blank_ballot("brackets", "rate").read(text).position == text.rindex("4")
    for text in ('So: {"why": "4 facts", "score": 4}', '{"parts": {"score": 4}, "score": "4"}'):
        assert blank_ballot("json", "rate").read(text).position == text.rindex("4")


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4)).map("".join))
def test_no_text_makes_a_parser_raise_or_leave_its_ballot(text):
    for format, task in BALLOTS:
        ballot = blank_ballot(format, task)
        verdict, position = ballot.read(text) or (None, None)
        if ballot.scale and verdict is not None:
            assert ballot.scale[0] <= verdict <= ballot.scale[1]
        else:
            assert verdict in (*ballot.labels.values(), "tie", None)
        if position is not None:
            assert verdict in [v for x, v in ballot.labels.items() if text.startswith(x, position)]
