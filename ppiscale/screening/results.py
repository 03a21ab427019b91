"""The files of a screen: tables, networks and the page."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ppiscale.errors import InputError
from ppiscale.files import whole
from ppiscale.scoring.writing import unpacked, write_batches
from ppiscale.screening.networks import network_format, write_network
from ppiscale.screening.parts import Parts
from ppiscale.screening.report import screen_report
from ppiscale.screening.search import Search
from ppiscale.screening.table import HitColumns

MOST_EDGES = 10_000_000


def report_beside(file: Path) -> Path:
    return file.with_name(f"{unpacked(file).stem}.report.html")


def check_size(files: list[Path], rows: int) -> None:
    if any(map(network_format, files)) and rows > MOST_EDGES:
        raise InputError(
            f"That is {rows:,} edges, and a network may have {MOST_EDGES:,}. Lower --top, or write a table."
        )


def write_results(
    files: list[Path], page: Path | None, search: Search, parts: Parts, columns: HitColumns, summary: dict[str, Any]
) -> None:
    """None appears before all are written."""
    if not parts.rows:
        parts.discard()
        raise InputError("Every candidate is a known partner, so --exclude-known leaves none. Leave it out.")
    with ExitStack() as stack, ThreadPoolExecutor(1) as beside:
        text = beside.submit(screen_report, search, parts, columns, summary) if page else None
        for file in files:
            scratch = stack.enter_context(whole(file))
            if network_format(file):
                write_network(scratch, search, parts, columns)
            else:
                write_batches(scratch, columns.of_all(parts))
        if page and text:
            stack.enter_context(whole(page)).write_text(text.result(), encoding="utf-8")
