"""Time and memory of a short `train` on copies of a network that are joined at random.

python -m benchmarks.scale EDGES COPIES
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.predict import measured
from ppiscale.data.readers import read_network
from ppiscale.features.vectors import write_features

SHORT = ["cazi.teacher_steps=10", "cazi.student_steps=50", "baselines.effort=0.1"]


def main(edges: str, copies: str) -> None:
    network, count, rng = read_network(edges), int(copies), np.random.default_rng(0)
    pairs, entities = network.rows.pairs, len(network.entities)
    copy_of_end = np.stack(
        [np.arange(count)[:, None].repeat(len(pairs), 1), rng.integers(count, size=(count, len(pairs)))], 2
    )
    joined, ids = (
        (pairs + entities * copy_of_end).reshape(-1, 2),
        np.char.add("P", np.arange(entities * count).astype(str)),
    )
    row, layer = np.nonzero(np.tile(network.rows.labels, (count, 1)))
    columns = {"source": ids[joined[row, 0]], "target": ids[joined[row, 1]], "layer": np.array(network.layers)[layer]}
    with tempfile.TemporaryDirectory() as scratch:
        pq.write_table(pa.table(columns), f"{scratch}/edges.parquet")
        write_features(
            Path(scratch, "features.parquet"), ids.tolist(), rng.standard_normal((len(ids), 480), np.float32), "random"
        )
        options = [
            "--model=cazi",
            f"--features={scratch}/features.parquet",
            f"--out={scratch}/out",
            *(f"--set={each}" for each in SHORT),
        ]
        print(
            f"{len(ids):,} entities, {len(joined):,} pairs:",
            measured("-m", "ppiscale", "train", f"{scratch}/edges.parquet", *options),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
