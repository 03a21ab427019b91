"""A folder of Arrow files, on a disk or in an object store."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa
from pyarrow import fs

from ppiscale.data.groups import grouped
from ppiscale.data.readers.text import numbers, strings
from ppiscale.errors import InputError

Arrays = dict[str, np.ndarray]  # of one length: numbers [rows] or [rows, width], or str objects [rows]
DAMAGE_CURE = "Copy it again, or delete the shards and run `ppiscale shard` again."


class Stamp(NamedTuple):
    size: int
    sha256: str


def is_uri(place: object) -> bool:
    return isinstance(place, str) and place.startswith("s3://")


class Folder:
    """Pickles as its address, so that each machine connects with credentials of its own."""

    def __init__(self, place: str | os.PathLike[str], inner: str = "") -> None:
        if "://" in str(place) and not is_uri(place):
            raise InputError(f"Shards go in a folder or at s3://BUCKET/PATH, not at {str(place).split(':')[0]}://.")
        if is_uri(place) and "@" in urlsplit(str(place)).netloc:
            raise InputError("Keep credentials out of the address: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
        self.uri = str(place).rstrip("/") if is_uri(place) else str(Path(place).expanduser().resolve())
        self._inner = inner

    def __reduce__(self) -> tuple[Any, ...]:
        return Folder, (self.uri, self._inner)

    def inside(self, name: str) -> Folder:
        return Folder(self.uri, f"{self._inner}{name}/")

    def path(self, name: str) -> str:
        return f"{self._root[1]}/{self._inner}{name}"

    def show(self, name: str) -> str:
        return f"{self.uri.partition('?')[0]}/{self._inner}{name}"

    def sizes(self) -> dict[str, int]:
        """Of all files, by their names within the folder."""
        with self._explained("list", ""):
            found = self._files.get_file_info(fs.FileSelector(self.path(""), allow_not_found=True, recursive=True))
        return {each.path.removeprefix(self.path("")): each.size for each in found if each.is_file}

    def write(self, name: str, batches: Iterable[Arrays]) -> Stamp:
        with self._writing(name) as stream:
            _write(sink := _Hashing(stream), batches)
            return Stamp(stream.tell(), sink.digest.hexdigest())

    def put(self, name: str, batches: Iterable[Arrays]) -> None:
        """`write`, for a scratch file."""
        with self._writing(name) as stream:
            _write(stream, batches)

    def read(self, name: str, stamp: Stamp) -> list[Arrays]:
        """A file's batches, if it is as it was written. From a disk they are mapped, not copied."""
        content = self.read_bytes(name)
        if hashlib.sha256(content).hexdigest() != stamp.sha256:
            raise InputError(f"{self.show(name)} is damaged: its SHA-256 has changed. {DAMAGE_CURE}")
        reader = pa.ipc.open_file(content)
        return [_from_arrow(reader.get_batch(at)) for at in range(reader.num_record_batches)]

    def batch(self, name: str, at: int = 0) -> Arrays:
        """One batch of a scratch file, without reading the others."""
        with self._explained("read", name), self._files.open_input_file(self.path(name)) as file:
            return _from_arrow(pa.ipc.open_file(file).get_batch(at))

    def scatter(self, name: str, arrays: Arrays, group: np.ndarray, groups: int) -> None:
        """Writes a batch for each group, which keeps its rows in their order."""
        pieces = grouped(group, groups)
        self.put(name, ({key: array.take(rows, axis=0) for key, array in arrays.items()} for rows in pieces))

    def gather(self, folder: str, files: int, group: int) -> Arrays:
        """What the scattered files `folder/0`, `folder/1` ... hold for one group."""
        pieces = [self.batch(f"{folder}/{at}", group) for at in range(files)]
        return {key: np.concatenate([piece[key] for piece in pieces]) for key in pieces[0]}

    def read_bytes(self, name: str) -> pa.Buffer:
        with self._explained("read", name), self._files.open_input_file(self.path(name)) as file:
            return file.read_buffer()

    def write_bytes(self, name: str, content: bytes) -> None:
        with self._writing(name) as stream:
            stream.write(content)

    def move(self, name: str, to: Folder) -> None:
        with to._explained("write", name):
            self._files.move(self.path(name), to.path(name))

    def has(self, name: str) -> bool:
        with self._explained("find", name):
            return self._files.get_file_info(self.path(name)).type != fs.FileType.NotFound

    def remove(self, *folders: str) -> None:
        for name in filter(self.has, folders):
            with self._explained("remove", name):
                self._files.delete_dir(self.path(name))

    @cached_property
    def _root(self) -> tuple[fs.FileSystem, str]:
        return fs.FileSystem.from_uri(self.uri) if is_uri(self.uri) else (fs.LocalFileSystem(use_mmap=True), self.uri)

    @property
    def _files(self) -> fs.FileSystem:
        return self._root[0]

    @contextmanager
    def _writing(self, name: str) -> Iterator[pa.NativeFile]:
        with self._explained("write", name):
            if not is_uri(self.uri):
                Path(self.path(name)).parent.mkdir(parents=True, exist_ok=True)
            with self._files.open_output_stream(self.path(name), compression=None) as stream:
                yield stream

    @contextmanager
    def _explained(self, verb: str, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(
                f"Cannot {verb} {self.show(name)}: {error}. Check that every node reaches that place and that it "
                "has room, then run the same command again."
            ) from None


class _Hashing(io.RawIOBase):
    def __init__(self, stream: pa.NativeFile) -> None:
        self._stream, self.digest = stream, hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self.digest.update(content)
        return self._stream.write(content)


def _write(sink: Any, batches: Iterable[Arrays]) -> None:
    records = map(_to_arrow, batches)
    first = next(records)
    with pa.ipc.new_file(sink, first.schema, options=pa.ipc.IpcWriteOptions(allow_64bit=True)) as writer:
        for record in chain([first], records):
            writer.write_batch(record)


def _to_arrow(arrays: Arrays) -> pa.RecordBatch:
    def column(array: np.ndarray) -> pa.Array:
        flat = strings(array.tolist()) if array.dtype == object else numbers(array.ravel())
        return flat if array.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, array.shape[1])

    return pa.RecordBatch.from_arrays([column(array) for array in arrays.values()], names=list(arrays))


def _from_arrow(record: pa.RecordBatch) -> Arrays:
    def array(column: pa.Array) -> np.ndarray:
        if pa.types.is_fixed_size_list(column.type):
            return array(column.flatten()).reshape(len(column), column.type.list_size)
        return np.array(column.to_pylist(), object) if pa.types.is_string(column.type) else np.from_dlpack(column)

    return {name: array(column) for name, column in zip(record.schema.names, record.columns, strict=True)}
