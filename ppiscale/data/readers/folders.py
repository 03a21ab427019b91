"""A folder with an edge list for each layer, as PINNACLE has one for each cell type."""

import re
from pathlib import Path

from ppiscale.errors import InputError

_ENDING = re.compile(r"(\.(txt|tsv|csv|tab|edgelist|edges|xlsx|parquet))?(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)
_NOT_DATA = re.compile(r"[._]|~\$|(readme|licen[cs]e)\b|thumbs\.db|desktop\.ini", re.IGNORECASE)


def layer_files(folder: Path) -> list[tuple[Path, str | None]]:
    """Each file with its layer. Spark's and Arrow's `part-*` files are pieces of one table, not layers."""
    if (folder / "shards.json").exists():
        raise InputError(
            f"The folder {folder} holds shards, which only `train` reads. Give the edges they were made of."
        )
    folder = next((inner for inner in folder.glob("ppi_edgelists") if inner.is_dir()), folder)
    files = sorted(path for path in folder.iterdir() if path.is_file() and not _NOT_DATA.match(path.name))
    if not files:
        raise InputError(f"The folder {folder} has no edge lists. Give a file, or a folder with a file for each layer.")
    layers = [_ENDING.sub("", path.name, count=1) for path in files]
    if {"train", "test"} <= {layer.lower() for layer in layers}:
        raise InputError(
            f"The folder {folder} holds a split, not layers. Give its training file, and --val and --test."
        )
    if len(files) == 1 or all(layer.startswith("part-") for layer in layers):
        return [(path, None) for path in files]
    return list(zip(files, layers, strict=True))
