import subprocess
import sys

import pandas as pd
import pytest
from filelock import FileLock

import ppiscale
from ppiscale.screening import search
from ppiscale.screening.parts import Parts
from tests.isolation import confined
from tests.runs import PPISCALE
from tests.screening.reference import assert_best

DIES_AFTER_THREE_PARTS = """
import os, signal, sys
from ppiscale.cli import main
from ppiscale.screening import parts, search
search.EXACT_TILE, add = search.Tile(20, 3000), parts.Parts.add
def add_or_die(self, hits):
    add(self, hits) if self.done < 60 else os.kill(os.getpid(), signal.SIGKILL)
parts.Parts.add = add_or_die
main()
"""


def test_a_killed_screen_goes_on_and_may_do_so_on_workers(inputs, trained, all_scores, tmp_path):
    out, unfinished = tmp_path / "hits.parquet", tmp_path / "hits.parquet.unfinished"
    arguments = ["screen", trained, "--features", inputs / "features.parquet", "--top=5", "--out", out]
    assert subprocess.run([sys.executable, "-c", DIES_AFTER_THREE_PARTS, *arguments]).returncode == -9
    assert list(tmp_path.iterdir()) == [unfinished]

    with pytest.raises(ppiscale.InputError, match="differs in 'top'"):
        ppiscale.screen(trained, features=inputs / "features.parquet", top=6, out=out)
    last = sorted(unfinished.glob("*.npz"))[2]
    last.write_bytes(last.read_bytes().replace(b"\x3f", b"\x3e", 1))

    done = subprocess.run(confined(*PPISCALE, *arguments, "--workers=2"), capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert "Resuming after 40 queries" in done.stderr
    assert done.stdout.startswith(f"Partners (800 rows): {out}")
    assert_best(pd.read_parquet(out), all_scores, 5)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["hits.parquet", "hits.report.html"]


def test_an_interrupted_screen_repeats_no_query(screen, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "EXACT_TILE", search.Tile(20, 3000))
    expected, add, added = screen(), Parts.add, []

    def interrupted(parts, hits):
        added.append(hits.queries)
        if len(added) == 4:
            raise KeyboardInterrupt
        add(parts, hits)

    monkeypatch.setattr(Parts, "add", interrupted)
    with pytest.raises(KeyboardInterrupt):
        screen(out=tmp_path / "hits.tsv")
    with (
        FileLock(tmp_path / "hits.tsv.unfinished" / "lock"),
        pytest.raises(ppiscale.InputError, match="Another screen"),
    ):
        screen(out=tmp_path / "hits.tsv")
    pd.testing.assert_frame_equal(screen(out=tmp_path / "hits.tsv"), expected, atol=1e-6)
    assert sum(added) == 160 + 20
