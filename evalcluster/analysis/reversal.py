"""This module gives the judgments that a judge would have if its outputs were read backwards."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from evalcluster.judgments import FAIL, PASS, A, B
from evalcluster.metrics.frame import JudgmentFrame
from evalcluster.metrics.threshold import thresholds, with_fixed_threshold, with_verdicts
from evalcluster.store.records import CellRecord

_OPPOSITES = {A: B, B: A, PASS: FAIL, FAIL: PASS}


def reversed_frame(rows: JudgmentFrame, cell: CellRecord) -> JudgmentFrame:
    """Return a frame with the cell's scores pointing the other way, and its verdicts exchanged.

    It has the same bootstrap resamples as `rows`, so their metrics can be subtracted.
    """
    table, higher_is_better = rows.table, not rows.scoring.higher_is_better
    if cell.fits_threshold:
        fitted = thresholds(table, rows.scoring.seed, higher_is_better)
        table = with_verdicts(table, fitted, higher_is_better)
    elif cell.fixed_threshold is not None:
        table = with_fixed_threshold(table, cell.fixed_threshold, higher_is_better)
    else:
        said = rows.text("verdict")
        opposite = np.select([said == x for x in _OPPOSITES], list(_OPPOSITES.values()), said)
        table = table.drop_columns("verdict").append_column("verdict", pa.array(opposite))
    frame = JudgmentFrame(table, replace(rows.scoring, higher_is_better=higher_is_better))
    frame.sample = rows.sample
    return frame
