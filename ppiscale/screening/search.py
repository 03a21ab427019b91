"""Each query's best partners: a shortlist by the model's first stage or by its exact scores, then those in full."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from ppiscale.models.device import uses_gpu
from ppiscale.scoring.prevalence import at_odds
from ppiscale.scoring.trained import Trained
from ppiscale.screening.scope import Scope
from ppiscale.screening.shortlist import NOBODY, Stage, Tile, shortlists
from ppiscale.settings.engine import EngineSettings

FAST_TILES = {"cpu": Tile(512, 1 << 20), "cuda": Tile(4096, 1 << 24)}
EXACT_TILE = Tile(128, 1 << 18)
CELLS_AT_ONCE = 1 << 22  # pairs times outputs
MOST_STEPS = 12


class Hits(NamedTuple):
    queries: int  # how many it answers; one whose candidates are all left out has no row
    pairs: np.ndarray  # int32 [rows, (query, partner)], best first for each query
    probability: np.ndarray  # float64 [rows, outputs], at the calibration's own share of positives


@dataclass(frozen=True)
class Search:
    """Nothing is computed before it is needed, so a new one can be sent to a worker."""

    trained: Trained
    scope: Scope
    top: int
    output: int  # the one that is ranked
    odds: float  # see `odds_ratio`
    incoming: bool  # a query is the target of its pairs
    excluded: sparse.csr_array | None  # bool [queries' entities, partners]
    device: EngineSettings

    def hits(self, queries: np.ndarray, step: int = 0) -> Iterator[Hits]:
        """Some queries at a time, in order. Without a `step`, all pairs are scored exactly.

        With one, the first stage's best are scored exactly, that many more at a time, until a step adds nothing.
        """
        stage, tile = (self._fast, FAST_TILES[self._device.type]) if step else (self._exact, EXACT_TILE)
        device, top = self._device if step else "cpu", min(self.top, len(self.scope.candidates))
        tile = tile._replace(queries=max(min(tile.queries, CELLS_AT_ONCE // (top * len(self.trained.outputs))), 1))
        asked, candidates = (torch.tensor(each, device=device) for each in (queries, self.scope.candidates))
        width = top + MOST_STEPS * step
        assert stage is not None
        for some, shortlist in shortlists(stage, asked, candidates, width, tile, not self.trained.directed):
            yield self._rescored(some, shortlist, top, step)

    @property
    def has_first_stage(self) -> bool:
        return self._fast is not None

    def keys(self, probability: np.ndarray) -> np.ndarray:
        """float64 [pairs]: the log-odds of what is ranked, which keep high probabilities apart as float32."""
        ranked = at_odds(probability[:, [0, self.output]], self.odds)[:, 1].clip(1e-300, 1 - 1e-16)
        return np.asarray(np.log(ranked / (1 - ranked)))

    def _rescored(self, queries: np.ndarray, shortlist: np.ndarray, top: int, step: int) -> Hits:
        keys, place = np.full(shortlist.shape, -np.inf), np.zeros(shortlist.shape, np.int64)
        scored, going, start = list[np.ndarray](), np.arange(len(queries)), 0
        while len(going) and start < shortlist.shape[1]:
            stop = max(start, top) + step
            row, column = np.nonzero(shortlist[going, start:stop] != NOBODY)
            cells = going[row], start + column
            place[cells] = sum(map(len, scored)) + np.arange(len(row))
            scored.append(self._scored(np.stack([queries[cells[0]], shortlist[cells]], axis=1)))
            keys[cells] = self.keys(scored[-1])
            to_beat = np.partition(keys[going, : stop - step], -top)[:, -top]
            going, start = going[keys[going, stop - step : stop].max(axis=1, initial=-np.inf) > to_beat], stop
        order = np.lexsort((shortlist[:, :start], -keys[:, :start]))[:, :top]
        row, rank = np.nonzero(np.take_along_axis(keys, order, axis=1) > -np.inf)
        cells = row, order[row, rank]
        pairs = np.stack([queries[row], shortlist[cells]], axis=1).astype(np.int32)
        return Hits(len(queries), pairs, np.concatenate(scored)[place[cells]])

    def _scored(self, pairs: np.ndarray) -> np.ndarray:
        pairs, outputs = (
            np.ascontiguousarray(pairs[:, ::-1] if self.incoming else pairs, np.int32),
            len(self.trained.outputs),
        )
        size = min(CELLS_AT_ONCE // outputs, 1 << (18 if self._device.type == "cuda" else 15))
        batches = [self._score(pairs[at : at + size]) for at in range(0, len(pairs), size)]
        return np.concatenate([np.empty((0, outputs)), *batches])

    def _exact(self, queries: Tensor, candidates: Tensor) -> Tensor:
        keys = self._struck_out(torch.zeros(len(queries), len(candidates)), queries, candidates).numpy()
        size = CELLS_AT_ONCE // len(self.trained.outputs)
        for cells in np.split(valid := np.flatnonzero(keys == 0), range(size, len(valid), size)):
            row, column = np.divmod(cells, len(candidates))
            pairs = np.stack([queries.numpy()[row], candidates.numpy()[column]], axis=1)
            keys[row, column] = self.keys(self._scored(pairs))
        return torch.from_numpy(keys)

    def _struck_out(self, keys: Tensor, queries: Tensor, candidates: Tensor) -> Tensor:
        """In place, with -inf for what is no pair."""
        rows, columns, scope = queries.cpu().numpy(), candidates.cpu().numpy(), self.scope
        cells = np.stack(np.intersect1d(rows, columns, assume_unique=True, return_indices=True)[1:])
        if self.excluded is not None:
            cells = np.hstack([cells, self.excluded[rows][:, columns].nonzero()])
        keys[tuple(torch.from_numpy(cells).to(keys.device))] = -torch.inf
        if not (barred := torch.from_numpy(~scope.pairing[:, scope.kinds[columns]])).any():
            return keys
        kinds = torch.tensor(scope.kinds[rows], dtype=torch.int64, device=keys.device)
        return keys.masked_fill_(barred.to(keys.device)[kinds], -torch.inf)

    @cached_property
    def _device(self) -> torch.device:
        return torch.device("cuda" if uses_gpu(self.device) else "cpu")

    @cached_property
    def _score(self) -> Callable[[np.ndarray], np.ndarray]:
        return self.trained.scorer(self.scope.features, self._device)

    @cached_property
    def _fast(self) -> Stage | None:
        ranked = self._calibrated(self.output)
        interacts = self._calibrated(0) if self.output and self.odds != 1 else ranked
        if ranked is None or interacts is None:
            return None

        @torch.no_grad()
        def stage(queries: Tensor, candidates: Tensor) -> Tensor:
            ends = (candidates, queries) if self.incoming else (queries, candidates)
            keys = ranked(*ends)
            if interacts is not ranked:  # the logarithm of `at_odds`, less a constant
                any_layer = torch.maximum(interacts(*ends), keys)
                keys = F.logsigmoid(keys) - (self.odds * any_layer.sigmoid() + (-any_layer).sigmoid()).log()
            return self._struck_out(keys.T if self.incoming else keys, queries, candidates)

        return stage

    def _calibrated(self, output: int) -> Stage | None:
        trained, device = self.trained, self._device
        if (block := trained.model.block_scorer(self.scope.features, output, device)) is None:
            return None
        connected = np.pad(trained.connected, (0, len(self.scope.ids) - len(trained.connected)))
        ends = torch.tensor(connected, dtype=torch.int64, device=device)
        maps = torch.tensor(trained.calibration.maps[:, output].T, dtype=torch.float32, device=device)

        def calibrated(sources: Tensor, targets: Tensor) -> Tensor:
            # [source is connected, targets] each
            slope, intercept = maps[:, torch.stack([ends[targets], ends[targets] + 1])]
            keys = intercept.index_select(0, ends[sources])
            return keys.addcmul_(slope.index_select(0, ends[sources]), block(sources, targets))

        return calibrated
