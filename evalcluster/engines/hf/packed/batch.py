"""A packed batch joins the unprocessed tokens of many prompts in one row, with no padding.

Each token's keys and values are stored at an index of a shared cache, called its slot. A token
attends only to the slots of its own prompt, so the prompts do not affect each other.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from evalcluster.engines.hf.packed.prefix_cache import Slots
from evalcluster.models.tokenizer import Tokens

#: A network with this attention implementation accepts packed batches. For any other input, it uses
#: SDPA.
PACKED = "evalcluster_packed"

#: The cache holds a tensor for each attention layer, with each slot's key and value for each head.
KeyValueCache = dict[torch.nn.Module, torch.Tensor]

# The CPU's kernel also computes everything that a mask hides. Short runs of queries avoid most of
# that waste.
QUERIES_AT_ONCE_ON_CPU = 96


class PromptChunk(NamedTuple):
    """A prompt chunk is the run of one prompt's tokens that one forward pass processes."""

    tokens: Tokens
    #: These slots belong to all of the prompt's tokens so far, which end with the chunk's tokens.
    slots: Slots


class _BatchedAttentionInputs(NamedTuple):
    """These are the inputs for computing the attention of several prompt chunks in one batch.

    A chunk is the part of one prompt that a forward pass processes. So that little padding is
    needed, the chunks of a batch all have the same number of query tokens, and none attends to more
    than twice as many keys as another.
    """

    slots: torch.Tensor
    #: The queries are split into consecutive runs. Each run has its tokens' indices in the packed
    #: row, and an attention mask that stops at the last key that those tokens can see.
    runs: list[tuple[torch.Tensor, torch.Tensor]]


