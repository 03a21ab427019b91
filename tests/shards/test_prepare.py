"""Shards hold what `train` would read, and keep its guarantees bucket by bucket."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats

from ppiscale import InputError
from ppiscale.data.negatives import Bucket, FreePairs, uniform_negatives
from ppiscale.data.readers import read, read_network
from ppiscale.data.splits import PARTS
from ppiscale.features.vectors import write_table
from ppiscale.settings.shards import ShardCommandSettings
from ppiscale.shards import vector_tasks
from ppiscale.shards.store import Store
from ppiscale.workflows.shard import shard
from tests.runs import problem_of
from tests.shards.networks import fold_of, labelled, tables, vectors_for, whole_part

FEW = {"shard.folds": 1, "shard.token_width": 2}


def everything(shards):
    train, val, test = (whole_part(shards, part) for part in PARTS)
    return train + val + test


def test_the_edges_are_those_that_the_reader_gives(network):
    shards, settings = network.shards, ShardCommandSettings.resolve(None, network.settings)
    expected = read_network(network.edges, settings.read, settings.directed)
    assert shards.about.buckets == 5
    assert shards.ids().tolist() == expected.entities.tolist()
    assert (shards.about.layers, shards.about.dropped) == (expected.layers, expected.dropped)
    assert labelled(everything(shards).edges) == labelled(expected.rows)
    assert shards.about.edges == {part: len(whole_part(shards, part).edges) for part in PARTS}
    np.testing.assert_array_equal(shards.kinds, expected.kinds)


def test_negatives_are_new_distinct_and_like_the_edges(network):
    shards, rows = network.shards, everything(network.shards)
    pairs = rows.pairs if shards.about.directed else np.sort(rows.pairs)
    assert len(np.unique(pairs, axis=0)) == len(rows)
    assert (pairs[:, 0] != pairs[:, 1]).all()
    np.testing.assert_array_equal(shards.connected, whole_part(shards, "train").edges.touches(shards.about.entities))
    sort = shards.kinds * 2 + shards.connected
    for part in PARTS:
        own = whole_part(shards, part)
        edges, negatives = (Counter(map(tuple, np.sort(sort[own.pairs[own.interacts == each]]))) for each in (1, 0))
        assert edges == negatives


@pytest.mark.parametrize("directed", [False, True])
def test_rows_below_the_cut_off_are_never_negatives(tmp_path, directed):
    edges, (features,) = tables("multiplex", rows=6000, entities=120)
    edges = edges.append_column("score", pa.array(np.random.default_rng(0).random(len(edges))))
    features = features.slice(3)  # so that the entities are numbered anew
    settings = {"read.score": "score", "read.min_score": 0.9, "task": "link", "directed": directed}
    listed = set(zip(edges["source"].to_pylist(), edges["target"].to_pylist(), strict=True))
    listed |= set() if directed else {pair[::-1] for pair in listed}

    shards = shard(edges, features, out=tmp_path, set=FEW | settings | {"shard.rows_at_once": 700})
    problem = problem_of(edges, features, **settings)
    split = problem.split.train + problem.split.val + problem.split.test
    for ids, rows in (shards.ids(), everything(shards)), (problem.network.entities, split):
        negatives = set(map(tuple, ids[rows.pairs[~rows.interacts]]))
        assert len(negatives) == len(rows.edges) > 300
        assert not negatives & listed
    assert shards.about.buckets > 1
    assert not set(map(tuple, problem.network.entities[problem.view().spare])) & listed


def test_zero_shot_hides_the_same_entities_in_every_bucket(network):
    shards = network.shards
    seen = shards.connected[whole_part(shards, "test").edges.pairs].all(axis=1).mean()
    assert {"zero-shot": seen == 0, "mixed": 0.2 < seen < 0.5, "random": seen > 0.95}[shards.about.split]


def test_buckets_share_out_all_pairs_and_draw_uniformly():
    rng, met = np.random.default_rng(0), Counter()
    colours, edge, nobody = np.array([0, 0, 0, 0, 2, 2, 3], np.uint16), np.array([[0, 1]]), np.empty((0, 2), int)
    for index in range(4):
        own = Counter()
        for _ in range(300):
            drawn = uniform_negatives(edge, np.zeros(7, int), FreePairs(nobody, False), rng, Bucket(index, 4, colours))
            own[tuple(drawn[0])] += 1
        assert stats.chisquare(list(own.values())).pvalue > 0.001
        met.update(own.keys())
    assert met == Counter((first, second) for second in range(7) for first in range(second))


@pytest.mark.parametrize("changes", [{}, {"split": "zero-shot", "seed": 3, "directed": True}, {"task": "type"}])
def test_a_small_network_is_split_exactly_as_train_splits_it(changes, tmp_path):
    edges, (features,) = tables("multiplex")
    features = features[20:]
    shards, problem = shard(edges, features, out=tmp_path, set=FEW | changes), problem_of(edges, features, **changes)
    assert shards.ids().tolist() == problem.network.entities.tolist()
    assert (shards.about.dropped, shards.about.without_vector) == (problem.network.dropped, 20)
    for part in PARTS:
        assert labelled(whole_part(shards, part)) == labelled(getattr(problem.split, part))


def test_training_batches_are_a_fold_with_negatives_and_repeatable(multiplex):
    shards = multiplex.shards
    train, folds = labelled(whole_part(shards, "train")), [fold_of(shards, fold) for fold in range(10)]
    assert sorted(pair for fold in folds for pair in fold) == sorted(pair for pair, layers in train.items() if layers)
    batch = shards.training_pairs(2, 16, seed=5, step=70)
    assert (len(labelled(batch.edges)), len(batch)) == (16, 32)
    assert labelled(batch).items() <= train.items()
    assert labelled(batch) == labelled(shards.training_pairs(2, 16, seed=5, step=70))
    assert labelled(batch) != labelled(shards.training_pairs(2, 16, seed=5, step=71))


def test_spare_negatives_are_in_no_part(tmp_path):
    shards = shard(*tables("multiplex"), out=tmp_path, set=FEW)
    rows, batch = labelled(everything(shards)), shards.training_pairs(0, 1000, 0, 0)
    drawn, own = labelled(batch[~batch.interacts]).keys(), labelled(whole_part(shards, "train"))
    assert len(drawn - rows.keys()) > len(drawn) / 2
    assert all(own[pair] == () for pair in drawn & rows.keys())


def test_own_labels_and_symbols_of_several_organisms_survive_chunks(tmp_path):
    frame = tables("multiplex")[0].to_pandas().drop(columns="layer").assign(label=[1, 1, 0, 1] * 1250)
    taxa = np.where(np.arange(len(frame)) > 4500, "10090", "9606")
    biogrid = {"#BioGRID Interaction ID": frame.index, "Experimental System Type": "physical"}
    for side, column in (("A", "source"), ("B", "target")):
        biogrid |= {f"Official Symbol Interactor {side}": frame[column], f"Organism ID Interactor {side}": taxa}
    for name, given in {"own": frame, "biogrid": pd.DataFrame(biogrid)}.items():
        table = pa.Table.from_batches(pa.Table.from_pandas(given).to_batches(300))
        expected = read(table).network
        features = pa.table({"id": expected.entities.tolist(), "embedding": [[1.0]] * len(expected.entities)})
        shards = shard(table, features, out=tmp_path / name, set=FEW | {"shard.rows_at_once": 2000})
        rows = everything(shards) if name == "own" else everything(shards).edges
        assert (labelled(rows), shards.about.dropped) == (labelled(expected.rows), expected.dropped)
    assert "P0@10090" in shards.ids()


def test_vectors_come_in_pieces_from_a_folder_and_match_as_in_train(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_tasks, "PIECE_ROWS", 64)
    edges, (features,) = tables("multiplex")
    features = features.set_column(0, "id", pa.array([f"9606.{name}" for name in features["id"].to_pylist()]))
    write_table(tmp_path / "vectors" / "a.parquet", features[:250])
    write_table(tmp_path / "vectors" / "b.parquet", features[200:])
    shards = shard(edges, tmp_path / "vectors", out=tmp_path / "out", set=FEW)
    numbers = np.array([int(name[1:]) for name in shards.ids()])
    np.testing.assert_array_equal(Store(shards).features(np.arange(len(numbers))).vectors[:, 0], numbers)
    np.testing.assert_array_equal(shards.sample_features().vectors[:, 0], numbers[shards.connected])


@pytest.mark.parametrize(("layer", "rows", "message"), [("score", 50, "other columns"), ("few", 3, "rare.*'few'")])
def test_layers_that_train_would_refuse_are_refused(layer, rows, message, tmp_path):
    edges, features = tables("multiplex")
    frame = edges.to_pandas()
    frame.loc[:rows, "layer"] = layer
    with pytest.raises(InputError, match=message):
        shard(frame, features, out=tmp_path, set=FEW)


def with_row(features, row, **changes):
    rows = features.to_pylist()
    rows[row] |= changes
    return pa.Table.from_pylist(rows)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table[:100], r"have no sequence or vector in .*embed.max_missing"),
        (lambda table: table[:0], "holds no vectors"),
        (lambda table: with_row(table, 130, id=None), "row 131: the id is None"),
        (lambda table: with_row(table, 130, embedding=[1.0]), "row 131: the vector has 1 numbers"),
        (lambda table: with_row(table, 130, embedding=[np.inf] * 6), "hold NaN or infinity"),
        (lambda table: with_row(table, 130, id=table["id"][0].as_py()), r"different content in .*row 1 and .*row 131"),
    ],
)
def test_bad_vectors_are_refused_and_leave_nothing(spoil, message, tmp_path, monkeypatch):
    monkeypatch.setattr(vector_tasks, "PIECE_ROWS", 64)
    edges, (features,) = tables("multiplex")
    pq.write_table(spoil(features), tmp_path / "features.parquet")
    with pytest.raises(InputError, match=message):
        shard(edges, tmp_path / "features.parquet", out=tmp_path / "out", set=FEW)
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("P1,P2\nP3,\n", {}, "line 3: the target is empty"),
        ("P1,P1\n", {}, "no pairs left. Rows dropped: self-loop: 1"),
        ("", {}, "no rows of data"),
        ("P1,P2\nP2,P3\n", {"read.two_kinds": True}, "both columns have 'P2'"),
        ("P1,P2\nP3,P4\n", {"task": "type"}, "needs a layer"),
        ("".join(f"P{n},P{n + 20}\n" for n in range(10)), {"split": "random"}, "leaves 7 interacting pairs"),
        ("P1,P2\n", {"split": "bfs"}, "'mixed', 'random' or 'zero-shot'"),
        ("P1,P2\n", {"holdout.negatives": "degree"}, "uniform negatives only"),
    ],
)
def test_bad_edges_and_settings_are_refused(text, settings, message, tmp_path):
    (tmp_path / "edges.csv").write_text(f"source,target\n{text}")
    with pytest.raises(InputError, match=message):
        shard(tmp_path / "edges.csv", vectors_for(f"P{n}" for n in range(40)), out=tmp_path / "out", set=settings)
