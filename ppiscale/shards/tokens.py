"""The tokenizer for shards: each graph's leading eigenvectors, by subspace iteration.

A smoothed adjacency, A + A² + ..., has the eigenvectors of A itself, so one product with A does for each round.
A shard multiplies its own rows. Between rounds only small Gram matrices come together: from them follows the matrix
that makes the block orthonormal, which the next round applies.
"""

from functools import partial

import numpy as np

from ppiscale.data.graph import WHOLE
from ppiscale.features.structure_spectrum import DEGREE_OFFSET, DEGREE_POWER
from ppiscale.shards.dataset import common_file, shard_file
from ppiscale.shards.folder import Arrays, Stamp
from ppiscale.shards.kernels import sum_neighbours
from ppiscale.shards.plan import Each, Plan

ROUNDS = 8
NEGLIGIBLE = 1e-10  # of the largest variance: a direction that only rounding has put there


def tokenize(plan: Plan, width: int, each: Each) -> dict[str, Stamp]:
    """Writes every shard's positions, and the spectra."""
    whiten = np.tile(np.eye(width), (len(plan.graphs), 1, 1))  # [graphs, width, width], as the three sums below
    for at in range(ROUNDS):
        basis = whiten
        gram, with_last, with_whole = sum(each(partial(_multiply, plan, whiten, at), plan.shards), np.zeros(1))
        variance, axes = np.linalg.eigh(gram)
        whiten = axes * np.where(variance > NEGLIGIBLE * variance[:, -1:], variance.clip(1e-300) ** -0.5, 0)[:, None]

    values, axes = np.linalg.eigh(basis.mT @ with_last)  # Rayleigh-Ritz
    order = np.argsort(-np.abs(values))
    values, axes = np.take_along_axis(values, order, 1), np.take_along_axis(axes, order[:, None], 2)
    files, present = dict[str, Stamp](), np.zeros(len(plan.graphs))
    for written, count in each(partial(_write_positions, plan, axes), plan.shards):
        files, present = files | written, present + count
    mean_squares = np.einsum("gij,gik,gkj->gj", axes, gram, axes, optimize=True) / present.clip(1)[:, None]
    left, _, right = np.linalg.svd(axes.mT @ with_whole @ axes[WHOLE])  # Procrustes, since the axes' signs are luck
    columns = {"value": values, "mean_square": mean_squares, "turn": left @ right}
    spectra = ({name: array[graph].astype(np.float32) for name, array in columns.items()} for graph in plan.graphs)
    return files | {common_file("spectra"): plan.folder.write(common_file("spectra"), spectra)}


def _block_file(at: int, shard: int) -> str:
    """A round overwrites the one before the last, which no task can still need."""
    return f"tokens/{at % 2}-{shard}"


def _degree(plan: Plan, shard: int, graph: int) -> np.ndarray:
    """[rows, roles, 1]"""
    degrees = plan.folder.batch(shard_file(shard, "degrees"), graph % len(plan.graphs))["degrees"]
    return degrees.reshape(len(degrees), plan.roles, -1)[:, :, :1]


def _block(plan: Plan, at: int, graph: int, width: int) -> np.ndarray:
    """float32 [entities, roles, width]: what round `at` multiplies, each row already scaled by its degree."""
    shape = (plan.entities, plan.roles, width)
    if not at:
        return plan.rng(6).random(shape, np.float32) - np.float32(0.5)
    block = np.empty(shape, np.float32)
    for shard in range(plan.shards):
        rows = plan.scratch.batch(_block_file(at - 1, shard), graph % len(plan.graphs))["scaled"]
        block[shard :: plan.shards] = rows.reshape(-1, *shape[1:])
    return block


def _multiply(plan: Plan, whiten: np.ndarray, at: int, shard: int) -> np.ndarray:
    """[3, graphs, width, width]: a shard's share of the new block's products with itself, the last and WHOLE's."""
    edges, ranges = (plan.folder.batch(shard_file(shard, table)) for table in ("edges", "ranges"))
    width = whiten.shape[1]
    images, lasts, batches = [], [], list[Arrays]()
    for graph in plan.graphs:
        scale, block = _scale(_degree(plan, shard, graph)), _block(plan, at, graph, width)
        sums = sum_neighbours(ranges["start"], ranges["stop"], edges["mark"], edges["neighbour"], graph, block)
        image = (scale * sums).reshape(-1, width) @ whiten[graph].astype(np.float32)
        batches.append({"scaled": (scale * image.reshape(sums.shape)).reshape(len(sums), -1)})
        images.append(image)
        lasts.append((block[shard :: plan.shards] / scale).reshape(-1, width))
    plan.scratch.put(_block_file(at, shard), batches)
    products = np.zeros((3, *whiten.shape))
    for graph, image in enumerate(images):
        precise = image.astype(np.float64)
        products[0, graph] = precise.T @ precise
        if at == ROUNDS - 1:
            products[1:, graph] = lasts[graph].T @ precise, precise.T @ images[WHOLE]
    return products


def _scale(degree: np.ndarray) -> np.ndarray:
    return (degree + DEGREE_OFFSET).astype(np.float32) ** -DEGREE_POWER


def _write_positions(plan: Plan, axes: np.ndarray, shard: int) -> tuple[dict[str, Stamp], np.ndarray]:
    """Also counts, for each graph, the rows that have an edge."""
    batches, present, name = [], [], shard_file(shard, "positions")
    for at, graph in enumerate(plan.graphs):
        degree, scaled = _degree(plan, shard, graph), plan.scratch.batch(_block_file(ROUNDS - 1, shard), at)["scaled"]
        image = scaled.reshape(-1, axes.shape[1]) / _scale(degree).reshape(-1, 1)
        batches.append({"positions": (image @ axes[graph].astype(np.float32)).reshape(scaled.shape)})
        present.append(np.count_nonzero(degree))
    return {name: plan.folder.write(name, batches)}, np.array(present)
