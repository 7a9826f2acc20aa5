"""This module tells whether a file of labels was one of evalcluster's sheets, and which.

People rename a sheet and delete its columns, so it is known by its ids alone: no other file would
have so many of the ids that were drawn.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from evalcluster.benchmarks.base import note
from evalcluster.benchmarks.table.columns import MappedRow
from evalcluster.benchmarks.table.sheets.files import LabelFile
from evalcluster.benchmarks.table.sheets.layout import PAIR_COLUMNS, SIDE_WORDS, TEXT_COLUMNS
from evalcluster.benchmarks.table.sheets.records import Round, SheetRecord
from evalcluster.benchmarks.table.votes import VoteFinder
from evalcluster.errors import UsageError

# What happens by chance less often than this is taken not to be chance.
_UNLIKELY = 1e-3
# A sheet to which someone has added rows still has this share of drawn ones.
_MOSTLY = 0.8
_FIND_THE_RECORD = (
    "Put it back in the folder that it was written to, beside store/, or give the run that "
    "output_dir."
)


def sheet_rows(
    file: LabelFile,
    candidates: Mapping[str, Sequence[str]],
    rounds: Sequence[Round],
    are_pairs: bool,
) -> dict[str, Round]:
    """Return the round of each id on the sheets that a file comes from, or {} if it is no sheet.

    `candidates` has the known ids that each of the file's ids may stand for.
    """
    ids = {row.id for row in file.rows if candidates[row.id]}
    labelled = {row.id for row in file.rows if row.votes} & ids
    hits = {r: sum(any(c in r.drawn for c in candidates[id]) for id in ids) for r in rounds}
    # Sheets from different folders may share rows, which go to the one that fits the file best.
    fitting = sorted(filter(hits.get, rounds), key=lambda r: (-hits[r], len(r.drawn)))
    drawn = {id: one for one in reversed(fitting) for id in one.drawn}
    if not drawn:
        return {}
    share = min(len(drawn) / max(len(one.record.ids) for one in fitting), 1)
    needs_record = are_pairs and not _has_responses(file)
    for tested in filter(None, (ids, labelled)):
        count = sum(any(c in drawn for c in candidates[id]) for id in tested)
        is_chance = _upper_tail(count, len(tested), share) > _UNLIKELY
        is_marked = file.is_named_as_sheet or _has_side_words(file)
        if is_chance and count < len(tested) * (_MOSTLY if is_marked else 1):
            continue
        sheet = fitting[0].record.file
        if needs_record and count < _MOSTLY * len(tested):
            raise UsageError(
                f"{file.name} mixes pairs from the sheet {sheet}, which were shuffled, with other "
                "pairs. Put the sheet's labels in a file of their own."
            )
        if needs_record and is_chance and not is_marked:
            note(
                f"{file.name} is read as the sheet {sheet}, whose pairs were shuffled, since all "
                "its ids are on that sheet. If its labels are for the data's own order, add the "
                "columns response_a and response_b to it."
            )
        return drawn
    return {}


def check_unrecorded(
    file: LabelFile, are_pairs: bool, is_shuffled: bool, has_ids: bool, coded: bool
) -> None:
    """Say what is unsure about a file that matches no record, or refuse it if it may be misread.

    `coded` is true if the user has said what the words of a sheet of pairs mean.
    """
    has_texts = any(row.texts for row in file.rows)
    if are_pairs and not _has_responses(file):
        if file.is_named_as_sheet or (_has_side_words(file) and not coded):
            raise UsageError(
                f"{file.name} looks like a sheet from action=label, whose pairs were shuffled, and "
                f"neither its record nor its responses say how. {_FIND_THE_RECORD} If it never "
                "was a sheet, give it another name, and say what its words mean, as in "
                f"labels.A={SIDE_WORDS[0]} labels.B={SIDE_WORDS[1]}."
            )
        note(
            f"The labels in {file.name} are read in the data's order of each pair. That is wrong "
            f"if it was a sheet from action=label. If so: {_FIND_THE_RECORD}"
        )
    has_layout = list(file.columns[:2]) == ["id", TEXT_COLUMNS[0]]
    if file.is_named_as_sheet or is_shuffled or has_layout:
        note(
            f"{file.name} looks like a sheet from action=label, but no record of its draw was "
            f"found, so its labels cannot be treated as a random sample. {_FIND_THE_RECORD}"
        )
    if not (has_ids or has_texts):
        note(
            f"The data has no column id, so the ids in {file.name} are taken as the positions of "
            "its rows, from 1. That is wrong if rows were added, removed or sorted since."
        )


def check_not_pasted(
    rows: Mapping[int, MappedRow], finder: VoteFinder, sheets: Sequence[SheetRecord], coded: bool
) -> None:
    """Refuse labels that were copied into the data from a sheet whose pairs were shuffled.

    `rows` has the data's rows by their positions, and `coded` is as in `check_unrecorded`.
    """
    shuffled = {one.ids[row]: one.file for one in sheets if one.flipped for row in one.drawn}
    for position, row in rows.items() if shuffled and not coded else ():
        if sheet := shuffled.get(row.stripped_text("id") or str(position)):
            for vote in (v for v in finder.votes(row) if v.label.normalized in SIDE_WORDS):
                raise vote.label.error(
                    f"seems to be copied from the sheet {sheet}, where half of the pairs are the "
                    "other way round. Take those labels out of the data, and name the sheet in "
                    "labels_from. If they are for the data's own order, add "
                    f"labels.A={SIDE_WORDS[0]} labels.B={SIDE_WORDS[1]}."
                )


def check_label_order(file: LabelFile, drawn: Mapping[str, Round]) -> None:
    """Point out labels that are in sorted order, though the rows are still in the sheet's order."""
    ids = [row.id for row in file.rows if row.id in drawn]
    record, present = drawn[ids[0]].record if ids else None, set(ids)
    if not record or ids != [id for row in record.drawn if (id := record.ids[row]) in present]:
        return
    labels = [row.votes[0].label.normalized for row in file.rows if row.votes]
    ordered = sorted(labels, key=lambda label: (isinstance(label, str), label))
    log_orders = math.lgamma(len(labels) + 1)
    log_orders -= sum(math.lgamma(count + 1) for count in Counter(labels).values())
    if labels in (ordered, ordered[::-1]) and log_orders > -math.log(_UNLIKELY):
        note(
            f"The labels in {file.name} are in sorted order, though its rows are still in their "
            "random order. If that column was sorted alone, the labels are on the wrong rows."
        )


def _has_responses(file: LabelFile) -> bool:
    return all(row.texts.keys() & PAIR_COLUMNS for row in file.rows if row.votes) or (
        set(PAIR_COLUMNS) <= set(file.columns) and any(row.texts for row in file.rows)
    )


def _has_side_words(file: LabelFile) -> bool:
    return any(vote.label.normalized in SIDE_WORDS for row in file.rows for vote in row.votes)


def _upper_tail(count: int, size: int, chance: float) -> float:
    """Return the probability of at least `count` successes in `size` trials."""
    if chance >= 1:
        return 1
    logs = (
        math.lgamma(size + 1) - math.lgamma(k + 1) - math.lgamma(size - k + 1)
        + k * math.log(chance) + (size - k) * math.log1p(-chance)
        for k in range(count, size + 1)
    )  # fmt: skip
    return sum(map(math.exp, logs))
