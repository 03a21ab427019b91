"""What the `split.parquet` beside a model adds to it. The model itself holds no pair that it was not fitted on."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ppiscale.data.network import Rows
from ppiscale.data.readers.text import strings
from ppiscale.errors import InputError
from ppiscale.scoring.known import KnownPairs
from ppiscale.scoring.trained import Trained

SPLIT = "split.parquet"


def with_split(trained: Trained, file: Path) -> tuple[Trained, Rows | None]:
    """The model, with its training edges even if its format has none; and the held-out edges, if there are any."""
    if not file.is_file():
        return trained, None
    try:
        with pq.ParquetFile(file) as opened:
            edges, fitted_on = _edges(opened.read(), trained)
    except OSError, ValueError, LookupError, TypeError, pa.ArrowException:
        raise InputError(f"{file} is damaged, or not this model's. Copy it again, or delete it.") from None
    known = trained.known or KnownPairs.of(edges[fitted_on], np.zeros(len(trained.entities), np.int8))
    held_out = Rows(edges.pairs, edges.labels[:, : len(trained.layers)])[~fitted_on]
    return replace(trained, known=known), held_out or None


def _edges(split: pa.Table, trained: Trained) -> tuple[Rows, np.ndarray]:
    """The edges, and which of them the saved model was fitted on."""
    split, ids = split.filter(split["label"].cast(pa.bool_())), strings(trained.entities.tolist())
    pairs = np.stack([_numbers(pc.index_in(split[end], ids)) for end in ("source", "target")], axis=1)
    labels = np.ones((len(pairs), 1), bool)
    if trained.layers:
        coded = split["layers"].combine_chunks().dictionary_encode()
        lists = csv.reader(coded.dictionary.to_pylist())
        labels = np.array([[layer in each for layer in trained.layers] for each in lists])[_numbers(coded.indices)]
    in_training = _numbers(pc.match_substring(split["part"], "train").cast(pa.int8())) > 0
    return Rows(pairs, labels), in_training | trained.model.settings.refit


def _numbers(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    if column.null_count:
        raise LookupError("a cell is empty, or names no entity of the model")
    return np.from_dlpack(column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column)
