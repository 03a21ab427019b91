"""Fits the evidence to a view: what its graph says of each entity, and how to guess that from a sequence."""

import numpy as np
from scipy import sparse

from ppiscale.data.graph import Graph
from ppiscale.data.network import Rows
from ppiscale.features.degrees import degrees
from ppiscale.models.auto.evidence import Codes, Evidence, described, softly_unit
from ppiscale.models.auto.kernel import PairKernel
from ppiscale.models.auto.plan import Plan
from ppiscale.models.auto.steps import MOST_CANDIDATES, peers
from ppiscale.models.auto.stretch import stretched
from ppiscale.models.linear import KernelRidge, SequenceCode
from ppiscale.models.protocol import TrainingView
from ppiscale.models.weights import named

LANDMARKS, PENALTY = 6000, 3.0  # of the regression from a sequence to what the graph says
RANK, ENTITIES_PER_AXIS = 64, 10
DEGREE_OFFSET = 3  # keeps the eigenvectors off small components
NEGATIVE_WEIGHT = 0.4


def fit_evidence(view: TrainingView, code: SequenceCode, plan: Plan) -> Evidence:
    assert view.features is not None
    rows, entities = view.train if plan.signed else view.train.edges, view.entities
    rows = Rows(rows.pairs, rows.interacts[:, None]) if view.task == "link" else rows
    seen, layers = rows.touches(entities), slice(0 if view.task == "link" else None)
    yes, no = (_adjacency(rows.pairs[side], entities, view.directed) for side in (rows.interacts, ~rows.interacts))
    graph = Graph.of(view.topology, entities)
    linked = graph.matrix(np.ones(len(graph.indices), np.float32))
    partners = _normalized(linked, 0.5)
    code = stretched(code, Codes.of(code, view.features).wide, partners)
    codes = Codes.of(code, view.features)
    candidates = np.argsort(-np.bincount(rows.pairs.ravel()), kind="stable")[: min(seen.sum(), MOST_CANDIDATES)]

    positions, signs, leading = _spectrum(yes - NEGATIVE_WEIGHT * no, view.directed, view.seed)
    counts = degrees(rows.edges, entities, view.directed)  # [entities, roles, 1 + layers]
    counts = np.concatenate([counts[..., :1], counts[..., 1:][..., layers]], axis=2)
    shares = counts.sum(axis=(0, 1)) / counts[..., 0].sum().clip(1)
    profile = np.concatenate([np.log1p(counts), counts > 0, (counts + shares) / (counts[..., :1] + 1) - shares], axis=1)
    extras = [leading, np.log1p(graph.degree)]
    if plan.signed:
        refused, accepted = (each.sum(axis=0) + each.sum(axis=1) for each in (no, yes))
        extras += [np.log1p(refused), (accepted - refused) / (accepted + refused + 1)]
    facts = np.column_stack([profile.reshape(entities, -1), *extras]).astype(np.float32)
    facts *= seen[:, None] | (graph.degree[:, None] > 0)

    learned = np.hstack([facts, positions.reshape(entities, -1)])
    taught, guesses = np.zeros(entities, bool), np.empty_like(learned)
    taught[np.random.default_rng(view.seed).permutation(np.flatnonzero(seen))[:LANDMARKS]] = True
    ridge, guesses[taught] = KernelRidge.exact(codes.wide[taught], learned[taught], PENALTY)
    guesses[~taught] = ridge(codes.wide[~taught])

    contrast = _normalized(yes - no * (yes.sum() / max(no.sum(), 1)), 0.25)
    reach, bridge = _low_rank_kernel(contrast, codes.narrow, seen, view.directed)
    shared = {
        "facts": facts, "candidates": candidates, "signs": signs, "bridge": bridge, "shares": shares[1:],
        "totals": counts[:, 0, 1:].sum(axis=0), "directed": np.array([view.directed]),
        **named("ridge", vars(ridge)),
        **named("rows", _channels(rows, entities, view.directed, plan.signed, layers)),
        **named("kernel", vars(PairKernel.fit(view, codes.wide)) if plan.kernel else {}),
    }  # fmt: skip

    if len(view.context):  # which has no direction, so both roles have the same peers
        circle = partners + sparse.diags_array(1 / (graph.degree + 1), dtype=np.float32)
        by_role = [peers(circle, candidates)] * (1 + view.directed)
    else:
        by_role = [peers(_normalized(each.tocsr(), 0.25), candidates) for each in (yes, yes.T)[: 1 + view.directed]]
    around = [linked, *[no + no.T] * plan.signed]
    from_graph = {
        "seen": seen, "facts": facts, "positions": positions, "reach": reach,
        "means": np.stack([each @ facts / each.sum(axis=1).clip(1)[:, None] for each in around], axis=1),
    }  # fmt: skip
    steps = [partners, *by_role]
    return Evidence(shared, *described(shared, codes, np.arange(entities), guesses, from_graph, steps), code, codes)


