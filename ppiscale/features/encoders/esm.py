"""A lean forward pass of ESM-2 (Lin et al. 2023) and of SaProt, which shares its architecture.

Products are taken in 16 or 8 bits where that is faster, while the residual stream and its norms stay in 32.
"""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from ppiscale.features.encoders.batches import PROTEIN_WINDOW, TokenModel, equal_windows, within

Affine = tuple[torch.Tensor, torch.Tensor]  # weight, bias
Step = Callable[[torch.Tensor], torch.Tensor]
_SHORT = 250  # tokens, below which attention is little of the work, and its rounding much of the error
_UNMASKED_SCALE = 1 - 0.15 * 0.8  # Training zeroed this share of the tokens, and inference makes up for it.


def is_esm2(config: Mapping[str, Any]) -> bool:
    rotary = config.get("model_type") == "esm" and config.get("position_embedding_type") == "rotary"
    return rotary and not config.get("emb_layer_norm_before")


def _linear(weight: torch.Tensor, bias: torch.Tensor) -> Step:
    return partial(functional.linear, weight=weight, bias=bias)


def _fused_attention(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, lengths: list[int]) -> torch.Tensor:
    mask = within(lengths, query[:, 0])[:, None, None] if min(lengths) < max(lengths) else None
    return functional.scaled_dot_product_attention(query, key, value, mask, scale=1.0)


def _attention_beside_bytes(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, lengths: list[int]
) -> torch.Tensor:
    from ppiscale.features.encoders.attention import in_bytes

    return in_bytes(query, key, value) if max(lengths) >= _SHORT else _fused_attention(query, key, value, lengths)


@dataclass(frozen=True)
class _Arithmetic:
    dtype: torch.dtype  # of the weights, and of what passes between the products
    linear: Callable[[torch.Tensor, torch.Tensor], Step] = _linear
    attention: Callable[[torch.Tensor, torch.Tensor, torch.Tensor, list[int]], torch.Tensor] = _fused_attention
    gelu: Step = functional.gelu
    length_step: int = 1


def _arithmetic(device: torch.device, dtype: torch.dtype) -> _Arithmetic:
    if device.type != "cpu" or dtype not in (torch.int8, torch.bfloat16):
        return _Arithmetic(dtype)
    from ppiscale.features.encoders import attention, quantized

    if dtype == torch.int8:
        return _Arithmetic(torch.float32, quantized.ByteLinear, _attention_beside_bytes, quantized.gelu)
    # oneDNN compiles and keeps a kernel for every shape, so shapes are few.
    return _Arithmetic(dtype, attention=attention.in_bfloat16, length_step=16)


@dataclass(frozen=True)
class _Layer:
    arithmetic: _Arithmetic
    attention_norm: Affine
    query_key: Step
    value: Step
    attention_out: Step
    feed_norm: Affine
    feed_in: Step
    feed_out: Step


