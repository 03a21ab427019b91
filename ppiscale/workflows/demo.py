"""`demo`: the whole main job on a synthetic network, with no download."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppiscale.data.synthetic import generate
from ppiscale.scoring.writing import write_batches
from ppiscale.settings.training import TrainSettings
from ppiscale.workflows.predict import predict
from ppiscale.workflows.problem import Sources
from ppiscale.workflows.screen import screen
from ppiscale.workflows.train import run_training

EDGES, SEQUENCES, PAIRS, SCORES, PARTNERS = (
    f"synthetic_{name}" for name in ("edges.tsv", "proteins.fasta", "pairs.tsv", "scores.tsv", "partners.tsv")
)
REGISTERED = "synthetic-demo"
SETTINGS = {"embed.encoder": "kmers:3:1024", "auto.code_width": 32, "auto.rounds": 6, "auto.steps": 400}


def demo(out: str | Path) -> dict[str, Any]:
    """Trains and registers a model, scores pairs and screens, with new proteins too. Returns the metrics."""
    generated, out = generate(), Path(out).expanduser()
    new = generated.sequences["id"][-3:].combine_chunks()
    touches_new = pc.or_(pc.is_in(generated.edges["source"], new), pc.is_in(generated.edges["target"], new))
    known = generated.edges.filter(pc.invert(touches_new))
    some_known = pc.unique(known["source"])[:12].to_pylist()
    queries = [some_known[0], *new.to_pylist()]
    pairs = pa.table({"source": np.repeat(queries, len(some_known) - 1), "target": some_known[1:] * len(queries)})

    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch)
        write_batches(inputs / EDGES, iter(known.to_batches()))
        write_batches(inputs / PAIRS, iter(pairs.to_batches()))
        records = generated.sequences.to_pylist()
        (inputs / SEQUENCES).write_text("".join(f">{each['id']} synthetic\n{each['sequence']}\n" for each in records))
        sources = Sources(inputs / EDGES, None, None, [inputs / SEQUENCES], [])
        files = {file.name: file.read_bytes() for file in inputs.iterdir()}
        metrics = run_training(sources, TrainSettings.resolve(None, SETTINGS), out, REGISTERED, synthetic=files)
        predict(out, pairs, inputs / SEQUENCES, out=out / SCORES)
        screen(out, sequences=inputs / SEQUENCES, top=10, out=out / PARTNERS, collect=False)
    return metrics