def _adjacency(pairs: np.ndarray, entities: int, directed: bool) -> sparse.csr_array:
    matrix = sparse.csr_array((np.ones(len(pairs), np.float32), tuple(pairs.T)), (entities, entities))
    return matrix if directed else matrix + matrix.T


def _normalized(matrix: sparse.csr_array, power: float, offset: float = 1e-6) -> sparse.csr_array:
    left, right = (sparse.diags_array((abs(matrix).sum(axis=axis) + offset) ** -power) for axis in (1, 0))
    return (left @ matrix @ right).tocsr().astype(np.float32)


def _channels(rows: Rows, entities: int, directed: bool, signed: bool, layers: slice) -> dict[str, np.ndarray]:
    """The rows from both ends, as CSR. Channels: edge, negative if `signed`, reversed edge if `directed`, layers."""
    forward = np.column_stack([rows.interacts, *[~rows.interacts] * signed, *[0 * rows.interacts] * directed])
    forward = np.hstack([forward, rows.labels[:, layers]]).astype(np.float32)
    backward = np.zeros_like(forward) if directed else forward
    if directed:
        backward[:, 1 + signed] = rows.interacts
    pairs, degree = np.concatenate([rows.pairs, rows.pairs[:, ::-1]]), np.bincount(rows.pairs.ravel())
    weights = (
        np.concatenate([forward, backward]) * degree[pairs].prod(axis=1, keepdims=True).astype(np.float32) ** -0.25
    )
    order = np.argsort(pairs[:, 0], kind="stable")
    starts = np.searchsorted(pairs[order, 0], np.arange(entities + 1))
    return {"starts": starts, "ends": pairs[order, 1].astype(np.int32), "weights": weights[order]}


def _spectrum(matrix: sparse.csr_array, directed: bool, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions [entities, roles, rank], each axis's sign in a product of two, and the first axis [entities, roles]."""
    from sklearn.utils.extmath import randomized_svd

    matrix = _normalized(matrix, 0.5, DEGREE_OFFSET)
    rank = int(np.clip(matrix.shape[0] // ENTITIES_PER_AXIS, 1, RANK))
    left, values, right = randomized_svd(matrix, rank, n_iter=12, random_state=seed)
    if directed:
        axes = np.stack([left, right.T], axis=1)
    else:
        values, rotation = np.linalg.eigh(left.T @ (matrix @ left))
        values, axes = values[::-1], (left @ rotation[:, ::-1])[:, None]
    positions = axes * np.sqrt(np.abs(values) * len(axes))
    leading = np.arcsinh(positions[..., 0] * np.sign(positions[..., 0].sum()))
    return softly_unit(positions, 1).astype(np.float32), np.sign(values).astype(np.float32), leading


def _low_rank_kernel(
    matrix: sparse.csr_array, codes: np.ndarray, seen: np.ndarray, directed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Ridge regression of the whole adjacency, less what degrees explain, which has a closed form on both sides.

    Returns each entity's weights on a partner's code [entities, roles, width], and those between two codes.
    """
    moments, sizes = codes[seen].T @ codes[seen], abs(matrix)
    whitened = codes @ np.linalg.inv(moments + (np.trace(moments) / len(moments) + 1e-6) * np.eye(len(moments)))
    whitened, total = whitened.astype(np.float32), max(sizes.sum(), 1e-6)
    reach = []
    for own, size in [(matrix, sizes), (matrix.T, sizes.T)][: 1 + directed]:
        by_source, by_target = size.sum(axis=1), size.sum(axis=0)
        centred = whitened - by_target @ whitened / total
        reach.append(own @ centred - np.outer(by_source, own.sum(axis=0) @ centred / total))
    bridge = whitened.T @ reach[0]
    return np.stack(reach, axis=1, dtype=np.float32), (bridge if directed else (bridge + bridge.T) / 2).astype(
        np.float32
    )
