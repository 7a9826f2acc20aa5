import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcluster.engines.logprobs import TokenProbs, find_label_probs

SCORES = tuple(map(str, range(1, 11)))


def spots(text, *places, labels=SCORES):
    """A place is a token, or its options with the written one first."""
    options = [place if isinstance(place, dict) else {place: 1.0} for place in places]
    found = find_label_probs(text, [TokenProbs(next(iter(o)), o) for o in options], labels)
    return {
        at: {label: pytest.approx(p) for label, p in zip(labels, shares, strict=True) if p}
        for at, shares in found
    }


def test_each_place_has_its_own_probabilities_with_spellings_merged():
    text = "It names 4 facts. Score: 4"
    places = [
        "It names",
        {" 4": 0.9, " 3": 0.1},
        " facts. Score:",
        {" 4": 0.5, "4": 0.1, " 5": 0.3},
    ]
    assert spots(text, *places) == {9: {"4": 0.9, "3": 0.1}, 25: {"4": 0.6, "5": 0.3}}


def test_a_label_may_share_its_token_or_span_several():
    joined = {"[A": 0.5, "[B]": 0.3, "[An": 0.1, "B": 0.1}
    assert spots("[[A]]", "[", joined, "]]", labels="AB") == {2: {"A": 0.5, "B": 0.3}}
    labels, split = ("Correct", "Incorrect"), {"In": 0.7, "Correct": 0.2, "Maybe": 0.1}
    assert spots("Incorrect", split, "correct", labels=labels) == {
        0: {"Incorrect": 0.7, "Correct": 0.2}
    }


def test_ten_is_told_from_one_or_else_nothing_is_claimed():
    assert spots("9", {"9": 0.5, "10": 0.3, "1": 0.2}) == {0: {"9": 0.5, "10": 0.3, "1": 0.2}}
    assert spots("10]", {"1": 0.8, "9": 0.2}, {"0": 0.75, "]": 0.25}, "]") == {
        0: {"10": 0.6, "1": 0.2, "9": 0.2}
    }
    assert spots("9", {"9": 0.6, "1": 0.4}) == {}


def test_the_written_token_alone_is_no_distribution():
    assert spots("4", {"4": 0.6}) == {}


def test_tokens_need_not_add_up_to_the_text():
    places = ["<think>4</think>", "\ufffd", "", "bytes", {"4": 0.7, "5": 0.3}, "<|im_end|>"]
    assert spots("점수 bytes 4", *places) == {9: {"4": 0.7, "5": 0.3}}
    assert spots("4", "something else") == {}


@given(st.lists(st.lists(st.text("10 A]é", max_size=3), min_size=1, max_size=4, unique=True)))
def test_no_tokens_make_it_raise_or_give_more_than_everything(places):
    tokens = [
        TokenProbs(options[0], dict.fromkeys(options, 1 / len(options))) for options in places
    ]
    text = "".join(token.text for token in tokens)
    for at, shares in find_label_probs(text, tokens, ("1", "10", "A")):
        assert text[at] in "1A"
        assert 0 <= sum(shares) <= 1 + 1e-9
