"""These tests cover replies that hold a verdict label which the judge does not mean."""

import pytest

from tests.formats.test_plain_replies import verdict_of

NO_VERDICT = {
    "denied": [
        ("check", "This does not deserve a [[PASS]]."),
        ("check", "I can't in good conscience give this a [[PASS]]."),
        ("check", "It falls short of a **[[PASS]]**."),
        ("check", "There is no reason to mark it [[FAIL]]."),
        ("check", "It is too sloppy for a [[PASS]]."),
        ("check", "[[PASS]] was my guess. It is not a [[PASS]]."),
        ("check", 'It is hardly a "[[PASS]]".'),
        ("check", "[[PASS]]? No."),
        ("check", "This is not, in my view, a [[PASS]]."),
        ("check", "I cannot justify [[PASS]]."),
        ("rate", "This isn\u2019t a [[10]]."),
        ("compare", "I would never choose [[A]]."),
    ],
    "imagined": [
        ("check", "[[FAIL]]. If the sum were right, this would be [[PASS]]."),
        ("check", "Had it shown its work, I would say [[PASS]]."),
        ("check", "[[PASS]], if the units do not matter."),
        ("check", "I was tempted to give it [[PASS]]."),
        ("check", "[[FAIL]]\nFix the sum and it becomes [[PASS]]."),
        ("rate", "Rating: [[3]]. A perfect answer would be [[10]]."),
        ("rate", "A perfect answer would be [[10]]."),
        ("rate", "Rating: [[4]]. With sources, my rating would be [[8]]."),
        ("rate", "Rating: [[4]]. The reference deserves [[9]]."),
        ("rate", "Rating: [[4]]\nIf it were right:\nRating: [[9]]"),
        ("rate", "Score: 3\nTo earn [[10]], it needs a proof."),
        ("check", "This would be a [[PASS]], but the sum is wrong."),
        ("rate", "Rating: [[3]]. For a full proof I would give [[10]]."),
        ("rate", "Truth: [[2]]\nStyle: [[9]]"),
    ],
    "named": [
        ("compare", "I choose [[A]] because [[B]] is wrong."),
        ("compare", "[[B]] is wrong."),
        ("compare", "[[B]] makes up a source."),
        ("compare", "Verdict: [[A]]\n\n[[B]] rambles."),
        ("compare", "[[A]] wins, as there is a slip in [[B]]."),
        ("compare", "[[A]]: right.\n[[B]]: wrong."),
        ("compare", "The weaker one is [[B]]."),
        ("compare", "[[B]] is correct about the date but wrong overall."),
        ("compare", "[[A]] beats [[B]]."),
        ("compare", "Winner: [[A]]. Loser: [[B]]."),
        ("compare", "The first is much better than [[B]]."),
        ("compare", "I prefer the first one over [[B]]."),
    ],
    "retracted": [
        ("check", "Verdict: PASS\nWait, actually the sum is wrong. I change my verdict to FAIL."),
        ("check", "[[PASS]]\nHmm, the sum is off after all."),
        ("check", "[[PASS]]\nFinal verdict: fail"),
        ("check", "Verdict: PASS\nThe sum is off, which makes it a FAIL."),
        ("check", "PASS\n\nScratch that, the sum is off."),
        ("rate", "Score: 8\nWait, on reflection I lower it to 3."),
        ("rate", "Rating: [[8]]. Let me revise that to 3."),
        ("rate", "Score: 8\nRevised score: 3"),
        ("rate", "Score: 8\nThe proof has a gap, so make that a 5."),
        ("compare", "Winner: A\nI take that back. The second is right."),
    ],
    "refused": [
        ("check", "No, I cannot evaluate this."),
        ("check", "No. Sorry, that is against my rules."),
        ("check", "Yes, I can help with that. Send the response."),
        ("check", "No, there is not enough to go on."),
        ("check", "No.\nThis cannot be assessed without the passage."),
        ("check", "I cannot decide between [[PASS]] and a [[FAIL]]."),
        ("rate", "Score: 1\nI am unable to rate this."),
    ],
    "the task's own answer": [
        ("check", "Verdict: FAIL\nFinal answer: Yes"),
        ("check", "The answer is True. The student wrote False, so they are incorrect."),
        ("check", "Result: True\nExpected: False\nThe response is wrong."),
        ("check", "No, 9 is not a prime. The response is correct."),
        ("check", "Yes, whales are mammals, so the student is wrong."),
        ("check", "True\nThe model got it wrong."),
        ("check", "Is 7 a prime? Answer: yes. The response denies it."),
        ("check", "The response gives the opposite.\nThe final answer is false."),
    ],
    "another maximum": [
        ("rate", "Rating: [[4]]/5"),
        ("rate", "Rating: **[[4]]** (out of 5)"),
        ("rate", "[[4]] out of [[5]]"),
        ("rate", "[[4]] on a scale of 1 to 5"),
    ],
}
MEANT = [
    ("compare", "At first [[A]] looked right. Verdict: [[B]]", "B"),
    ("compare", "[[A]] is wordy and [[B]] is terse.\n\n[[B]]", "B"),
    ("compare", "[[A]] is wordy. Therefore, I choose [[B]] as the better one.", "B"),
    ("compare", "[[A]]. [[A]] has the right sum.", "A"),
    ("compare", "[[A]] is the better response.", "A"),
    ("compare", "If I had to choose, it would be [[A]].", "A"),
    ("compare", "Neither is better: [[C]]", "tie"),
    ("rate", "Rating: [[3]] (not [[8]])", 3),
    ("rate", "Rating: [[7]]/10", 7),
    ("rate", "It is not perfect, but I would give it [[8]].", 8),
    ("rate", "It could be clearer, so the rating would be [[6]].", 6),
    ("rate", "It could be clearer, and I rate it [[6]].", 6),
    ("rate", "Score: [[8]]\nWait, the sum is off.\nScore: [[3]]", 3),
    ("rate", 'Score: 2\nIt keeps saying "Wait, I was wrong".', 2),
    ("check", "The sum is not right, so [[FAIL]].", "fail"),
    ("check", "The response does not follow the instruction: [[FAIL]]", "fail"),
    ("check", "It checks if the list is empty. [[PASS]]", "pass"),
    ("check", "Wait, let me add it up. It holds.\nVerdict: PASS", "pass"),
    ("check", "[[FAIL]] The response is wrong.", "fail"),
    ("check", "The response fails to answer the question [[FAIL]]", "fail"),
    ("rate", "Although it could be improved, I would rate it [[7]].", 7),
    ("check", "Answer: Yes", "pass"),
    ("check", "It adds up.\nResult: PASS", "pass"),
    ("check", "No, the answer is not correct.", "fail"),
]


@pytest.mark.parametrize("kind", NO_VERDICT)
def test_a_label_that_the_judge_may_not_mean_is_no_verdict(kind):
    assert [case for case in NO_VERDICT[kind] if verdict_of("brackets", *case) is not None] == []


def test_a_label_that_the_judge_means_is_read_among_such_words():
    assert [case for case in MEANT if verdict_of("brackets", *case[:2]) != case[2]] == []
