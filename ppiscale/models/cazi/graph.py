"""What the teacher reads of one message graph."""

from typing import Self

import numpy as np
import torch
from torch import Tensor

from ppiscale.data.graph import Graph
from ppiscale.data.network import Rows
from ppiscale.features.degrees import degree_profile
from ppiscale.features.structure_spectrum import Spectrum
from ppiscale.features.tokenizer import SupraGraph, tokenize, turn_onto
from ppiscale.models.cazi.sparse import Edges
from ppiscale.models.cazi.surroundings import Surroundings
from ppiscale.models.objective import Data
from ppiscale.settings.cazi import CaziSettings

NO_CONTEXT = np.empty((0, 2), np.int32)


class MessageGraph(Data):
    entity: Tensor  # [nodes]
    layer: Tensor  # [nodes]
    tokens: Tensor  # [nodes, token width]

    def __init__(self, supra: SupraGraph, tokens: np.ndarray, around: Surroundings, layers: int) -> None:
        super().__init__(entity=supra.entity, layer=supra.layer, tokens=tokens)
        self.entities, self.around = len(around.connected), around
        self.names = supra.layer * self.entities + supra.entity  # ascending, and the same in every graph of a network
        self.layer_sizes: list[int] = np.bincount(supra.layer, minlength=layers).tolist()
        self.within, self.across = Edges(supra.within + supra.within.T), Edges(supra.across)

    @classmethod
    def of(
        cls,
        edges: Rows,
        codes: np.ndarray,
        directed: bool,
        cazi: CaziSettings,
        seed: int,
        like: Self | None,
        context: np.ndarray = NO_CONTEXT,
    ) -> Self:
        """`like` is the graph of all training edges, whose token axes this one's are turned onto.

        The `context` is in no layer, so it enters only the entities' surroundings.
        """
        supra = SupraGraph.of(edges, len(codes), directed)
        tokens = np.empty((len(supra.entity), 0), np.float32)
        if cazi.tokenizer:
            tokens = tokenize(supra, cazi.token_order, cazi.token_width, seed)
        graph = cls(supra, tokens, _surroundings(edges, context, codes, directed, cazi, seed), edges.labels.shape[1])
        if cazi.tokenizer and like is not None:
            reference = like.tokens.cpu().numpy()[np.searchsorted(like.names, graph.names)]
            graph.tokens = torch.from_numpy(turn_onto(tokens, reference))
        return graph


def role_graph(edges: Rows, entities: int, directed: bool) -> Graph:
    """In a directed network, an entity is one node as a source and another as a target."""
    return Graph.of(edges.pairs + np.array([0, entities * directed]), entities * (1 + directed))


def partner_sums(graph: Graph, codes: np.ndarray, nodes: np.ndarray | slice = slice(None)) -> np.ndarray:
    """[nodes, code width], for nodes of a `role_graph`."""
    roles = len(graph.degree) // len(codes)
    return graph.matrix(np.ones(len(graph.indices), np.float32))[nodes] @ np.tile(codes, (roles, 1))


def path_weights(values: np.ndarray, mean_squares: np.ndarray) -> np.ndarray:
    """[rank, 3], from the eigenvalues and the mean square of the positions along each axis."""
    weights = np.stack([values, np.sign(values), np.ones_like(values)], axis=1)
    return weights / (mean_squares @ np.abs(weights)).clip(1e-12)  # by an entity's usual count of paths to itself


def _surroundings(
    edges: Rows, context: np.ndarray, codes: np.ndarray, directed: bool, cazi: CaziSettings, seed: int
) -> Surroundings:
    entities, roles = len(codes), 1 + directed
    untyped = Rows(context, np.zeros((len(context), edges.labels.shape[1]), bool))
    graph = role_graph(edges + untyped, entities, directed)
    partners = partner_sums(graph, codes)
    partners /= graph.degree[:, None] + 1

    present = np.flatnonzero(graph.degree)  # so that entities without edges have no say in the axes
    spectrum = Spectrum(np.empty((len(present), 0), np.float32), np.empty(0, np.float32))
    if cazi.paths:
        spectrum = Spectrum.of(Graph.of(np.searchsorted(present, graph.pairs), len(present)), seed)
    positions = np.zeros((entities * roles, len(spectrum.values)), np.float32)
    positions[present] = spectrum.positions
    return Surroundings(
        connected=edges.touches(entities),
        profile=degree_profile(edges, entities, directed)[:, : None if cazi.degrees else 0],
        partners=partners.reshape(roles, entities, -1),
        positions=positions.reshape(roles, entities, len(spectrum.values)),
        path_weights=path_weights(spectrum.values, (spectrum.positions**2).mean(axis=0)),
    )
