"""These rules read an answer that contains a gold answer among other words.

They know English, and are meant to be sure rather than complete: the default oracle leaves an
answer ungraded where they cannot tell.
"""

import re
from collections.abc import Iterable

from evalcluster.benchmarks.scoring import reference_texts, words_in_any_script
from evalcluster.items import Item

_HEDGES = frozenset(
    """
    although arent but cannot cant didnt doesnt dont either except instead isnt maybe neither never
    no nor not or perhaps possibly rather unless unlike wasnt werent without
    """.split()  # noqa: SIM905
)
# Such a word makes an answer name something else by way of the gold answer, as in "north of Oslo".
_RELATIONS = frozenset(
    """
    after before beyond east former formerly near north outside south until west
    """.split()  # noqa: SIM905
)
# A sentence needs these words to restate its question, and they add no claim to it.
_FILLERS = frozenset(
    """
    about according answer are as at based be been by called city correct country did do does for
    from given had has have he her his in into is it its known located made name named of on passage
    said says she states text that their there these they this to was were with year
    """.split()  # noqa: SIM905
)
_ENDING = re.compile(r"(?<=\w{3})(ed|ing|e?s|e)$")


def hedges(answer: str, item: Item) -> bool:
    """Return whether an answer adds a word such as "not", "or" or "before" to the gold answer.

    What follows an opening "yes" or "no" that is the gold answer only explains it.
    """
    if _opens_with_gold_verdict(answer, item):
        return False
    doubtful = _HEDGES | _RELATIONS.difference(words_in_any_script(item.prompt))
    return not doubtful.isdisjoint(set(words_in_any_script(answer)) - _gold_words(item))


def states_gold(answer: str, item: Item) -> bool:
    """Return whether an answer that contains a gold answer only restates its question around it.

    Any other word could change its meaning. A question that itself contains the gold answer offers
    a choice, so it shows nothing.
    """
    asked, gold = set(words_in_any_script(item.prompt)), _gold_words(item)
    if gold <= {"yes", "no"}:
        return _opens_with_gold_verdict(answer, item)
    if any(asked.issuperset(words_in_any_script(text)) for text in reference_texts(item)):
        return False
    return _stems(words_in_any_script(answer)) <= _stems(asked | gold | _FILLERS)


def _stems(words: Iterable[str]) -> set[str]:
    return {_ENDING.sub("", word) for word in words}


def _gold_words(item: Item) -> set[str]:
    return {word for text in reference_texts(item) for word in words_in_any_script(text)}


def _opens_with_gold_verdict(answer: str, item: Item) -> bool:
    opening = re.match(r"(yes|no)\s*[,.;:!-]", answer.lower())
    return bool(opening and _gold_words(item) == {opening[1]})
