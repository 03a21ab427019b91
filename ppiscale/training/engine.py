"""Takes optimizer steps in one process. `zero.py` does the same across workers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm

from ppiscale.models.device import uses_gpu
from ppiscale.models.objective import Objective
from ppiscale.settings.engine import EngineSettings
from ppiscale.training.adamw import MOMENTS, AdamW
from ppiscale.training.checkpoint import Checkpoint, Pieces, Spans

GRADIENT_LIMIT = 1.0


class Engine:
    """AdamW, fused; on a GPU, products in bf16 with weights in float32."""

    rank = 0
    optimizer_class: Any = AdamW

    def __init__(self, objective: Objective, settings: EngineSettings) -> None:
        self.device = torch.device("cuda" if uses_gpu(settings) else "cpu")
        self.bf16 = self.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        self.network: Any = objective.to(self.device)
        self.parameters = {name: each for name, each in objective.named_parameters() if each.requires_grad}
        self.spans: Spans = {name: range(each.numel()) for name, each in self.parameters.items()}
        for module in objective.modules():
            if hasattr(module, "recompute"):  # a layer that can do without keeping its activations
                module.recompute = settings.recompute  # type: ignore[assignment]
        self.optimizer = self.optimizer_class(
            self.parameters.values(), weight_decay=objective.schedule.weight_decay, fused=True
        )

    def seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)  # `torch.manual_seed` takes a millisecond
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def step(self, step: int, learning_rate: float) -> Tensor:
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate
        self.network.train()
        loss = self._forward(step)
        self._descend(loss)
        return loss.detach()

    @torch.no_grad()
    def validation_loss(self) -> float:
        self.network.eval()
        return self.mean(self._forward(None))

    def mean(self, value: Tensor | float) -> float:
        """Over the workers, so that all decide alike."""
        return float(value)

    @staticmethod
    def share() -> slice:
        """This worker's, of anything that the workers divide."""
        return slice(0, None, 1)

    @staticmethod
    def together[T](work: Callable[[], T]) -> list[T]:
        """Every worker's result of `work`. An `InputError` of one is raised in all."""
        return [work()]

    def copy_weights(self, into: Pieces) -> None:
        """To the host, over the last copy: touching new memory takes several times as long as the transfer."""
        for name in self.spans:
            piece = self._read(name, "weight")
            into[name] = into[name].copy_(piece) if name in into else piece.to("cpu", copy=True)

    def state(self) -> dict[str, Pieces]:
        """Valid until the next step."""
        return {
            f"current/{part}": {name: self._read(name, part).cpu() for name in self.spans}
            for part in ("weight", *MOMENTS)
        }

    def restore(self, saved: Checkpoint) -> None:
        for part in ("weight", *MOMENTS):
            for name, piece in saved.read(f"current/{part}", self.spans):
                self._write(name, part, piece)
            if part == "weight":
                # A step of size zero makes the optimizer's state, and passes ZeRO's master weights to the network.
                self.step(saved.progress.step, learning_rate=0)
        for moments in self.optimizer.state.values():
            moments["step"].fill_(saved.progress.step)

    def progress_bar(self, stage: str, steps: int) -> Any:
        return tqdm(desc=f"Training the {stage}", total=steps, unit=" steps", disable=None, leave=False)

    def close(self, weights: Pieces) -> None:
        """Frees the optimizer, and leaves `weights` in the objective."""
        self.optimizer.state.clear()
        for name, piece in weights.items():
            self._write(name, "weight", piece)

    def _forward(self, step: int | None) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            return self.network(step)

    def _descend(self, loss: Tensor) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters.values(), GRADIENT_LIMIT, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _whole(self, name: str, part: str) -> Tensor:
        parameter = self.parameters[name]
        return parameter.detach() if part == "weight" else self.optimizer.state[parameter][part]

    def _read(self, name: str, part: str) -> Tensor:
        return self._whole(name, part).flatten()

    def _write(self, name: str, part: str, piece: Tensor) -> None:
        self._whole(name, part).copy_(piece.view(self.parameters[name].shape))
