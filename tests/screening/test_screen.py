import json
import shutil
from dataclasses import replace
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import ppiscale
from ppiscale.cli import main
from ppiscale.data.synthetic import LAYERS, generate
from ppiscale.scoring.trained import Trained
from ppiscale.screening import search
from tests.runs import QUICK, pairs_frame, random_features, small
from tests.screening.reference import among, assert_best, both_orders

STORED = Path(__file__).parents[1] / "stored"
NEW = [f"SYN{at:04}" for at in range(155, 160)]


@pytest.fixture(scope="module")
def split(trained):
    return pd.read_parquet(trained / "split.parquet").query("label == 1")


@pytest.fixture(scope="module")
def own(trained):
    return set(json.loads((trained / "model.json").read_text())["entities"])


def test_all_against_all_is_the_best_of_predict(screen, all_scores, monkeypatch):
    monkeypatch.setattr(search, "EXACT_TILE", search.Tile(50, 3000))
    assert_best(screen(), all_scores, 5)


def test_one_layer(screen, all_scores):
    queries = ["SYN0159", "SYN0003"]
    found = screen(queries, layer=LAYERS[1], top=1000)
    assert found.source.unique().tolist() == queries
    assert_best(found, all_scores[all_scores.source.isin(queries)], 1000, by=LAYERS[1])


@pytest.mark.parametrize("layer", [None, LAYERS[0]])
def test_known_pairs_are_marked_and_can_be_left_out(screen, all_scores, split, everyone, layer):
    edges = split[split.layers.str.contains(layer or "")]
    training, held_out = (both_orders(edges[(edges.part == "train") == part]) for part in (True, False))
    found = screen(everyone[:30], layer=layer, top=20)
    for column, pairs in (("known", training), ("held_out", held_out)):
        assert found[column].any()
        assert found[column].tolist() == among(found, pairs).tolist()
    layers = {
        frozenset(row[:2]): row[2] for row in split.query("part == 'train'")[["source", "target", "layers"]].to_numpy()
    }
    assert found.known_layers.tolist() == [
        layers.get(frozenset(pair), "") for pair in found[["source", "target"]].to_numpy()
    ]

    scores = all_scores[all_scores.source.isin(everyone[:30])]
    assert_best(
        screen(everyone[:30], layer=layer, exclude_known=True), scores[~among(scores, training)], 5, layer or "score"
    )
    mine = pairs_frame(*((row.target, row.source) for row in found.query("rank == 1").itertuples()), ("A", "B"))
    found = screen(everyone[:30], layer=layer, exclude_known=True, known=mine)
    assert_best(found, scores[~among(scores, training | both_orders(mine))], 5, layer or "score")


def test_a_known_pair_of_no_type_is_known(screen, trained):
    first, second, third = screen(["SYN0001"], exclude_known=True, top=3).target
    known = pd.DataFrame({"gene_name": [first, second], "interaction_types": ["inhibitor", ""]})
    known = known.assign(drug_concept_id="SYN0001", gene_claim_name="x", drug_claim_name="x")  # as in DGIdb
    assert screen(["SYN0001"], exclude_known=True, known=known, top=1).target.tolist() == [third]
    with pytest.raises(ppiscale.InputError, match="no pair of the entities screened"):
        screen(["SYN0001"], known=known.assign(drug_concept_id="CHEMBL1"))


def test_prevalence_is_bayes_rule_here_and_in_predict(screen, all_scores, trained, inputs):
    val = json.loads((trained / "metrics.json").read_text())["val"]
    plain, share = all_scores[all_scores.source < "SYN0004"], val["interacting"] / val["pairs"]
    rare = ppiscale.predict(trained, plain[["source", "target"]], features=inputs / "features.parquet", prevalence=0.01)
    rare = rare.to_pandas()
    true, false = plain.score * 0.01 / share, (1 - plain.score) * 0.99 / (1 - share)
    np.testing.assert_allclose(rare.score, true / (true + false), rtol=1e-3)
    np.testing.assert_allclose(rare[LAYERS[2]] / rare.score, plain[LAYERS[2]] / plain.score, rtol=1e-4)
    assert_best(screen(list(plain.source.unique()), prevalence=0.01, layer=LAYERS[2]), rare, 5, by=LAYERS[2])