class Esm2(TokenModel):
    def __init__(
        self,
        folder: Path,
        config: Mapping[str, Any],
        weights: Mapping[str, torch.Tensor],
        device: torch.device,
        dtype: torch.dtype,
        exact_layers: Container[int] = (),
        exact_below: int = 0,
    ) -> None:
        """Beside bytes, the `exact_layers` stay in float32 for windows of fewer tokens than `exact_below`."""
        self._ids = {token: index for index, token in enumerate((folder / "vocab.txt").read_text().split())}
        self.opening, self.closing, self.padding = [self._ids["<cls>"]], [self._ids["<eos>"]], self._ids["<pad>"]
        self._letters_per_token = 1 if "A" in self._ids else 2
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        fast = _arithmetic(device, dtype)
        exact = _Arithmetic(fast.dtype)
        self._dtype, self.length_step = fast.dtype, fast.length_step
        # Bytes are rounded around the window's own mean, and would magnify the last bit by which threads change a sum.
        self.solitary = dtype == torch.int8
        head_width = config["hidden_size"] // self._heads

        def affine(name: str, dtype: torch.dtype = self._dtype) -> Affine:
            return weights[f"{name}.weight"].to(device, dtype), weights[f"{name}.bias"].to(device, dtype)

        def paired(query: torch.Tensor, key: torch.Tensor) -> torch.Tensor:
            # Rotation mixes channel i with i + half. Side by side they are one complex number, and a rotation one
            # product; queries and keys are reordered alike, which leaves their dot products as they were.
            halves = torch.cat([query, key]).unflatten(0, (2 * self._heads, 2, head_width // 2))
            return halves.transpose(1, 2).flatten(0, 2)

        @cache
        def query_key(name: str) -> Affine:
            query, key = affine(f"{name}.attention.self.query"), affine(f"{name}.attention.self.key")
            return paired(query[0], key[0]), paired(query[1], key[1])

        def layer(index: int, arithmetic: _Arithmetic) -> _Layer:
            name, linear = f"encoder.layer.{index}", arithmetic.linear
            return _Layer(
                arithmetic=arithmetic,
                attention_norm=affine(f"{name}.attention.LayerNorm", torch.float32),
                query_key=linear(*query_key(name)),
                value=linear(*affine(f"{name}.attention.self.value")),
                attention_out=linear(*affine(f"{name}.attention.output.dense")),
                feed_norm=affine(f"{name}.LayerNorm", torch.float32),
                feed_in=linear(*affine(f"{name}.intermediate.dense")),
                feed_out=linear(*affine(f"{name}.output.dense")),
            )

        self._layers = [layer(index, fast) for index in range(config["num_hidden_layers"])]
        self._careful_layers = [
            layer(index, exact) if index in exact_layers else usual for index, usual in enumerate(self._layers)
        ]
        self._exact_below = exact_below
        self._last_norm = affine("encoder.emb_layer_norm_after", torch.float32)
        table = weights["embeddings.word_embeddings.weight"].to(device, torch.float32)
        self._table = table * (_UNMASKED_SCALE if config.get("token_dropout") else 1)
        self._first_projections = self._project(self._table, layer(0, exact))  # They depend on the token alone.
        frequencies = config.get("rope_theta", 10000.0) ** (-torch.arange(0, head_width, 2) / head_width)
        # The published files hold these as they were rounded in training.
        frequencies = next((tensor for name, tensor in weights.items() if name.endswith("inv_freq")), frequencies)
        angles = torch.outer(torch.arange(PROTEIN_WINDOW + 2.0), frequencies.float()).repeat(1, 2 * self._heads)
        # The rotation also carries attention's scale, half on the queries and half on the keys.
        rotations = torch.polar(torch.full_like(angles, head_width**-0.25), angles)
        self._rotations = rotations.to(device)  # [positions, width]

    def windows(self, sequence: str) -> list[np.ndarray]:
        step, unknown = self._letters_per_token, self._ids["<unk>"]
        ids = np.array([self._ids.get(sequence[at : at + step], unknown) for at in range(0, len(sequence), step)])
        return [ids[window] for window in equal_windows(len(ids), PROTEIN_WINDOW)]

    def _norm(self, hidden: torch.Tensor, affine: Affine) -> torch.Tensor:
        return functional.layer_norm(hidden, hidden.shape[-1:], *affine, self._epsilon)

    def _project(self, hidden: torch.Tensor, layer: _Layer) -> list[torch.Tensor]:
        """Queries and keys [..., 2 * width], and values [..., width]."""
        normed = self._norm(hidden, layer.attention_norm).to(self._dtype)
        return [layer.query_key(normed).float(), layer.value(normed)]

    def _attend(self, turned: torch.Tensor, value: torch.Tensor, layer: _Layer, lengths: list[int]) -> torch.Tensor:
        turned.view(torch.complex64).mul_(self._rotations[: turned.shape[1]])
        parts = *turned.to(self._dtype).chunk(2, -1), value
        query, key, value = (part.unflatten(-1, (self._heads, -1)).transpose(1, 2) for part in parts)
        mixed = layer.arithmetic.attention(query, key, value, lengths)  # [windows, heads, longest, head]
        return layer.attention_out(mixed.transpose(1, 2).flatten(2))

    def __call__(self, tokens: torch.Tensor, lengths: list[int]) -> torch.Tensor:
        hidden = self._table[tokens]  # [windows, longest, width]
        for index, layer in enumerate(self._careful_layers if max(lengths) < self._exact_below else self._layers):
            turned, value = (
                self._project(hidden, layer) if index else (each[tokens] for each in self._first_projections)
            )
            hidden += self._attend(turned, value, layer, lengths)
            wide = layer.feed_in(self._norm(hidden, layer.feed_norm).to(self._dtype))
            hidden += layer.feed_out(layer.arithmetic.gelu(wide))
        return self._norm(hidden, self._last_norm)
