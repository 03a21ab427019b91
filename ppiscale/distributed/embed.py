"""A language model on several Ray actors, each with a GPU or a share of the cores."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppiscale.distributed.ray_data import on_actors
from ppiscale.errors import InputError
from ppiscale.features.embedding import embed_checked
from ppiscale.features.encoders.base import Encoder
from ppiscale.features.encoders.pretrained import LanguageModel
from ppiscale.settings.embedding import EmbedSettings


@dataclass
class _Embedder:
    name: str
    identity: str | None
    settings: EmbedSettings

    @cached_property
    def _encoder(self) -> Encoder:
        encoder = LanguageModel(self.name, self.settings)
        if encoder.cache_identity != self.identity:
            raise InputError(f"A node has another revision of {self.name}. Name one for all, as NAME@REVISION.")
        return encoder

    def __call__(self, sequences: list[str]) -> np.ndarray:
        return embed_checked(self._encoder, sequences, lambda letters: None)


def embed_on_workers(
    encoder: Encoder, settings: EmbedSettings, workers: int, chunks: list[list[str]]
) -> Iterator[np.ndarray]:
    """Each chunk's vectors, in order."""
    if settings.device not in ("auto", "cpu", "cuda"):
        raise InputError(f"With --workers, Ray chooses the devices. Set embed.device to auto, not {settings.device}.")
    embedder = _Embedder(encoder.space.encoder, encoder.cache_identity, settings)
    yield from on_actors(embedder, chunks, workers, settings.device)
