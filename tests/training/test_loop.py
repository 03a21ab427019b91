import pytest
import torch
from safetensors.torch import save_file

from ppiscale.errors import InputError
from ppiscale.models.objective import Objective, Schedule
from ppiscale.settings.engine import EngineSettings
from ppiscale.training.loop import Loop

EVERY_TIME = EngineSettings(checkpoint_seconds=0)


class Walk(Objective):
    """Training pulls the weight to 3, noisily; validation is best at 1."""

    def __init__(self, dies_at=None, rate=0.05, patience=3):
        super().__init__()
        self.weight, self.dies_at, self.taken = torch.nn.Parameter(torch.zeros(1)), dies_at, []
        self.schedule = Schedule(200, rate, 0, validate_every=5, patience=patience)

    def loss(self, step, share):
        if step == self.dies_at:
            raise KeyboardInterrupt
        self.taken.append(step)
        return ((self.weight - 3 + torch.randn(1)) ** 2).sum()

    def validation_loss(self):
        return ((self.weight - 1) ** 2).sum()


def test_training_stops_early_and_keeps_the_best_weights():
    loop, walk = Loop(EVERY_TIME, 0), Walk()
    loop("walk", walk)
    progress = loop.history["walk"]
    assert progress.step == progress.best_step + 15 < 200
    assert walk.validation_loss().item() == min(progress.validation) < 0.05


def test_a_resumed_stage_repeats_the_uninterrupted_one(tmp_path):
    whole, resumed, finished = Walk(), Walk(), Walk()
    Loop(EVERY_TIME, 0)("walk", whole)
    with pytest.raises(KeyboardInterrupt):
        Loop(EVERY_TIME, 0, tmp_path)("walk", Walk(dies_at=17))
    Loop(EVERY_TIME, 0, tmp_path)("walk", resumed)
    Loop(EVERY_TIME, 0, tmp_path)("walk", finished)
    assert whole.weight.item() == resumed.weight.item() == finished.weight.item()
    assert 14 not in resumed.taken
    assert not finished.taken


def test_a_refit_takes_the_given_steps_and_never_validates():
    loop, walk = Loop(EVERY_TIME, 0, stops={"walk": 73}), Walk()
    loop("walk", walk)
    assert walk.taken == list(range(73))
    assert not loop.history["walk"].validation


def test_the_callers_random_numbers_are_left_alone():
    before = torch.get_rng_state()
    Loop(EVERY_TIME, 0)("walk", Walk())
    assert torch.equal(torch.get_rng_state(), before)


def test_divergence_is_an_error():
    with pytest.raises(InputError, match="diverged"):
        Loop(EVERY_TIME, 0)("walk", Walk(rate=1e38))


def test_a_damaged_or_later_checkpoint_is_named(tmp_path):
    (tmp_path / "damaged.safetensors").write_bytes(b"junk")
    save_file({}, tmp_path / "later.safetensors", {"format": "ppiscale checkpoint 2"})
    for stage in ("damaged", "later"):
        with pytest.raises(InputError, match=f"is (of a )?{stage}"):
            Loop(EVERY_TIME, 0, tmp_path)(stage, Walk())
