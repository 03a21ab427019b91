import csv
import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest

import ppiscale
from ppiscale.data.synthetic import LAYERS
from ppiscale.scoring import pairs as scoring
from tests.runs import QUICK, cli, numbers_of, pairs_frame, random_features, small


@pytest.fixture(scope="module")
def pairs():
    """With repeats, both orders, and proteins that the model's network lacks."""
    chosen = np.random.default_rng(0).choice([*range(40), *range(155, 160)], (600, 2))
    return pairs_frame(*((f"SYN{u:04}", f"SYN{v:04}") for u, v in chosen if u != v))


@pytest.fixture(scope="module")
def predict(inputs, trained):
    return lambda pairs, **options: ppiscale.predict(trained, pairs, features=inputs / "features.parquet", **options)


def test_rows_keep_their_order_and_say_what_each_end_rests_on(predict, pairs, trained):
    scores = predict(pairs).to_pandas()
    assert list(scores) == ["source", "target", "score", *LAYERS, "layers", "source_basis", "target_basis"]
    assert scores[["source", "target"]].to_numpy().tolist() == pairs.to_numpy().tolist()
    edges = pd.read_parquet(trained / "split.parquet").query("part == 'train' and label == 1")
    for end in ("source", "target"):
        expected = np.where(scores[end].isin({*edges.source, *edges.target}), "topology", "student")
        assert scores[f"{end}_basis"].tolist() == expected.tolist()
        assert len(set(expected)) == 2
    thresholds = json.loads((trained / "metrics.json").read_text())["thresholds"]
    called = [",".join(layer for layer in LAYERS if row[layer] >= thresholds[layer]) for _, row in scores.iterrows()]
    assert scores.layers.tolist() == called
    assert (scores.score >= scores[list(LAYERS)].max(axis=1)).all()


def test_both_orders_score_alike(predict, pairs):
    swapped = pairs.rename(columns={"source": "target", "target": "source"})
    np.testing.assert_allclose(numbers_of(predict(swapped)), numbers_of(predict(pairs)), atol=1e-6)


def test_a_row_does_not_depend_on_the_others(predict, pairs, monkeypatch):
    together = numbers_of(predict(pairs))
    alone = np.concatenate([numbers_of(predict(pairs[at : at + 1])) for at in range(12)])
    np.testing.assert_allclose(alone, together[:12], atol=1e-5)
    monkeypatch.setattr(scoring, "ROWS_AT_ONCE", 37)
    np.testing.assert_allclose(numbers_of(predict(pairs[::-1]))[::-1], together, atol=1e-5)


def test_a_moved_folder_scores_alike_in_a_new_process(predict, pairs, inputs, trained, tmp_path):
    (moved := tmp_path / "elsewhere").mkdir()
    for name in ("model.json", "model.safetensors"):
        shutil.copy(trained / name, moved)
    text = pairs.to_csv(index=False)
    done = cli(
        "predict",
        moved,
        "/dev/stdin",
        "--features",
        inputs / "features.parquet",
        "--out",
        "s.tsv",
        input=text,
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    written = pd.read_csv(tmp_path / "s.tsv", sep="\t", keep_default_na=False)
    pd.testing.assert_frame_equal(written, predict(pairs).to_pandas(), check_dtype=False, atol=1e-6)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (
            None,
            r"pairs\.csv, line 3: the model does not know 'syn0002', 'NEW'.*another letter case, it knows 'SYN0002'",
        ),
        (small()[1], "not in the sequences or features given"),
        (random_features(["NEW"], 63, "protein-kmers:2:64"), "width 63"),
        (random_features(["NEW"], 64, "another-encoder"), "another-encoder"),
    ],
)
def test_bad_input_leaves_the_old_output(trained, tmp_path, features, message):
    (tmp_path / "pairs.csv").write_text("source,target\nSYN0000,SYN0001\nSYN0000,syn0002\nNEW,SYN0001\n")
    (out := tmp_path / "scores.tsv").write_text("earlier")
    with pytest.raises(ppiscale.InputError, match=message):
        ppiscale.predict(trained, tmp_path / "pairs.csv", features=features, out=out, collect=False)
    assert out.read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_an_input_or_a_pipe_is_not_an_output(inputs, trained, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for out in (inputs / "edges.tsv", trained / "model.json", trained / "split.parquet", tmp_path / "pipe"):
        with pytest.raises(ppiscale.InputError, match="one of the inputs"):
            ppiscale.predict(trained, inputs / "edges.tsv", out=out)


@pytest.mark.parametrize("name", ["s.xlsx", "s.graphml", "s.json", "s.parquet.gz"])
def test_no_table_goes_under_another_formats_name(inputs, trained, tmp_path, name):
    with pytest.raises(ppiscale.InputError, match=r"Name a \.tsv"):
        ppiscale.predict(trained, inputs / "edges.tsv", out=tmp_path / name)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("model.safetensors", lambda data: data[:-99], "damaged"),
        ("model.json", lambda data: data[:-99], "damaged"),
        ("model.json", lambda data: data.replace(b'"format_version": ', b'"format_version": 9'), "later ppiscale"),
    ],
)
def test_a_damaged_or_later_model_is_named(trained, tmp_path, name, spoil, message):
    folder = shutil.copytree(trained, tmp_path / "model")
    (folder / name).write_bytes(spoil((folder / name).read_bytes()))
    with pytest.raises(ppiscale.InputError, match=message):
        ppiscale.predict(folder, pairs_frame(("SYN0000", "SYN0001")))


@pytest.mark.parametrize("name", ["scores.tsv", "scores.csv", "scores.tsv.gz", "scores.parquet"])
def test_names_stay_text(tmp_path_factory, name):
    folder = tmp_path_factory.getbasetemp() / "odd names"
    edges = small()[0].replace({"SYN0000": "=1+1", "SYN0001": 'a,"b"', LAYERS[0]: "@cd4, naive"})
    ppiscale.train(edges, out=folder, model="degree", set=QUICK)
    table = ppiscale.predict(folder, edges, out=folder / name).to_pandas()
    if name.endswith("parquet"):
        pd.testing.assert_frame_equal(pd.read_parquet(folder / name), table)
        return
    written = pd.read_csv(folder / name, sep="," if ".csv" in name else "\t", keep_default_na=False)
    assert written.source.tolist() == table.source.replace("=1+1", "'=1+1").tolist()
    assert "'@cd4, naive" in written
    assert {layer for called in csv.reader(written.layers) for layer in called} == {"@cd4, naive", *LAYERS[1:]}
