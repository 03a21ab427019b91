import pytest

from tests.shards.networks import KINDS, made


@pytest.fixture(scope="session", params=list(KINDS))
def network(request, tmp_path_factory):
    """Shards of several buckets, with the table that they were made of."""
    return made(request.param, tmp_path_factory.getbasetemp())


@pytest.fixture(scope="session")
def multiplex(tmp_path_factory):
    return made("multiplex", tmp_path_factory.getbasetemp())
