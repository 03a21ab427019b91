"""Requests to the kinds of model that `registry/test_serving.py` does not serve."""

import numpy as np
import pandas as pd
import pytest

import ppiscale
from ppiscale.data.synthetic import generate
from ppiscale.scoring.service import Service
from ppiscale.scoring.trained import Trained
from ppiscale.settings.prediction import ServeSettings
from tests.runs import QUICK, numbers_of, pairs_frame

GENERATED = generate(60, 0)
PROTEINS = GENERATED.sequences.to_pandas()
NEW = pd.DataFrame({"id": ["new"], "sequence": [PROTEINS.sequence[0][::-1]]})


def test_a_drug_and_a_protein_each_go_to_their_own_encoder(tmp_path):
    drugs = pd.DataFrame({"id": [f"d{at}" for at in range(21)], "smiles": [f"O{'C' * at}(=O)N" for at in range(1, 22)]})
    random = np.random.default_rng(0)
    edges = pd.DataFrame({"source": random.choice(drugs.id[:20], 300), "target": random.choice(PROTEINS.id, 300)})
    ppiscale.train(
        edges,
        [drugs, PROTEINS],
        out=tmp_path,
        model="sequence",
        set=QUICK | {"embed.encoder": "kmers:2:64,morgan:1:32"},
    )
    service = Service(Trained.load(tmp_path), ServeSettings())
    pairs = pairs_frame(("d20", "new"), ("d0", "new"), ("d20", edges.target[0]))
    sequences = {"source_sequence": [drugs.smiles[20], None, None], "target_sequence": [NEW.sequence[0], None, None]}
    answer = service.answer(pairs.to_dict("list") | sequences, None, limited=True)
    np.testing.assert_allclose(
        numbers_of(answer), numbers_of(ppiscale.predict(tmp_path, pairs, [drugs, NEW])), atol=1e-6
    )
    with pytest.raises(ppiscale.InputError, match="no pair of the kinds of 'd0' and 'd1'"):
        service.answer({"source": ["d0"], "target": ["d1"]}, None, limited=True)


def test_a_model_that_reads_residues_gets_them(tmp_path):
    quick = QUICK | {"embed.encoder": "kmers:2:64", "backbone.steps": 2, "backbone.residues": 64}
    ppiscale.train(GENERATED.edges, PROTEINS, out=tmp_path, model="dppi-like", task="link", set=quick)
    pairs = pairs_frame(("new", GENERATED.edges["source"][0].as_py()))
    request = pairs.to_dict("list") | {"source_sequence": list(NEW.sequence)}
    answer = Service(Trained.load(tmp_path), ServeSettings()).answer(request, None, limited=True)
    np.testing.assert_allclose(numbers_of(answer), numbers_of(ppiscale.predict(tmp_path, pairs, NEW)), atol=1e-6)
