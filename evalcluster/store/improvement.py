"""These records describe the search that led to a run of `action=improve`."""

from dataclasses import dataclass

from evalcluster.cell_key import CellKey


@dataclass(frozen=True, kw_only=True)
class TriedJudge:
    """A tried judge is the original or one of its candidates, as the search found it."""

    #: The change is a phrase such as "reasoning first", and is "" for the original.
    change: str
    #: This is its share of mistakes, or its mean absolute error, on the groups to select on.
    loss: float
    is_chosen: bool = False


@dataclass(frozen=True, kw_only=True)
class ImprovementRecord:
    """An improvement record says what a search tried, and which groups it used for what."""

    #: This hash is the same for a repeat of the same search, and for no other.
    search: str
    original: CellKey
    #: The candidate is the one changed judge that was tested, if there was any to test.
    candidate: CellKey | None
    tried: tuple[TriedJudge, ...]
    #: The hashes of the labelled groups are listed by their use: "learn", "select" or "test".
    groups: dict[str, tuple[str, ...]]
    #: The search needed this many calls, stored or new, and was allowed this many.
    calls: int
    most_calls: int
    #: On ratings, this is the median label of the groups to learn from.
    constant: float | None = None
    #: These are the ids of the candidate's few-shot examples, if it has its own.
    example_ids: tuple[str, ...] = ()
    #: The warnings qualify the result, and the notes only describe the search.
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
