"""The prefix cache lets prompts that begin with the same tokens share their keys and values."""

from bisect import bisect_left, insort
from os.path import commonprefix

import numpy as np
from numpy.typing import NDArray

from evalcluster.models.tokenizer import Tokens

#: A slot is the place of one token's keys and values in every layer's cache.
Slots = NDArray[np.intp]

_MOST_KEPT = 1024


class PrefixCache:
    """A prefix cache records which slots hold each recent prompt's keys and values.

    When slots run short, the cache forgets the prompt that was used longest ago.
    """

    def __init__(self, size: int) -> None:
        """Start with `size` slots. The cache grows only when the leased prompts need more than
        that."""
        self._holders = np.zeros(size, dtype=int)
        #: The prompt that was used longest ago comes first.
        self._kept: dict[Tokens, Slots] = {}
        self._sorted: list[Tokens] = []

    def longest(self, tokens: Tokens) -> Slots:
        """Return the slots of the longest prefix of `tokens` that is in the cache."""
        at = bisect_left(self._sorted, tokens)
        shared = (
            self._kept[other][: len(commonprefix([tokens, other]))]  # noqa: RUF071 (not paths)
            for other in self._sorted[max(at - 1, 0) : at + 1]
        )
        return max(shared, key=len, default=np.empty(0, dtype=np.intp))

    def lease(self, prompt: Tokens, length: int) -> tuple[Slots, int]:
        """Reserve slots for `length` tokens. Return them, and how many of them are already filled.

        The prompt's last token never counts as filled, since its logits must be computed.
        """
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
        """Give up one hold on each slot. A slot that nothing holds can be leased again."""
        self._holders[slots] -= 1

    def keep(self, tokens: Tokens, slots: Slots) -> None:
        """Keep the slots of these tokens, so that later prompts can reuse them."""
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
