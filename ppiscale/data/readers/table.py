"""Where in a grid the table is: below any title, with or without a header."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa

from ppiscale.data.readers.grid import Grid, Layout, Row, column_name
from ppiscale.data.readers.sources import Source, open_grids
from ppiscale.errors import InputError, some

_HEADER_WITHIN = 100  # rows


@dataclass(frozen=True)
class Table:
    grid: Grid
    header: Row | None
    sample: list[Row]  # the first rows of data
    start: int  # the first line that may hold data

    @classmethod
    def under(cls, grid: Grid, header: Row) -> Table:
        sample = [row for row in grid.head if row.line > header.line and not row.is_comment]
        if _has_row_numbers(header, sample):
            header = Row(header.line, ["", *header.cells])
        below = header.line + 1 + sum(cell.count("\n") for cell in header.cells) * (grid.unit == "line")
        return cls(grid, header, sample, below)

    @property
    def names(self) -> list[str]:
        return self.header.names if self.header else []

    @property
    def filled(self) -> int:
        """How many columns the table has."""
        return self.header.filled if self.header else _usual([row.filled for row in self.sample])

    @property
    def title(self) -> list[Row]:
        """Rows above the table, other than comments."""
        top = self.header.line if self.header else self.start
        return [row for row in self.grid.head if row.line < top and not row.is_comment]

    def cells(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.sample if column < len(row.cells)]

    def find(self, *names: str) -> int | None:
        """The position of the first of `names` that is in the header."""
        present = self.names
        for name in map(column_name, names):
            if self.header and present.count(name) > 1:
                raise self.grid.error(self.header.line, f"two columns are called {name!r}. Rename or remove one.")
            if name in present:
                return present.index(name)
        return None

    def column(self, name: str) -> int:
        """The position of a column that is given by its name, or its number from 1."""
        if (position := self.find(name)) is not None:
            return position
        if name.isdecimal() and 1 <= int(name) <= self.filled:
            return int(name) - 1
        raise self.error(f"there is no column {name!r}. {self.describe()}")

    def describe(self) -> str:
        if self.header:
            return f"The columns are {some(self.header.cells[: self.filled], 12)}."
        return f"The table has {self.filled} columns and no header that is known."

    def error(self, message: str) -> InputError:
        return self.grid.error(self.header.line if self.header else self.start, message)

    def layout(self, columns: Mapping[str, int]) -> Layout:
        width = len(self.header.cells) if self.header else _usual([len(row.cells) for row in self.sample])
        least = max(self.filled, *(at + 1 for at in columns.values()))
        return Layout(self.start, max(width, least), least, dict(columns))


def _usual(counts: list[int]) -> int:
    return Counter(counts).most_common(1)[0][0] if counts else 0


def _has_row_numbers(header: Row, sample: list[Row]) -> bool:
    """R's `write.table` numbers the rows in a column that has no name."""
    numbered = all(row.filled == len(header.cells) + 1 and row.cells[0].isdecimal() for row in sample)
    return len(sample) > 1 and numbered and all(int(a.cells[0]) < int(b.cells[0]) for a, b in pairwise(sample))


def headed_tables(grids: Sequence[Grid], is_header: Callable[[list[str]], bool]) -> Iterator[Table]:
    """Of each grid, the table under its first header."""
    for grid in grids:
        for row in grid.head[: 1 if grid.named else _HEADER_WITHIN]:
            if is_header(row.names):
                yield Table.under(grid, row)
                break


def bare_tables(grids: Sequence[Grid]) -> list[Table]:
    """Of each grid that has columns, the table whose first row is taken for data; the likeliest separator first."""
    tables = []
    for grid in grids:
        rows = [row for row in grid.head if not row.is_comment]
        if grid.named:
            tables.append(Table.under(grid, grid.head[0]))
        elif rows and 2 * sum(row.filled > 1 for row in rows) >= len(rows):
            rows = rows[_title_length(rows) :]
            tables.append(Table(grid, None, rows, rows[0].line))
    return sorted(tables, key=_doubt)


def _doubt(table: Table) -> tuple[int, int]:
    """Commas and semicolons also occur inside cells, where they give rows of uneven width, or fewer columns."""
    if table.grid.separator not in (",", ";"):
        return {" ": 2, "|": 4}.get(table.grid.separator or "", 0), 0
    width = _usual([len(row.cells) for row in table.sample])
    uneven = [row for row in table.sample if len(row.cells) != width and " " in "".join(row.cells)]
    return 3 if 4 * len(uneven) > len(table.sample) else 1, -width


def _title_length(rows: list[Row]) -> int:
    """With no header to mark its end, a title is known by being prose or by a gap, and by not fitting the table."""
    width = _usual([row.filled for row in rows[len(rows) // 2 :]])
    spaced_ids = any(" " in cell for row in rows[len(rows) // 2 :] for cell in row.cells[:2])

    def fits(row: Row) -> bool:
        first = row.cells[:2]
        return row.filled == width and not first[0].endswith(":") and (spaced_ids or " " not in "".join(first))

    gaps = [at for at, (row, after) in enumerate(pairwise(rows[:20]), 1) if after.line > row.line + 1]
    if gaps and not fits(rows[0]) and 2 * sum(map(fits, rows[: gaps[0]])) <= gaps[0]:
        return gaps[0]
    prose = (row.filled == 1 and len(row.cells[0].split()) > width for row in rows)
    return next((at for at, is_prose in enumerate(prose) if not is_prose), 0)


def only(tables: Iterable[Table]) -> Table | None:
    """The first separator that gives a table, or the one sheet that has one."""
    tables = iter(tables)
    first = next(tables, None)
    if first and first.grid.separator is None and (second := next(tables, None)):
        raise InputError(f"Both {first.grid.name} and {second.grid.name} hold a table. Choose one with read.sheet.")
    return first


def no_table(grids: Sequence[Grid]) -> InputError:
    grid = next((grid for grid in grids if grid.head), None)
    if grid is None:
        return InputError(f"{grids[0].name} is empty. Export or download it again.")
    row = next((row for row in grid.head if not row.is_comment), grid.head[0])
    return grid.error(
        row.line,
        f"found {row.cells[0][:60]!r} in place of a table. "
        "Give at least two columns, separated by tabs, commas, semicolons or spaces.",
    )


def read_table(source: Source, *columns: str, sheet: str | None = None) -> pa.Table:
    """Any table, as text columns with padding removed, and a last column `line` (int64) for messages.

    With `columns`: those, under the header that names them all in any letter case. Without: every column, named
    "1", "2" ..., and every row below any title, a header included (a frame's names are not a row).
    """
    wanted = {column_name(name) for name in columns}
    with open_grids(source, sheet) as grids:
        table = only(headed_tables(grids, wanted.issubset)) if columns else None
        table = table or only(bare_tables(grids))
        if table is None:
            raise no_table(grids)
        if columns and not table.header:
            table = Table.under(table.grid, table.sample[0])
        positions = {name: table.column(name) for name in columns} or {str(at + 1): at for at in range(table.filled)}
        schema = pa.schema([*((name, pa.string()) for name in positions), ("line", pa.int64())])
        batches = (job() for job in table.grid.batches(table.layout(positions)))
        return pa.Table.from_batches((batch.to_arrow(batch.columns) for batch in batches), schema)