def test_who_is_screened_against_whom(screen, own, everyone):
    features = small()[1]

    def ends(*queries, **options):
        found = screen(*queries, top=999, **options)
        return set(found.source), set(found.target)

    assert ends(["SYN0001"], features=None) == ({"SYN0001"}, own - {"SYN0001"})
    assert ends(features=features[150:]) == (set(everyone[150:]),) * 2, "a proteome stands alone"
    assert ends(features=features[155:]) == (set(NEW), own | set(NEW)), "a few new proteins are queries"
    assert ends(NEW[:1], features=features[155:156]) == (set(NEW[:1]), own)
    assert ends(features[155:], features=None) == (set(NEW), own)
    assert ends(features[155:], features=features[:9]) == (set(NEW), set(everyone[:9]))
    assert ends(everyone[:2], targets=features[155:], features=None) == (set(everyone[:2]), set(NEW))
    assert ends(NEW[:2], targets=everyone[:3]) == (set(NEW[:2]), set(everyone[:3]))
    assert ends(pd.Series(NEW[:2]), targets=np.array(everyone[:3])) == (set(NEW[:2]), set(everyone[:3]))
    assert set(screen(features=None, top=1).source) == own


def test_sequences_and_vectors_mix_and_headers_name_the_models_entities(screen, all_scores, tmp_path, caplog):
    records, features = generate(160).sequences.to_pylist(), small()[1]

    def fasta(name, chosen, header):
        (tmp_path / name).write_text("".join(f">{header(each['id'])}\n{each['sequence']}\n" for each in chosen))
        return tmp_path / name

    pathogen = fasta("pathogen.fasta", records[155:157], str)
    assert_best(
        screen(pathogen, features=features[157:], top=2),
        all_scores.query("source in @NEW[:2] and target in @NEW[2:]"),
        2,
    )
    host = fasta("host.fasta", records[:150], lambda name: f"sp|P{name[2:]}|X_HUMAN GN={name} PE=1".replace("PN", "P1"))
    found = screen(pathogen, targets=host, features=None)
    assert_best(found, all_scores.query("source in @NEW[:2] and target < 'SYN0150'"), 5)
    by_accession = screen(["SYN0003", "P10002"], sequences=host, features=None)
    pd.testing.assert_frame_equal(by_accession, screen(["SYN0003", "SYN0002"], sequences=host, features=None))
    variant = fasta("variant.fasta", records[156:157], lambda name: "mutant GN=SYN0003")
    assert set(screen(sequences=variant, features=None).source_basis) == {"student"}
    assert "mutant = SYN0003" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "SYN0002\nSYN0001\n",
        '\ufeffSYN0002 \r\n\r\n"SYN0001"\r\nSYN0002',
        "SYN0002, SYN0001\n",
        "SYN0002;;\nSYN0001;;\n",
        "# mine\nSYN0002\ta kinase\nSYN0001\tits substrate\n",
        "My baits\n\nnote;Gene Symbol\nfirst;SYN0002\nsecond;SYN0001\n",
        "ID\nSYN0002\nSYN0001\n",
    ],
)
def test_lists_as_people_save_them(screen, tmp_path, text):
    (tmp_path / "queries.txt").write_text(text)
    assert screen(tmp_path / "queries.txt", features=None, top=1).source.tolist() == ["SYN0002", "SYN0001"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("SYN0001\nsyn0002\n", [], "q.txt, line 2: the model does not know 'syn0002'.*it knows 'SYN0002'"),
        ("SYN0001\n2-Sep\n", [], "look like dates"),
        ("my list\nSYN0001\n", [], "If that is a heading"),
        ("\n", [], "is empty"),
        ("id\n", [], "is empty"),
        ("SYN0001\n", ["--layer=synthetic_livr"], "Did you mean 'synthetic_liver'"),
        ("SYN0001\n", ["--top=0"], "top is 0"),
        ("SYN0001\n", ["--prevalence=1"], "less than 1"),
        ("SYN0001\n", ["--incoming"], "for a directed model"),
        ("SYN0001\n", ["--targets=q.txt"], "No candidate is another entity"),
        ("SYN0001\n", ["--out=q.txt"], "one of the inputs"),
        ("SYN0001\n", ["--out=hits.report.html"], "Cannot write scores as"),
        ("SYN0001\n", ["--query=SYN0002"], "not both"),
    ],
)
def test_bad_input_is_exit_2_and_loses_nothing(trained, tmp_path, monkeypatch, text, options, message):
    monkeypatch.chdir(tmp_path)
    Path("q.txt").write_text(text)
    Path("hits.tsv").write_text("earlier")
    done = CliRunner().invoke(main, ["screen", str(trained), "--queries=q.txt", "--out=hits.tsv", *options])
    assert done.exit_code == 2
    assert pd.Series([done.stderr]).str.contains(message).all(), done.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"q.txt": text, "hits.tsv": "earlier"}


