"""A screen's first stage on a CPU: a far smaller network, fitted on the spot to a head's scores of likely pairs.

It reads a pair only through dot products of its two ends, so a whole block of pairs is a few matrix products.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ppiscale.models.cazi.head import PATH_RESOLUTION
from ppiscale.models.cazi.scorer import Scorer
from ppiscale.models.cazi.surroundings import ROLES, End
from ppiscale.models.protocol import BlockScorer
from ppiscale.models.weights import seeded

HIDDEN, DOTS, RANK, READER = 32, 4, 24, 96
BLOCK = 128, 256  # sources and targets whose hidden units stay in the cache
# Each round's new sources and steps. A source comes with its best targets so far in a pool or, at first, with any.
ROUNDS = ((400, 200), (800, 400), (800, 900))
POOL, PARTNERS = 4096, 64
SOURCES_IN_BATCH, LEARNING_RATE = 16, 1e-2


@torch.no_grad()
def sketched(scorer: Scorer, output: int) -> BlockScorer:
    connected = scorer.around.connected
    scorer.describe(torch.arange(len(connected)))
    with seeded(0):
        teacher = _Sketch(scorer, taught=True).fitted(output)
        if connected.all():
            return teacher.block
        student = _Sketch(scorer, taught=False).fitted(output)

    def block(sources: Tensor, targets: Tensor) -> Tensor:
        log_odds, rows, columns = student.block(sources, targets), connected[sources], connected[targets]
        if rows.any() and columns.any():
            log_odds[rows.nonzero(), columns.nonzero().T] = teacher.block(sources[rows], targets[columns])
        return log_odds

    return block


class _Examples(NamedTuple):
    sources: Tensor  # int64 [examples, 1]
    targets: Tensor  # int64 [examples, partners]
    fixed: Tensor  # [examples, terms, 1, partners]
    truth: Tensor  # [examples, 1, partners]: the head's log-odds
    valid: Tensor  # bool, likewise: the pair is one that goes to this head


class _Sketch(nn.Module):
    """Of the teacher's head if `taught`, and otherwise of the student's. Ends may have a leading batch axis."""

    def __init__(self, scorer: Scorer, taught: bool) -> None:
        super().__init__()
        self._scorer, self._taught, connected = scorer, taught, scorer.around.connected
        self._members = torch.arange(len(connected))[connected | (not taught)]
        everyone = scorer.end(taught, torch.arange(len(connected)), 0)
        inputs = torch.cat([everyone.vector, everyone.profile], dim=1)
        spread, centre = torch.std_mean(inputs[self._members], dim=0, correction=0)
        self._inputs = (inputs - centre) / (spread + 0.1 * spread.mean() + 1e-6)

        anyone = self._end(self._members[:1], 0)
        width, terms = scorer.shape.roles * (HIDDEN + DOTS * RANK), DOTS + len(self._fixed(anyone, anyone))
        self.reader = nn.Sequential(nn.Linear(inputs.shape[1], READER), nn.SiLU(), nn.Linear(READER, width))
        self.weights = nn.Parameter(torch.randn(DOTS, 1, RANK) / RANK**0.5)
        self.hidden, self.direct = nn.Linear(terms, HIDDEN, bias=False), nn.Linear(terms, 1, bias=False)
        self.out = nn.Linear(HIDDEN, 1)

    def forward(self, source: Tensor, target: Tensor, fixed: Tensor) -> Tensor:
        """[..., sources, targets], from what the `reader` makes of each end, and their `_fixed` terms."""
        (own, left), (other, right) = (
            end.unflatten(-1, (self._scorer.shape.roles, -1))[..., role, :].split([HIDDEN, DOTS * RANK], dim=-1)
            for role, end in zip(ROLES, (source, target), strict=True)
        )
        left, right = (each.unflatten(-1, (DOTS, RANK)).transpose(-2, -3) for each in (left, right))
        terms = torch.cat([((left * self.weights) @ right.mT).movedim(-3, 0), fixed])  # [terms, ..., sources, targets]
        hidden = (self.hidden.weight @ terms.flatten(1)).view(HIDDEN, *terms.shape[1:])
        hidden.add_(own.movedim(-1, 0)[..., None]).add_(other.movedim(-1, 0).contiguous()[..., None, :]).relu_()
        log_odds = torch.addmm(self.out.bias, self.out.weight, hidden.flatten(1))
        return log_odds.addmm_(self.direct.weight, terms.flatten(1)).view(terms.shape[1:])

    def block(self, sources: Tensor, targets: Tensor) -> Tensor:
        log_odds = torch.empty(len(sources), len(targets))
        rows, columns = (
            [(self._read[some], self._end(some, role)) for some in entities.split(size)]
            for role, entities, size in zip(ROLES, (sources, targets), BLOCK, strict=True)
        )
        for (source, first), strip in zip(rows, log_odds.split(BLOCK[0]), strict=True):
            for (target, second), cells in zip(columns, strip.split(BLOCK[1], dim=1), strict=True):
                cells.copy_(self(source, target, self._fixed(first, second)))
        return log_odds

    def fitted(self, output: int) -> Self:
        drawn = list[_Examples]()
        for count, steps in ROUNDS:
            sources, by_chance = self._members[torch.randint(len(self._members), (count,))], not drawn
            drawn += [self._examples(some, output, by_chance) for some in sources.split(BLOCK[0])]
            self._learn(_Examples(*map(torch.cat, zip(*drawn, strict=True))), steps)
            self._read = self.reader(self._inputs)
        return self

    @torch.enable_grad()
    def _learn(self, examples: _Examples, steps: int) -> None:
        optimizer = torch.optim.Adam(self.parameters(), fused=True)
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(1, step / 20, 2 * (1 - step / steps))
            at = torch.randint(len(examples.sources), (SOURCES_IN_BATCH,))
            sources, targets, fixed, truth, valid = (each[at] for each in examples)
            guess = self(self.reader(self._inputs[sources]), self.reader(self._inputs[targets]), fixed.movedim(1, 0))
            optimizer.zero_grad()
            (F.smooth_l1_loss(guess, truth, reduction="none", beta=0.3) * valid).mean().backward()
            optimizer.step()

    def _examples(self, sources: Tensor, output: int, by_chance: bool) -> _Examples:
        connected, pool = self._scorer.around.connected, self._members[torch.randperm(len(self._members))[:POOL]]
        keys = torch.rand(len(sources), len(pool)) if by_chance else self.block(sources, pool)
        others = ((connected[sources, None] & connected[pool]) != self._taught) | (sources[:, None] == pool)
        keys, at = keys.masked_fill_(others, -torch.inf).topk(min(2 * PARTNERS, len(pool)))
        sources, targets, valid = sources[:, None], pool[at[:, ::2]], keys[:, None, ::2].isfinite()
        pairs = torch.stack(torch.broadcast_tensors(sources, targets), dim=-1).flatten(0, 1)
        truth = self._scorer.exact(pairs)[:, output].view(valid.shape)
        fixed = self._fixed(self._end(sources, ROLES[0]), self._end(targets, ROLES[1]))
        return _Examples(sources, targets, fixed.movedim(0, 1), truth, valid)

    def _end(self, entities: Tensor, role: int) -> End:
        return End(
            *(part.unflatten(0, entities.shape) for part in self._scorer.end(self._taught, entities.flatten(), role))
        )

    def _fixed(self, source: End, target: End) -> Tensor:
        """[terms, ..., sources, targets]: the affinities and paths that the head reads."""
        scale = 4 / source.code.shape[-1]
        code = source.code * scale
        terms = [code @ target.code.mT]
        if source.partners.shape[-1]:
            one, other = code @ target.partners.mT, (source.partners * scale) @ target.code.mT
            terms += [one + other, (one - other).abs(), *[one - other] * self._scorer.shape.directed]
        if source.position.shape[-1]:
            weights = PATH_RESOLUTION * self._scorer.around.path_weights.T
            terms += [_half_asinh((source.position * each) @ target.position.mT) for each in weights]
        return torch.stack(terms)


def _half_asinh(values: Tensor) -> Tensor:
    """From vectorised kernels, which torch's asinh is not."""
    return values.square().add_(1).sqrt_().add_(values.abs()).log_().copysign_(values).mul_(0.5)
