"""`embed`'s residues a second once its model is loaded, beside `transformers`: for a GPU, where loading is the longer.

python -m benchmarks.embed_rate PROTEINS.fasta ENCODER COUNT SAMPLE

We embed the first COUNT proteins through an empty cache. The slow peers, in float32, embed SAMPLE from all over those.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.embed import PEERS, with_transformers
from ppiscale.data.sequences import read_sequences
from ppiscale.features.embedding import embed_sequences
from ppiscale.features.encoders import open_encoder
from ppiscale.settings.embedding import EmbedSettings

BATCH_SIZES = {False: [1, 4, 16], True: [32]}  # by whether the proteins are sorted


def least_cosine(left: np.ndarray, right: np.ndarray) -> float:
    return ((left * right).sum(1) / np.linalg.norm(left, axis=1) / np.linalg.norm(right, axis=1)).min()


def main(source: str, name: str, count: str, sample: str) -> None:
    proteins = read_sequences(source).texts[: int(count)]
    encoder = open_encoder(name, "protein", EmbedSettings())
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PPISCALE_HOME"], fasta, started = folder, Path(folder, "in.fasta"), time.perf_counter()
        embed_sequences(encoder, ["MKW"], use_cache=False)
        loaded = time.perf_counter()
        ours = embed_sequences(encoder, proteins, use_cache=True)
        rate = sum(map(len, proteins)) / (time.perf_counter() - loaded)
        print(f"ppiscale, {len(proteins):,} proteins: {rate:,.0f} residues/s after {loaded - started:.1f} s of loading")
        for peer, (by_length, half) in PEERS.items():
            every = 1 if half else len(proteins) // int(sample)
            some = proteins[::every]
            fasta.write_text("".join(f">p{index}\n{protein}\n" for index, protein in enumerate(some)))
            _, (vectors, batch, _, seconds) = with_transformers(fasta, name, BATCH_SIZES[by_length], by_length, half)
            theirs, cosine = sum(map(len, some)) / seconds, least_cosine(vectors, ours[::every])
            print(f"{peer}, batch {batch}: {theirs:,.0f}, {rate / theirs:.1f}x; least cosine {cosine:.5f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
