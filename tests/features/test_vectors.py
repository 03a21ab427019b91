import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ppiscale import InputError, embed
from ppiscale.features.catalog import read_vectors
from ppiscale.features.entities import Space
from ppiscale.features.vectors import write_features


@given(
    st.lists(st.text(min_size=1).map(str.strip).filter(len), min_size=1, unique=True),
    st.integers(1, 9),
    st.sampled_from(["float16", "float32", "float64"]),
    st.sampled_from(["facebook/esm2_t6_8M_UR50D", "/models/mine#sha256=0123"]),
)
def test_parquet_round_trips(tmp_path_factory, ids, width, dtype, encoder):
    path, values = tmp_path_factory.mktemp("f") / "f.parquet", np.random.default_rng(0).random((len(ids), width))
    write_features(path, ids, values.astype(dtype), encoder)
    back = read_vectors(path)
    assert (back.ids, back.space) == (ids, Space(encoder, width))
    np.testing.assert_array_equal(back.values, values.astype(dtype))
    assert pq.read_schema(path).types == [pa.string(), pa.list_(pa.from_numpy_dtype(np.dtype(dtype)), width)]


def test_a_tensor_or_frame_is_written_and_a_wrong_shape_refused(tmp_path):
    path, values = tmp_path / "f.parquet", np.arange(6.0).reshape(2, 3)
    for given_as in (torch.tensor, pd.DataFrame):
        write_features(path, pd.Series([7, 8]), given_as(values), "mine")
        assert (read_vectors(path).ids, read_vectors(path).values.tolist()) == (["7", "8"], values.tolist())
    with pytest.raises(InputError, match=r"shape \(3, 2\).*each of the 2 ids"):
        write_features(path, ["a", "b"], values.T, "mine")


def test_frames_and_sliced_tables():
    frame = pd.DataFrame({"id": [7, 8], "embedding": [np.ones(2), np.zeros(2)]})
    assert read_vectors(frame).space == Space("unnamed", 2)
    frame.attrs["encoder"] = "mine"
    assert (read_vectors(frame).ids, read_vectors(frame).space) == (["7", "8"], Space("mine", 2))
    assert read_vectors(pa.Table.from_pandas(frame).slice(1)).values.tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": ["a"], "vector": [[1.0]]}, "need `id` and `embedding`"),
        ({"id": ["a", "b"], "embedding": [[1.0], [1.0, 2.0]]}, "row 2: the vector has 2 numbers"),
        ({"id": ["a", "b"], "embedding": [[1.0], None]}, "row 2: the vector is missing"),
        ({"id": ["a", None], "embedding": [[1.0], [1.0]]}, "row 2: the id is None"),
        ({"id": ["a"], "embedding": ["[1.0]"]}, "list of numbers"),
        ({"id": ["a", "b"], "embedding": [[1.0], [float("nan")]]}, "'b' hold NaN"),
        ({"id": ["a", "b"], "embedding": [[1e300], [1.0]]}, "'a' hold NaN or infinity"),
    ],
)
def test_faulty_tables(columns, message):
    with pytest.raises(InputError, match=message):
        read_vectors(pa.table(columns)).take([0, 1])


def test_faulty_files(tmp_path):
    write_features(tmp_path / "f.parquet", ["a"], np.ones((1, 4)), "mine")
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["a"] = np.ones(4)
    for name in ("f.parquet", "f.h5"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-20])
    for name in ("f.parquet", "f.h5", "absent.parquet"):
        with pytest.raises(InputError, match=f"Cannot read .*{name}"):
            read_vectors(tmp_path / name)


def test_hdf5_layouts_are_pooled_alike(tmp_path):
    residues = np.random.default_rng(0).random((30, 8)).astype("float16")
    mean = residues.mean(axis=0, dtype="float32")
    with h5py.File(tmp_path / "e.h5", "w") as file:
        file["P1"], file["P2"], file["sp|P3|X_HUMAN"], file["a/b"] = mean, residues, residues[None], mean
        file.create_dataset("0", data=mean).attrs["original_id"] = "P4"
    embed(tmp_path / "e.h5", encoder="Rostlab/prot_t5_xl_uniref50", out=tmp_path / "e.parquet")
    back = read_vectors(tmp_path / "e.parquet")
    assert (sorted(back.ids), back.space) == (["P1", "P2", "P3", "P4", "a/b"], Space("Rostlab/prot_t5_xl_uniref50", 8))
    np.testing.assert_allclose(back.values, [mean] * 5, rtol=1e-6)


@pytest.mark.parametrize(("other", "message"), [(np.ones(5), "has width 5"), (np.ones((2, 3, 4)), "of shape")])
def test_hdf5_faults(tmp_path, other, message):
    with h5py.File(tmp_path / "e.h5", "w") as file:
        file["a"], file["b"] = np.ones(4), other
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path / "e.h5")
