"""Writes small structure files."""

import gemmi


def structure_text(*chains, mmcif=False):
    """Each chain is (letters, places [residues, 3]); a lower-case m is a selenomethionine. A calcium ion ends it."""
    lines = []
    for chain, (letters, places) in zip("ABCD", chains, strict=False):
        for number, (letter, (x, y, z)) in enumerate(zip(letters, places, strict=True), 1):
            name = "MSE" if letter == "m" else gemmi.expand_one_letter(letter, gemmi.ResidueKind.AA)
            record = "HETATM" if letter == "m" else "ATOM"
            start = f"{record:6}{len(lines) + 1:5}  CA  {name} {chain}{number:4}    "
            lines.append(f"{start}{x:8.3f}{y:8.3f}{z:8.3f}  1.00 20.00           C")
    lines.append("HETATM 9999 CA    CA A 999       0.000   0.000   0.000  1.00 20.00          CA")
    text = "\n".join([*lines, "END", ""])
    if mmcif:
        structure = gemmi.read_pdb_string(text)
        structure.setup_entities()
        return structure.make_mmcif_document().as_string()
    return text
