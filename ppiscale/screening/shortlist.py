"""Walks queries by candidates in tiles, and keeps only each query's best so far.

A key and its candidate are packed into one int64 that sorts as the key does, with ties going to the earlier entity. So
the result does not depend on the order of the tiles.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

# From int64 [queries] and int64 [candidates] to float32 [queries, candidates]: higher is better, and -inf is no pair.
Stage = Callable[[Tensor, Tensor], Tensor]
NOBODY = -1
MOST_KEPT = 1 << 25  # entries of all shortlists in progress, 8 bytes each
_LOW_BITS, _MAGNITUDE = (1 << 32) - 1, (1 << 31) - 1
_MINUS_INFINITY = -0x7F800001  # its bits, once they sort as numbers do


class Tile(NamedTuple):
    queries: int
    pairs: int


def shortlists(
    stage: Stage, queries: Tensor, candidates: Tensor, width: int, tile: Tile, symmetric: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some queries at a time, in order, with their best candidates first: int64 [queries, width], then NOBODY.

    If the stage is `symmetric`, a pair of two queries is scored once for both.
    """
    for span in queries.split(max(MOST_KEPT // width, 1)):
        mutual = symmetric and bool(torch.isin(span, candidates).all())
        others = candidates[~torch.isin(candidates, span)] if mutual else candidates
        kept = torch.full((len(span), width), _MINUS_INFINITY << 32, device=span.device)
        for start in range(0, len(span), tile.queries):
            stop = start + tile.queries
            own, best = span[start:stop], kept[start:stop]
            columns = max(tile.pairs // len(own), 1)
            for some in (torch.cat([others, own]) if mutual else others).split(columns):
                best = _merged(best, _sortable(stage(own, some)), some)
            for at in range(stop, len(span) if mutual else 0, columns):
                later = slice(at, at + columns)
                keys = _sortable(stage(own, span[later]))
                best, kept[later] = _merged(best, keys, span[later]), _merged(kept[later], keys.T.contiguous(), own)
            packed = np.sort(best.cpu().numpy())[:, ::-1]
            yield own.cpu().numpy(), np.where(packed >> 32 > _MINUS_INFINITY, ~packed & _LOW_BITS, NOBODY)


def _sortable(keys: Tensor) -> Tensor:
    bits = keys.contiguous().view(torch.int32)
    return (bits >> 31).bitwise_and_(_MAGNITUDE).bitwise_xor_(bits)


def _merged(best: Tensor, keys: Tensor, candidates: Tensor) -> Tensor:
    """The best of both, in no order."""
    width, both = best.shape[1], best.new_empty(len(best), best.shape[1] + len(candidates))
    both[:, :width] = best
    both[:, width:].copy_(keys).bitwise_left_shift_(32).bitwise_or_(~candidates & _LOW_BITS)
    if both.is_cuda:
        return both.topk(width, sorted=False).values
    both.numpy().partition(len(candidates))  # vectorised, and many times faster than torch's on a CPU
    return both[:, -width:]
