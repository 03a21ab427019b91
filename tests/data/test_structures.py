import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppiscale.data.structures import align, read_chains, read_coordinates, structure_files
from ppiscale.errors import InputError
from tests.models.planted import fold, random_letters
from tests.pdb import structure_text

ALPHABET = "ACDEFGHIKLMNPQRSTVWY"
SEQUENCE = "M" + random_letters(np.random.default_rng(0), 119, ALPHABET)
OTHER = random_letters(np.random.default_rng(1), 120, ALPHABET)
PLACES = fold(120, hairpin=True)


def read(tmp_path, content, sequence=SEQUENCE):
    (tmp_path / "P1.pdb").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_coordinates(tmp_path / "P1.pdb", "P1", sequence)


@pytest.mark.parametrize("mmcif", [False, True])
@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    ],
)
def test_formats_are_told_by_content(tmp_path, mmcif, saved):
    text = structure_text((OTHER, PLACES + 1), ("m" + SEQUENCE[1:], PLACES), mmcif=mmcif)
    np.testing.assert_allclose(read(tmp_path, saved(text)), PLACES, atol=1e-3)


def test_old_entries_number_their_lines(tmp_path):
    lines = structure_text((SEQUENCE, PLACES)).splitlines()
    text = "".join(f"{line[:72]:72}1ABC{number:4}\n" for number, line in enumerate(lines, 90))
    np.testing.assert_allclose(read(tmp_path, text), PLACES, atol=1e-3)


def test_tags_unresolved_residues_and_point_mutations_are_normal(tmp_path):
    resolved = np.r_[8:50, 61:110]
    letters = np.array(list(SEQUENCE))
    letters[[20, 80]] = "W", "W"
    chain = "HHHHHH" + "".join(letters[resolved]), np.vstack([np.zeros((6, 3)), PLACES[resolved]])
    expected = np.full_like(PLACES, np.nan)
    expected[resolved] = PLACES[resolved]
    np.testing.assert_allclose(read(tmp_path, structure_text(chain)), expected, atol=1e-3)


def homolog(identity):
    kept = np.random.default_rng(2).random(120) < identity
    return "".join(np.where(kept, list(SEQUENCE), list(OTHER)))


@pytest.mark.parametrize("letters", [OTHER, homolog(0.7), SEQUENCE[:8], SEQUENCE[:30] + OTHER[30:], SEQUENCE[::-1]])
def test_a_structure_of_another_protein_is_refused(tmp_path, letters):
    with pytest.raises(InputError, match=r"P1\.pdb does not match the sequence of 'P1'.*Replace the file"):
        read(tmp_path, structure_text((letters, PLACES[: len(letters)])))


@pytest.mark.parametrize("content", ["", "<html>Not found</html>", "data_x\nloop_\n_atom_site.id\n'open", ">P1\nMKV\n"])
def test_a_file_without_a_structure_is_named(tmp_path, content):
    with pytest.raises(InputError, match=r"P1\.pdb (cannot be read|holds no protein)"):
        read(tmp_path, content)


@given(st.integers(0, 30), st.integers(40, 60), st.integers(1, 20), st.integers(95, 120))
def test_a_residue_is_aligned_only_to_its_like_and_in_order(start, gap, length, end):
    letters = SEQUENCE[start:gap] + SEQUENCE[gap + length : end]
    aligned, same = align(SEQUENCE, letters)
    assert same == len(aligned) == len(letters)
    assert (np.diff(np.sort(aligned, axis=0), axis=0) > 0).all()


def test_files_are_named_for_their_proteins(tmp_path):
    names = ["AF-P1-F1-model_v4.cif.gz", "AF-P1-F2-model_v4.cif.gz", "9606.ENSP01.PDB", "._A.pdb", "notes.txt"]
    for name in names:
        (tmp_path / name).touch()
    assert structure_files(tmp_path) == {"P1": tmp_path / names[0], "9606.ENSP01": tmp_path / names[2]}
    with pytest.raises(InputError, match="takes a folder"):
        structure_files(tmp_path / names[0])


def test_a_file_copied_from_a_web_page_keeps_its_columns(tmp_path):
    places = np.arange(9.0).reshape(3, 3)
    text = "REMARK   1 2.0 Å\n" + structure_text(("AGS", places)).replace(" ", "\xa0")
    (tmp_path / "copied.pdb").write_text(text, encoding="utf-8")
    (chain,) = read_chains(tmp_path / "copied.pdb")
    assert (chain.letters, chain.places.tolist()) == ("AGS", places.tolist())
