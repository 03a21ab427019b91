"""Reading a whole source: as a network, or as a stream of pairs."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from ppiscale.data.datasets import locate
from ppiscale.data.network import Network
from ppiscale.data.readers.assemble import Assembly
from ppiscale.data.readers.batch import Batch
from ppiscale.data.readers.folders import layer_files
from ppiscale.data.readers.formats import recognise
from ppiscale.data.readers.formats.base import Edges, Format
from ppiscale.data.readers.grid import CUT_OFF
from ppiscale.data.readers.sources import Source, open_grids
from ppiscale.data.readers.suspects import suspect_ids
from ppiscale.data.readers.text import Text, strings
from ppiscale.errors import InputError
from ppiscale.settings.reading import ReadSettings

log = logging.getLogger(__name__)

_DEFAULTS = ReadSettings()
_MOST_THREADS = 8  # one thread reads and decompresses for all, and cannot feed more


@dataclass(frozen=True)
class Reading:
    network: Network
    format: str
    warnings: list[str]


def read_network(source: Source, settings: ReadSettings = _DEFAULTS, directed: bool | None = None) -> Network:
    """The network in a file, folder, frame, Arrow table or named data set. `directed=None`: as the format has it."""
    reading = read(source, settings, directed)
    for warning in reading.warnings:
        log.warning(warning)
    return reading.network


def read(source: Source, settings: ReadSettings = _DEFAULTS, directed: bool | None = None) -> Reading:
    """`read_network`, with the format's name and the warnings handed back."""
    stream = EdgeStream(source, settings, directed)
    assembly = Assembly(stream.name)
    for edges in stream:
        assembly.add(edges)
    network = assembly.network(stream.found.directed, stream.found.two_kinds)
    name = f"folder of {len(stream.formats)} edge lists" if stream.is_folder else stream.found.name
    return Reading(network, name, stream.warnings(assembly, network.entities))


class EdgeStream:
    """A source's edges in batches. Its formats are known once they have all been taken."""

    def __init__(self, source: Source, settings: ReadSettings, directed: bool | None) -> None:
        source = locate(source, sequences=False).edges
        is_path = isinstance(source, str | os.PathLike)
        self.name = str(source) if is_path else "The table"
        self.is_folder = is_path and Path(source).expanduser().is_dir()
        self.formats: list[Format] = []
        self._parts = layer_files(Path(source).expanduser()) if self.is_folder else [(source, None)]
        self._settings, self._directed = settings, directed

    def __iter__(self) -> Iterator[Edges]:
        with tqdm(desc="Reading", unit=" rows", unit_scale=True, disable=None, delay=1, leave=False) as progress:
            for part, layer in self._parts:
                with open_grids(part, self._settings.sheet) as grids:
                    self.formats.append(found := recognise(grids, self._settings, self._directed))
                    found.check_filters()
                    if layer and "layer" in found.columns:
                        raise found.table.error(
                            "in a folder each file is one layer, but this one has layers of its own."
                        )
                    for edges in _edges(found):
                        if layer and self._settings.layer != "none":
                            edges = replace(edges, layers=Text(np.zeros_like(edges.source.codes), strings([layer])))
                        yield edges
                        progress.update(len(edges.source.codes))
        if len({(found.directed, found.two_kinds) for found in self.formats}) > 1:
            raise InputError(f"The files in {self.name} are not of one kind. Keep only the edge lists in it.")

    @property
    def found(self) -> Format:
        return self.formats[-1]

    def warnings(self, assembly: Assembly, entities: np.ndarray) -> list[str]:
        notes = [note for found in self.formats for note in _notes(found)]
        if CUT_OFF in assembly.dropped:
            notes.append(f"{self.name} ends in the middle of a row. If it should be whole, download it again.")
        return notes + assembly.notes + suspect_ids(entities.tolist())


def read_pairs(source: Source, settings: ReadSettings = _DEFAULTS) -> Iterator[pa.RecordBatch]:
    """Batches of `source`, `target` (text) and `line`: every row in the file's order, none filtered or merged."""
    with open_grids(locate(source, sequences=False).edges, settings.sheet) as grids:
        found = recognise(grids, settings)
        empty = True
        for job in found.table.grid.batches(found.layout("source", "target")):
            batch = job()
            first, second = found.pairs(batch)
            for reason, count in batch.dropped.items():
                log.warning("%s: %s lines skipped (%s).", found.table.grid.name, count, reason)
            if batch.kept.any():
                empty = False
                yield batch.to_arrow({"source": first, "target": second})
        if empty:
            raise found.table.error("there are no pairs below this header. Add some.")
        if found.table.title:
            log.warning(_notes(found)[0])


def _notes(found: Format) -> list[str]:
    table = found.table
    if not table.title:
        return found.notes
    text = " ".join(table.title[0].cells).strip()[:60]
    return [f"{table.grid.place} {table.title[0].line}: {text!r} is taken for a title above the table.", *found.notes]


def _edges(found: Format) -> Iterator[Edges]:
    """In the file's order, parsed side by side, with only a few batches in memory."""

    def work(job: Callable[[], Batch]) -> Edges:
        return found.edges(job())

    threads = min(pa.cpu_count(), _MOST_THREADS)
    running: deque[Future[Edges]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for job in found.table.grid.batches(found.layout()):
            running.append(pool.submit(work, job))
            if len(running) > threads + 1:
                yield running.popleft().result()
        yield from (future.result() for future in running)
