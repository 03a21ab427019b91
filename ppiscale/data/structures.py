"""Reads PDB and mmCIF files, and lays their alpha carbons along a protein's sequence."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from pathlib import Path

import numpy as np

from ppiscale.data.streams import open_bytes
from ppiscale.errors import InputError

_FILE_NAME = re.compile(r"(?i)(?P<id>[^.].*?)\.(pdb|ent|cif|mmcif)(\.(gz|bz2|xz|zst))?")
_ALPHAFOLD = re.compile(r"AF-(?P<id>.+)-F(?P<fragment>\d+)(-model_v\d+)?")
SHORTEST_RUN = 5  # of identical residues; shorter runs occur by chance
LEAST_IDENTITY, LEAST_RESIDUES = 0.9, 20


@dataclass(frozen=True)
class Chain:
    """The residues that have an alpha carbon."""

    letters: str
    places: np.ndarray  # float32 [residues, 3]


def structure_files(folder: str | Path) -> dict[str, Path]:
    """By the id that each is named for. Of AlphaFold's fragments the first, and of several files the last by name."""
    path, files = Path(folder).expanduser(), {}
    if not path.is_dir():
        raise InputError(f"--structures takes a folder of PDB or mmCIF files, and {folder} is none. Unpack an archive.")
    for file in sorted(path.iterdir()):
        if named := _FILE_NAME.fullmatch(file.name):
            predicted = _ALPHAFOLD.fullmatch(named["id"])
            if not predicted or predicted["fragment"] == "1":
                files[(predicted or named)["id"]] = file
    if not files:
        raise InputError(f"{folder} holds no .pdb or .cif files. Name the folder that they are directly in.")
    return files


def read_chains(path: Path) -> list[Chain]:
    """The protein chains of the first model, each residue in its first conformation."""
    import gemmi

    with open_bytes(path) as stream:
        text = stream.read().decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    content = text.replace("\xa0", " ").encode("ascii", "replace")  # columns are counted in bytes
    try:
        if re.search(rb"(?im)^\s*data_", content):
            structure = gemmi.read_structure_string(content, format=gemmi.CoorFormat.Mmcif)
        else:  # Old entries and some programs write other things where charges belong.
            structure = gemmi.read_pdb_string(content, max_line_length=72)
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(f"{path} cannot be read as PDB or mmCIF ({error}). Download or export it again.") from None
    chains = []
    for chain in structure[0] if len(structure) else ():
        letters, places = [], []
        for residue in chain.first_conformer():
            kind = gemmi.find_tabulated_residue(residue.name)
            if (kind.is_amino_acid() or not kind.found()) and (carbon := residue.find_atom("CA", "*")):
                letters.append(kind.fasta_code() if kind.one_letter_code == " " else kind.one_letter_code.upper())
                places.append(carbon.pos.tolist())
        if letters:
            chains.append(Chain("".join(letters), np.array(places, np.float32)))
    if not chains:
        raise InputError(f"{path} holds no protein's alpha carbons. Download or export it again, as PDB or mmCIF.")
    return chains


def align(sequence: str, letters: str) -> tuple[np.ndarray, int]:
    """int [aligned, 2]: positions in each; and how many of them hold the same residue.

    Runs of identical residues anchor it, and what lies between two runs is aligned if it is equally long in both. So
    point mutations are, and tags and unresolved loops are not.
    """
    if (start := sequence.find(letters)) >= 0:
        return np.arange(len(letters))[:, None] + [start, 0], len(letters)
    blocks = SequenceMatcher(None, sequence, letters, autojunk=False).get_matching_blocks()
    runs = [run for run in blocks if run.size >= SHORTEST_RUN]
    between = [
        (run.a + run.size, run.b + run.size, later.a - run.a - run.size)
        for run, later in pairwise(runs)
        if later.a - run.a == later.b - run.b
    ]
    aligned = [(here + step, there + step) for here, there, size in [*runs, *between] for step in range(size)]
    return np.array(aligned, int).reshape(-1, 2), sum(sequence[here] == letters[there] for here, there in aligned)


def read_coordinates(path: Path, name: str, sequence: str) -> np.ndarray:
    """float32 [residues, 3], from the chain that matches `sequence` best; NaN for the residues that it lacks."""
    alignments = [(chain, *align(sequence, chain.letters)) for chain in read_chains(path)]
    chain, aligned, same = max(alignments, key=lambda each: each[2])
    shorter = min(len(sequence), max(len(chain.letters), 2 * LEAST_RESIDUES))
    if same < LEAST_IDENTITY * len(aligned) or 2 * same < shorter:
        raise InputError(
            f"{path} does not match the sequence of {name!r} ({len(sequence):,} residues, {sequence[:15]}...): its "
            f"closest chain ({len(chain.letters):,} residues, {chain.letters[:15]}...) shares {same:,} with it. It may "
            "be of another protein, isoform or species. Replace the file or the sequence, or remove the file."
        )
    coordinates = np.full((len(sequence), 3), np.nan, np.float32)
    coordinates[aligned[:, 0]] = chain.places[aligned[:, 1]]
    return coordinates
