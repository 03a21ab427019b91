"""Reads --queries and --targets: a list of ids, or a file that brings their sequences or vectors too."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ppiscale.data.readers import Source
from ppiscale.data.readers.grid import Grid
from ppiscale.data.readers.sources import open_grids
from ppiscale.data.readers.table import Table, bare_tables, headed_tables, only
from ppiscale.data.sequences import read_sequences
from ppiscale.errors import InputError
from ppiscale.features.catalog import Records, is_hdf5, read_vectors
from ppiscale.settings.screening import ScreenSettings

log = logging.getLogger(__name__)

# As `column_name` spells them, in order of preference.
ID_COLUMNS = (
    "id", "ids", "query", "queries", "entry", "accession", "protein id", "uniprot id", "uniprot", "gene id",
    "gene symbol", "symbol", "gene name", "gene", "genes", "protein", "proteins", "drug", "drugs", "name", "bait",
    "source", "target", "targets",
)  # fmt: skip


@dataclass(frozen=True)
class Listed:
    ids: list[str]
    where: Callable[[int], str]  # the file and line of an id, by its position
    records: Records | None = None

    @classmethod
    def of(cls, records: Records) -> Listed:
        return cls(records.ids, records.where, records)


def read_list(source: Source | Sequence[str], what: str, settings: ScreenSettings) -> Listed:
    """`what` they are, such as "queries"."""
    if isinstance(source, list | tuple) or getattr(source, "ndim", None) == 1:  # or an array, or a frame's column
        if not (ids := [str(each).strip() for each in source]):  # type: ignore[union-attr]
            raise InputError(f"The list of {what} is empty. Give some ids.")
        return Listed(ids, lambda at: f"The {what}, item {at + 1}")
    if is_hdf5(source) or "embedding" in _columns(source):
        return Listed.of(read_vectors(source))
    with open_grids(source, settings.read.sheet) as grids:
        if not _holds_sequences(table := _table(grids)):
            return _ids(table)
    return Listed.of(read_sequences(source, settings.embed.molecule))


def _columns(source: Source) -> list[str]:
    """Of a frame or a Parquet file."""
    if not isinstance(source, str | os.PathLike):
        names = getattr(source, "column_names", None) or getattr(source, "columns", [])
    elif (path := Path(source).expanduser()).suffix.lower() == ".parquet":
        import pyarrow.parquet as pq

        try:
            names = pq.read_schema(path).names
        except OSError, ValueError:  # its reader explains
            names = []
    else:
        names = []
    return [str(name).strip().lower() for name in names]


def _table(grids: Sequence[Grid]) -> Table:
    """A space separates nothing, since the names of drugs have them."""
    name, grids = grids[0].name, [grid for grid in grids if grid.separator not in (" ", "|") and grid.head]
    if not (rows := [row for grid in grids[:1] for row in grid.head if not row.is_comment]):
        raise InputError(f"{name} is empty. Give an id on each line.")
    if any(row.cells[0].startswith(">") for row in rows):
        return Table(grids[0], None, rows, rows[0].line)
    headed = headed_tables(grids, lambda names: not set(ID_COLUMNS).isdisjoint(names))
    if table := only(headed) or only(bare_tables(grids)):
        return table
    # One column, which a spreadsheet may have padded: the separator that leaves the least text in the fewest cells.
    grid = min(grids, key=lambda grid: sum(len("".join(row.cells)) * row.filled**2 for row in grid.head))
    return Table(grid, None, [row for row in grid.head if not row.is_comment], rows[0].line)


def _holds_sequences(table: Table) -> bool:
    return (
        any(cell.startswith(">") for cell in table.cells(0))
        or any(name.endswith(("sequence", "smiles")) or name == "seq" for name in table.names)
        or table.grid.name.removesuffix(".gz").endswith((".smi", ".smiles"))
    )


def _ids(table: Table) -> Listed:
    columns = [table.find(*ID_COLUMNS) or 0] if table.header or len(table.sample) > 1 else range(table.filled)
    if len(columns) < table.filled:
        log.info("%s: the ids are taken from column %d.", table.grid.name, columns[0] + 1)
    ids, lines = [], []
    for job in table.grid.batches(table.layout({str(at): at for at in columns})):
        batch = job()
        for names in batch.columns.values():
            batch.check_names(names, "id")
            batch.refuse(names.is_empty(), "this row has no id. Write one, or remove the row.")
            ids += names.to_arrow().to_pylist()
            lines += batch.lines.tolist()
    if not ids:
        raise table.error("the list below this header is empty. Give an id on each line.")
    if table.title:
        log.warning("%s %d is taken for a title above the list.", table.grid.place, table.title[0].line)
    return Listed(ids, lambda at: f"{table.grid.place} {lines[at]}")
