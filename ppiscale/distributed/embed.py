"""A language model on several Ray actors, each with a GPU or a share of the cores."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppiscale.distributed.cluster import check_workers, cluster
from ppiscale.distributed.ray_data import mapped
from ppiscale.errors import InputError
from ppiscale.features.embedding import embed_checked
from ppiscale.features.encoders.base import Encoder
from ppiscale.features.encoders.pretrained import LanguageModel
from ppiscale.settings.embedding import EmbedSettings
from ppiscale.settings.engine import EngineSettings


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
    check_workers(workers, EngineSettings.model_validate({"device": settings.device}))
    with cluster(workers):
        import ray

        from ppiscale.distributed.capacity import room_for

        gpus = int(settings.device == "cuda" or (settings.device == "auto" and room_for(1, 1) > 0))
        if (room := room_for(1, gpus)) < workers:
            raise InputError(
                f"--workers {workers}: the cluster has room for {room}, of a {'GPU' if gpus else 'core'} each."
            )
        most = 1 if gpus else max(int(ray.cluster_resources().get("CPU", 0)) // workers, 1)
        cores = next(cores for cores in range(most, 0, -1) if room_for(cores, gpus) >= workers)
        embedder = _Embedder(encoder.space.encoder, encoder.cache_identity, settings)
        yield from mapped(embedder, chunks, workers, on_actors=True, num_cpus=cores, num_gpus=gpus)
