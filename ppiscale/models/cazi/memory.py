"""The memory that a worker needs to train the teacher, so that a plan that cannot fit is refused before it is killed.

The factors were counted in the code and checked on CPU workers by `benchmarks/teacher_memory.py`.
"""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import psutil
import torch

from ppiscale.errors import InputError
from ppiscale.features.degrees import degrees
from ppiscale.features.structure_spectrum import BANDS
from ppiscale.models.cazi.head import Shape
from ppiscale.models.cazi.objectives import TEACHER_EDGES, networks
from ppiscale.models.cazi.sparse import WIDE
from ppiscale.models.device import uses_gpu
from ppiscale.models.protocol import TrainingView
from ppiscale.settings.cazi import CaziSettings
from ppiscale.settings.engine import BUCKET, EngineSettings
from ppiscale.settings.training import TrainSettings

GIB = 2**30
PROCESS, WORKER, CUDA = 0.6 * GIB, 0.3 * GIB, 1.0 * GIB  # the libraries; Ray's and DeepSpeed's; a GPU's context
HEADROOM = 0.85  # of the memory, that a plan which we suggest may fill
MOST_WORKERS = 1024


@dataclass(frozen=True)
class Load:
    """What one worker's step reads."""

    entities: int
    nodes: int  # an entity has one in each of its layers
    within: int  # edges inside the layers, counted in both directions
    across: int
    pairs: int
    graphs: float  # of this size that are held at once

    @classmethod
    def of(cls, view: TrainingView, cazi: CaziSettings) -> Self:
        edges = view.train.edges
        layers_of = (degrees(edges, view.entities, directed=False)[:, 0, 1:] > 0).sum(axis=1)  # [entities]
        within, across = 2 * int(edges.labels.sum()), int((layers_of * (layers_of - 1)).sum())
        pairs = min(len(edges) // cazi.folds, TEACHER_EDGES) * len(view.train) // len(edges)
        return cls(view.entities, int(layers_of.sum()), within, across, pairs, graphs=cazi.folds + 1)


@dataclass(frozen=True)
class Plan:
    """Sizes are in bytes, for one worker."""

    cazi: CaziSettings
    shape: Shape
    load: Load
    engine: EngineSettings
    workers: int
    gpu: bool

    @cached_property
    def sizes(self) -> list[int]:
        """Of each parameter of the teacher and its head."""
        with torch.device("meta"):
            return [each.numel() for network in networks(self.cazi, self.shape) for each in network.parameters()]

    @property
    def needs(self) -> float:
        """On the device, which for a CPU worker is the host."""
        on_device, on_host = self._weights()
        if self.gpu:
            return CUDA + on_device + self._activations() + self.graphs
        return self._libraries() + on_device + on_host + self._activations() + self.graphs

    @property
    def host(self) -> float:
        """The teacher is built there, and its best weights are kept there."""
        return self._libraries() + max(4 * sum(self.sizes), self._weights()[1]) if self.gpu else self.needs

    def _libraries(self) -> float:
        return PROCESS + WORKER * self.engine.uses_deepspeed(self.workers)

    def _weights(self) -> tuple[float, float]:
        """On the device and on the host: weights, gradients, Adam's two moments, the best weights, and buffers."""
        whole, largest, bucket = 4 * sum(self.sizes), 4 * max(self.sizes), 4 * min(BUCKET, sum(self.sizes))
        if not self.engine.uses_deepspeed(self.workers):
            return 4 * whole + largest, whole
        part, offload = whole / self.workers, self.engine.offload
        if self.engine.zero == 2:
            weights, optimizer, passing = float(whole), 5 * part, 2 * largest + bucket
        else:  # the largest tensor is copied several times as it is gathered and its gradient reduced
            weights, optimizer, passing = part, (3 + (offload != "none")) * part, 6 * largest + bucket
        moved = optimizer * (offload != "none") + weights * (offload == "all")
        # Before and after training, each worker holds the whole weights.
        return max(weights + optimizer + passing - moved, whole + largest), moved + part

    def _activations(self) -> float:
        cazi, load, hidden = self.cazi, self.load, self.cazi.heads * self.cazi.head_width
        outputs = [*[hidden] * (cazi.depth - 1), cazi.width]
        spans = [*outputs[:-1], cazi.heads * cazi.width]  # of a node's queries, as of its keys and values
        inside = [4.0 * load.nodes * (3 * span + width) for span, width in zip(spans, outputs, strict=True)]
        if self.gpu:  # in bf16, but with a row for each edge if the heads are narrow
            inside = [
                each / 2 + 6 * load.within * span * (span < WIDE) for each, span in zip(inside, spans, strict=True)
            ]
        kept = (6 if self.gpu else 12) * load.nodes * sum(outputs) + (0 if self.engine.recompute else sum(inside))
        convolutions = 2 * kept + (1 + 2 * self.engine.recompute) * max(inside)  # the real and the corrupted graph
        pooling = 4 * cazi.width * (8 * load.nodes + 3 * load.across * self.gpu) + 24 * load.across
        ends = 4 * (load.entities + 8 * load.pairs) * self.shape.code
        return convolutions * cazi.enhancement + pooling + ends

    @property
    def graphs(self) -> float:
        cazi, load, shape = self.cazi, self.load, self.shape
        floats = load.nodes * cazi.token_width * cazi.tokenizer
        floats += load.entities * shape.roles * (shape.code + BANDS[-1] * cazi.paths)
        return load.graphs * (24 * (load.within + load.across) + 4 * floats)


def checked_plan(settings: TrainSettings, shape: Shape, load: Load, sharing: int | None = None) -> tuple[Plan, float]:
    """The plan of `settings`, and the bytes that a worker has. `sharing` workers are on this machine."""
    engine, sharing = settings.engine, sharing or int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    gpu = (engine.device == "cuda" and engine.memory_gib is not None) or uses_gpu(engine)
    if engine.memory_gib:
        has = engine.memory_gib * GIB
    else:
        has = torch.cuda.mem_get_info()[1] if gpu else psutil.virtual_memory().total / sharing
    plan = Plan(settings.cazi, shape, load, engine, settings.workers, gpu)
    if plan.needs > has:
        raise InputError(
            f"With {sum(plan.sizes):,} parameters, a worker needs about {plan.needs / GIB:,.1f} GiB of "
            f"{'GPU ' * gpu}memory, and has {has / GIB:,.1f}. {_cure(plan, has)}"
        )
    return plan, has


def _cure(plan: Plan, has: float) -> str:
    """The plan that fits with the fewest more workers, and then with the least loss of speed."""
    savings: list[dict[str, object]] = [{}, {"recompute": True}, {"zero": 3}, {"zero": 3, "recompute": True}]
    savings += [{"zero": 3, "recompute": True, "offload": each} for each in ("optimizer", "all") if plan.gpu]
    workers = plan.workers
    while workers <= MOST_WORKERS:
        for saving in savings:
            other = replace(plan, workers=workers, engine=plan.engine.model_copy(update=saving))
            if other.needs <= HEADROOM * has:
                options = "".join(f" --set engine.{name}={str(value).lower()}" for name, value in saving.items())
                host = f", and {other.host / GIB:,.1f} of host memory" * plan.gpu
                needs = f"{other.needs / GIB:,.1f} GiB for each worker{host}"
                return f"This fits, with {needs}: --workers {workers}{options}"
        workers *= 2
    if 4 * sum(plan.sizes) > plan.graphs:
        return "No number of workers would do: choose a smaller cazi.preset or cazi.width."
    return "No number of workers would do: train from shards (`ppiscale shard`), or lower their cazi.batch_edges."
