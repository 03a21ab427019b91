"""Parquet files, Arrow tables and pandas frames. Rows are numbered from 1, the column names being row 0."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppiscale.data.readers.batch import Batch
from ppiscale.data.readers.grid import BATCH_ROWS, HEAD_ROWS, Grid, Layout, Row
from ppiscale.data.readers.text import Text, strings
from ppiscale.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

FRAME = "The frame"
# (positions of columns, rows per batch) to batches of those columns
Scan = Callable[[list[int], int], Iterable[pa.RecordBatch]]


def parquet_grid(path: Path) -> Grid:
    import pyarrow.parquet as pq

    def scan(columns: list[int], rows: int) -> Iterator[pa.RecordBatch]:
        with _sound(path), pq.ParquetFile(path) as file:
            chosen = [names[at] for at in columns]
            yield from (batch.select(chosen) for batch in file.iter_batches(rows, columns=chosen))

    with _sound(path):
        names = pq.read_schema(path).names
    return Columnar(str(path), names, scan)


def table_grid(table: pa.Table, name: str = "The table") -> Grid:
    return Columnar(name, table.column_names, lambda columns, rows: table.select(columns).to_batches(rows))


def frame_grid(frame: pd.DataFrame) -> Grid:
    from ppiscale.data.readers.workbook import cell_text

    def column(cells: pd.Series) -> pa.Array:
        try:
            return pa.array(cells)
        except pa.ArrowException, OverflowError:  # numbers and dates among text, as `read_excel` leaves them
            return pa.array(cells.astype(object).map(cell_text, na_action="ignore"), pa.string())

    columns = [column(frame.iloc[:, at]) for at in range(frame.shape[1])]
    return table_grid(pa.table(columns, names=[str(name) for name in frame.columns]), FRAME)


@contextmanager
def _sound(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, KeyError, UnicodeError) as error:
        raise InputError(f"{path}: the Parquet file is cut off or damaged ({error}). Copy it again.") from None


def _text(array: pa.Array) -> Text:
    try:
        cast = array.cast(pa.string())
    except pa.ArrowException:  # lists and the like; the control character has them refused if they are used as names
        cast = strings([f"\x00{cell}" for cell in array.to_pylist()])
    if pa.types.is_floating(array.type):  # pandas makes floats of ids as soon as one is missing
        cast = pc.if_else(pc.is_nan(array), pa.nulls(1, pa.string())[0], cast)
    return Text.of_dictionary(pc.coalesce(cast, strings([""])[0]).dictionary_encode())


class Columnar(Grid):
    def __init__(self, name: str, names: list[str], scan: Scan) -> None:
        super().__init__(name)
        self._names, self._scan = names, scan
        self.named = names != [str(at) for at in range(len(names))]

    def first_rows(self) -> Iterator[Row]:
        if self.named:
            yield Row(0, self._names)
        if batch := next(filter(len, self._scan(list(range(len(self._names))), HEAD_ROWS)), None):
            columns = [_text(column).to_arrow().to_pylist() for column in batch.columns]
            yield from (Row(line, list(cells)) for line, cells in enumerate(zip(*columns, strict=True), 1))

    def batches(self, layout: Layout) -> Iterator[Callable[[], Batch]]:
        first, positions = 1, sorted(set(layout.columns.values()))
        for rows in filter(len, self._scan(positions, BATCH_ROWS)):
            above = max(layout.start - first, 0)
            columns = {role: rows.column(positions.index(at))[above:] for role, at in layout.columns.items()}
            yield partial(self._batch, np.arange(first + above, first + len(rows)), columns)
            first += len(rows)

    def _batch(self, lines: np.ndarray, columns: dict[str, pa.Array]) -> Batch:
        batch = Batch(self.place, lines, {role: _text(array) for role, array in columns.items()})
        batch.drop(np.all([text.is_empty() for text in batch.columns.values()], axis=0), "empty row")
        return batch
