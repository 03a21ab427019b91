"""A column of text, held so that work is done once per distinct value.

Arrays are built from buffers and viewed through DLPack, since `pa.array` and `to_numpy` import pandas.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike


@dataclass(frozen=True)
class Text:
    codes: np.ndarray  # int32 [rows], positions in `values`
    values: pa.StringArray

    @classmethod
    def of(cls, cells: Sequence[str]) -> Text:
        seen: dict[str, int] = {}
        codes = np.fromiter((seen.setdefault(cell, len(seen)) for cell in cells), np.int32, len(cells))
        return cls(codes, strings(list(seen)))

    @classmethod
    def of_dictionary(cls, array: pa.DictionaryArray) -> Text:
        return cls(np.from_dlpack(array.indices), array.dictionary)

    @classmethod
    def of_bytes(cls, array: pa.BinaryArray) -> Text:
        """With each value once, in the order met. Raises `ArrowInvalid` unless they are UTF-8."""
        if (endings := _telling_endings(array)) is None:
            encoded = array.dictionary_encode()
            return cls(np.from_dlpack(encoded.indices), encoded.dictionary.cast(pa.string()))
        if 16 * np.count_nonzero(changes := endings[1:] != endings[:-1]) < len(array):  # a protein's rows are together
            heads = np.append(0, np.flatnonzero(changes) + 1)
            codes, examples = factorized(endings[heads])
            codes, examples = codes.repeat(np.diff(heads, append=len(array))), heads[examples]
        else:
            codes, examples = factorized(endings)
        return cls(codes, array.take(numbers(examples)).cast(pa.string()))

    def __getitem__(self, rows: np.ndarray) -> Text:
        return Text(self.codes[rows], self.values)

    def at(self, row: int) -> str:
        return self.values[int(self.codes[row])].as_py()

    def each(self, function: Callable[[str], object], dtype: DTypeLike = bool) -> np.ndarray:
        """[rows]: `function` of each row's text."""
        return np.fromiter(map(function, self.values.to_pylist()), dtype, len(self.values))[self.codes]

    def map(self, function: Callable[[str], str]) -> Text:
        return Text(self.codes, strings([function(value) for value in self.values.to_pylist()]))

    def combine(self, other: Text, function: Callable[[str, str], str]) -> Text:
        """`function` of each row's two texts."""
        mine, theirs = self.values.to_pylist(), other.values.to_pylist()
        both, codes = np.unique(self.codes.astype(np.int64) * len(theirs) + other.codes, return_inverse=True)
        joined = [function(mine[key // len(theirs)], theirs[key % len(theirs)]) for key in both.tolist()]
        return Text(codes.astype(np.int32), strings(joined))

    def is_empty(self) -> np.ndarray:
        """bool [rows]"""
        empty = np.diff(_offsets(self.values)) == 0
        return empty[self.codes] if empty.any() else np.zeros(len(self.codes), bool)

    def raw(self) -> bytes:
        """All distinct values run together, for a quick look at whether any needs attention."""
        offsets = _offsets(self.values)
        return self.values.buffers()[2][offsets[0] : offsets[-1]].to_pybytes() if offsets[-1] else b""

    def to_arrow(self) -> pa.StringArray:
        return self.values.take(numbers(self.codes))


def _offsets(array: pa.Array) -> np.ndarray:
    return np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)


def _telling_endings(array: pa.BinaryArray) -> np.ndarray | None:
    """Each cell's last 8 bytes as a number, if cells differ in nothing else, as Ensembl ids do. Numbers hash faster."""
    offsets = _offsets(array)
    width = int(offsets[-1] - offsets[0]) // max(len(array), 1)
    if width < 16 or (np.diff(offsets) != width).any():
        return None

    def word(at: int) -> np.ndarray:
        return np.ndarray(len(array), np.uint64, array.buffers()[2], offsets[0] + at, (width,))

    starts = (word(min(at, width - 16)) for at in range(0, width - 8, 8))
    return word(width - 8).copy() if all((words == words[0]).all() for words in starts) else None


def factorized(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int32 [values] codes, in the order met, and a position for each code."""
    encoded = numbers(values).dictionary_encode()
    codes: np.ndarray = np.from_dlpack(encoded.indices)
    examples = np.empty(len(encoded.dictionary), np.int32)
    examples[codes] = np.arange(len(codes), dtype=np.int32)
    return codes, examples


def strings(values: Sequence[str]) -> pa.StringArray:
    encoded = [value.encode() for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def numbers(values: np.ndarray) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])
