"""This module works out each row's chance of having got a label, over all the rounds."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from evalcluster.benchmarks.table.sheets.records import Round


def label_chances(
    size: int,
    rounds: Sequence[Round],
    filled: Mapping[Round, Collection[int]],
    undrawn: set[int],
    random_labels: bool,
) -> list[float]:
    """Return the chance of a label for each of `size` rows.

    `filled` has the rows that got a label from each round's sheet, and `undrawn` those that have
    one from elsewhere. The latter stand only for themselves, unless `random_labels` is true.

    A row gets its label in a round if no earlier round took it, it is drawn, and it is filled in.
    A row that was drawn and left blank is never drawn again, so its sheet takes it all the same.
    """
    total = np.zeros(size)
    earlier: list[tuple[str, np.ndarray, float, float]] = []
    for one in sorted(rounds, key=lambda one: len(one.record.earlier)):
        chances = list(one.record.chances)
        for row in () if random_labels else one.record.labelled:
            chances[row] = 0
        drawn = np.zeros(size)
        for position, chance in zip(one.positions, chances, strict=True):
            if position is not None:
                drawn[position] = chance
        waiting = one.on_sheet - undrawn
        if not waiting:
            continue
        share_filled = len(waiting.intersection(filled.get(one, ()))) / len(waiting)
        # A sheet whose labels were copied into the data hides no unlabelled row from later rounds.
        share_taken = len(waiting) / len(one.on_sheet)
        free = np.ones(size)
        for key, before, taken, labelled in earlier:
            free *= 1 - before * (taken if key in one.record.earlier else labelled)
        total += free * drawn * share_filled
        earlier.append((one.record.key, drawn, share_taken, share_filled))
    if random_labels:
        total += (1 - total) * len(undrawn) / size
    else:
        total[sorted(undrawn)] = 1
    return list(map(float, total.clip(0, 1)))
