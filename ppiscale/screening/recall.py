"""Decides how far down the first stage's list to go, and measures what that finds against an exact search."""

import logging
from typing import NamedTuple

import numpy as np

from ppiscale.screening.search import MOST_STEPS, Search
from ppiscale.settings.screening import ScreenSettings

log = logging.getLogger(__name__)

EXACT_UP_TO = 2_000_000  # pairs
LEAST_STEP = 16
ROUNDING = 1e-4  # log-odds this near are tied


class Plan(NamedTuple):
    step: int = 0  # see `Search.hits`
    recall: float | None = None  # of the exact best, on queries that had no part in choosing the step
    error: float | None = None  # its standard error
    sample: int = 0  # those queries


def plan_for(search: Search, settings: ScreenSettings) -> Plan:
    """Doubles the step until a new sample's recall, less two standard errors, is enough. Failing that, is exact."""
    scope, size, step = search.scope, settings.recall_sample, max(search.top // 5, LEAST_STEP)

    def pays() -> bool:
        return 2 * (search.top + MOST_STEPS * step) <= len(scope.candidates)

    small = len(scope.queries) < 2 * size or len(scope.queries) * len(scope.candidates) <= EXACT_UP_TO
    if settings.exact or small or not pays() or not search.has_first_stage:
        return Plan()
    shuffled = np.random.default_rng(0).permutation(scope.queries)
    for start in range(0, len(shuffled) - size + 1, size):
        sample, chosen = shuffled[start : start + size], step
        exact = _keys(search, sample, 0)
        while pays():
            found = _keys(search, sample, step)
            shares = [np.mean(found[query] >= best[-1] - ROUNDING) for query, best in exact.items()] or [1.0]
            recall, error = float(np.mean(shares)), float(np.std(shares) / max(len(shares) - 1, 1) ** 0.5)
            if recall - 2 * error >= settings.recall:
                break
            log.info("The first stage found %.1f%% of a sample's best partners. Looking further down.", 100 * recall)
            step *= 2
        if not pays():
            break
        if step == chosen:
            return Plan(step, recall, error, size)
    log.info("The first stage misses too many, so all pairs are scored exactly.")
    return Plan()


def _keys(search: Search, queries: np.ndarray, step: int) -> dict[int, np.ndarray]:
    """Those of each query's hits, best first."""
    return {
        query: search.keys(hits.probability[hits.pairs[:, 0] == query])
        for hits in search.hits(queries, step)
        for query in np.unique(hits.pairs[:, 0]).tolist()
    }
