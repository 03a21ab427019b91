import json
from dataclasses import asdict
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import save_file

from ppiscale.errors import InputError
from ppiscale.models.objective import Objective, Schedule
from ppiscale.settings.engine import EngineSettings
from ppiscale.training.adamw import AdamW
from ppiscale.training.checkpoint import Checkpoint, Progress, write_part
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


def test_slow_checkpoints_are_rarer(tmp_path, monkeypatch):
    walk, saved = Walk(), []
    clock = SimpleNamespace(monotonic=lambda: len(walk.taken) + 6 * len(saved))  # a step takes 1 s, and a save 6
    monkeypatch.setattr("ppiscale.training.loop.time", clock)
    monkeypatch.setattr("ppiscale.training.loop._save", lambda *_: saved.append(len(walk.taken)))
    Loop(EngineSettings(), 0, tmp_path, stops={"walk": 200})("walk", walk)
    assert saved == [30, 90, 150, 200]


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
    save_file({}, tmp_path / "later.safetensors", {"format": "ppiscale checkpoint 3"})
    for stage in ("damaged", "later"):
        with pytest.raises(InputError, match=f"is (of a )?{stage}"):
            Loop(EVERY_TIME, 0, tmp_path)(stage, Walk())


def interrupted(folder):
    with pytest.raises(KeyboardInterrupt):
        Loop(EVERY_TIME, 0, folder)("walk", Walk(dies_at=17))
    return folder / "walk.safetensors"


def assert_resumes_at(step, folder):
    whole, resumed = Walk(), Walk()
    Loop(EVERY_TIME, 0)("walk", whole)
    Loop(EVERY_TIME, 0, folder)("walk", resumed)
    assert (resumed.weight.item(), min(resumed.taken)) == (whole.weight.item(), step)


def test_a_checkpoint_of_format_1_resumes(tmp_path):
    saved = Checkpoint.load(interrupted(tmp_path / "new"))
    groups = "best", "current/weight", "current/exp_avg", "current/exp_avg_sq"
    tensors = {f"{group}/{name}": each for group in groups for name, each in saved.read(group, {"weight": range(1)})}
    progress = {name: value for name, value in asdict(saved.progress).items() if name not in ("planned", "waited")}
    save_file(
        tensors, tmp_path / "walk.safetensors", {"format": "ppiscale checkpoint 1", "progress": json.dumps(progress)}
    )
    assert_resumes_at(15, tmp_path)


@pytest.mark.parametrize("damaged", ["walk.safetensors", "walk.parts/step-15-worker-0.safetensors"])
def test_no_changed_byte_of_a_checkpoint_is_used(tmp_path, damaged):
    path = interrupted(tmp_path)
    sound, content = Checkpoint.load(path), (tmp_path / damaged).read_bytes()
    for at in range(len(content)):
        (tmp_path / damaged).write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        with pytest.raises(InputError, match=damaged):
            Checkpoint.load(path).verify()
    with pytest.raises(InputError, match=damaged):
        Loop(EVERY_TIME, 0, tmp_path)("walk", Walk())
    (tmp_path / damaged).write_bytes(content)
    assert Checkpoint.load(path) == sound


def test_a_kill_between_the_parts_and_their_index_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    interrupted(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "commit", lambda self: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            Loop(EVERY_TIME, 0, tmp_path)("walk", Walk())
    assert len(list((tmp_path / "walk.parts").iterdir())) == 2
    assert_resumes_at(15, tmp_path)
    assert len(list((tmp_path / "walk.parts").iterdir())) == 1


def test_any_span_is_read_from_any_cut(tmp_path):
    values, path = torch.arange(10.0), tmp_path / "stage.safetensors"
    cut = [range(3), range(0), range(3, 4), range(4, 10), range(10, 10)]
    parts = [
        write_part(path, 1, rank, {"best": {"w": values[span.start : span.stop]}}, {"w": span})
        for rank, span in enumerate(cut)
    ]
    saved = Checkpoint(path, Progress(), dict(parts))
    for start in range(11):
        for stop in range(start, 11):
            assert dict(saved.read("best", {"w": range(start, stop)}))["w"].tolist() == list(range(start, stop))


def test_the_optimizer_takes_pytorchs_steps_also_for_a_weight_that_some_losses_miss():
    def trained(optimizer_class):
        weights = [torch.nn.Parameter(torch.linspace(-1, 2, size)) for size in (5, 40)]
        optimizer = optimizer_class(weights, weight_decay=0.1, fused=True)
        for step in range(9):
            optimizer.param_groups[0]["lr"] = 0.1 / (1 + step)
            sum(each.sin().sum() for each in weights[: 1 + step % 2]).backward()
            optimizer.step()
            optimizer.zero_grad()
        return torch.cat(weights)

    assert trained(AdamW).equal(trained(torch.optim.AdamW))
