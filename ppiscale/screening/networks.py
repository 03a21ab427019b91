"""Hits as a network for Cytoscape, in GraphML or SIF. An undirected pair that both its ends found is one edge."""

import csv
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import IO
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xopen import xopen

from ppiscale.data.network import pair_keys
from ppiscale.data.readers.text import numbers, strings
from ppiscale.scoring.writing import NETWORKS, unpacked
from ppiscale.screening.parts import Parts
from ppiscale.screening.search import Search
from ppiscale.screening.table import HitColumns

UNCALLED, CALLED = "candidate", "interacts"  # SIF's relation where no threshold is passed, and for a model of no layers
_CYTOSCAPES_OWN = ("suid", "name", "shared name", "interaction", "shared interaction", "selected")  # edge columns
_TYPES = {pa.float32(): "double", pa.int32(): "int", pa.int64(): "long", pa.bool_(): "boolean", pa.string(): "string"}


def network_format(path: Path) -> str | None:
    return suffix if (suffix := unpacked(path).suffix.lower()) in NETWORKS else None


def write_network(path: Path, search: Search, parts: Parts, columns: HitColumns) -> None:
    pairs = np.concatenate([hits.pairs for hits in parts])
    first = np.zeros(len(pairs), bool)
    first[np.unique(pair_keys(pairs, search.trained.directed), return_index=True)[1]] = True

    def edges() -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in columns.of_all(parts):
            yield batch.take(numbers(np.flatnonzero(first[start : start + len(batch)])))
            start += len(batch)

    with xopen(path, "wt", encoding="utf-8", newline="\n") as file:
        if network_format(path) == ".sif":
            _sif(file, edges(), bool(search.trained.layers))
        else:
            _graphml(file, edges(), search, np.union1d(pairs, search.scope.queries))


def _sif(file: IO[str], edges: Iterator[pa.RecordBatch], layered: bool) -> None:
    """A line for each layer that is called. Tabs let a name have spaces."""

    @cache
    def relations(called: str | bool) -> list[str]:
        return (next(csv.reader([called])) if isinstance(called, str) else [CALLED]) if called else [UNCALLED]

    for batch in edges:
        cells = (batch[name].to_pylist() for name in ("source", "target", "layers" if layered else "interacts"))
        file.writelines(
            f"{source}\t{relation}\t{target}\n"
            for source, target, called in zip(*cells, strict=True)
            for relation in relations(called)
        )


def _graphml(file: IO[str], edges: Iterator[pa.RecordBatch], search: Search, nodes: np.ndarray) -> None:
    batch, ids, is_query = next(edges), search.scope.ids, np.isin(nodes, search.scope.queries)
    file.write('<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
    file.write('<key id="query" for="node" attr.name="query" attr.type="boolean"/>\n')
    for at, (name, kind) in enumerate(zip(_distinct(batch.schema.names[2:]), batch.schema.types[2:], strict=True)):
        file.write(f'<key id="e{at}" for="edge" attr.name={quoteattr(name)} attr.type="{_TYPES[kind]}"/>\n')
    file.write(f'<graph id="screen" edgedefault="{"directed" if search.trained.directed else "undirected"}">\n')
    for name, asked in zip((_xml(ids[at]) for at in nodes), is_query, strict=True):
        file.write(f'<node id="{name}"><data key="query">{str(asked).lower()}</data></node>\n')
    _write_edges(file, batch)
    for batch in edges:
        _write_edges(file, batch)
    file.write("</graph>\n</graphml>\n")


def _distinct(names: list[str]) -> Iterator[str]:
    """Cytoscape ignores the case of a column's name, and puts namesakes into one column."""
    taken = set(_CYTOSCAPES_OWN)
    for name in names:
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        yield name


def _write_edges(file: IO[str], batch: pa.RecordBatch) -> None:
    source, target, *values = map(_cells, batch.columns)
    pieces = ['<edge source="', source, '" target="', target, '">']
    for at, cells in enumerate(values):
        pieces += [f'<data key="e{at}">', cells, "</data>"]
    file.writelines(pc.binary_join_element_wise(*pieces, "</edge>\n", "").to_pylist())


def _cells(column: pa.Array) -> pa.Array:
    if not pa.types.is_string(column.type):
        return column.cast(pa.string())
    coded = column.dictionary_encode()
    return strings([_xml(text) for text in coded.dictionary.to_pylist()]).take(coded.indices)


def _xml(text: str) -> str:
    return escape(text, {'"': "&quot;"})
