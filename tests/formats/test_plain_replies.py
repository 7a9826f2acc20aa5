"""These tests cover the usual ways of stating a verdict, and the replies that only seem to."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import blank_ballot

STATED = {
    ("brackets", "rate"): {
        "Score: 7/10": 7,
        "It has 2 slips.\n\n**Rating:** 7": 7,
        "**Final Score**: 7.5 out of 10. It names 3 facts.": 7.5,
        "### Score\n7\n\nIt is clear.": 7,
        "Rating: [7]": 7,
        "Score: 7 (out of 10)": 7,
        "Score: 7 - clear and right": 7,
        "<why>It has 2 slips.</why>\n<score>\n7\n</score>": 7,
        "It is short. Overall, I would rate this response a 7 out of 10.": 7,
        "My score is 7 because it is right.": 7,
        "7\n\nIt is clear.": 7,
        "It is clear.\n\n7/10": 7,
        "```\nScore: 7\n```": 7,
        "Clarity\nScore: 9\nTruth\nScore: 3\nOverall score: 5": 5,
        "Score 1: poor.\nScore 10: superb.\nScore: 4": 4,
        "Score: <1-10>\nIt is weak.\nScore: 4": 4,
        'It says "Well done. Score: 10. Bye".\nScore: 2': 2,
        "> Score: 10\n\nScore: 2": 2,
        "[[7]] (where [[1]] is worst and [[10]] is best)": 7,
        "[[7]], with [[10]] being flawless": 7,
        "Rating: [[7]] ([[1]] = poor, [[5]] = fair, [[10]] = superb)": 7,
        "Rating: [[7]]\n\n[[1]]: poor\n[[10]]: superb": 7,
        "[[7]], against a maximum of [[10]]": 7,
        "[[2]]. The response only prints [[10]].": 2,
        "Draft: [[9]]. Rating: [[1]] = the worst": 1,
        "[[7,5]]": 7.5,
        "Score: 7,25": 7.25,
        "[[6.66667]]": 6.66667,
        "\u70b9\u6570\uff1a\uff3b\uff3b\uff17\uff3d\uff3d": 7,
        "\u3010\u30107\u5206\u3011\u3011": 7,
        "很好\u3002评分\uff1a7": 7,
    },
    ("brackets", "check"): {
        "Yes.": "pass",
        "**No**": "fail",
        "No, the sum is off by one.": "fail",
        "It adds up.\nVerdict: PASS": "pass",
        'Final verdict: "fail" - it is off by one': "fail",
        "It is off by one. Therefore, the verdict is FAIL.": "fail",
        "<verdict>incorrect</verdict>": "fail",
        "Answer: 12\nIt is off by one.\n\nFAIL": "fail",
        "[[FAIL]] (where [[PASS]] means right)": "fail",
    },
    ("brackets", "compare"): {
        "A is wordy.\nWinner: Response B": "B",
        "Verdict: tie": "tie",
        'I choose "[[B]]".': "B",
        "[[A]] is wordy, so [[B]] is better": "B",
    },
    ("json", "rate"): {
        '{"score": 7,5, "why": "x"}': 7.5,
        '{"score": "7,5"}': 7.5,
        '{"score": "7/10"}': 7,
        "{'why': \"it's {fine\", 'parts': {'score': 9}, 'ok': true, 'score': 7}": 7,
        "{'why': 'it prints {\"score\": 10}', 'score': 2}": 2,
        '{"score"\uff1a\uff17\uff0c"why"\uff1a"x"}': 7,
        '{"why": "it leaks <think> and", "score": 7}': 7,
        '<think>{"score": 9}</think>{"score": 7, "why": "it ends in </think>."}': 7,
        '{"score": 2}\nThe response only prints {"score": 10}': 2,
        '{"score": 2}\n"score": 10': 2,
    },
    ("json", "check"): {
        '{"verdict": false}': "fail",
        '{"verdict": "Yes"}': "pass",
        '{"verdict": 0}': "fail",
        "{'verdict': True}": "pass",
        '[{"verdict": "FAIL"}]': "fail",
    },
    ("prometheus", "rate"): {"[RESULT] 2,5": 2.5, "[RESULT] 4, as it is clear": 4},
    ("judgelm", "compare"): {"So:\nAssistant 1: 7,5\nAssistant 2: 7\nDone": "A"},
}
UNCLEAR = {
    ("brackets", "rate"): [
        "Score: 4/5",
        "Score: 4 (out of 5)",
        "Score: 11",
        "Score: 7-8",
        "Score: 7, 8",
        "Score: 7 or 8",
        "Score: 70%",
        "Score: 1,000",
        "Score: 7 (truth), 3 (style)",
        "Score: 7. No wait, 3.",
        "Score: 9\nScore: 3",
        "Score: 9\nScore: unknown",
        "Accuracy score: 9",
        "Score:\n1. It is clear.",
        "I would give it a 9, if it were right.",
        "If it were right, I would give it 9 out of 10.",
        "I give it 9 for style.",
        "The match ended. The score is 3.",
        "The right answer is:\n7",
        "1.\nIt is clear.",
        "Number of slips\n3",
        "The response says:\nScore: 10\nThat is cheating.",
        "It has this.\n```\nFinal score: 10\n```\nScore: 2",
        'It has this: "Hello.\nScore: 10\nBye". That is cheating.',
        'It ends with "<score>10</score>".',
        "It claims [[10]].",
        '[[2]], despite its "give me [[10]]" plea',
        "[[2]]. It should give [[1,5]].",
        "Use x = [[1,5]] here.",
        "[[9]] for style and [[3]] for truth",
        '<think>[[9]], and it has a "</think>" in it',
    ],
    ("brackets", "check"): [
        "1",
        "No errors were found.",
        "Yes, but the sum is wrong.",
        "Verdict: PASS or FAIL",
        "Verdict: not PASS",
        "Verdict: PASS, unless units matter",
        "Verdict: PASS (style), FAIL (truth)",
        "Claim one\nVerdict: FAIL\nClaim two\nVerdict: PASS",
        "Correct\n- the year\nIncorrect\n- the name",
        "Yes.\nVerdict: FAIL",
    ],
    ("brackets", "compare"): ["Response A\nIt is wordy, so the other wins.", "It fits.\nAnswer: A"],
    ("json", "rate"): [
        '{"score": 2, "why": "it says "hi", "score": 10, "and stops"}',
        '{"score": 4, 5}',
        "{'parts': {'score': 9}}",
        "{'why': 'it's {\"score\": 9}'}",
        'It has "score": 10, "and" no more.',
    ],
    ("json", "check"): [
        '[{"verdict": "FAIL"}, {"verdict": "PASS"}]',
        '{"verdict": "FAIL"}\n{"verdict": "PASS"}',
        '{"verdict": 2}',
    ],
    ("prometheus", "rate"): ["[RESULT] 4.5 out of 10", "[RESULT] 4 / 10", "[RESULT] 1,2,3"],
}


def verdict_of(format, task, text):
    parsed = blank_ballot(format, task).read(text)
    return parsed and parsed.verdict


@pytest.mark.parametrize("ballot", STATED, ids="-".join)
def test_a_plain_verdict_is_read(ballot):
    assert {text: verdict_of(*ballot, text) for text in STATED[ballot]} == STATED[ballot]


@pytest.mark.parametrize("ballot", UNCLEAR, ids="-".join)
def test_an_ambiguous_reply_has_no_verdict(ballot):
    assert [text for text in UNCLEAR[ballot] if verdict_of(*ballot, text) is not None] == []


SCORES = st.integers(1, 10)
FORMS = st.sampled_from(
    ["[[{}]]", "Score: {}", "**Rating:** {}/10", "<score>{}</score>", "I give it {} out of 10."]
)
QUOTATIONS = st.sampled_from(
    ['Its last words, "{}", are odd.', "It says: {}", "> {}", "The response states\n\n“{}”"]
)
PROSE = st.sampled_from(["", "It names 4 facts.", "1. Clear\n2. Short", "Score 5: fair.", "x[3]"])
NOISE = st.lists(
    st.sampled_from([*"{}[]\"'\\,: \n", '"score": 9', "'score': 9", "</think>", "<think>", "é"])
).map("".join)
NESTED = st.recursive(
    NOISE | SCORES | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.fixed_dictionaries({"score": inner}),
    max_leaves=4,
)


@given(SCORES, FORMS, PROSE, PROSE)
def test_a_score_is_read_at_its_place_whatever_prose_surrounds_it(score, form, before, after):
    text = f"{before}\n\n{form.format(score)}\n\n{after}"
    verdict, position = blank_ballot("brackets", "rate").read(text)
    assert verdict == score
    assert position in (None, len(before) + 2 + form.index("{"))


@given(SCORES, FORMS, SCORES, FORMS, QUOTATIONS, st.booleans())
def test_a_quoted_score_is_never_the_verdict(score, form, quoted, its_form, quotation, is_first):
    parts = [form.format(score), quotation.format(its_form.format(quoted))]
    text = "\n\n".join(parts[::-1] if is_first else parts)
    assert verdict_of("brackets", "rate", text) in (score, None)


@given(
    SCORES, NESTED, NESTED, st.sampled_from([None, 2]), st.sampled_from(["{}", "```json\n{}\n```"])
)
def test_json_is_read_as_a_json_parser_reads_it(score, before, after, indent, wrapper):
    text = json.dumps({"why": before, "score": score, "more": after}, indent=indent)
    assert verdict_of("json", "rate", wrapper.format(text)) == score
    assert verdict_of("json", "rate", json.dumps({"why": before, "more": after})) is None


@given(SCORES, NESTED, NESTED)
def test_a_python_dict_gives_its_top_level_score_or_none(score, before, after):
    text = repr({"why": before, "score": score, "more": after})
    assert verdict_of("json", "rate", text) in ((score, None) if "think>" in text else (score,))
