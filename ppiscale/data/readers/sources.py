"""From a path, frame or Arrow table to the grids that it may hold."""

import os
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Union

import pyarrow as pa

from ppiscale.data.readers.columnar import frame_grid, parquet_grid, table_grid
from ppiscale.data.readers.delimited import text_grids
from ppiscale.data.readers.grid import Grid
from ppiscale.data.streams import ZIP, open_bytes
from ppiscale.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

# Not a `type` statement, whose names a job's check of options could not supply: pandas is not imported here.
Source = Union[str, Path, "pd.DataFrame", pa.Table]

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


@contextmanager
def open_grids(source: Source, sheet: str | None = None) -> Iterator[list[Grid]]:
    if isinstance(source, pa.Table):
        yield [table_grid(source)]
    elif "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        yield [frame_grid(source)]
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"Cannot read a {type(source).__name__}. Give a path, a pandas frame or an Arrow table.")
    elif (start := _start(path := Path(source).expanduser())) == b"PAR1":
        yield [parquet_grid(path)]
    elif start == _OLD_EXCEL or (start == ZIP and _is_workbook(path)):
        from ppiscale.data.readers.workbook import sheet_grids

        yield sheet_grids(path, sheet)
    else:
        with open_bytes(path) as stream:
            yield text_grids(stream, str(path))


def _start(path: Path) -> bytes:
    with suppress(OSError):  # `open_bytes` explains
        if path.is_file():  # a pipe can be read only once
            with path.open("rb") as file:
                return file.read(4)
    return b""


def _is_workbook(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return not _WORKBOOK_PARTS.isdisjoint(archive.namelist())
    return False
