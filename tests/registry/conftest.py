import json
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

import ppiscale
from ppiscale.registry.store import Store


@pytest.fixture(scope="module", autouse=True)
def own_import_path():
    """MLflow leaves the code of each model that it loads on the path."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))
        yield


@pytest.fixture(scope="session")
def degree(inputs, tmp_path_factory):
    """The folder of a model that needs no sequences, and scores otherwise than `trained`."""
    out = tmp_path_factory.mktemp("degree") / "model"
    ppiscale.train(inputs / "edges.tsv", model="degree", out=out)
    return out


@pytest.fixture(scope="session")
def register():
    def register(folder, name):
        """As `train --register` does. Returns the version's folder in the store."""
        Store().log(folder, json.loads((folder / "metrics.json").read_bytes()), name)
        return Path(unquote(ppiscale.models.show(name)["location"].removeprefix("file://")))

    return register
