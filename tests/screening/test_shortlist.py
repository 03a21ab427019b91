from unittest.mock import patch

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from ppiscale.screening import shortlist
from ppiscale.screening.shortlist import NOBODY, Tile, shortlists

SIZES = st.integers(1, 12)


@given(st.integers(0, 999), st.booleans(), st.booleans(), SIZES, SIZES, st.integers(1, 99), st.integers(1, 300))
def test_any_tiles_give_what_a_sort_does(seed, symmetric, inside, width, rows, pairs, kept):
    rng = np.random.default_rng(seed)
    keys = rng.choice([-np.inf, -3e38, -1.5, -1e-40, 0, 1e-40, 2, 2, 7, np.inf], (20, 20)).astype(np.float32)
    keys = np.minimum(keys, keys.T) if symmetric else keys
    candidates = rng.permutation(20)[: rng.integers(1, 21)]
    queries = rng.permutation(candidates if inside else 20)[: rng.integers(1, 21)]
    ends = torch.tensor(queries), torch.tensor(candidates)
    with patch.object(shortlist, "MOST_KEPT", kept):
        found = list(shortlists(lambda u, v: torch.tensor(keys)[u][:, v], *ends, width, Tile(rows, pairs), symmetric))
    assert np.concatenate([some for some, _ in found]).tolist() == queries.tolist()
    for query, best in zip(queries, np.concatenate([lists for _, lists in found]), strict=True):
        expected = sorted((v for v in candidates if keys[query, v] > -np.inf), key=lambda v: (-keys[query, v], v))
        assert best.tolist() == [*expected, *[NOBODY] * width][:width]


def test_an_undirected_pair_is_scored_about_once():
    scored, everyone = [], torch.arange(100)

    def stage(queries, candidates):
        scored.append(len(queries) * len(candidates))
        return torch.zeros(len(queries), len(candidates))

    list(shortlists(stage, everyone, everyone, 3, Tile(10, 200), symmetric=True))
    assert sum(scored) == 5500
