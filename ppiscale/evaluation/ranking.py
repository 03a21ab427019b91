"""Precision and recall at K against all candidate pairs, as a screen meets them, for a sample of the entities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ppiscale.data.network import Rows, pair_keys
from ppiscale.models.protocol import TrainingView

DEPTHS = (1, 10, 100)
MOST_PAIRS, MOST_QUERIES, LEAST_QUERIES = 700_000, 100, 10
PAIRS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Ranking:
    pairs: np.ndarray  # int32 [pairs, 2]: each query in turn, with its candidates in a random order, which breaks ties
    truth: np.ndarray  # bool [pairs]: a held-out edge

    @classmethod
    def of(cls, view: TrainingView, test: Rows, kinds: np.ndarray) -> Self | None:
        """Of the test edges or, if there are none, of validation's. Edges of the parts before are no candidates."""
        if view.task == "type" or (most := min(MOST_QUERIES, MOST_PAIRS // view.entities)) < LEAST_QUERIES:
            return None
        sought, earlier = (
            rows.edges.pairs for rows in ((test, view.train + view.val) if test else (view.val, view.train))
        )
        if not view.directed:
            sought, earlier = (np.concatenate([pairs, pairs[:, ::-1]]) for pairs in (sought, earlier))
        rng, pairing = np.random.default_rng([view.seed, 3]), np.zeros((2, 2), bool)
        pairing[tuple(kinds[np.concatenate([sought, earlier])].T)] = True
        queries = np.sort(rng.permutation(np.unique(sought[:, 0]))[:most])
        candidates = rng.permuted(np.tile(np.arange(view.entities, dtype=np.int32), (len(queries), 1)), axis=1)
        pairs = np.stack([queries.repeat(view.entities), candidates.ravel()], axis=1)

        def among(edges: np.ndarray) -> np.ndarray:
            return np.isin(pair_keys(pairs, True), pair_keys(edges[np.isin(edges[:, 0], queries)], True))

        pairs = pairs[pairing[tuple(kinds[pairs].T)] & (pairs[:, 0] != pairs[:, 1]) & ~among(earlier)]
        return cls(pairs, among(sought))

    def figures(self, score: Callable[[np.ndarray], np.ndarray]) -> dict[str, Any]:
        """`score`: from int [pairs, 2] to float [pairs]. Means over the queries, and their standard errors."""
        batches = np.split(self.pairs, range(PAIRS_AT_ONCE, len(self.pairs), PAIRS_AT_ONCE))
        scores, starts = (
            np.concatenate([score(batch) for batch in batches]),
            np.flatnonzero(np.diff(self.pairs[:, 0])) + 1,
        )
        ranked = [
            truth[np.argsort(-own, kind="stable")]
            for truth, own in zip(np.split(self.truth, starts), np.split(scores, starts), strict=True)
        ]
        at = {
            str(k): _mean("precision", [each[:k].mean() for each in ranked])
            | _mean("recall", [each[:k].sum() / each.sum() for each in ranked])
            for k in DEPTHS
        }
        candidates = round(len(self.pairs) / len(ranked))
        return {"queries": len(ranked), "candidates": candidates, "share": float(self.truth.mean()), "at": at}


def _mean(name: str, values: list[float]) -> dict[str, float | None]:
    error = float(np.std(values, ddof=1) / len(values) ** 0.5) if len(values) > 1 else None
    return {name: float(np.mean(values)), f"{name}_error": error}
