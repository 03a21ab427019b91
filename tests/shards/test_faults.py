"""Shards appear whole or not at all, and a damaged file is named."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pyarrow.csv
import pytest
from click.testing import CliRunner

from ppiscale import InputError, inspect
from ppiscale.cli import main
from ppiscale.features.vectors import write_table
from ppiscale.shards import edge_tasks
from ppiscale.shards.dataset import Shards, is_shards
from ppiscale.shards.store import Store
from ppiscale.workflows.shard import shard
from tests.isolation import confined
from tests.shards.networks import flip_a_bit, tables

KILLED_AT_THE_END = """
import os, signal
from ppiscale.cli import main
from ppiscale.shards.folder import Folder
Folder.move = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
main()
"""


@pytest.fixture
def arguments(tmp_path):
    edges, (features,) = tables("multiplex")
    pyarrow.csv.write_csv(edges, tmp_path / "edges.csv")
    write_table(tmp_path / "features.parquet", features)
    files = [tmp_path / "edges.csv", "--features", tmp_path / "features.parquet", "--out", tmp_path / "out"]
    return ["shard", *map(str, files), "--set=shard.folds=1"]


@pytest.fixture
def copy(multiplex, tmp_path):
    return shutil.copytree(multiplex.shards.uri, tmp_path / "copy")


def test_a_killed_run_leaves_no_shards_and_the_same_command_makes_them(arguments, tmp_path):
    out = tmp_path / "out"
    assert subprocess.run([sys.executable, "-c", KILLED_AT_THE_END, *arguments]).returncode == -signal.SIGKILL
    assert is_shards(out)
    with pytest.raises(InputError, match="holds no finished shards"):
        Shards(out)

    assert "4 shards" in CliRunner().invoke(main, arguments).stdout
    assert sorted(path.name for path in out.iterdir()) == ["data", "shards.json"]
    written = (out / "shards.json").stat().st_mtime_ns
    assert CliRunner().invoke(main, arguments).exit_code == 0
    other = CliRunner().invoke(main, [*arguments, "--seed=1"])
    assert (other.exit_code, (out / "shards.json").stat().st_mtime_ns) == (2, written)
    assert "other inputs or settings: 'seed'" in other.stderr


def test_a_run_that_another_took_over_from_fails_and_leaves_its_shards(tmp_path, monkeypatch):
    def overtaken(*arguments):
        monkeypatch.undo()
        shard(*tables("multiplex"), out=tmp_path, seed=1, set={"shard.folds": 1})
        return edge_tasks.settle(*arguments)

    monkeypatch.setattr(edge_tasks, "settle", overtaken)
    with pytest.raises(InputError, match="Cannot read"):
        shard(*tables("multiplex"), out=tmp_path)
    assert use_everything(Shards(tmp_path))
    assert Shards(tmp_path).about.seed == 1


def test_a_full_disk_is_named_and_left_empty(arguments, tmp_path):
    (tmp_path / "out").mkdir()
    script = 'mount -t tmpfs -o size=400k none "$0" || exit 77; "$@"; status=$?; ls -A "$0"; exit $status'
    command = ["unshare", "--mount", "sh", "-c", script, tmp_path / "out", sys.executable, "-m", "ppiscale", *arguments]
    done = subprocess.run(confined(*command), capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("this system mounts no small disk")
    assert (done.returncode, done.stdout) == (2, "")
    assert "No space left on device" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_users_own_files_are_never_touched(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "notes.txt").write_text("mine")
    for out in (tmp_path, tmp_path / "data" / "notes.txt"):
        with pytest.raises(InputError, match=r"notes\.txt"):
            shard(*tables("multiplex"), out=out)
    assert (tmp_path / "data" / "notes.txt").read_text() == "mine"


def use_everything(shards):
    store, everyone = Store(shards), np.arange(shards.about.entities)
    store.neighbourhood(everyone, 0, [2], 0), store.features(everyone), store.places(everyone, 0)
    shards.ids(), shards.kinds, shards.sample_features()
    return [list(shards.pairs(part)) for part in ("train", "val", "test")]


def test_damage_to_any_file_is_named(copy):
    files = [path for path in copy.rglob("*") if path.is_file()]
    assert len(files) == 1 + 4 + 3 * 5 + 4 * 5
    for path in files:
        sound = path.read_bytes()
        for spoil in (flip_a_bit, lambda path: path.write_bytes(path.read_bytes()[:-9])):
            spoil(path)
            with pytest.raises(InputError, match=f"{path} (is damaged|has .* bytes)"):
                use_everything(Shards(copy))
            path.write_bytes(sound)
    files[-1].unlink()
    with pytest.raises(InputError, match=f"{files[-1]} is missing"):
        Shards(copy)


def test_a_later_format_is_refused(copy):
    (copy / "shards.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="format 2, of a later ppiscale"):
        Shards(copy)


def test_other_commands_say_that_shards_are_not_edges(multiplex, tmp_path):
    with pytest.raises(InputError, match="holds shards"):
        inspect(multiplex.shards.uri)
    with pytest.raises(InputError, match="names shards"):
        shard(multiplex.shards.uri, multiplex.features, out=tmp_path)


@pytest.mark.parametrize(("out", "message"), [("ftp://x/y", "not at ftp://"), ("s3://me:secret@x/y", "AWS_ACCESS_KEY")])
def test_other_addresses_are_refused_before_any_connection(out, message):
    with pytest.raises(InputError, match=message) as refusal:
        shard(*tables("multiplex", rows=20), out=out)
    assert "secret" not in str(refusal.value)
