"""The page of a screen: one file that holds its rows, and draws a query and a pair when they are chosen."""

import base64
import hashlib
from collections.abc import Callable, Iterable, Mapping
from importlib.resources import files
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppiscale.data.network import Rows
from ppiscale.evaluation.page import COLOURS, render
from ppiscale.screening.search import Hits, Search
from ppiscale.screening.table import Batch, ranks

MOST_ROWS, MOST_CELLS, LEAST_DEPTH = 250_000, 2_700_000, 5  # cells are rows times outputs
MOST_EDGES = 1_000_000  # of the training network, in which the page looks for paths
DETAILS = ("layers", "interacts", "source_basis", "target_basis", "open_paths", "open_prompts")


def screen_report(
    search: Search, parts: Iterable[Hits], columns: Callable[[Hits], Batch], summary: Mapping[str, Any]
) -> str:
    """A large screen is cut to each query's first few rows, and a huge one to its first queries too."""
    trained, queries = search.trained, search.scope.queries
    room = min(MOST_ROWS, MOST_CELLS // len(trained.outputs))
    depth = min(search.top, max(room // len(queries), LEAST_DEPTH))
    shown, batches = queries[: room // min(depth, len(search.scope.candidates))], []
    for hits in parts:
        if (kept := (ranks(hits) <= depth) & np.isin(hits.pairs[:, 0], shown)).any():
            batches.append(columns(Hits(hits.queries, hits.pairs[kept], hits.probability[kept])))
    edges = trained.known.rows(len(trained.layers)) if trained.known else None
    if edges and len(edges) > MOST_EDGES:
        edges = None
    script = (files("ppiscale.evaluation") / "templates" / "screen.js").read_text(encoding="utf-8")
    return render(
        "screen.html",
        summary=summary,
        trained=trained,
        depth=depth,
        shown=len(shown),
        data=_data(search, batches, edges),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _data(search: Search, batches: list[Batch], edges: Rows | None) -> dict[str, Any]:
    """Entities are numbered anew, so that the page holds only those that it shows."""
    trained, pairs = search.trained, np.concatenate([each.pairs for each in batches])
    used = np.union1d(pairs, edges.pairs if edges else pairs)
    scores = pa.Table.from_batches([each.scores for each in batches])
    details = {name: scores[name] for name in DETAILS if name in scores.column_names and name not in trained.layers}
    details |= {name: pa.chunked_array([each.own[name] for each in batches]) for name in batches[0].own}
    probability = np.stack([np.from_dlpack(scores[name].combine_chunks()) for name in trained.outputs], axis=1)
    attention = trained.model.entity_attention() if trained.layers else None
    if attention is not None:
        attention = np.pad(attention, ((0, len(search.scope.ids) - len(attention)), (0, 0)))[used]
    return {
        "ids": [search.scope.ids[at] for at in used],
        "layers": trained.layers,
        "colours": COLOURS,
        "outputs": len(trained.outputs),
        "ranked": search.output,
        "directed": trained.directed,
        "incoming": search.incoming,
        "pairs": _packed(np.searchsorted(used, pairs), "<i4"),
        "probability": _packed(probability, "<f4"),
        "details": {name: _coded(column) for name, column in details.items()},
        "edges": _packed(np.searchsorted(used, edges.pairs), "<i4") if edges else None,
        "edgeLayers": _packed(np.packbits(edges.labels, axis=1), "u1") if edges else None,
        "attention": None if attention is None else _packed(np.round(100 * attention), "u1"),
    }


def _coded(column: pa.ChunkedArray) -> dict[str, Any]:
    coded = pc.dictionary_encode(column.combine_chunks())
    size = np.min_scalar_type(len(coded.dictionary)).itemsize
    return {
        "values": coded.dictionary.to_pylist(),
        "size": size,
        "codes": _packed(np.from_dlpack(coded.indices), f"<u{size}"),
    }


def _packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()
