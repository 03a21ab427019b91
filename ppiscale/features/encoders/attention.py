"""Attention on a CPU, where PyTorch's softmax takes as long as the products around it when heads are narrow."""

import numpy as np
import torch
from numba import njit

from ppiscale.features.encoders.rounding import empty_panels, kernel, multiply, pack_columns, round_columns, round_rows
from ppiscale.features.encoders.tiles import COLUMNS, ROWS, weigh_tile

_SCORES_AT_ONCE = 1 << 19
_KEYS_IN_A_BLOCK = range(56, 104, 8)  # Whichever leaves the least padding.
_FAR_BELOW = 0xFF00  # -1.7e38 in bfloat16, since fast arithmetic may not meet an infinity.
_LOG2_E = np.float32(np.log2(np.e))
# A cubic through 2^x at the Chebyshev nodes of [0, 1]. It is off by 1e-4, a fortieth of bfloat16's own rounding.
_C0, _C1, _C2, _C3 = (
    np.polynomial.Chebyshev.interpolate(np.exp2, 3, [0, 1])
    .convert(kind=np.polynomial.Polynomial)
    .coef.astype(np.float32)
)
# A float's bits are nearly its logarithm, so a score times `_BITS_PER_UNIT`, plus `_BITS_OF_ONE`, is in proportion to
# its power of e within 4%. The .69 puts 0 at the error's mean (after Schraudolph 1999).
_BITS_PER_UNIT, _BITS_OF_ONE = np.float32(2**23 * _LOG2_E), np.float32(2**23 * 127.69)
_REACH = 40 * _BITS_PER_UNIT  # A highest score within this of 0 leaves floats room for all that matter beside it.


@njit(inline="always")
def _widened(bits: np.uint16) -> np.float32:
    return np.uint32(np.uint32(bits) << np.uint32(16)).view(np.float32)


@njit(inline="always")
def _ordered(bits: np.int16) -> np.int16:
    """Integers in the order of the floats with these bits, and back: their maximum uses the vector units."""
    return np.int16(bits ^ ((bits >> 15) & 0x7FFF))


@kernel
def exponentiate(scores: np.ndarray, length: int, scales: np.ndarray) -> None:
    """Overwrites `scores` (bfloat16 bits as uint16 [heads, queries, keys]) and `scales` (float32 [heads, queries]).

    Their product is then the softmax over the first `length` keys.
    """
    for head in range(scores.shape[0]):
        for query in range(scores.shape[1]):
            row = scores[head, query]
            row[length:] = _FAR_BELOW
            top = np.int16(-32768)
            for key in range(len(row)):
                top = max(top, _ordered(np.int16(row[key])))
            highest, total = _widened(np.uint16(_ordered(top))), np.float32(0)
            for key in range(len(row)):
                power = max((_widened(row[key]) - highest) * _LOG2_E, np.float32(-60))
                whole = np.floor(power)
                part = power - whole
                fraction = np.float32(_C0 + part * (_C1 + part * (_C2 + part * _C3)))
                bits = np.int32(fraction.view(np.int32) + np.int32(np.int32(whole) << 23))
                total += np.int32(bits).view(np.float32)
                row[key] = np.uint16((bits + 0x8000) >> 16)
            scales[head, query] = np.float32(1) / total


