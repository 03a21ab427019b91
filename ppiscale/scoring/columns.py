"""The columns of a table of scores."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppiscale.data.readers.text import numbers, strings
from ppiscale.scoring.trained import Trained

RESERVED = ("source", "target", "score", "layers", "source_basis", "target_basis")


class ScoreColumns:
    def __init__(self, trained: Trained, ids: Sequence[str]) -> None:
        """`ids`: the model's entities, then the new ones."""
        self._trained, self._ids = trained, strings(ids)
        self._bases = strings([trained.model.new_basis, trained.model.known_basis])
        self._connected = np.pad(trained.connected, (0, len(ids) - len(trained.connected))).astype(np.int8)

    def __call__(self, pairs: np.ndarray, probability: np.ndarray) -> pa.RecordBatch:
        source, target = np.ascontiguousarray(pairs.T)
        called, layers = probability >= self._trained.calibration.thresholds, self._trained.layers
        columns = {"source": self._ids.take(numbers(source)), "target": self._ids.take(numbers(target))}
        columns |= zip(
            self._trained.outputs, map(numbers, np.ascontiguousarray(probability.T, np.float32)), strict=True
        )
        if layers:
            columns["layers"] = listed(called[:, -len(layers) :], layers)
        else:
            columns["interacts"] = pc.cast(numbers(called[:, 0].astype(np.int8)), pa.bool_())
        for name, end in (("source_basis", source), ("target_basis", target)):
            columns[name] = self._bases.take(numbers(self._connected[end]))
        return pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))


def as_given(scores: pa.RecordBatch | pa.Table, source: pa.Array, target: pa.Array) -> pa.RecordBatch | pa.Table:
    """With the user's own names of the two ends, which may not be the model's."""
    return scores.set_column(0, "source", source).set_column(1, "target", target)


def listed(chosen: np.ndarray, names: Sequence[str]) -> pa.Array:
    """For each row of bool [rows, names], its names as one line of CSV: a name with a comma in it is quoted."""
    quoted = ['"' + name.replace('"', '""') + '"' if {",", '"'} & set(name) else name for name in names]
    starts = np.append(0, chosen.sum(axis=1).cumsum()).astype(np.int32)
    members = strings(quoted).take(numbers(np.nonzero(chosen)[1].copy()))
    return pc.binary_join(pa.ListArray.from_arrays(numbers(starts), members), strings([","])[0])
