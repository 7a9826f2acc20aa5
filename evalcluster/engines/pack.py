"""The new tokens of many prompts as one row, with no padding. In attention, each looks only at
the slots of its own prompt."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from evalcluster.engines.chat import Tokens
from evalcluster.engines.prefixes import Slots

#: The attention implementation of a network that takes packs. Without one, it is SDPA.
PACKED = "evalcluster_packed"

#: For each attention layer: by slot, a key and a value for each head.
Cache = dict[torch.nn.Module, torch.Tensor]


class Piece(NamedTuple):
    tokens: Tokens
    #: Of all the prompt's tokens so far, which end with these.
    slots: Slots


class _Group(NamedTuple):
    """Pieces that are alike enough in shape to attend as one batch."""

    rows: torch.Tensor
    slots: torch.Tensor
    mask: torch.Tensor


class Pack:
    def __init__(self, pieces: Sequence[Piece], cache: Cache) -> None:
        self._pieces, self._cache = pieces, cache
        #: Where each piece's last token is in the row.
        self.ends = [end - 1 for end in accumulate(len(piece.tokens) for piece in pieces)]
        self._positions = np.concatenate([np.arange(len(s) - len(t), len(s)) for t, s in pieces])
        self._written = np.concatenate([slots[-len(tokens) :] for tokens, slots in pieces])
        self._slots_needed = int(self._written.max()) + 1
        self._groups: dict[tuple[torch.device, int | None], list[_Group]] = {}

    def inputs(self, device: torch.device) -> dict[str, Any]:
        tokens = list(chain.from_iterable(piece.tokens for piece in self._pieces))
        return {
            "input_ids": torch.tensor([tokens], device=device),
            "position_ids": torch.tensor(self._positions[None], device=device),
            # Given one of four dimensions, Transformers builds none.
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
        # All are written before any is read, so a piece can share a prefix with its neighbour.
        kept = self._write(layer, torch.stack([key[0], value[0]]).permute(2, 0, 1, 3))
        queries = query[0].transpose(0, 1)
        output = queries.new_empty(queries.shape)
        for rows, slots, mask in self._grouped(query.device, sliding_window):
            context = kept.index_select(0, slots.flatten()).unflatten(0, slots.shape)
            keys, values = context.permute(2, 0, 3, 1, 4)
            asking = queries[rows].transpose(1, 2)
            output[rows], _ = sdpa_attention_forward(layer, asking, keys, values, mask, **options)
        return output[None]

    def _write(self, layer: torch.nn.Module, new: torch.Tensor) -> torch.Tensor:
        kept = self._cache.get(layer, new[:0])
        if len(kept) < self._slots_needed:
            larger = new.new_empty(self._slots_needed * 5 // 4, *new.shape[1:])
            larger[: len(kept)] = kept
            kept = self._cache[layer] = larger
        kept[torch.as_tensor(self._written, device=new.device)] = new
        return kept

    def _grouped(self, device: torch.device, window: int | None) -> list[_Group]:
        if (device, window) not in self._groups:
            alike: dict[tuple[int, int], list[int]] = defaultdict(list)
            for n, (tokens, slots) in enumerate(self._pieces):
                alike[len(tokens), len(slots).bit_length()].append(n)
            self._groups[device, window] = [
                self._group(members, device, window) for members in alike.values()
            ]
        return self._groups[device, window]

    def _group(self, members: list[int], device: torch.device, window: int | None) -> _Group:
        pieces = [self._pieces[n] for n in members]
        rows = np.array([self.ends[n] for n in members])[:, None]
        rows = rows + np.arange(1 - len(pieces[0].tokens), 1)
        width = max(len(piece.slots) for piece in pieces)
        # Filled out with its own slots, since the mask would not hide a NaN in an unwritten one.
        slots = np.stack([np.resize(piece.slots, width) for piece in pieces])
        own = torch.tensor(self._positions[rows], device=device)[:, None, :, None]
        others = torch.arange(width, device=device)
        mask = (others <= own) & (others > own - (window or width))
        return _Group(torch.tensor(rows, device=device), torch.tensor(slots, device=device), mask)


def _attention(
    layer: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None,
    pack: Pack | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    if pack is None:
        return sdpa_attention_forward(layer, query, key, value, mask, **options)
    return pack.attend(layer, query, key, value, **options), None


AttentionInterface.register(PACKED, _attention)
AttentionMaskInterface.register(PACKED, sdpa_mask)