def test_a_job_file_screens(trained, tmp_path):
    out = tmp_path / "hits.csv"
    (tmp_path / "job.yaml").write_text(f"command: screen\nmodel: {trained}\nqueries: [SYN0001]\ntop: 3\nout: {out}\n")
    assert (
        CliRunner().invoke(main, ["run", str(tmp_path / "job.yaml")]).stdout.startswith(f"Partners (3 rows): {out}\n")
    )
    assert pd.read_csv(out).source.tolist() == ["SYN0001"] * 3


@pytest.mark.parametrize("vectors", [True, False])
def test_a_directed_network_of_two_kinds(tmp_path, vectors):
    edges = small()[0].assign(source=lambda edges: "drug " + edges.source.str[-2:]).drop(columns="layer")
    drugs, genes = sorted(set(edges.source)), sorted(set(edges.target))
    features = [random_features(drugs, 8, "d"), random_features(genes, 6, "g")] if vectors else None
    options = {"model": "degree", "directed": True, "set": QUICK | {"read.two_kinds": True}}
    ppiscale.train(edges, features=features, out=tmp_path, **options)
    scores = ppiscale.predict(tmp_path, pairs_frame(*product(drugs, genes))).to_pandas()
    assert_best(ppiscale.screen(tmp_path, top=3).to_pandas(), scores, 3)
    training = pd.read_parquet(tmp_path / "split.parquet").query("part == 'train' and label == 1")
    found = ppiscale.screen(tmp_path, top=3, incoming=True, exclude_known=True).to_pandas()
    assert_best(found, scores[~among(scores, both_orders(training))], 3, query="target")
    with pytest.raises(ppiscale.InputError, match="Add --incoming"):
        ppiscale.screen(tmp_path, genes[:1])
    if vectors:
        found = ppiscale.screen(tmp_path, features=random_features([drugs[0], "new drug"], 8, "d"), top=999).to_pandas()
        assert set(zip(found.source, found.target, strict=True)) == set(product([drugs[0], "new drug"], genes))


@pytest.mark.parametrize("model", sorted(STORED.glob("model-*/*")), ids=lambda path: "/".join(path.parts[-2:]))
def test_a_stored_model_screens(model):
    described, features = json.loads((model / "model.json").read_text()), STORED / "features.parquet"
    ids = pd.read_parquet(features).id.tolist() if described["spaces"] else described["entities"]
    pairs, layer = pairs_frame(*permutations(ids, 2)), described["layers"][0] if described["task"] == "type" else None
    found = ppiscale.screen(model, features=features, top=4, layer=layer).to_pandas()
    assert_best(found, ppiscale.predict(model, pairs, features=features).to_pandas(), 4, layer or "score")
    assert ("known" in found) == (described["format_version"] > 2)


def test_a_folder_of_an_earlier_format_has_its_edges_in_its_split(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "model")
    replace(Trained.load(trained), known=None).save(folder)
    assert ppiscale.screen(folder, ["SYN0001"]).equals(ppiscale.screen(trained, ["SYN0001"]))
    pd.read_parquet(folder / "split.parquet").replace("SYN0001", "another").to_parquet(folder / "split.parquet")
    with pytest.raises(ppiscale.InputError, match="not this model's"):
        ppiscale.screen(folder)


def test_what_an_earlier_format_or_another_task_cannot_give(tmp_path, caplog):
    model = shutil.copytree(STORED / "model-1" / "degree", tmp_path / "model")
    with pytest.raises(ppiscale.InputError, match="Give them with --known"):
        ppiscale.screen(model, exclude_known=True)
    first, second = ppiscale.screen(model, ["SYN0000"], top=2, prevalence=0.5)["target"].to_pylist()
    assert "A half is assumed" in caplog.text
    known = pairs_frame((first, "SYN0000"))
    found = ppiscale.screen(model, ["SYN0000"], top=1, known=known, exclude_known=True, out=tmp_path / "hits.tsv")
    assert found["target"].to_pylist() == [second]
    assert "No paths are shown" in (tmp_path / "hits.report.html").read_text()
    with pytest.raises(ppiscale.InputError, match="and not whether"):
        ppiscale.screen(STORED / "model-2" / "graphsage")
    assert "open_paths" in ppiscale.screen(STORED / "model-2" / "l3", ["SYN0000"], explain=True).column_names
