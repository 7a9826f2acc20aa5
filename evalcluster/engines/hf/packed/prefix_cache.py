"""Which slots hold a prompt's keys and values. Prompts that begin alike share them."""

from bisect import bisect_left, insort
from os.path import commonprefix

import numpy as np
from numpy.typing import NDArray

from evalcluster.models.tokenizer import Tokens

Slots = NDArray[np.intp]

_MOST_KEPT = 1024


class PrefixCache:
    def __init__(self, size: int) -> None:
        """It grows past `size` only when what is leased needs more."""
        self._holders = np.zeros(size, dtype=int)
        #: The one that was used longest ago comes first.
        self._kept: dict[Tokens, Slots] = {}
        self._sorted: list[Tokens] = []

    def longest(self, tokens: Tokens) -> Slots:
        """Those of as many of its first tokens as are kept."""
        at = bisect_left(self._sorted, tokens)
        shared = (
            self._kept[other][: len(commonprefix([tokens, other]))]  # noqa: RUF071 (not paths)
            for other in self._sorted[max(at - 1, 0) : at + 1]
        )
        return max(shared, key=len, default=np.empty(0, dtype=np.intp))

    def lease(self, prompt: Tokens, length: int) -> tuple[Slots, int]:
        """Slots for `length` tokens, and how many are filled. The prompt's last is never among
        those, since its logits are wanted."""
        shared = self.longest(prompt[:-1])
        self._holders[shared] += 1
        wanted = length - len(shared)
        while len(free := np.flatnonzero(self._holders == 0)) < wanted:
            if self._kept:
                self._forget(next(iter(self._kept)))
            else:
                self._holders = np.pad(self._holders, (0, wanted - len(free)))
        self._holders[free[:wanted]] = 1
        return np.concatenate([shared, free[:wanted]]), len(shared)

    def release(self, slots: Slots) -> None:
        self._holders[slots] -= 1

    def keep(self, tokens: Tokens, slots: Slots) -> None:
        """Offers them to later prompts."""
        if tokens in self._kept:
            self._forget(tokens)
        elif len(self._kept) == _MOST_KEPT:
            self._forget(next(iter(self._kept)))
        self._kept[tokens] = slots[: len(tokens)]
        self._holders[self._kept[tokens]] += 1
        insort(self._sorted, tokens)

    def _forget(self, tokens: Tokens) -> None:
        self.release(self._kept.pop(tokens))
        del self._sorted[bisect_left(self._sorted, tokens)]
