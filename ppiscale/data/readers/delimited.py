"""Delimited text, in blocks of whole lines. Arrow parses a regular block; any other is taken row by row."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from itertools import chain, islice
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ppiscale.data.readers.batch import Batch
from ppiscale.data.readers.grid import CUT_OFF, HEAD_ROWS, Grid, Layout, Row
from ppiscale.data.readers.text import Text
from ppiscale.data.streams import is_web_page
from ppiscale.errors import InputError

BLOCK_BYTES = 16 << 20
LONGEST_LINE = 64 << 20
_SEPARATORS = ("\t", ",", ";", " ", "|")
# A spreadsheet's CSV may have line breaks in quotes. In databases' tab files a lone quote is just a character.
_MULTILINE = (",", ";")
_MARKS = (b'"', b"\r", b"\t", b"#", b"`")  # bytes that may call for more than splitting
_CACHED_BYTES = 1 << 20
_SPARE_BYTES = 1 << 16  # for the rest of a block's last line


class Block(NamedTuple):
    first: int  # line number
    lines: int
    content: bytes | bytearray  # ends with its last line's "\n"
    marks: set[bytes]  # at least those of `_MARKS` that it holds
    open_ended: bool = False  # the file did not have that "\n"


def text_grids(stream: IO[bytes], name: str) -> list[Grid]:
    blocks = _blocks(stream, name)
    first = next(blocks, Block(1, 0, b"", set()))
    content = first.content.removeprefix(b"\xef\xbb\xbf")
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(f"{name}, line 1: this is UTF-16 text. Save it as UTF-8 (in Excel: CSV UTF-8, or xlsx).")
    if is_web_page(bytes(content[:8192])):
        raise InputError(f"{name}, line 1: this is a web page or XML, not a table. Download the data as text.")
    if junk := re.search(rb"[\x00-\x08\x0e-\x1a]", bytes(content[:8192])):
        line = content.count(b"\n", 0, junk.start()) + 1
        raise InputError(
            f"{name}, line {line}: binary data ({junk[0]!r}) in place of text. Give a text table, workbook or Parquet."
        )
    top = _lines(b"".join(line[0] for line in islice(re.finditer(rb".*\n", content), HEAD_ROWS)))
    rest = chain([first._replace(content=content)], blocks)
    return [Delimited(name, separator, top, rest) for separator in _SEPARATORS]


def _blocks(stream: IO[bytes], name: str) -> Iterator[Block]:
    first, size = 1, min(BLOCK_BYTES, 1 << 20)
    while filled := stream.readinto(memoryview(content := bytearray(size + _SPARE_BYTES))[:size]):  # type: ignore[attr-defined]
        content[filled:] = stream.readline(LONGEST_LINE)  # in place
        size = BLOCK_BYTES if filled == size else size
        lines, marks = _survey(content)
        if unclosed := b'"' in marks and content.count(b'"') % 2:
            content += _to_closing_quote(stream)
        if unclosed or b"\r" in marks:
            content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            lines, marks = _survey(content)
        if open_ended := not content.endswith(b"\n"):
            if stream.read(1):
                raise InputError(f"{name}, line {first}: no line feed in {LONGEST_LINE >> 20} MB. Is this a table?")
            content += b"\n"
        yield Block(first, lines + open_ended, content, marks, open_ended)
        first += lines


def _survey(content: bytearray) -> tuple[int, set[bytes]]:
    """Its line feeds and its `_MARKS`. Piece by piece, so that only the first look at each waits for memory."""
    lines, marks, codes = 0, set(), np.frombuffer(content, np.uint8)
    for start in range(0, len(content), _CACHED_BYTES):
        lines += int(np.count_nonzero(codes[start : (stop := start + _CACHED_BYTES)] == ord("\n")))
        marks |= {mark for mark in _MARKS if content.find(mark, start, stop) >= 0}
    return lines, marks


def _to_closing_quote(stream: IO[bytes]) -> bytes:
    """Keeps a quoted cell of several lines in one block."""
    lines = []
    for line in islice(iter(partial(stream.readline, LONGEST_LINE), b""), 1000):
        lines.append(line)
        if line.count(b'"') % 2:
            break
    return b"".join(lines)


def _lines(content: bytes | bytearray) -> list[str]:
    # Bytes that are not UTF-8 matter only in a column that is used.
    return content.decode(errors="surrogateescape").split("\n")[:-1]


class Delimited(Grid):
    unit = "line"
    separator: str

    def __init__(self, name: str, separator: str, top: list[str], blocks: Iterator[Block]) -> None:
        super().__init__(name)
        self.separator, self._top, self._blocks = separator, top, blocks

    def first_rows(self) -> Iterator[Row]:
        return (row for row in self._split(self._top, 1) if not re.match(r"(?i)sep=.?$", self._top[row.line - 1]))

    def batches(self, layout: Layout) -> Iterator[Callable[[], Batch]]:
        for block in self._blocks:
            if (above := layout.start - block.first) > 0:
                content = block.content.split(b"\n", above)[-1]
                block = block._replace(first=layout.start, lines=block.lines - above, content=content)
            if block.lines > 0:
                yield partial(self._parse, block, layout)

    def _parse(self, block: Block, layout: Layout) -> Batch:
        if block.open_ended and layout.may_be_cut:
            rest, _, last = block.content[:-1].rpartition(b"\n")
            if rest and last.count(self.separator.encode()) + 1 < layout.least:
                batch = self._parse(Block(block.first, block.lines - 1, rest + b"\n", block.marks), layout)
                batch.dropped[CUT_OFF] = 1
                return batch
        return self._regular(block, layout) or self.gather(self._split(_lines(block.content), block.first), layout)

    def _regular(self, block: Block, layout: Layout) -> Batch | None:
        """The block, if each line is one full row."""
        content, spaced = block.content, self.separator == " "
        if any(content.startswith(mark) or b"\n" + mark in content for mark in block.marks & {b"#", b"`"}):
            return None
        if spaced and b"\t" in block.marks and b"\t" in content:
            return None
        wanted = [str(at) for at in set(layout.columns.values())]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(
                    column_names=[str(at) for at in range(layout.width)], use_threads=False, block_size=len(content)
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, quote_char=b'"' in block.marks and '"'),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(wanted, pa.binary()), include_columns=wanted),
            )
            if len(table) != block.lines or table.column(0).num_chunks != 1:
                return None
            columns = {role: Text.of_bytes(table[str(at)].chunk(0)) for role, at in layout.columns.items()}
        except pa.ArrowInvalid:
            return None
        batch = Batch(self.place, np.arange(block.first, block.first + block.lines), columns)
        # A row of bare separators is blank; between spaces, an empty cell is padding.
        empty = reduce(np.logical_or if spaced else np.logical_and, map(Text.is_empty, batch.columns.values()))
        return None if empty.any() else batch

    def _split(self, lines: list[str], first: int) -> Iterator[Row]:
        at, spaced = 0, self.separator == " "
        while at < len(lines):
            line, used = lines[at], 1
            if spaced:
                line = re.sub(r"^#\s+", "#", line.replace("\t", " ").strip())
            cells = line.split(None if spaced else self.separator)
            if '"' in line:
                more = range(at + 1, len(lines)) if self.separator in _MULTILINE else ()
                record = chain([f"{line}\n"], (f"{lines[later]}\n" for later in more))
                reader = csv.reader(record, delimiter=self.separator, skipinitialspace=True, strict=True)
                with suppress(csv.Error):
                    cells, used = next(reader), reader.line_num
            yield Row(first + at, cells)
            at += used
