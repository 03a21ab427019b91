"""The head of L3-PPI, for any encoder that gives each end of a pair a vector."""

from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ppiscale.models.dropout import dropout
from ppiscale.models.l3.network import Fan, FanNetwork
from ppiscale.models.l3.patterns import Drawn, Patterns
from ppiscale.models.l3.surrogate import Surrogate
from ppiscale.settings.l3 import HeadSettings

Stage = Literal["surrogate", "prompts", "gate"]
LAST_TEMPERATURE = 0.3


class Reading(NamedTuple):
    logits: Tensor  # [pairs, outputs]
    paths: Tensor | None  # [orders, pairs, gates, K]: the gate's log-odds that each path is open; None without a gate


class Gate(nn.Module):
    """Judges each prompt path as a graph of its own four nodes."""

    def __init__(self, inputs: int, gates: int, settings: HeadSettings) -> None:
        super().__init__()
        self.network = FanNetwork(settings.network, inputs, settings.gate_width, settings.gate_layers)
        self.classify = nn.Linear(settings.gate_width, gates)

    def forward(self, sources: Tensor, targets: Tensor, prompts: Tensor) -> Tensor:
        """Log-odds [..., gates, K], from mapped ends [..., width] and unmapped prompts [1 + K, inputs]."""
        hub, spokes = self.network.first(prompts).tensor_split([1])
        fan = self.network(Fan(sources[..., None, None, :], spokes[:, None], hub, targets[..., None, None, :]))
        summary = self.network.last(fan.source + fan.spokes + fan.hub + fan.target)[..., 0, :]
        return self.classify(summary.relu()).mT


class L3Head(nn.Module):
    """Joins a pair by K paths source - prompt - hub - target, gates them, and has the surrogate judge that graph.

    `inputs` is the length of an end's vector, and `dropout` acts on it. `settings` are those of `l3.*` that shape the
    head, such as `k`, `gamma` and `weight`. Train the `STAGES` in turn, each on `stage_loss`.
    """

    STAGES: tuple[Stage, ...] = ("surrogate", "prompts", "gate")

    def __init__(
        self, inputs: int, outputs: int = 1, directed: bool = False, dropout: float = 0.1, **settings: Any
    ) -> None:
        super().__init__()
        self.settings, self.directed, self.dropout = HeadSettings.resolve(None, settings), directed, dropout
        self.surrogate = Surrogate(inputs, outputs, directed, dropout, self.settings)  # first: K must not change it
        self.prompts = nn.Embedding(1 + self.settings.k, inputs)  # the hub, then the spokes
        nn.init.normal_(self.prompts.weight, std=0.1)
        gates = outputs if self.settings.labels == "each" else 1
        self.gate = Gate(inputs, gates, self.settings) if self.settings.gate else None
        self.current: Stage = "gate"

    @property
    def gated(self) -> bool:
        return self.current == "gate" and self.gate is not None

    def stage(self, stage: Stage) -> list[nn.Parameter]:
        """Freezes all but what `stage` trains, and returns that. While the prompts train alone, every path is open."""
        self.current = stage
        self.requires_grad_(self.gated)
        self.surrogate.requires_grad_(stage == "surrogate")
        self.prompts.requires_grad_(stage != "surrogate")
        return [weight for weight in self.parameters() if weight.requires_grad]

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Logits [pairs, outputs] from two [pairs, inputs]. After `eval()` nothing in it is random."""
        return self.read(self.project(torch.stack([source, target]))).logits

    def stage_loss(self, vectors: Tensor, patterns: Patterns, rows: Tensor, progress: float = 0.0) -> Tensor:
        """The current stage's loss on the pairs `rows` of `patterns`. `vectors` is [entities, inputs]."""
        if self.current == "surrogate":
            return self.pattern_loss(vectors, patterns.draw(rows))
        source, target = vectors[patterns.pairs[rows].T]
        return self.loss(source, target, patterns.truth[rows], progress)

    def pattern_loss(self, vectors: Tensor, patterns: Drawn) -> Tensor:
        """The loss of pretraining, on real patterns."""
        logits = self.surrogate.recognize(vectors, patterns.nodes)
        return F.binary_cross_entropy_with_logits(logits.float(), patterns.truth)

    def loss(self, source: Tensor, target: Tensor, truth: Tensor, progress: float = 0.0) -> Tensor:
        """Cross-entropy plus the path-number loss. The gate's temperature falls as `progress` goes from 0 to 1."""
        logits, paths = self.read(self.project(torch.stack([source, target])), LAST_TEMPERATURE**progress)
        truth = truth.float().reshape(logits.shape)
        loss = F.binary_cross_entropy_with_logits(logits.float(), truth)
        if paths is None:
            return loss
        if self.settings.labels == "shared":  # a pair is positive if it has labels, and at least the batch's mean
            labels = truth.sum(1, keepdim=True)
            truth = labels >= labels.mean().clamp(min=1)
        # Eq. 8 over K, so that one weight suits every K.
        opened, least = paths.float().sigmoid().mean(-1), 1 / self.settings.gamma
        miscount = torch.where(truth > 0, 1 - least - opened, opened - least).relu()
        return loss + self.settings.weight * miscount.mean()

    def project(self, vectors: Tensor) -> Tensor:
        """The part of the work that depends on one end only: from [..., inputs] to what `read` takes."""
        vectors = dropout(vectors, self.dropout, self.training)
        networks = [self.surrogate.network, *([self.gate.network] if self.gated and self.gate else [])]
        return torch.cat([each.first(vectors) for each in networks], dim=-1)

    def read(self, ends: Tensor, temperature: float = 1.0) -> Reading:
        """From projected ends [2, pairs, width]. An undirected pair is read in both orders, which are averaged."""
        width = self.settings.width
        sources, targets = (ends[:1], ends[1:]) if self.directed else (ends, ends.flip(0))
        prompts = self.prompts(torch.arange(1 + self.settings.k, device=ends.device))
        paths, gates = None, ends.new_ones(self.settings.k)
        if self.gated and self.gate:
            paths = self.gate(sources[..., width:], targets[..., width:], prompts)
            gates = _sampled(paths, temperature) if self.training else (paths > 0).to(paths.dtype)
        hub, spokes = self.surrogate.network.first(prompts).tensor_split([1])
        fan = Fan(sources[:, :, None, None, :width], spokes, hub, targets[:, :, None, None, :width])
        logits = self.surrogate(fan, gates).mean(0)  # [pairs, gates, outputs]
        return Reading(logits[:, 0] if logits.shape[1] == 1 else logits.diagonal(dim1=1, dim2=2), paths)


def _sampled(log_odds: Tensor, temperature: float) -> Tensor:
    """Open or shut, with the gradient of Eq. 5. The difference of two Gumbel variables is a logistic one."""
    soft = ((log_odds + torch.rand(log_odds.shape, device=log_odds.device).logit(1e-6)) / temperature).sigmoid()
    return soft + (soft.round() - soft).detach()
