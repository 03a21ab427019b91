"""One fit of CAZI-MBN from shards, as a value that can be sent to a worker."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from ppiscale.data.graph import WHOLE
from ppiscale.files import whole
from ppiscale.models.cazi.excerpt import ENTITY_AXES, Excerpt, descriptions
from ppiscale.models.cazi.fitting import distil
from ppiscale.models.cazi.memory import checked_plan
from ppiscale.models.cazi.model import for_task, shape_of
from ppiscale.models.cazi.sampling import Batches, SampledTeaching, Sampler
from ppiscale.models.linear import SequenceCode
from ppiscale.models.protocol import State
from ppiscale.models.weights import named, seeded, weights_of
from ppiscale.settings.training import TrainSettings
from ppiscale.shards.dataset import Shards
from ppiscale.shards.store import Store
from ppiscale.training.checkpoint import needing_room
from ppiscale.training.engine import Engine
from ppiscale.training.fitting import Fitted
from ppiscale.training.loop import Loop

DESCRIBED = ("accounts", "attention", "around.connected", "around.partners", "around.positions")


def code_of(shards: Shards, settings: TrainSettings) -> SequenceCode:
    """The one for a fit's store to encode with."""
    return SequenceCode.fit(shards.sample_features(), settings.cazi.code_width)


@dataclass(frozen=True)
class ShardedFit:
    settings: TrainSettings
    store: Store
    code: SequenceCode
    checkpoints: Path

    def sampler(self, share: slice) -> Sampler:
        about = self.store.shards.about
        cazi = self.settings.cazi.model_copy(update={"token_width": about.roles * about.token_width})
        shape = shape_of(about.task, about.columns, about.directed, self.code)
        return Sampler(self.store, cazi, shape, self.settings.seed, share)

    def teach(self, engine: type[Engine] = Engine) -> tuple[SampledTeaching, Loop]:
        sampler = self.sampler(engine.share())
        settings = self.settings.model_copy(update={"cazi": sampler.cazi})
        batches, loop = Batches(sampler), Loop(settings.engine, settings.seed, self.checkpoints, engine=engine)
        try:
            load = batches.load()
            engine.together(lambda: checked_plan(settings, sampler.shape, load))
            with seeded(settings.seed):
                teaching = SampledTeaching(sampler.cazi, sampler.shape, batches)
            loop("teacher", teaching)
        finally:
            waited = batches.close()
        loop.history["teacher"].waited = None if waited is None else max(engine.together(lambda: waited))
        return teaching, loop

    def run(self, engine: type[Engine] = Engine) -> Fitted:
        """The first worker's state lacks the arrays with a row for each entity, which `completed` adds."""
        (teaching, loop), sampler = self.teach(engine), self.sampler(engine.share())
        engine.together(lambda: self._describe(teaching, sampler))
        if sampler.share.start:  # the student is small, so the first worker trains it alone
            return {}, {}
        return self._distil(teaching, sampler, replace(loop, engine=Engine)), loop.history

    def completed(self, state: State) -> State:
        """With the workers' descriptions of all entities, which stay on disk."""
        files, state = [self._block(at) for at in range(len(self._blocks()))], dict(state)
        entities = self.store.shards.about.entities
        for name in DESCRIBED:
            # A block's array is [entities, ...] or [roles, entities, ...], and files are written in order.
            roles = range(self.store.shards.about.roles) if ENTITY_AXES[name] else [...]
            rows = (safe_open(file, "np").get_tensor(name)[role] for role in roles for file in files)
            table = spooled(self.checkpoints / name, rows)
            state[name] = table.reshape(len(roles), entities, table.shape[1]) if ENTITY_AXES[name] else table
        return state

    def _blocks(self) -> list[np.ndarray]:
        return self.sampler(slice(0, None, self.settings.workers)).blocks(np.arange(self.store.shards.about.entities))

    def _block(self, at: int) -> Path:
        return self.checkpoints / "described" / f"{at}.safetensors"

    def _describe(self, teaching: SampledTeaching, sampler: Sampler) -> None:
        for at, entities in list(enumerate(self._blocks()))[sampler.share]:
            described = descriptions(teaching, sampler, entities, WHOLE)
            with needing_room(self.checkpoints), whole(self._block(at)) as scratch:
                save_file({name: np.ascontiguousarray(described[name]) for name in DESCRIBED}, scratch)

    def _distil(self, teaching: SampledTeaching, sampler: Sampler, loop: Loop) -> State:
        excerpt, task = Excerpt.of(self.store, self.settings.seed), sampler.shape.task
        excerpt = replace(excerpt, train=for_task(excerpt.train, task), val=for_task(excerpt.val, task))
        taught, candidates = excerpt.taught(teaching, sampler), np.zeros(self.store.shards.about.entities, bool)
        candidates[excerpt.chosen] = excerpt.connected  # the lookalikes that the student learned to stand by
        state = distil(excerpt, taught, sampler.cazi, sampler.shape, loop) | weights_of("head", teaching.head)
        state |= {"around.path_weights": taught.described[-1]["around.path_weights"], "candidates": candidates}
        return state | named("code", vars(self.code)) | {"shape": sampler.shape.save()}


def spooled(path: Path, blocks: Iterable[np.ndarray]) -> np.ndarray:
    """`np.concatenate(blocks)`, as a map of the file `path`."""
    rows = 0
    with path.open("wb") as file:
        for block in blocks:
            rows += len(block)
            file.write(block.tobytes())
    shape = rows, *block.shape[1:]
    return np.memmap(path, block.dtype, "r", shape=shape) if path.stat().st_size else np.empty(shape, block.dtype)
