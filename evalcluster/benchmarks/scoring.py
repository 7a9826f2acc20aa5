"""This module computes exact match and token F1, as SQuAD's scorer and its relatives define
them."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from evalcluster.items import Item

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
# Thai, Lao, Myanmar, Khmer, kana and Han are scripts that put no spaces between words.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"
)


class Score(NamedTuple):
    """A score holds the exact match and the token F1 of one answer, each from 0 to 1."""

    exact_match: float
    f1: float


def without_punctuation(text: str) -> str:
    return text.translate(_NO_PUNCTUATION)


def without_articles(text: str) -> str:
    return _ARTICLE.sub(" ", text)


def normalized_words(text: str) -> list[str]:
    """Return a text's words in lower case, without ASCII punctuation or English articles."""
    return without_articles(without_punctuation(text.lower())).split()


def compare_words(answer: list[str], gold: list[str]) -> Score:
    """Return the exact match and token F1 of an answer's words against a gold answer's words.

    F1 ignores word order but counts repeated words. Two empty lists score 1 on both.
    """
    if answer == gold:
        return Score(1.0, 1.0)
    shared = (Counter(answer) & Counter(gold)).total()
    return Score(0.0, 2 * shared / (len(answer) + len(gold)))


def best_score(scores: Iterable[Score]) -> Score:
    """Return the highest exact match and the highest F1 among several scores."""
    return Score(*map(max, zip(*scores, strict=True)))


def reference_texts(item: Item) -> list[str]:
    """Return an item's references as text, joining the spans of an answer with semicolons."""
    return [gold if isinstance(gold, str) else "; ".join(gold) for gold in item.references]


def score_any_language(answer: str, item: Item) -> Score:
    """Return an answer's best exact match and token F1 against the item's references.

    This extends SQuAD's scoring to any language: all Unicode punctuation is ignored, and scripts
    without spaces between words, such as Chinese, are compared character by character.
    """
    golds = reference_texts(item) or [""]
    return best_score(
        compare_words(words_in_any_script(answer), words_in_any_script(g)) for g in golds
    )


def contains_reference(answer: str, item: Item) -> bool:
    """Return whether an answer contains one of the item's references, as a run of whole words."""

    def spaced(text: str) -> str:
        return f" {' '.join(words_in_any_script(text))} "

    return any(spaced(gold) in spaced(answer) for gold in reference_texts(item))


def words_in_any_script(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text)
    bare = "".join(c for c in text if not unicodedata.category(c).startswith("P"))
    # An answer such as "A" or "?" must not become the empty one, which means "unanswerable".
    return normalized_words(_UNSPACED.sub(r" \g<0> ", bare)) or (bare or text).lower().split()
