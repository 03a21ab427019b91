"""A store as a remote backend of PyTorch Geometric, for models of your own.

>>> backend = ShardFeatures(store), ShardGraph(store)  # doctest: +SKIP
>>> loader = NodeLoader(backend, ShardSampler(store, [10, 5]), input_nodes=seeds, batch_size=512)  # doctest: +SKIP
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import EdgeAttr, FeatureStore, GraphStore, TensorAttr
from torch_geometric.sampler import BaseSampler, EdgeSamplerInput, NegativeSampling, NodeSamplerInput, SamplerOutput
from torch_geometric.sampler.neighbor_sampler import edge_sample, node_sample

from ppiscale.data.graph import WHOLE
from ppiscale.shards.store import Store


class ShardFeatures(FeatureStore):
    """Read-only: `x` (the vectors), and one graph's `tokens` and `degrees`, or those of them in `names`."""

    def __init__(self, store: Store, graph: int = WHOLE, names: Sequence[str] = ("x", "tokens", "degrees")) -> None:
        super().__init__()
        self._store, self._graph, self._names = store, graph, names

    def get_all_tensor_attrs(self) -> list[TensorAttr]:
        return [TensorAttr(None, name) for name in self._names]

    def _get_tensor(self, attr: TensorAttr) -> Tensor | None:
        if attr.attr_name not in self._names:
            return None
        index, count = slice(None) if attr.index is None else attr.index, self._store.shards.about.entities
        entities = np.arange(*index.indices(count)) if isinstance(index, slice) else np.atleast_1d(index)
        if attr.attr_name == "x":
            return torch.from_numpy(self._store.features(entities).vectors)
        return torch.from_numpy(getattr(self._store.places(entities, self._graph), str(attr.attr_name))).flatten(1)

    def _get_tensor_size(self, attr: TensorAttr) -> tuple[int, ...] | None:
        first = self._get_tensor(TensorAttr(None, attr.attr_name, slice(1)))
        return None if first is None else (self._store.shards.about.entities, first.shape[1])

    def _put_tensor(self, tensor: Any, attr: TensorAttr) -> bool:
        return False

    def _remove_tensor(self, attr: TensorAttr) -> bool:
        return False


class ShardGraph(GraphStore):
    """Read-only: one graph, each edge in both directions. PyG's `NeighborLoader` fetches it whole, for pyg-lib."""

    def __init__(self, store: Store, graph: int = WHOLE) -> None:
        super().__init__()
        self._store, self._graph = store, graph

    def get_all_edge_attrs(self) -> list[EdgeAttr]:
        return [EdgeAttr(None, "coo", size=(self._store.shards.about.entities,) * 2)]

    def _get_edge_index(self, edge_attr: EdgeAttr) -> tuple[Tensor, ...] | None:
        return (
            torch.from_numpy(self._store.edge_index(self._graph)).unbind() if edge_attr.layout.value == "coo" else None
        )

    def _put_edge_index(self, edge_index: Any, edge_attr: EdgeAttr) -> bool:
        return False

    def _remove_edge_index(self, edge_attr: EdgeAttr) -> bool:
        return False


class ShardSampler(BaseSampler):
    """Samples where the shards are, for `NodeLoader` and `LinkLoader`. It follows `torch.manual_seed`."""

    def __init__(self, store: Store, fanouts: Sequence[int], graph: int = WHOLE) -> None:
        self._store, self._fanouts, self._graph = store, fanouts, graph

    def sample_from_nodes(self, index: NodeSamplerInput, **_: Any) -> SamplerOutput:
        if len(index.node.unique()) < len(index.node):
            raise ValueError("A batch of seed nodes must not repeat one.")
        return node_sample(index, self._sample)

    def sample_from_edges(self, index: EdgeSamplerInput, neg_sampling: NegativeSampling | None = None) -> SamplerOutput:
        return edge_sample(index, self._sample, self._store.shards.about.entities, False, None, neg_sampling)

    def _sample(self, seeds: Tensor, _times: None) -> SamplerOutput:
        drawn = self._store.sample(seeds.numpy(), self._graph, self._fanouts, int(torch.randint(2**62, ())))
        node, row, col = (torch.from_numpy(each).long() for each in (drawn.entities, drawn.neighbours, drawn.askers))
        return SamplerOutput(node=node, row=row, col=col, edge=None)
