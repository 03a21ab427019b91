"""Stretches the sequence code along the directions that tell of an entity's partners.

Most of what sets two vectors apart has no bearing on interaction, yet it decides who is a lookalike, and every kernel.
"""

import numpy as np
from scipy import sparse

from ppiscale.models.linear import SequenceCode

PENALTY = 4.0  # times the variance along an average axis
FLOOR = 2.0  # what every direction keeps, where an average one earns 1


def stretched(code: SequenceCode, codes: np.ndarray, partners: sparse.csr_array) -> SequenceCode:
    """By the weights of a ridge regression from an entity's `codes` (unit rows) to the sum of its `partners`' codes."""
    (kinds, _, width), axes = code.axes.shape, code.axes.copy()
    around, connected = partners @ codes, np.diff(partners.indptr) > 0
    for kind, block in enumerate(np.split(codes, kinds, axis=1)):
        if not (own := connected & block.any(axis=1)).any():
            continue
        given, answers = block[own], around[own]
        moments, along = given.T @ given, given.T @ (answers - answers.mean(axis=0))
        weights = np.linalg.solve(moments + PENALTY * np.trace(moments) / width * np.eye(width), along)
        earned, directions = np.linalg.eigh(weights @ weights.T)
        scales = np.sqrt(FLOOR + earned.clip(0) / max(earned.mean(), 1e-12))
        axes[kind] = axes[kind] @ (directions * scales @ directions.T).astype(np.float32)  # the axes keep their order
    return SequenceCode(code.centres, axes)
