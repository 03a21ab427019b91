"""Writes batches as TSV, CSV or Parquet, by the file's name."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from xopen import xopen

from ppiscale.data.readers.text import strings
from ppiscale.errors import InputError
from ppiscale.files import check_apart, whole
from ppiscale.scoring.trained import FILES

NETWORKS = (".graphml", ".sif")
_WORKBOOKS, _PACKED = (".xls", ".xlsx", ".ods"), (".gz", ".bz2", ".xz", ".zst")
_MODEL_FOLDER = (*FILES, "manifest.json", "metrics.json", "report.html", "split.parquet", "without_sequence.tsv")


def unpacked(path: Path) -> Path:
    """Without a last suffix such as `.gz`."""
    return path.with_suffix("") if path.suffix.lower() in _PACKED else path


def check_output(path: Path, model: str | Path, inputs: Iterable[object]) -> None:
    check_apart(path, [*inputs, *(Path(model, name) for name in _MODEL_FOLDER)], "scores.tsv")


def check_table_name(path: Path) -> None:
    """Refuses a name that promises another format than `write_batches` would give it."""
    suffix = unpacked(path).suffix.lower()
    if suffix in _WORKBOOKS:
        raise InputError(f"Cannot write the workbook {path}. Name a .tsv or .csv file, which spreadsheets open.")
    if suffix in (*NETWORKS, ".html", ".json") or (suffix == ".parquet" and path != unpacked(path)):
        raise InputError(f"Cannot write scores as {path.name}. Name a .tsv, .csv or .parquet file.")


def write_batches(path: Path, batches: Iterator[pa.RecordBatch]) -> int:
    """The number of rows. Text may be compressed, as in `scores.tsv.gz`."""
    first, rows = next(batches), 0
    suffix = unpacked(path).suffix.lower()
    with whole(path) as scratch:
        if suffix == ".parquet":
            import pyarrow.parquet as pq

            with pq.ParquetWriter(scratch, first.schema) as writer:
                for batch in chain([first], batches):
                    writer.write_batch(batch)
                    rows += len(batch)
            return rows
        separator = "," if suffix == ".csv" else "\t"
        with xopen(scratch, "wb") as file, ThreadPoolExecutor(pa.cpu_count()) as threads:
            file.write(_lines([strings([name]) for name in first.schema.names], separator, threads))
            for batch in chain([first], batches):
                file.write(_lines(batch.columns, separator, threads))
                rows += len(batch)
    return rows


def _lines(columns: list[pa.Array], separator: str, threads: Executor) -> pa.Buffer:
    """Arrow's own CSV writer quotes all text or none, and `cut` and `awk` need quotes only where they must be."""
    between, end, nothing = strings([separator, "\n", ""])
    cells = list(threads.map(lambda column: _cells(column, separator), columns))
    cells[-1] = pc.binary_join_element_wise(cells[-1], end, nothing)
    lines = pc.binary_join_element_wise(*cells, between)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _cells(column: pa.Array, separator: str) -> pa.Array:
    """What a spreadsheet would run as a formula gets the apostrophe that marks text."""
    if not pa.types.is_string(column.type):
        return column.cast(pa.string())
    coded = pc.dictionary_encode(column)
    safe = pc.replace_substring_regex(coded.dictionary, r"^([=+\-@])", r"'\1")
    safe = pc.replace_substring(safe, '"', '""')
    return pc.replace_substring_regex(safe, f'^(.*["{separator}].*)$', r'"\1"').take(coded.indices)
