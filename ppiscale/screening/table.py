"""Hits as rows: the columns of `predict`, then the rank and what is known of the pair."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ppiscale.data.readers.text import numbers
from ppiscale.scoring.columns import ScoreColumns
from ppiscale.scoring.explanations import ExplanationColumns
from ppiscale.scoring.prevalence import at_odds
from ppiscale.screening.marks import Marks
from ppiscale.screening.search import Hits, Search

AHEAD = 3


class Batch(NamedTuple):
    pairs: np.ndarray  # int32 [rows, (source, target)]
    scores: pa.RecordBatch  # as from `predict`
    own: dict[str, pa.Array]  # the screen's columns

    def joined(self) -> pa.RecordBatch:
        """A layer keeps its name, even if that is `rank` or `known`."""
        batch = self.scores
        for name, column in self.own.items():
            while name in batch.schema.names:
                name += "_"
            batch = batch.append_column(name, column)
        return batch


class HitColumns:
    def __init__(self, search: Search, marks: Marks, explain: bool) -> None:
        trained, scope = search.trained, search.scope
        self._incoming, self._odds, self._marks = search.incoming, search.odds, marks
        self._scores = ScoreColumns(trained, scope.ids)
        self._explained = ExplanationColumns(trained, scope.features, scope.ids) if explain else None

    def __call__(self, hits: Hits) -> Batch:
        pairs = np.ascontiguousarray(hits.pairs[:, ::-1]) if self._incoming else hits.pairs
        scores = self._scores(pairs, at_odds(hits.probability, self._odds))
        if self._explained:
            scores = self._explained(pairs, scores)
        return Batch(pairs, scores, {"rank": numbers(ranks(hits)), **self._marks.columns(pairs)})

    def of_all(self, parts: Iterable[Hits]) -> Iterator[pa.RecordBatch]:
        """A few are made ahead, while the caller writes."""
        started = deque[Future[Batch]]()
        with ThreadPoolExecutor(AHEAD) as threads:
            for hits in parts:
                started.append(threads.submit(self, hits))
                if len(started) > AHEAD:
                    yield started.popleft().result().joined()
            yield from (each.result().joined() for each in started)


def ranks(hits: Hits) -> np.ndarray:
    """int32 [rows], from 1 for each query."""
    rows, first = np.arange(len(hits.pairs), dtype=np.int32), np.diff(hits.pairs[:, 0], prepend=-1) != 0
    return np.asarray(1 + rows - np.maximum.accumulate(rows * first))
