"""Scores pairs on all cores, with NumPy and Numba: a few pairs do not wait for torch."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from ppiscale.data.groups import grouped
from ppiscale.features.structure import cores
from ppiscale.models.auto.combiner import GROUPS, Combiner
from ppiscale.models.auto.evidence import Evidence
from ppiscale.models.odds import both_log_odds

CELLS_AT_ONCE = 16_384  # pairs times channels, so that a chunk stays in the processor's cache
MOST_AT_ONCE = 2048
_libraries = cache(ThreadpoolController)


@dataclass(frozen=True)
class Scorer:
    evidence: Evidence
    combiners: Mapping[str, Combiner]  # `link`, `layers`, or both in this order

    def __call__(self, pairs: np.ndarray) -> np.ndarray:
        pairs = np.ascontiguousarray(pairs, np.int32)
        if len(pairs) and not 0 <= pairs.min() <= pairs.max() < len(self.evidence):
            raise IndexError("A pair names no entity.")

        def logits_of(at: np.ndarray) -> np.ndarray:
            orders = self.evidence.inputs(pairs[at])
            return np.hstack([np.mean([each(inputs) for inputs in orders], axis=0) for each in self.combiners.values()])

        logits = np.empty((len(pairs), sum(each.bias.shape[1] for each in self.combiners.values())), np.float32)
        for at, some in in_chunks(logits_of, self.evidence, pairs):
            logits[at] = some
        if len(self.combiners) > 1:
            logits[:, 1:] = both_log_odds(logits[:, :1], logits[:, 1:], np.logaddexp)
        return logits


def in_chunks[Result](
    work: Callable[[np.ndarray], Result], evidence: Evidence, pairs: np.ndarray
) -> list[tuple[np.ndarray, Result]]:
    """Positions in `pairs`, in chunks that are of one group and sorted by source, with what `work` makes of each."""
    size = int(np.clip(CELLS_AT_ONCE // evidence.shared["rows.weights"].shape[1], 64, MOST_AT_ONCE))
    order = np.argsort(pairs[:, 0], kind="stable")
    groups = (order[members] for members in grouped(evidence.group(*pairs[order].T), GROUPS))
    chunks = [rows[at : at + size] for rows in groups for at in range(0, len(rows), size)]
    results, others = [work(each) for each in chunks[:1]], chunks[1:]  # the first alone, as it fills the caches
    if len(pairs) <= size:
        results += map(work, others)
    else:
        with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(cores()) as pool:
            results += pool.map(work, others)
    return list(zip(chunks, results, strict=True))
