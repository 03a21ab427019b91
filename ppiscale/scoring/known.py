"""The interactions that a model was fitted on, kept with it so that a screen can tell what is new."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ppiscale.data.network import Rows

MOST_KNOWN = 10_000_000  # about 100 MB; a model of a larger network keeps none


@dataclass(frozen=True)
class KnownPairs:
    pairs: np.ndarray  # int32 [pairs, 2]
    layers: np.ndarray  # uint8 [pairs, bytes]: a bit for each layer, and none for a pair of unknown type
    kinds: np.ndarray  # int8 [entities], as in `Network`

    @classmethod
    def of(cls, training: Rows, kinds: np.ndarray, context: np.ndarray | None = None) -> Self | None:
        """Negative rows are passed over."""
        rows = training.edges
        if context is not None:
            rows += Rows(context, np.zeros((len(context), rows.labels.shape[1]), bool))
        return cls(rows.pairs, np.packbits(rows.labels, axis=1), kinds) if len(rows) <= MOST_KNOWN else None

    def rows(self, layers: int) -> Rows:
        """With that many columns of labels."""
        return Rows(self.pairs, np.unpackbits(self.layers, axis=1, count=layers).view(bool))
