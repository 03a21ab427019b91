"""Times `embed` beside `transformers` on proteins in file order, and compares every vector.

    python benchmarks/embed.py PROTEINS.fasta --encoder facebook/esm2_t12_35M_UR50D --count 200

Each contender runs in a process of its own, from the FASTA file to saved vectors, and is timed twice over: as a
whole, and from after its imports. `transformers` gets the same windows, and its best batch size on a sample. With
`--rounds`, they take turns that often, and the figures are medians.
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np

PEERS = {  # name: (sorted by length, 16 bits)
    "transformers, fp32, file order": (False, False),
    "transformers, fp32, sorted by length": (True, False),
    "transformers, 16 bits, sorted by length": (True, True),
}


def with_transformers(fasta, encoder, batch_sizes, by_length, half):
    """Pauses after its imports; then gives the vectors, its batch size, and the seconds of choosing it and of work."""
    import torch
    from transformers import AutoTokenizer, EsmModel

    yield
    device = "cuda" if torch.cuda.is_available() else "cpu"
    dtype = torch.float32 if not half else torch.float16 if device == "cuda" else torch.bfloat16
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    model = EsmModel.from_pretrained(encoder, add_pooling_layer=False, dtype=dtype).to(device).eval()
    proteins = Path(fasta).read_text().split()[1::2]
    windows = []
    for owner, protein in enumerate(proteins):
        size = math.ceil(len(protein) / math.ceil(len(protein) / 1022))
        windows += [(owner, protein[start : start + size]) for start in range(0, len(protein), size)]
    if by_length:
        windows.sort(key=lambda window: len(window[1]))

    @torch.inference_mode()
    def run(windows, batch_size):
        started, sums = time.perf_counter(), np.zeros((len(proteins), model.config.hidden_size))
        for start in range(0, len(windows), batch_size):
            batch = windows[start : start + batch_size]
            hidden = model(**tokenizer([text for _, text in batch], padding=True, return_tensors="pt").to(device))[0]
            for (owner, text), states in zip(batch, hidden, strict=True):
                sums[owner] += states[1 : len(text) + 1].float().sum(0).cpu().numpy()
        return time.perf_counter() - started, sums / np.array([len(protein) for protein in proteins])[:, None]

    started, best = time.perf_counter(), batch_sizes[0]
    if len(batch_sizes) > 1:
        sample = windows[len(windows) // 2 :][: 2 * max(batch_sizes)]
        run(sample[:1], 1)
        best = min(batch_sizes, key=lambda batch_size: run(sample, batch_size)[0])
    choosing = time.perf_counter() - started
    seconds, vectors = run(windows, best)
    yield vectors, best, choosing, seconds


def with_ppiscale(fasta, encoder, out, precision, cold):
    from ppiscale import embed

    if cold:  # What `embed` imports late, and the peer at once. Numba imports most of itself at a kernel's first call.
        import torch
        from huggingface_hub import snapshot_download  # noqa: F401

        from ppiscale.features.encoders.quantized import gelu

        gelu(torch.zeros(1))
    yield
    table = embed(fasta, encoder, out, set={"embed.precision": precision})
    yield np.from_dlpack(table["embedding"].combine_chunks().flatten()), 0, 0, None


def contend(function, vectors_file, *arguments):
    steps = globals()[function](*arguments)
    next(steps)
    started = time.perf_counter()
    vectors, batch_size, choosing, _ = next(steps)
    seconds = time.perf_counter() - started - choosing
    np.save(vectors_file, vectors)
    # `ru_maxrss` would carry over the parent's peak.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    print(json.dumps([seconds, choosing, batch_size, peak]))


def main():
    import pyarrow as pa

    from ppiscale import embed
    from ppiscale.data.sequences import read_sequences

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("proteins")
    parser.add_argument("--encoder", default="facebook/esm2_t12_35M_UR50D")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--skip", type=int, default=0, help="Start at this protein of the file.")
    parser.add_argument("--shorter-than", type=int, default=math.inf, help="Take only such proteins.")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--precision", default="auto", help="ppiscale's embed.precision.")
    parser.add_argument("--peers", type=int, nargs="*", default=[0, 1], help=f"Positions in {list(PEERS)}.")
    options = parser.parse_args()
    proteins = [text for text in read_sequences(options.proteins).texts if len(text) < options.shorter_than]
    proteins = proteins[options.skip :][: options.count]
    residues = sum(map(len, proteins))
    print(f"{options.encoder}: {len(proteins):,} proteins, {residues:,} residues, longest {max(map(len, proteins)):,}")
    with tempfile.TemporaryDirectory() as folder:
        fasta, saved, out = (str(Path(folder, name)) for name in ("in.fasta", "vectors.npy", "out.parquet"))
        Path(fasta).write_text("".join(f">p{index}\n{protein}\n" for index, protein in enumerate(proteins)))
        jobs = {
            name: ["with_transformers", saved, fasta, options.encoder, options.batch_sizes, *PEERS[name]]
            for name in (list(PEERS)[position] for position in options.peers)
        }
        jobs["ppiscale"] = ["with_ppiscale", saved, fasta, options.encoder, out, options.precision, True]
        jobs["ppiscale, again"] = ["with_ppiscale", saved, fasta, options.encoder, out, options.precision, False]
        reference, rows = None, {name: [] for name in jobs}
        # Downloads the model, and has Numba compile its kernels, which it does once for each installation.
        embed(pa.table({"id": ["a"], "sequence": ["MKW" * 90]}), options.encoder, set={"embed.cache": False})
        for turn, (name, job) in product(range(options.rounds), jobs.items()):
            command, home = [sys.executable, __file__, "--job", json.dumps(job)], f"{folder}/{turn}"
            started = time.perf_counter()
            done = subprocess.run(command, env=os.environ | {"PPISCALE_HOME": home}, capture_output=True, text=True)
            if done.returncode:
                sys.exit(done.stderr)
            seconds, choosing, batch_size, peak = json.loads(done.stdout)
            whole = time.perf_counter() - started - choosing
            vectors = np.load(saved).reshape(len(proteins), -1)
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            reference = vectors if reference is None else reference
            rows[name].append([whole, seconds, batch_size, peak, (vectors * reference).sum(axis=1).min()])
    print("contender | whole process, s | after imports, s | residues/s | batch | peak MiB | least cosine | rounds, s")
    for name, own in rows.items():
        whole, seconds, batch_size, peak, cosine = np.median(own, axis=0)
        figures = f"{whole:.2f} | {seconds:.2f} | {residues / seconds:,.0f} | {round(batch_size) or ''} | {peak:,.0f}"
        print(f"{name} | {figures} | {cosine:.5f} |", *(f"{row[1]:.2f}" for row in own))


if __name__ == "__main__":
    contend(*json.loads(sys.argv[2])) if sys.argv[1:2] == ["--job"] else main()
