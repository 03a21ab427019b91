"""A linear layer that multiplies in bytes, for CPUs whose AVX2 has no fast 16-bit floats, and the GELU beside it."""

import math
from functools import lru_cache, partial

import numpy as np
import torch

from ppiscale.features.encoders.rounding import Panels, kernel, multiply, pack_columns, round_rows
from ppiscale.features.encoders.tiles import COLUMNS, ROWS

# Inputs that share a scale; both divide every ESM-2's widths. The larger is 8% faster, with twice the error.
_FINE, _COARSE = 40, 80
LONG = 500  # tokens, from which a window's mean evens out enough of the rounding for coarse blocks in every layer
_ROWS_AT_ONCE = 64  # They stay in the cache while the weights pass.
_GELU_REACH = np.float32(4.5)


def _normal_series() -> np.ndarray:
    """Coefficients in x², highest first, of (Φ(x) - 1/2) / x up to `_GELU_REACH`."""
    ratio = np.vectorize(lambda square: math.erf(math.sqrt(square / 2)) / 2 / math.sqrt(square))
    series = np.polynomial.Chebyshev.interpolate(ratio, 9, [0, float(_GELU_REACH) ** 2])
    return series.convert(kind=np.polynomial.Polynomial).coef[::-1].astype(np.float32)


_NORMAL_SERIES = _normal_series()


@kernel
def _multiply(inputs: np.ndarray, mean: np.ndarray, shift: np.ndarray, weights: Panels, out: np.ndarray) -> None:
    """out = (inputs - mean) @ weights + shift, where `out` has whole tiles of rows."""
    pairs = np.zeros((_ROWS_AT_ONCE, len(mean) // 2), np.uint32)
    scales = np.zeros((_ROWS_AT_ONCE, weights[0].shape[1]), np.float32)
    for first in range(0, len(inputs), _ROWS_AT_ONCE):
        round_rows(inputs[first : first + _ROWS_AT_ONCE], mean, pairs, scales)
        multiply(pairs, scales, weights, shift, out[first : first + _ROWS_AT_ONCE])


class ByteLinear:
    """Only what differs from a window's mean is rounded: the mean, which pooling keeps, is multiplied in float32."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor) -> None:
        self._weight, self._bias = weight, bias
        # Windows come longest first, so the block seldom changes.
        self._packed = lru_cache(1)(partial(pack_columns, weight.contiguous().numpy()))

    @staticmethod
    def fits(*widths: int) -> bool:
        return not any(width % math.lcm(_COARSE, COLUMNS) for width in widths)

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        """float32 [1, length, inputs] to [1, length, outputs]"""
        (window,) = inputs.contiguous()
        length, mean = len(window), window.mean(0)
        shift = torch.addmv(self._bias, self._weight, mean)
        out = torch.empty(length + -length % ROWS, len(shift))
        weights = self._packed(_COARSE if length >= LONG else _FINE)
        _multiply(window.numpy(), mean.numpy(), shift.numpy(), weights, out.numpy())
        return out[None, :length]


@kernel
def _gelu(values: np.ndarray) -> None:
    for at in range(len(values)):
        low = max(values[at], -_GELU_REACH)
        near, ratio = min(low, _GELU_REACH), np.float32(0)
        for coefficient in _NORMAL_SERIES:
            ratio = ratio * (near * near) + coefficient
        values[at] = low * (np.float32(0.5) + near * ratio)


def gelu(values: torch.Tensor) -> torch.Tensor:
    """In place, by a polynomial that is far closer than the bytes around it."""
    _gelu(values.view(-1).numpy())
    return values
