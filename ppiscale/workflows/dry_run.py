"""`train --dry-run`: the teacher's size and each worker's memory, without training."""

from pathlib import Path
from typing import Any

from ppiscale.distributed.cluster import is_private
from ppiscale.errors import InputError
from ppiscale.models.cazi.memory import GIB, Load, checked_plan
from ppiscale.models.cazi.model import coded
from ppiscale.models.cazi.sampling import Batches
from ppiscale.settings.training import TrainSettings
from ppiscale.shards.dataset import is_shards
from ppiscale.shards.store import Store
from ppiscale.training.sharded import ShardedFit, code_of
from ppiscale.workflows.problem import Sources, prepare
from ppiscale.workflows.train import located
from ppiscale.workflows.train_shards import opened


def plan_of(sources: Sources, settings: TrainSettings) -> dict[str, Any]:
    """Raises an `InputError` that names a plan which fits, if this one does not."""
    if settings.model != "cazi":
        raise InputError(f"--dry-run sizes the teacher of the model cazi, and {settings.model} has none.")
    if is_shards(sources.edges):
        shards, settings = opened(sources, settings)
        code = code_of(shards, settings)
        sampler = ShardedFit(settings, Store(shards, code), code, Path()).sampler(slice(0, None, settings.workers))
        settings, shape, load = (
            settings.model_copy(update={"cazi": sampler.cazi}),
            sampler.shape,
            Batches(sampler).load(),
        )
    else:
        view, _, shape = coded(prepare(located(sources, settings), settings).view(), settings.cazi)
        load = Load.of(view, settings.cazi)
    plan, has = checked_plan(settings, shape, load, sharing=settings.workers if is_private() else 1)
    return {
        "parameters": sum(plan.sizes),
        "workers": plan.workers,
        "device": "cuda" if plan.gpu else "cpu",
        "zero": plan.engine.zero if plan.engine.uses_deepspeed(plan.workers) else None,
        "gib_per_worker": round(plan.needs / GIB, 2),
        "gib_available": round(has / GIB, 2),
        "host_gib_per_worker": round(plan.host / GIB, 2),
        "step": {"entities": load.entities, "nodes": load.nodes, "edges": load.within // 2, "pairs": load.pairs},
    }
