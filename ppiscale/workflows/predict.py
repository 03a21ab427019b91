"""`predict`: scores for given pairs, from a model folder or the registry."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa

from ppiscale.data.readers import Source
from ppiscale.errors import InputError
from ppiscale.features.catalog import read_vectors
from ppiscale.imports import importing
from ppiscale.scoring.pairs import score_pairs
from ppiscale.scoring.trained import Trained
from ppiscale.scoring.writing import check_output, check_table_name, write_batches
from ppiscale.settings.prediction import PredictSettings
from ppiscale.workflows.arguments import several

log = logging.getLogger(__name__)


def predict(
    model: str | Path,
    pairs: Source,
    sequences: Source | Sequence[Source] | None = None,
    features: Source | Sequence[Source] | None = None,
    out: str | Path | None = None,
    config: str | Path | None = None,
    set: Mapping[str, Any] | None = None,
    collect: bool = True,
    structures: str | Path | None = None,
    explain: bool | None = None,
    prevalence: float | None = None,
) -> pa.Table | None:
    """A row of scores for each row of `pairs`, also written to `out` if that is given.

    `sequences` or `features` are needed only for entities that the model's network lacks. With `collect=False`
    the rows only stream to `out`, in constant memory, and nothing is returned. `prevalence` is the share of
    the pairs that is expected to interact.
    """
    settings = PredictSettings.resolve(config, set, {"explain": explain, "prevalence": prevalence})
    sequences, features = several(sequences), several(features)
    if out is not None:
        out = Path(out).expanduser().resolve()
        check_output(out, model, [pairs, *sequences, *features, config, settings.embed.id_map])
        check_table_name(out)
    elif not collect:
        raise InputError("With collect=False the scores go only to `out`. Name a file.")
    with ThreadPoolExecutor(1) as thread:  # Arrow reads while Python imports the model's libraries
        reading, trained = thread.map(read_vectors, features), load_model(model)
        vectors = list(reading)
    if trained.synthetic:
        log.info("This model was trained on synthetic data.")
    batches = score_pairs(trained, pairs, sequences, vectors, settings, structures)
    table = pa.Table.from_batches(batches) if collect else None
    if out is not None:
        log.info("Scored %s pairs.", f"{write_batches(out, iter(table.to_batches()) if table else batches):,}")
    return table


@importing()
def load_model(model: str | Path) -> Trained:
    if not str(model).startswith("models:/"):
        return Trained.load(Path(model).expanduser())
    from ppiscale.registry.lookup import Registry

    return Registry().load(str(model))
