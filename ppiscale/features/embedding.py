"""Sequences to vectors, each distinct one embedded once and saved as the work goes."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from filelock import Timeout
from tqdm import tqdm

from ppiscale.errors import InputError
from ppiscale.features.cache import VectorCache, open_cache
from ppiscale.features.encoders.base import Encoder, Progress

log = logging.getLogger(__name__)

_CHUNK_LETTERS = 32_768  # The most that a kill loses, give or take one sequence.


def _chunks(sequences: Sequence[str]) -> Iterator[list[str]]:
    chunk, letters = [], 0
    for sequence in sequences:
        chunk.append(sequence)
        letters += len(sequence)
        if letters >= _CHUNK_LETTERS:
            yield chunk
            chunk, letters = [], 0
    if chunk:
        yield chunk


def embed_checked(encoder: Encoder, sequences: Sequence[str], progress: Progress) -> np.ndarray:
    vectors = encoder.embed(sequences, progress)
    if not np.isfinite(vectors).all():
        raise InputError(f"The encoder {encoder.space.encoder} gave NaN or infinity. Try embed.precision=float32.")
    return vectors


def _through_cache(encoder: Encoder, sequences: list[str], cache: VectorCache, progress: Progress) -> np.ndarray:
    known: dict[str, np.ndarray] = {}

    def still_missing(chunk: list[str]) -> list[str]:
        for sequence in chunk:
            if sequence not in known and (vector := cache.get(sequence)) is not None:
                known[sequence] = vector
                progress(len(sequence))
        return [sequence for sequence in chunk if sequence not in known]

    # Chunks depend on the input alone, so two processes with one input share them out. A chunk that the other
    # holds is put off, and waited for on its second turn.
    queue = deque((chunk, False) for chunk in _chunks(sequences) if still_missing(chunk))
    embedded = 0
    while queue:
        chunk, wait = queue.popleft()
        try:
            with cache.claim(chunk).acquire(blocking=wait):
                if missing := still_missing(chunk):
                    vectors = embed_checked(encoder, missing, progress)
                    cache.put(missing, vectors)
                    known.update(zip(missing, vectors, strict=True))
                    embedded += len(missing)
        except Timeout:
            queue.append((chunk, True))
    log.info("%s: %d sequences embedded, %d from the cache.", encoder.space.encoder, embedded, len(known) - embedded)
    return np.stack([known[sequence] for sequence in sequences])


def _longest_first(sequences: Sequence[str]) -> list[str]:
    return sorted(set(sequences), key=lambda sequence: (-len(sequence), sequence))


def _progress(sequences: Sequence[str]) -> tqdm:  # type: ignore[type-arg]
    total = sum(map(len, sequences))
    return tqdm(total=total, desc="Embedding", unit=" letters", unit_scale=True, disable=None, delay=0.5)


def fill_cache(
    identity: str, sequences: Sequence[str], embed_chunks: Callable[[list[list[str]]], Iterator[np.ndarray]]
) -> None:
    """Has what the cache lacks embedded elsewhere. Only this process writes: SQLite is not safe on a shared folder."""
    with open_cache(identity) as cache:
        missing = [sequence for sequence in _longest_first(sequences) if cache.get(sequence) is None]
        if chunks := list(_chunks(missing)):
            with _progress(missing) as bar:
                for chunk, vectors in zip(chunks, embed_chunks(chunks), strict=True):
                    cache.put(chunk, vectors)
                    bar.update(sum(map(len, chunk)))
    log.info("The workers added %d sequences to the cache.", len(missing))


def embed_sequences(encoder: Encoder, sequences: Sequence[str], use_cache: bool) -> np.ndarray:
    """float32 [sequences, width], for sequences that `encoder.prepare` has spelt."""
    distinct = _longest_first(sequences)
    with _progress(distinct) as bar:
        if encoder.cache_identity is None:
            return encoder.embed(sequences, bar.update)
        if use_cache:
            with open_cache(encoder.cache_identity) as cache:
                vectors = _through_cache(encoder, distinct, cache, bar.update)
        else:
            vectors = np.concatenate([embed_checked(encoder, chunk, bar.update) for chunk in _chunks(distinct)])
    row = {sequence: index for index, sequence in enumerate(distinct)}
    return vectors[[row[sequence] for sequence in sequences]]
