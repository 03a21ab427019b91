"""The columns that `predict --explain` adds."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppiscale.data.readers.text import numbers, strings
from ppiscale.errors import InputError, some
from ppiscale.features.entities import EntityFeatures
from ppiscale.scoring.columns import listed
from ppiscale.scoring.trained import Trained

NAMES = ("open_paths", "open_prompts", "real_paths", "strongest_paths")


class ExplanationColumns:
    def __init__(self, trained: Trained, features: EntityFeatures | None, ids: Sequence[str]) -> None:
        """`features` and `ids`: of the model's entities, then of the new ones."""
        if (explain := trained.model.explainer(features)) is None:
            raise InputError("--explain needs a model trained with --model l3, with its head and gate. Leave it out.")
        if taken := [layer for layer in trained.layers if layer in NAMES]:
            raise InputError(f"The layers {some(taken)} have the names of columns that --explain adds. Leave it out.")
        self._explain, self._ids = explain, strings(ids)

    def __call__(self, pairs: np.ndarray, scores: pa.RecordBatch) -> pa.RecordBatch:
        opened, paths, strongest = self._explain(pairs)
        shown = strongest[..., 0] >= 0
        spoke, hub = (self._ids.take(numbers(each.copy())) for each in strongest[shown].T)
        step, between = strings([" > ", "; "])
        starts = numbers(np.append(0, shown.sum(axis=1).cumsum()).astype(np.int32))
        columns = (
            numbers(opened.sum(axis=3).mean(axis=(1, 2), dtype=np.float32)),
            listed(opened.max(axis=(1, 2)), [f"p{1 + path}" for path in range(opened.shape[3])]),
            numbers(paths),
            pc.binary_join(pa.ListArray.from_arrays(starts, pc.binary_join_element_wise(spoke, hub, step)), between),
        )
        return pa.RecordBatch.from_arrays([*scores.columns, *columns], names=[*scores.schema.names, *NAMES])