def in_bfloat16(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, lengths: list[int]) -> torch.Tensor:
    """All are [windows, heads, longest, head].

    PyTorch's fused CPU kernel is no faster in bfloat16 than in float32. Plain products are, taken for as many
    heads at a time as keep the scores in the cache.
    """
    query, key, value = query.contiguous(), key.transpose(2, 3).contiguous(), value.contiguous()
    _, heads, longest, _ = query.shape
    together = min(heads, max(1, _SCORES_AT_ONCE // longest**2))
    mixed, scales = torch.empty_like(value), np.empty(query.shape[:3], np.float32)
    scores = query.new_empty(together, longest, longest)
    bits = scores.view(torch.uint16).numpy()
    for window, length in enumerate(lengths):
        for first in range(0, heads, together):
            block, size = (window, slice(first, first + together)), min(together, heads - first)
            weights = torch.bmm(query[block], key[block], out=scores[:size])
            exponentiate(bits[:size], length, scales[block])
            torch.bmm(weights, value[block], out=mixed[block])
    return mixed.mul_(torch.from_numpy(scales).bfloat16()[..., None])


@kernel
def _attend(
    query: np.ndarray, key: np.ndarray, value: np.ndarray, means: np.ndarray, block: int, mixed: np.ndarray
) -> None:
    """All are [length, heads * head], but for the `means` of the keys and the values, [2, heads, head].

    Only what differs from those is rounded. A head is one block of the first product, and `block` keys are one of the
    second. Each vector lane is a query, so the softmax never crosses lanes.
    """
    length, (_, heads, width) = len(query), means.shape
    blocks = -(-length // block)
    spare = -length % ROWS  # keys of zeros, which score as the mean does: never above the highest
    keys = np.zeros((length + spare, heads * width // 2), np.uint32)
    key_scales = np.zeros((length + spare, heads), np.float32)
    round_rows(key, means[0].ravel(), keys, key_scales)
    key_scales *= _BITS_PER_UNIT
    packed, starts, steps = pack_columns(query, width)
    turned, zeros = np.zeros((width, blocks * block), np.float32), np.zeros(blocks * block, np.float32)
    values, value_scales = np.empty((width, blocks * block // 2), np.uint32), np.empty((width, blocks), np.float32)
    weights, rounded = np.empty((block, COLUMNS), np.float32), empty_panels(1, blocks, block)
    sums, scratch = np.empty((width, COLUMNS), np.float32), np.empty((2, COLUMNS), np.float32)
    offsets, tops, totals = np.empty(COLUMNS, np.float32), np.empty(COLUMNS, np.float32), np.empty(COLUMNS, np.float32)
    for head in range(heads):
        for at in range(length):
            own = value[at, head * width :]
            for channel in range(width):
                turned[channel, at] = own[channel] - means[1, head, channel]
        round_rows(turned, zeros, values, value_scales)
        for panel in range(len(packed)):
            queries = packed[panel], starts[panel], steps[panel]
            offsets[:] = _BITS_OF_ONE
            for _ in range(2):  # Only if the highest scores prove out of reach are they subtracted, in a second pass.
                tops[:], totals[:] = 0, 0
                for index in range(blocks):
                    count = min(block, length + spare - index * block)
                    for at in range(0, count, ROWS):
                        left = keys[index * block + at], key_scales[index * block + at]
                        weigh_tile((left, queries, (head, heads, width // 2), offsets, weights[at], tops, totals))
                    weights[count:] = 0
                    round_columns(weights, rounded, 0, index, scratch)
                if tops.max() < _BITS_OF_ONE + _REACH:
                    break
                offsets += _BITS_OF_ONE - tops
            multiply(values, value_scales, rounded, zeros[:COLUMNS], sums)
            for lane in range(min(COLUMNS, length - panel * COLUMNS)):
                scale = np.float32(1) / (totals[lane] - np.float32(spare) * weights[count - 1, lane])
                into = mixed[panel * COLUMNS + lane, head * width :]
                for channel in range(width):
                    into[channel] = means[1, head, channel] + sums[channel, lane] * scale


def in_bytes(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """All are float32 [1, heads, length, head], and `head` is a multiple of 8."""
    _, heads, length, _ = query.shape
    query, key, value = (part[0].transpose(0, 1).flatten(1).contiguous() for part in (query, key, value))
    means, mixed = torch.stack([key.mean(0), value.mean(0)]).view(2, heads, -1), torch.empty_like(query)
    block = min(_KEYS_IN_A_BLOCK, key=lambda keys: -length % keys)
    _attend(query.numpy(), key.numpy(), value.numpy(), means.numpy(), block, mixed.numpy())
    return mixed.view(1, length, heads, -1).transpose(1, 2)
