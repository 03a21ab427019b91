"""One id means one entity in `predict`, in `screen` and in a request."""

import numpy as np
import pandas as pd
import pytest

import ppiscale
from ppiscale.data.synthetic import generate
from ppiscale.scoring.service import Service
from ppiscale.scoring.trained import Trained
from ppiscale.settings.prediction import ServeSettings
from tests.runs import QUICK, numbers_of, pairs_frame, random_features, small

SEQUENCES = dict(generate(160).sequences.to_pandas()[["id", "sequence"]].to_numpy())
GENES = list(SEQUENCES)
MUTANT = {"mutant GN=SYN0002": SEQUENCES["SYN0002"][::-1]}


def uniprot(genes, letter="P"):
    """SYN0002 is P10002."""
    return {f"sp|{letter}1{gene[3:]}|X{gene}_HUMAN GN={gene} PE=1": SEQUENCES[gene] for gene in genes}


@pytest.fixture
def fasta(tmp_path):
    def write(records):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.fasta"
        path.write_text("".join(f">{header}\n{text}\n" for header, text in records.items()))
        return path

    return write


@pytest.mark.parametrize(
    ("files", "name", "is_known"),
    [
        ([uniprot(GENES)], "P10002", True),
        ([uniprot(GENES)], "XSYN0002_HUMAN", True),
        ([uniprot(GENES[2:3]), uniprot(GENES)], "P10002", True),
        ([uniprot(GENES), MUTANT], "P10002", True),
        ([uniprot(GENES), MUTANT], "mutant", False),
        ([uniprot(GENES[3:]), MUTANT], "mutant", False),
        ([uniprot(GENES[:120], "Q"), uniprot(GENES)], "Q10002", False),
        ([uniprot(GENES[:20])], "P10002", False),
    ],
)
def test_predict_and_screen_agree(trained, fasta, caplog, files, name, is_known):
    files = list(map(fasta, files))
    scores = ppiscale.predict(trained, pairs_frame((name, "SYN0007"), ("SYN0002", "SYN0007")), files)
    assert scores["source"].to_pylist() == [name, "SYN0002"]
    assert np.allclose(*numbers_of(scores), atol=1e-6) == is_known
    assert ("Scored as new entities" in caplog.text) != is_known
    found = ppiscale.screen(trained, [name], files, targets=["SYN0007"])
    assert found["source"].to_pylist() == ["SYN0002" if is_known else name]
    np.testing.assert_allclose(numbers_of(found), numbers_of(scores)[:1], atol=1e-6)


def test_queries_that_bring_their_records_and_known_pairs_follow_the_rule(trained, fasta):
    proteome, known = fasta(uniprot(GENES)), pairs_frame(("P10002", "P10150"), ("P10002", "SYN0159"))
    found = ppiscale.screen(trained, fasta(uniprot(["SYN0002"])), proteome, known=known, top=999).to_pandas()
    plain = ppiscale.screen(trained, ["SYN0002"], proteome, top=999).to_pandas()
    assert found.drop(columns="known").equals(plain.drop(columns="known"))
    assert set(found.target[found.known]) ^ set(plain.target[plain.known]) == {"SYN0150", "P10159"}


def test_a_model_knows_the_records_that_it_was_trained_on(fasta, tmp_path):
    settings = QUICK | {"embed.encoder": "kmers:2:64"}
    ppiscale.train(small()[0], fasta(uniprot(GENES)), out=(model := tmp_path / "model"), model="degree", set=settings)
    expected = numbers_of(ppiscale.predict(model, pairs_frame(("SYN0002", "SYN0007"))))
    pairs, text = pairs_frame(("P10002", "P10007")), [SEQUENCES["SYN0002"]]
    service = Service(Trained.load(model), ServeSettings())
    for scores in (
        ppiscale.predict(model, pairs),
        ppiscale.predict(model, pairs, fasta(uniprot(["SYN0002"]))),
        service.answer(pairs.to_dict("list") | {"source_sequence": text}, None, limited=True),
    ):
        assert scores.to_pandas()[["source", "target"]].to_numpy().tolist() == [["P10002", "P10007"]]
        np.testing.assert_allclose(numbers_of(scores), expected, atol=1e-6)
    found = ppiscale.screen(model, ["P10002"], targets=["P10007"])
    np.testing.assert_allclose(numbers_of(found), expected, atol=1e-6)


@pytest.mark.parametrize("vectors", [True, False])
def test_a_proteome_needs_no_drugs_to_be_the_models(fasta, tmp_path, vectors):
    random, drugs = np.random.default_rng(0), [f"d{at}" for at in range(90)]
    edges = pd.DataFrame({"drug": random.choice(drugs, 400), "gene": random.choice(GENES[:30], 400)})
    features = [random_features(drugs, 8, "d"), small()[1]] if vectors else None
    ppiscale.train(edges, features=features, out=(model := tmp_path / "model"), model="degree", set=QUICK)
    pairs = pairs_frame((edges.drug[0], "P10002"), (edges.drug[0], "SYN0002"))
    np.testing.assert_array_equal(*numbers_of(ppiscale.predict(model, pairs, fasta(uniprot(GENES[:30])))))
