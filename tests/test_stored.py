"""Models that earlier releases wrote, tiny and on synthetic data, with the scores that those releases gave.

The files in `stored/` are never made again: a new format version adds a folder.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import ppiscale
from ppiscale.scoring.trained import FORMAT_VERSION

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("model", sorted(STORED.glob("model-*/*")), ids=lambda path: "/".join(path.parts[-2:]))
def test_a_stored_model_scores_as_it_did(model):
    expected = pd.read_csv(model / "scores.tsv", sep="\t", keep_default_na=False)
    scores = ppiscale.predict(model, expected[["source", "target"]], features=STORED / "features.parquet").to_pandas()
    pd.testing.assert_frame_equal(scores, expected, check_dtype=False, atol=1e-4)


def test_a_flipped_bit_is_damage(tmp_path):
    arrays = shutil.copytree(STORED / "model-3" / "degree", tmp_path / "model") / "model.safetensors"
    content = bytearray(arrays.read_bytes())
    content[-9] ^= 1
    arrays.write_bytes(content)
    with pytest.raises(ppiscale.InputError, match=r"damaged.*SHA-256"):
        ppiscale.screen(arrays.parent)


def test_every_version_has_one():
    assert {each.name for each in STORED.glob("model-*")} == {f"model-{1 + each}" for each in range(FORMAT_VERSION)}
