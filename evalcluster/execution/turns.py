"""A turn is the time for which a loaded model works ahead, before it makes way for the others."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from evalcluster.plan.cell import Cell

#: A model works at least this many times as long as it took to give its first result.
WORK_PER_LOAD = 4


@dataclass
class Turn:
    """A turn ends once a model has made some calls, and has worked long enough to repay its load.

    So a model that loads slowly and judges quickly does all of its work in one turn.
    """

    least_calls: int
    #: This function numbers a cell's groups in the order in which they are needed.
    priority: Callable[[Cell, str], int]
    _started: float = field(default=0, init=False)
    _earliest_end: float | None = field(default=None, init=False)

    def start(self) -> None:
        self._started, self._earliest_end = time.monotonic(), None

    def is_over(self, calls: int) -> bool:
        """Take in how many calls have been made so far, and return whether to unload the model."""
        now = time.monotonic()
        if calls and self._earliest_end is None:
            self._earliest_end = now + WORK_PER_LOAD * (now - self._started)
        return calls >= self.least_calls and now >= (self._earliest_end or now)
