import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from ppiscale import InputError, embed
from ppiscale.cli.embed import command
from ppiscale.features.encoders.pretrained import LanguageModel

ESM = "facebook/esm2_t6_8M_UR50D"
# Chunks of two proteins, so that a few short ones are enough to interrupt or share a run.
RUN = """
import os, signal, sys
from ppiscale.cli import main
from ppiscale.features import cache, embedding
embedding._CHUNK_LETTERS = 100
if sys.argv.pop(1) == "killed":
    real = cache.VectorCache.put
    def put(self, sequences, vectors):
        if self._database.total_changes == 6:
            self._database.execute("INSERT INTO vectors VALUES (?, ?)", (self._key(sequences[0]), b"half"))
            os.kill(os.getpid(), signal.SIGKILL)
        real(self, sequences, vectors)
    cache.VectorCache.put = put
main()
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PPISCALE_HOME", str(tmp_path / "home"))


@pytest.fixture
def fasta(tmp_path):
    rng = np.random.default_rng(0)
    proteins = ["".join(rng.choice(list("ACDEFGHIKLMNPQRSTVWY"), rng.integers(50, 99))) for _ in range(40)]
    (tmp_path / "p.fasta").write_text("".join(f">p{n}\n{protein}\n" for n, protein in enumerate(proteins)))
    return tmp_path / "p.fasta"


@pytest.fixture
def embedded(monkeypatch):
    seen, real = [], LanguageModel.embed
    monkeypatch.setattr(LanguageModel, "embed", lambda self, texts, bar: seen.extend(texts) or real(self, texts, bar))
    return seen


def start(fate, fasta, out):
    arguments = [sys.executable, "-c", RUN, fate, "embed", fasta, "--encoder", ESM, "--out", out]
    return subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def matrix(table):
    return np.array(table["embedding"].to_pylist())


def test_the_command_writes_the_features_format(fasta, tmp_path):
    result = CliRunner().invoke(command, [str(fasta), "--encoder", ESM, "--out", str(tmp_path / "f.parquet")])
    assert "40 vectors of width 320" in result.stdout
    table = pq.read_table(tmp_path / "f.parquet")
    assert (table.column_names, table.schema.metadata[b"encoder"]) == (["id", "embedding"], ESM.encode())
    assert table["id"].to_pylist() == [f"p{n}" for n in range(40)]
    last = pa.table({"id": ["x"], "sequence": fasta.read_text().split()[-1:]})
    np.testing.assert_allclose(matrix(table)[-1], matrix(embed(last, ESM, set={"embed.cache": False}))[0], atol=1e-4)


def test_nothing_is_embedded_twice(embedded):
    first = embed(pa.table({"id": ["a", "b"], "sequence": ["MKTW", "mk-tw*"]}), ESM)
    second = embed(pa.table({"id": ["c", "d"], "sequence": ["MEEP", "MKTW"]}), ESM)
    assert embedded == ["MKTW", "MEEP"]
    np.testing.assert_array_equal(matrix(first), matrix(second)[[1, 1]])
    embed(pa.table({"id": ["a"], "sequence": ["MKTW"]}), ESM, set={"embed.precision": "float32"})
    assert len(embedded) == 3


def test_a_killed_run_leaves_no_output_and_keeps_its_work(fasta, tmp_path, embedded):
    killed = start("killed", fasta, tmp_path / "f.parquet")
    killed.communicate()
    assert killed.returncode == -9
    assert not (tmp_path / "f.parquet").exists()
    resumed = embed(fasta, ESM)
    assert len(embedded) == 34
    np.testing.assert_allclose(matrix(resumed), matrix(embed(fasta, ESM, set={"embed.cache": False})), atol=1e-4)


def test_two_processes_share_the_work(fasta, tmp_path):
    runs = [start("whole", fasta, tmp_path / name) for name in ("1.parquet", "2.parquet")]
    logs = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], logs
    assert sum(int(re.search(r"(\d+) sequences embedded", log)[1]) for log in logs) == 40
    assert pq.read_table(tmp_path / "1.parquet") == pq.read_table(tmp_path / "2.parquet")


def test_a_damaged_cache_is_named(tmp_path):
    table = pa.table({"id": ["a"], "sequence": ["MKTW"]})
    embed(table, ESM)
    next(tmp_path.rglob("*.sqlite")).write_bytes(b"junk" * 999)
    with pytest.raises(InputError, match=r"Cannot use the cache .*Delete that folder"):
        embed(table, ESM)


def test_dna_is_refused_by_a_protein_encoder_and_nothing_is_overwritten(tmp_path):
    (tmp_path / "genes.fasta").write_text(">a\nATGGAGGAGCCGCAGTCAGATCCTAGC\n")
    (tmp_path / "f.parquet").write_text("old")
    with pytest.raises(InputError, match=r"reads proteins, but .*genes\.fasta holds DNA"):
        embed(tmp_path / "genes.fasta", ESM, tmp_path / "f.parquet")
    with pytest.raises(InputError, match="one of the inputs"):
        embed(tmp_path / "genes.fasta", "kmers", tmp_path / "genes.fasta")
    assert (tmp_path / "f.parquet").read_text() == "old"
    assert embed(tmp_path / "genes.fasta").schema.metadata[b"encoder"] == b"dna-kmers:6:4096"
    assert embed(tmp_path / "genes.fasta", ESM, set={"embed.molecule": "protein"}).num_rows == 1
