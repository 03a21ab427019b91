"""The interactions of the network that a model comes from, kept with it so that a screen can tell what is new."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ppiscale.data.network import Rows

MOST_KNOWN = 10_000_000  # about 100 MB; a model of a larger network keeps none


@dataclass(frozen=True)
class KnownPairs:
    pairs: np.ndarray  # int32 [pairs, 2]
    layers: np.ndarray  # uint8 [pairs, bytes]: a bit for each layer, and none for a pair of unknown type
    held_out: np.ndarray  # bool [pairs]: the saved model was not fitted on it
    kinds: np.ndarray  # int8 [entities], as in `Network`

    @classmethod
    def of(cls, training: Rows, held_out: Rows, kinds: np.ndarray, context: np.ndarray | None = None) -> Self | None:
        """Negative rows are passed over. A pair of the `context` may also be held out."""
        training, held_out = training.edges, held_out.edges
        if context is not None:
            training += Rows(context, np.zeros((len(context), training.labels.shape[1]), bool))
        if len(rows := training + held_out) > MOST_KNOWN:
            return None
        return cls(rows.pairs, np.packbits(rows.labels, axis=1), np.arange(len(rows)) >= len(training), kinds)

    def rows(self, layers: int, held_out: bool = False) -> Rows:
        """The training pairs or the held-out ones, with that many columns of labels."""
        chosen = self.held_out == held_out
        return Rows(self.pairs[chosen], np.unpackbits(self.layers[chosen], axis=1, count=layers).view(bool))
