"""`embed`: sequences, or HDF5 embeddings, to a features table."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from ppiscale.data.readers import Source
from ppiscale.data.sequences import read_sequences
from ppiscale.errors import InputError
from ppiscale.features.catalog import Catalog, is_hdf5, read_vectors
from ppiscale.features.embedding import embed_sequences, fill_cache
from ppiscale.features.encoders import choose_encoders
from ppiscale.features.vectors import features_table, write_table
from ppiscale.files import check_apart
from ppiscale.settings.embedding import EmbedCommandSettings, EmbedSettings


def _imported(source: Source, settings: EmbedSettings) -> pa.Table:
    ready = read_vectors(source)
    rows = Catalog([ready]).match(list(dict.fromkeys(ready.ids))).rows.tolist()
    ids, aliases = [ready.ids[row] for row in rows], [ready.aliases[row] for row in rows]
    return features_table(ids, ready.take(rows), settings.encoder or ready.space.encoder, aliases)


def _embedded(source: Source, settings: EmbedSettings, workers: int) -> pa.Table:
    texts = read_sequences(source, settings.molecule)
    encoder = choose_encoders({texts.molecule: texts.file}, settings)[texts.molecule]
    spelt = texts.spelt(range(len(texts.ids)), encoder.prepare)
    if workers > 1 and encoder.cache_identity:  # counting k-mers is quicker than sending them
        from ppiscale.distributed.embed import embed_on_workers

        fill_cache(encoder.cache_identity, spelt, partial(embed_on_workers, encoder, settings, workers))
    vectors = embed_sequences(encoder, spelt, settings.cache)
    return features_table(texts.ids, vectors, encoder.space.encoder, texts.aliases)


def embed(
    sequences: Source,
    encoder: str | Path | None = None,
    out: str | Path | None = None,
    config: str | Path | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
) -> pa.Table:
    """One vector per id, in the input's order; also written to `out` as Parquet, if that is given.

    For HDF5 input nothing is embedded, and `encoder` only names the model that made the vectors.

    >>> table = pa.table({"id": ["insulin_a"], "sequence": ["GIVEQCCTSICSLYQLENYCN"]})
    >>> embed(table, encoder="kmers").column_names
    ['id', 'embedding']
    """
    given = EmbedCommandSettings.resolve(config, {"embed.encoder": encoder and str(encoder), "workers": workers}, set)
    settings, workers = given.embed, given.workers
    if workers > 1 and not settings.cache:
        raise InputError("--workers fills the cache, and embed.cache is false. Leave one of them out.")
    if out is not None:
        out = Path(out).expanduser()
        check_apart(out, [sequences, config, settings.id_map], "features.parquet")
    table = _imported(sequences, settings) if is_hdf5(sequences) else _embedded(sequences, settings, workers)
    if out is not None:
        write_table(out, table)
    return table
