"""This module notices ids that would tell a rater who wrote a response."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from evalcluster.items import Item, candidate_set_key

_NEARLY_ALL = 0.9
# With fewer rows for each author, ids could match the authors by chance.
_FEWEST_ROWS = 8

_PARTS: tuple[Callable[[str], str], ...] = (
    lambda id: re.sub(r"\d+", "", id),
    lambda id: re.split(r"[\W_]", id)[0],
    lambda id: re.split(r"[\W_]", id)[-1],
)


def ids_show_authors(items: Iterable[Item]) -> bool:
    """Return whether a part of the ids, or their range, tells single responses' authors apart.

    If no author is named, the responses to one prompt are taken to be by different authors.
    """
    rows = [
        (item.id, "".join(item.authors), candidate_set_key(item))
        for item in items
        if len(item.responses) == 1
    ]
    if len({author for _, author, _ in rows}) > 1:
        by_part = ([(part(id), author) for id, author, _ in rows] for part in _PARTS)
        return any(map(_predicts, by_part)) or _are_in_blocks(rows)
    sets = defaultdict(list)
    for id, _, key in rows:
        sets[key].append(id)
    shared = [ids for ids in sets.values() if len(ids) > 1]
    return len(shared) >= _FEWEST_ROWS and any(_tells_apart(part, shared) for part in _PARTS)


def _predicts(rows: Sequence[tuple[str, str]]) -> bool:
    """Return whether a few distinct values give the author far better than a blind guess does."""
    authors = defaultdict[str, Counter[str]](Counter)
    for value, author in rows:
        authors[value][author] += 1
    errors = sum(seen.total() - max(seen.values()) for seen in authors.values())
    blind_errors = len(rows) - max(Counter(author for _, author in rows).values())
    return len(authors) * _FEWEST_ROWS <= len(rows) and errors <= (1 - _NEARLY_ALL) * blind_errors


def _are_in_blocks(rows: Sequence[tuple[str, str, str]]) -> bool:
    authors = [author for _, author, _ in sorted(rows, key=lambda row: (len(row[0]), row[0]))]
    blocks = 1 + sum(one != other for one, other in pairwise(authors))
    return blocks == len(set(authors)) and blocks * _FEWEST_ROWS <= len(rows)


def _tells_apart(part: Callable[[str], str], sets: Sequence[Sequence[str]]) -> bool:
    values = [set(map(part, ids)) for ids in sets]
    distinct = sum(len(own) == len(ids) for own, ids in zip(values, sets, strict=True))
    return len(set().union(*values)) <= max(map(len, sets)) and distinct >= _NEARLY_ALL * len(sets)
