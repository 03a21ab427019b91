from itertools import permutations

import pytest

import ppiscale
from tests.runs import pairs_frame


@pytest.fixture(scope="session")
def everyone():
    return [f"SYN{at:04}" for at in range(160)]


@pytest.fixture(scope="session")
def all_scores(inputs, trained, everyone):
    """`predict` for every ordered pair of the proteome."""
    pairs = pairs_frame(*permutations(everyone, 2))
    return ppiscale.predict(trained, pairs, features=inputs / "features.parquet").to_pandas()


@pytest.fixture(scope="session")
def screen(inputs, trained):
    """Of the proteome, unless other `features` are given."""

    def run(*queries, **options):
        options = {"features": inputs / "features.parquet", "top": 5} | options
        return ppiscale.screen(trained, *queries, **options).to_pandas()

    return run