class PackedBatch:
    """A packed batch joins pieces of several prompts in one row, for one forward pass.

    It also computes each layer's attention, in which a piece (a chunk) sees only the cached keys
    and values of its own prompt.
    """

    def __init__(
        self, chunks: Sequence[PromptChunk], cache: KeyValueCache, fewest_slots: int
    ) -> None:
        self._chunks, self._cache, self._fewest_slots = chunks, cache, fewest_slots
        #: These are the positions in the row of each chunk's last token.
        self.ends = [end - 1 for end in accumulate(len(chunk.tokens) for chunk in chunks)]
        self._positions = np.concatenate([np.arange(len(s) - len(t), len(s)) for t, s in chunks])
        self._written = np.concatenate([slots[-len(tokens) :] for tokens, slots in chunks])
        self._slots_needed = int(self._written.max()) + 1
        self._groups: dict[tuple[torch.device, int | None], list[_BatchedAttentionInputs]] = {}

    def inputs(self, device: torch.device) -> dict[str, Any]:
        """Return the keyword arguments for the network's forward pass."""
        tokens = list(chain.from_iterable(chunk.tokens for chunk in self._chunks))
        return {
            "input_ids": torch.tensor([tokens], device=device),
            "position_ids": torch.tensor(self._positions[None], device=device),
            # Transformers builds no mask of its own when it is given a mask with four dimensions.
            "attention_mask": torch.ones(1, 1, 1, 1, dtype=torch.bool, device=device),
            "use_cache": False,
            "pack": self,
        }

    def attend(
        self,
        layer: torch.nn.Module,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        sliding_window: int | None = None,
        **options: Any,
    ) -> torch.Tensor:
        """Cache one layer's new keys and values, and return the layer's attention output."""
        # Every key is written before any is read, so chunks in one batch can share a prefix.
        kept = self._write(layer, torch.stack([key[0], value[0]]).permute(2, 0, 1, 3))
        queries = query[0].transpose(0, 1)
        output = queries.new_empty(queries.shape)
        for slots, runs in self._grouped(query, sliding_window):
            keys, values = _select_rows(kept, slots).permute(2, 0, 3, 1, 4)
            for rows, mask in runs:
                asking, seen = _select_rows(queries, rows).transpose(1, 2), mask.shape[3]
                found = _sdpa(layer, asking, keys[:, :, :seen], values[:, :, :seen], mask, options)
                output.index_copy_(0, rows.flatten(), found.flatten(0, 1))
        return output[None]

    def _write(self, layer: torch.nn.Module, new: torch.Tensor) -> torch.Tensor:
        """Store this batch's keys and values in a layer's cache tensor, and return that tensor.

        The tensor is first replaced by a larger one if it is too small.
        """
        kept = self._cache.get(layer, new[:0])
        if len(kept) < self._slots_needed:
            size = max(self._fewest_slots, self._slots_needed * 5 // 4)
            larger = new.new_empty(size, *new.shape[1:])
            larger[: len(kept)] = kept
            kept = self._cache[layer] = larger
        return kept.index_copy_(0, torch.as_tensor(self._written, device=new.device), new)

    def _grouped(self, query: torch.Tensor, window: int | None) -> list[_BatchedAttentionInputs]:
        if (device := query.device, window) not in self._groups:
            alike: dict[tuple[int, int], list[int]] = defaultdict(list)
            for n, (tokens, slots) in enumerate(self._chunks):
                alike[len(tokens), len(slots).bit_length()].append(n)
            self._groups[device, window] = [
                self._group(members, query, window) for members in alike.values()
            ]
        return self._groups[device, window]

    def _group(
        self, members: list[int], query: torch.Tensor, window: int | None
    ) -> _BatchedAttentionInputs:
        chunks, device = [self._chunks[n] for n in members], query.device
        rows = np.array([self.ends[n] for n in members])[:, None]
        rows = rows + np.arange(1 - len(chunks[0].tokens), 1)
        width = max(len(chunk.slots) for chunk in chunks)
        # A short chunk is padded with its own slots, since the mask would not hide a NaN in an
        # unwritten slot.
        slots = np.stack([np.resize(chunk.slots, width) for chunk in chunks])
        step, runs = QUERIES_AT_ONCE_ON_CPU if query.is_cpu else width, []
        for run in np.hsplit(rows, range(step, rows.shape[1], step)):
            positions = self._positions[run]
            own = torch.tensor(positions, device=device)[:, None, :, None]
            others = torch.arange(positions.max() + 1, device=device)
            seen = (others <= own) & (others > own - (window or width))
            mask = query.new_zeros(seen.shape).masked_fill_(~seen, -torch.inf)
            runs.append((torch.tensor(run, device=device), mask))
        return _BatchedAttentionInputs(torch.tensor(slots, device=device), runs)


def _select_rows(rows: torch.Tensor, which: torch.Tensor) -> torch.Tensor:
    """Return `rows[which]`, but faster: on a CPU, plain indexing copies one number at a time."""
    taken: torch.Tensor = rows.index_select(0, which.flatten()).unflatten(0, which.shape)
    return taken


def _sdpa(
    layer: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor,
    options: dict[str, Any],
) -> torch.Tensor:
    """Compute scaled dot-product attention, bypassing Transformers' wrapper where that is faster.

    That is on a CPU with more than one query token. The wrapper would copy each key and value head
    for every query head that shares it (grouped-query attention), whereas PyTorch's CPU kernel
    needs no such copies.
    """
    if query.is_cpu and query.shape[2] > 1 and options.get("softcap") is None:
        return torch.nn.functional.scaled_dot_product_attention(
            query, key, value, mask, scale=options["scaling"], enable_gqa=True
        ).transpose(1, 2)
    return sdpa_attention_forward(layer, query, key, value, mask, **options)[0]


def _attention(
    layer: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None,
    pack: PackedBatch | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    if pack is None:
        return sdpa_attention_forward(layer, query, key, value, mask, **options)
    return pack.attend(layer, query, key, value, **options), None


AttentionInterface.register(PACKED, _attention)
AttentionMaskInterface.register(PACKED, sdpa_mask)
