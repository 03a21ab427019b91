"""The Parquet format of features: `id`, `embedding`, the encoder's name and, optionally, each id's `aliases`."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike

from ppiscale.data.readers.text import numbers, strings
from ppiscale.errors import InputError, some
from ppiscale.features.entities import Space
from ppiscale.features.spaces import FINGERPRINT, UNNAMED, split_fingerprint
from ppiscale.files import whole

FORMAT = 1


@dataclass(frozen=True)
class Vectors:
    """Ready vectors, as one file gives them."""

    file: str
    ids: list[str]
    aliases: Sequence[Sequence[str]]
    space: Space
    values: np.ndarray  # floats [ids, width]

    def take(self, rows: Sequence[int]) -> np.ndarray:
        """float32 [rows, width]"""
        with np.errstate(over="ignore"):
            values = self.values[rows].astype(np.float32, copy=False)
        if bad := [self.ids[rows[int(at)]] for at in np.flatnonzero(~np.isfinite(values).all(axis=1))]:
            raise InputError(f"{self.file}: the vectors of {some(bad)} hold NaN or infinity. Embed them again.")
        return values

    def content(self, row: int) -> Hashable:
        return self.space, self.take([row]).tobytes()

    def where(self, row: int) -> str:
        return f"{self.file}, row {row + 1}"


def _matrix(column: pa.Array, file: str, above: int, width: int | None) -> np.ndarray:
    kind = column.type
    is_list = pa.types.is_fixed_size_list(kind) or pa.types.is_list(kind) or pa.types.is_large_list(kind)
    if not is_list or not (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)):
        raise InputError(f"{file}: `embedding` holds {kind}. It must hold a list of numbers in each row.")
    flat = column.flatten()
    if column.null_count or flat.null_count:
        row = next(at for at, vector in enumerate(column.to_pylist(), above + 1) if vector is None or None in vector)
        raise InputError(f"{file}, row {row}: the vector is missing or holds NaN. Embed it again or remove the row.")
    widths = (
        np.array([kind.list_size]) if pa.types.is_fixed_size_list(kind) else np.diff(np.from_dlpack(column.offsets))
    )
    width = width or int(widths[0])
    if odd := np.flatnonzero((widths != width) | (widths == 0))[:1].tolist():
        raise InputError(
            f"{file}, row {above + odd[0] + 1}: the vector has {widths[odd[0]]} numbers and the first has {width}. "
            "All need one width above 0: give each encoder's vectors in a file of their own."
        )
    return np.from_dlpack(flat).reshape(len(column), width)  # `to_numpy` would import pandas.


def _vectors_of(table: pa.Table, file: str, above: int = 0, width: int | None = None) -> Vectors:
    """`table` may be a piece of the file, with `above` rows of that `width` before it."""
    columns = {name.strip().lower(): table[at] for at, name in enumerate(table.column_names)}
    if not {"id", "embedding"} <= columns.keys():
        raise InputError(
            f"{file} has the columns {some(table.column_names)}, but features need `id` and `embedding`. "
            "`ppiscale embed` writes such a file."
        )
    if not table.num_rows:
        raise InputError(f"{file} holds no vectors.")
    ids = columns["id"].to_pylist()
    if bad := [row for row, name in enumerate(ids, 1) if not isinstance(name, str | int) or not str(name).strip()]:
        raise InputError(f"{file}, row {above + bad[0]}: the id is {ids[bad[0] - 1]!r}. Give every row its id as text.")
    values = _matrix(columns["embedding"].combine_chunks(), file, above, width)
    notes = {key.decode(errors="replace"): value for key, value in (table.schema.metadata or {}).items()}
    if (version := notes.get("ppiscale_features", b"1")) != str(FORMAT).encode():
        raise InputError(f"{file} has features format {version!r}, and this version reads {FORMAT}. Upgrade ppiscale.")
    encoder = notes.get("encoder", b"").decode(errors="replace") or UNNAMED
    if "encoder_sha256" in notes:
        encoder += FINGERPRINT + notes["encoder_sha256"].decode(errors="replace")
    aliases = columns["aliases"].to_pylist() if "aliases" in columns else [()] * len(ids)
    aliases = [[str(name) for name in names if name] if isinstance(names, list) else () for names in aliases]
    return Vectors(file, [str(name).strip() for name in ids], aliases, Space(encoder, values.shape[1]), values)


def read_parquet(path: Path) -> Vectors:
    with _opened(path) as file:
        return _vectors_of(file.read(), str(path))


def parquet_pieces(path: Path, rows: int) -> Iterator[Vectors]:
    """`read_parquet`, that many rows at a time."""
    with _opened(path) as file:
        above, width = 0, None
        for batch in file.iter_batches(rows) if file.metadata.num_rows else [file.read()]:
            yield (piece := _vectors_of(pa.table(batch), str(path), above, width))
            above, width = above + len(batch), piece.space.width


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:  # else a row group is read whole
            yield file
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {path} as Parquet or HDF5 features: {error} If it holds sequences, give it as --sequences. "
            "If it holds vectors in another form, save them with ppiscale.features.vectors.write_features."
        ) from None


def read_frame(frame: Any) -> Vectors:
    """An Arrow table, or a pandas frame with its encoder's name in `attrs["encoder"]`."""
    try:
        table = frame if isinstance(frame, pa.Table) else pa.Table.from_pandas(frame)
    except (AttributeError, ValueError, pa.ArrowException) as error:
        raise InputError(f"Cannot read features from this {type(frame).__name__}: {error}") from None
    if "encoder" in getattr(frame, "attrs", ()):
        table = table.replace_schema_metadata({"encoder": str(frame.attrs["encoder"])})
    return _vectors_of(table, "the features table")


def features_table(
    ids: Sequence[str] | np.ndarray, vectors: np.ndarray, encoder: str, aliases: Sequence[Sequence[str]] = ()
) -> pa.Table:
    """`vectors` is floats [ids, width]."""
    embedding = pa.FixedSizeListArray.from_arrays(numbers(vectors.ravel()), vectors.shape[1])
    columns = {"id": strings(list(ids)), "embedding": embedding}
    if any(aliases):
        offsets = numbers(np.cumsum([0, *map(len, aliases)], dtype=np.int32))
        columns["aliases"] = pa.ListArray.from_arrays(offsets, strings([name for names in aliases for name in names]))
    place, fingerprint = split_fingerprint(encoder)
    notes = {"encoder": place, "ppiscale_features": str(FORMAT)}
    notes |= {"encoder_sha256": fingerprint} if fingerprint else {}
    return pa.Table.from_arrays(list(columns.values()), list(columns), metadata=notes)


def write_table(path: Path, table: pa.Table) -> None:
    with whole(path) as scratch:
        pq.write_table(table, scratch, use_dictionary=False)


def write_features(path: str | Path, ids: Sequence[str] | np.ndarray, vectors: ArrayLike, encoder: str) -> None:
    """`vectors`: [ids, width], such as an array, a frame or a tensor on the CPU."""
    values = np.asarray(vectors)
    if values.ndim != 2 or len(values) != len(ids):
        raise InputError(f"The vectors have shape {values.shape}. Give one row for each of the {len(ids):,} ids.")
    write_table(Path(path), features_table([str(each) for each in ids], values, encoder))
