"""Which pairs are known already: from training, from the held-out parts, or from the user's own list."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ppiscale.data.network import Network, Rows, pair_keys, pairs_of
from ppiscale.data.readers.text import numbers
from ppiscale.errors import InputError, some
from ppiscale.scoring.columns import listed
from ppiscale.scoring.naming import Naming
from ppiscale.scoring.trained import Trained


class Marks:
    """In a screen for one layer, a pair that is known only in others is new."""

    def __init__(
        self,
        trained: Trained,
        ids: Sequence[str],
        naming: Naming,
        layer: str | None,
        more: Sequence[Network],
        held_out: Rows | None,
    ) -> None:
        self._directed, self._layers, self._entities = trained.directed, trained.layers, len(ids)
        parts = [_numbered(each, ids, naming, trained.layers, layer) for each in more]
        if parts and not any(parts):
            raise InputError(
                f"--known has no pair of the entities screened. Its ids look like {some(more[0].entities[:2])}, and "
                f"theirs like {some(ids[:2])}. Use the same ids."
            )
        if trained.known:
            parts.append(_counted(trained.known.rows(len(trained.layers)), trained.layers, layer))
        self._held_out = self._table([_counted(held_out, trained.layers, layer)]) if held_out else None
        self._known = self._table(parts) if parts else None

    def matrix(self, incoming: bool) -> sparse.csr_array:
        """bool [entities, entities]: each query's known partners."""
        assert self._known
        keys, labels = self._known
        pairs = pairs_of(keys[labels[:, 0]])
        known = sparse.csr_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(self._entities,) * 2)
        return sparse.csr_array(known + known.T if not self._directed else known.T if incoming else known)

    def columns(self, pairs: np.ndarray) -> dict[str, pa.Array]:
        """For int [rows, (source, target)]."""
        columns, keys = {}, pair_keys(pairs, self._directed)
        if self._known:
            labels, place = _looked_up(*self._known, keys)
            columns["known"] = _flags(labels[place, 0])
            if self._layers:
                columns["known_layers"] = listed(labels[:, 1:], self._layers).take(numbers(place))
        if self._held_out:
            labels, place = _looked_up(*self._held_out, keys)
            columns["held_out"] = _flags(labels[place, 0])
        return columns

    def _table(self, parts: list[Rows]) -> tuple[np.ndarray, np.ndarray]:
        """Sorted keys, with one more that no pair has, and their labels."""
        rows = sum(parts[1:], parts[0])
        keys, place = np.unique(np.append(pair_keys(rows.pairs, self._directed), 2**63 - 1), return_inverse=True)
        labels, (row, column) = np.zeros((len(keys), rows.labels.shape[1]), bool), np.nonzero(rows.labels)
        labels[place[row], column] = True
        return keys, labels


def _counted(rows: Rows, layers: Sequence[str], layer: str | None) -> Rows:
    """With a first column of labels: whether the pair counts as known in this screen."""
    counts = np.ones(len(rows), bool) if layer is None else rows.labels[:, layers.index(layer)]
    return Rows(rows.pairs, np.column_stack([counts, rows.labels]))


def _numbered(network: Network, ids: Sequence[str], naming: Naming, layers: Sequence[str], layer: str | None) -> Rows:
    """The user's edges as `_counted` rows. Without the model's layers, they count in every screen."""
    resolved, edges = naming.resolved([*ids, *network.entities]), network.rows.edges
    position = {resolved[name]: at for at, name in enumerate(ids)}
    pairs = np.array([position.get(resolved[name], -1) for name in network.entities], np.int32)[edges.pairs]
    labels = np.zeros((len(edges), len(layers)), bool)
    for at, name in enumerate(layers):
        if name in network.layers:
            labels[:, at] = edges.labels[:, network.layers.index(name)]
    return _counted(Rows(pairs, labels)[(pairs >= 0).all(axis=1)], layers, layer if labels.any() else None)


def _looked_up(known: np.ndarray, labels: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row of no labels, then those of the few keys that are known; and each key's row."""
    place = np.searchsorted(known, keys)
    found = known[place] == keys
    return labels[np.append(-1, place[found])], found.cumsum() * found


def _flags(values: np.ndarray) -> pa.Array:
    return pc.cast(numbers(values.astype(np.int8)), pa.bool_())
