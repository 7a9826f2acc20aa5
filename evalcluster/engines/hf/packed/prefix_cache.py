"""The prefix cache lets prompts that begin alike share their attention keys and values."""

from bisect import bisect_left, insort
from os.path import commonprefix

import numpy as np
from numpy.typing import NDArray

from evalcluster.models.tokenizer import Tokens

#: A slot is the place of one token's keys and values in every layer's cache.
Slots = NDArray[np.intp]

_MOST_KEPT = 1024


class PrefixCache:
    """A prefix cache records where the keys and values of recent prompts are stored, for reuse.

    Each token has a slot, which is an index into the key-value tensors. When free slots run short,
    the least recently used prompt is evicted.
    """

    def __init__(self, size: int) -> None:
        """Start with `size` slots, each of which is room for one token's keys and values.

        Slots are added later only if the prompts being processed at one time need more.
        """
        self._holders = np.zeros(size, dtype=int)
        #: The prompt that was used longest ago comes first.
        self._kept: dict[Tokens, Slots] = {}
        self._sorted: list[Tokens] = []

    def longest(self, tokens: Tokens) -> Slots:
        """Return where the keys and values of the longest cached prefix of `tokens` are stored.

        The result has one slot, an index into the key-value tensors, for each token of the prefix.
        """
        at = bisect_left(self._sorted, tokens)
        shared = (
            self._kept[other][: len(commonprefix([tokens, other]))]  # noqa: RUF071 (not paths)
            for other in self._sorted[max(at - 1, 0) : at + 1]
        )
        return max(shared, key=len, default=np.empty(0, dtype=np.intp))

    def lease(self, prompt: Tokens, length: int) -> tuple[Slots, int]:
        """Reserve a cache slot for each of `length` tokens: the prompt and its future reply.

        Return the slots, and how many of the first ones already hold keys and values, because the
        prompt begins like a cached one. The prompt's last token is never reused, since its logits
        must be computed.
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
        """Decrement each cache slot's reference count, so that a slot at zero can be reused."""
        self._holders[slots] -= 1

    def keep(self, tokens: Tokens, slots: Slots) -> None:
        """Record which cache slots hold these tokens' keys and values, for later prompts to reuse.

        The slots stay reserved until the entry is evicted.
        """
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
