"""These rules read an answer that contains a gold answer among other words.

They know English, and are meant to be sure rather than complete: the default oracle leaves an
answer ungraded where they cannot tell.
"""

import re

from evalcluster.benchmarks.scoring import reference_texts, words_in_any_script
from evalcluster.items import Item

_HEDGES = frozenset(
    """
    although arent but cannot cant didnt doesnt dont either except instead isnt maybe neither never
    no nor not or perhaps possibly rather unless unlike wasnt werent without
    """.split()  # noqa: SIM905
)
# A sentence needs these words to restate its question, and they add no claim to it.
_FILLERS = frozenset(
    """
    about according answer are as at based be been by called did do does for from given had has have
    he her his in into is it its made named of on passage said says she states text that their there
    these they this to was were with
    """.split()  # noqa: SIM905
)
_MOST_NEW_WORDS = 4


def hedges(answer: str, item: Item) -> bool:
    """Return whether an answer adds a denial or an alternative, such as "not" or "or", to the gold.

    What follows an opening "yes" or "no" that is the gold answer only explains it.
    """
    words = words_in_any_script(answer)
    if _opens_with_gold_verdict(answer, item):
        return False
    return not _HEDGES.isdisjoint(set(words) - _gold_words(item))


def states_gold(answer: str, item: Item) -> bool:
    """Return whether an answer that contains a gold answer says little beyond that answer.

    Apart from the question's own words, it may add only a few words, with no name or number among
    them. A question that itself contains the gold answer offers a choice, so it shows nothing.
    """
    asked, gold = set(words_in_any_script(item.prompt)), _gold_words(item)
    if gold <= {"yes", "no"}:
        return _opens_with_gold_verdict(answer, item)
    if any(asked.issuperset(words_in_any_script(text)) for text in reference_texts(item)):
        return False
    new = set(words_in_any_script(answer)) - asked - gold - _FILLERS
    names_and_numbers = [
        word
        for word in re.findall(r"\S+", answer)
        if word != word.lower() or re.search(r"\d", word)
    ]
    return len(new) <= _MOST_NEW_WORDS and new.isdisjoint(
        words_in_any_script(" ".join(names_and_numbers))
    )


def _gold_words(item: Item) -> set[str]:
    return {word for text in reference_texts(item) for word in words_in_any_script(text)}


def _opens_with_gold_verdict(answer: str, item: Item) -> bool:
    opening = re.match(r"(yes|no)\s*[,.;:!-]", answer.lower())
    return bool(opening and _gold_words(item) == {opening[1]})
