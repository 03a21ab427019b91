"""Which layers a model can have."""

from collections.abc import Sequence

from ppiscale.errors import InputError, some
from ppiscale.scoring.columns import RESERVED

MOST_LAYERS = 1000


def check_layer_names(layers: Sequence[str]) -> None:
    if len(layers) > MOST_LAYERS:
        raise InputError(f"There are {len(layers):,} layers; the limit is {MOST_LAYERS:,}. Check read.layer.")
    if taken := [layer for layer in layers if layer in RESERVED]:
        raise InputError(f"The layers {some(taken)} have the names of other columns of the scores. Rename them.")
