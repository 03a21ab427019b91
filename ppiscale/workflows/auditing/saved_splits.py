"""A split as a Parquet file, and a manifest of it that is the same on any machine."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ppiscale.data.network import Network
from ppiscale.data.splits import PARTS, Split
from ppiscale.files import whole, write_json

FORMAT = 1


def save_split(path: Path, network: Network, split: Split) -> None:
    """Writes `path`, and beside it a manifest. That hashes the content, since Parquet's bytes vary with its version."""
    parts = [split.train, split.val, split.test]
    rows = split.train + split.val + split.test
    ids, labels = network.entities.tolist(), rows.interacts.astype(np.int8)
    part = np.repeat(np.arange(len(PARTS), dtype=np.int8), [len(each) for each in parts])
    names = pa.array(ids, pa.string())
    table = pa.table(
        {
            "source": pa.DictionaryArray.from_arrays(rows.pairs[:, 0], names),
            "target": pa.DictionaryArray.from_arrays(rows.pairs[:, 1], names),
            "label": labels,
            "part": pa.DictionaryArray.from_arrays(part, PARTS),
        }
    )
    with whole(path) as scratch:
        pq.write_table(table, scratch, store_schema=False, write_statistics=False)  # read back as plain strings
    content = hashlib.sha256(json.dumps(ids).encode())
    for column in (rows.pairs.astype("<i4"), labels, part):
        content.update(column.tobytes())
    manifest: dict[str, Any] = {"format": FORMAT, "directed": network.directed, "sha256": content.hexdigest()}
    for name, each in zip(PARTS, parts, strict=True):
        edges = int(each.interacts.sum())
        manifest[name] = {"edges": edges, "negatives": len(each) - edges}
    write_json(path.with_suffix(".json"), manifest)
