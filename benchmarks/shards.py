"""Preparation, training and sampling on a generated power-law multiplex network.

    python -m benchmarks.shards generate FOLDER --edges 100_000_000
    python -m benchmarks.shards prepare FOLDER --workers 2
    python -m benchmarks.shards train FOLDER --workers 2
    python -m benchmarks.shards sample FOLDER  # needs pyg-lib

Memory is the peak of the summed proportional set sizes of all processes: Ray's own, its object store and mapped files.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from ppiscale.data.graph import WHOLE
from ppiscale.features.vectors import features_table
from ppiscale.shards.dataset import Shards
from ppiscale.shards.store import Store

EDGES_PER_ENTITY, LAYERS, COMMUNITIES, WITHIN, WIDTH = 50, 4, 16, 0.7, 320
STEP, GIB = 1_000_000, 2**30


def generate(folder: Path, edges: int) -> None:
    """Chung and Lu's model, with degrees of exponent 2.5. A community has its own vectors and a favourite layer."""
    rng, entities = np.random.default_rng(0), edges // EDGES_PER_ENTITY
    spare = 1 + 6.5 * entities ** (-1 / 3)  # rows for each edge, since the pairs of hubs repeat
    names = pa.array([f"P{number:08}" for number in rng.permutation(entities)])
    layers = pa.array([f"layer{number}" for number in range(LAYERS)])
    folder.mkdir(parents=True, exist_ok=True)
    schema = pa.schema(dict.fromkeys(["source", "target", "layer"], pa.string()))
    options = pyarrow.csv.WriteOptions(delimiter="\t", quoting_style="none")
    with pyarrow.csv.CSVWriter(folder / "edges.tsv", schema, write_options=options) as writer:
        for _ in range(round(spare * edges / (rows := min(STEP, edges // 50)))):
            community = rng.integers(COMMUNITIES, size=(2, rows))
            community[1] = np.where(rng.random(rows) < WITHIN, *community)
            source, target = (entities // COMMUNITIES * rng.random((2, rows)) ** 3).astype(
                int
            ) * COMMUNITIES + community
            layer = np.where(rng.random(rows) < 0.5, community[0] % LAYERS, rng.integers(LAYERS, size=rows))
            writer.write(pa.table([names.take(source), names.take(target), layers.take(layer)], schema=schema))
    centres = rng.standard_normal((COMMUNITIES, WIDTH), np.float32)

    def piece(chosen: np.ndarray) -> pa.Table:
        vectors = 0.2 * centres[chosen % COMMUNITIES] + rng.random((len(chosen), WIDTH), np.float32)
        return features_table(names.take(chosen).to_pylist(), vectors, "synthetic")

    with pq.ParquetWriter(folder / "features.parquet", piece(np.arange(1)).schema, use_dictionary=False) as writer:
        for chosen in np.array_split(np.arange(entities), entities // 50_000 + 1):
            writer.write_table(piece(chosen))


@contextmanager
def measured() -> Iterator[None]:
    done, peaks, began = threading.Event(), [0, 0], time.perf_counter()

    def watch() -> None:
        while not done.wait(1):
            sizes = []
            for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
                with suppress(psutil.Error):
                    sizes.append(process.memory_full_info().pss)
            peaks[:] = max(peaks[0], sum(sizes)), max(peaks[1], *sizes)

    threading.Thread(target=watch, daemon=True).start()
    yield
    done.set()
    print(f"{time.perf_counter() - began:.1f} s; {peaks[0] / GIB:.2f} GiB in all, {peaks[1] / GIB:.2f} in one process")


def prepare(folder: Path, workers: int, out: str) -> None:
    files = [folder / "edges.tsv", "--features", folder / "features.parquet", "--out", folder / out]
    with measured():
        subprocess.run(
            [sys.executable, "-m", "ppiscale", "shard", *files, "--shards=4", f"--workers={workers}"], check=True
        )
    about = Shards(folder / out).about
    sizes = [sum(stamp.size for name, stamp in about.files.items() if f"shard-{at:04}" in name) for at in range(4)]
    edges = [about.files[f"data/shard-{at:04}/edges.arrow"].size for at in range(4)]
    print(
        f"{sum(about.edges.values()):,} edges; the largest shard has {max(sizes) / sum(sizes):.1%} of the bytes", end=""
    )
    print(f" and {max(edges) / sum(edges):.1%} of the edges; all four have {sum(sizes) / GIB:.2f} GiB")


def train(folder: Path, workers: int, steps: int, changes: list[str]) -> None:
    """The teacher's stage alone, from four actors. One worker is this process; more are Ray Train's, with ZeRO."""
    from ppiscale.distributed.cluster import cluster
    from ppiscale.distributed.shards import served
    from ppiscale.distributed.train import fit_on_workers
    from ppiscale.settings.training import TrainSettings
    from ppiscale.training.engine import Engine
    from ppiscale.training.sharded import ShardedFit, code_of

    class Teach(ShardedFit):
        def run(self, engine=Engine):
            began = time.perf_counter()
            return self.teach(engine)[1].history["teacher"], time.perf_counter() - began

    shards, given = Shards(folder / "shards"), dict(each.split("=") for each in changes)
    settings = TrainSettings.resolve(None, {"model": "cazi", "workers": workers, "cazi.teacher_steps": steps}, given)
    with measured(), tempfile.TemporaryDirectory(dir=folder) as scratch, cluster(workers):
        code = code_of(shards, settings)
        with served(shards, code) as store:
            fit = Teach(settings, store, code, Path(scratch, "checkpoints"))
            history, seconds = fit_on_workers(fit) if workers > 1 else fit.run()
    print(f"{history.step} steps in {seconds:.1f} s, loading included; share waited {history.waited}")
    print("validation losses", *(f"{loss:.3f}" for loss in history.validation))


def sample(folder: Path, batches: int = 300) -> None:
    """The same seeds and fanouts on the same graph, in turns, with and without each batch's vectors."""
    import torch
    from torch_geometric.data import Data
    from torch_geometric.loader import NeighborLoader, NodeLoader

    from ppiscale.shards.pyg import ShardFeatures, ShardGraph, ShardSampler

    store = Store(shards := Shards(folder / "shards"))
    graph, entities = torch.from_numpy(store.edge_index(WHOLE)), shards.about.entities
    seeds = torch.from_numpy(np.random.default_rng(0).permutation(np.flatnonzero(shards.connected)))
    print(f"{os.cpu_count()} cores\nvectors | seeds | fanouts | loader | entities a batch | edges a batch | ms a batch")
    for vectors in (None, torch.from_numpy(store.features(np.arange(entities)).vectors)):
        data = Data(x=vectors, edge_index=graph, num_nodes=entities)
        backend = ShardFeatures(store, names=["x"] * (vectors is not None)), ShardGraph(store)
        for size, fanouts in ((256, [10, 5]), (1024, [10, 5]), (1024, [15, 10, 5])):
            loaders = {
                "ppiscale": NodeLoader(backend, ShardSampler(store, fanouts), seeds, batch_size=size),
                "NeighborLoader": NeighborLoader(data, fanouts, seeds, batch_size=size),
            }
            streams, found = {name: iter(each) for name, each in loaders.items()}, {name: [] for name in loaders}
            for _ in range(batches // len(fanouts) ** 2 + 1):
                for name, stream in streams.items():
                    began, batch = time.perf_counter(), next(stream)
                    found[name].append((len(batch.n_id), batch.num_edges, 1000 * (time.perf_counter() - began)))
            for name, rows in found.items():
                medians = (f"{statistics.median(column):,.1f}" for column in zip(*islice(rows, 1, None), strict=True))
                print(vectors is not None, size, fanouts, name, *medians, sep=" | ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["generate", "prepare", "train", "sample"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--set", action="append", default=[], help="a setting of `train`")
    parser.add_argument("--out", default="shards", help="where in FOLDER `prepare` writes")
    given = parser.parse_args()
    {
        "generate": lambda: generate(given.folder, given.edges),
        "prepare": lambda: prepare(given.folder, given.workers, given.out),
        "train": lambda: train(given.folder, given.workers, given.steps, given.set),
        "sample": lambda: sample(given.folder),
    }[given.what]()
