"""What trials share is computed once, and is what each would have computed."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch

from ppiscale.models.catalog import model_class
from ppiscale.settings.base import flatten
from ppiscale.sharing import shareable, sharing
from ppiscale.training.engine import Engine
from ppiscale.training.fitting import Fit
from ppiscale.training.stages import OTHERS, READ_LATER, claim, stage_folders
from tests.runs import problem_of, quick_settings

GIVEN = {"cazi": {}, "l3": {"l3.backbone": "mlp", "backbone.width": 16, "backbone.batch": 16, "l3.batch": 32}}


def another(name, settings):
    """A valid value that the setting does not have."""
    value, kind = dict(flatten(settings.model_dump()))[name], dict(settings.describe())[name].annotation
    if isinstance(value, str):
        return next(each for each in get_args(kind) if each != value)
    if kind is float:
        return value * 0.9 + 0.01
    return not value if kind is bool else (value or 1) + 1


def test_a_function_runs_once_for_each_argument_however_many_ask_at_once(tmp_path):
    calls = []

    @shareable
    def slow(values, power):
        calls.append(power)
        time.sleep(0.05)
        return values**power

    def ask(power):
        with sharing(tmp_path):
            return slow(np.arange(3), power=power).tolist()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(ask, [2, 2, 3, 2])) == [[0, 1, 4], [0, 1, 4], [0, 1, 8], [0, 1, 4]]
    assert sorted(calls) == [2, 3]
    with sharing(tmp_path):
        assert slow(np.arange(1, 4), power=2).tolist() == [1, 4, 9]
    slow(np.arange(3), power=2)
    assert len(calls) == 4, "other arrays are another call, and outside a sweep nothing is kept"


def test_a_stage_has_one_trainer_until_one_comes_through(tmp_path):
    events = []

    def train(fails):
        with claim(tmp_path / "new", "stage"):
            events.append("enters")
            time.sleep(0.05)
            events.append("leaves")
            if fails:
                raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        train(fails=True)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(train, [False, False]))
    assert events == ["enters", "leaves"] * 3


def test_a_stage_is_keyed_by_the_data_and_all_other_settings(tmp_path):
    def teacher(data="data", **changes):
        return stage_folders(tmp_path, quick_settings(**changes), data)["teacher"]

    assert teacher(**{"cazi.blur": 0.1}) == teacher()
    others = [teacher("other"), teacher(seed=1), teacher(**{"cazi.experts": 2}), teacher(**{"holdout.val": 0.1})]
    assert len({teacher(), *others}) == 5


class ReachedError(Exception):
    pass


@pytest.mark.parametrize(
    ("model", "stage"), [(model, stage) for model in READ_LATER for stage, later in READ_LATER[model].items() if later]
)
def test_a_stage_reads_none_of_the_settings_said_to_be_read_later(inputs, model, stage):
    view = problem_of(inputs / "edges.tsv", inputs / "features.parquet").view()

    def beginning(changes):
        """The schedule, and the weights and validation loss after two steps."""
        settings = quick_settings(model=model, **GIVEN[model] | changes)

        def trainer(name, objective):
            engine = Engine(objective, settings.engine)
            with torch.random.fork_rng([]):
                for step in range(2):
                    engine.seed(step)
                    engine.step(step, 0.01)
            if name == ("backbone" if stage == OTHERS else stage):
                weights = [each.tolist() for each in objective.parameters() if each.requires_grad]
                raise ReachedError(objective.schedule, weights, engine.validation_loss())
            objective.eval()

        with pytest.raises(ReachedError) as reached:
            model_class(model)(settings).fit(view, trainer)
        return reached.value.args

    usual = quick_settings(**GIVEN[model])
    assert beginning({name: another(name, usual) for name in READ_LATER[model][stage]}) == beginning({})


def test_l3_on_shared_stages_is_the_model_that_it_is_alone(inputs, tmp_path):
    view, trained = problem_of(inputs / "edges.tsv", inputs / "features.parquet").view(), Counter()
    steps = dict.fromkeys(("backbone.steps", "l3.surrogate_steps", "l3.prompt_steps", "l3.gate_steps"), 2)
    for k, gamma in ((2, 2), (3, 2), (3, 3)):
        settings = quick_settings(model="l3", **GIVEN["l3"] | steps | {"l3.k": k, "l3.gamma": gamma})
        stages = stage_folders(tmp_path, settings, "data")
        fit = Fit(settings, view, tmp_path / "own", stages=stages, watch=lambda stage, _: trained.update([stage]))
        shared, _ = replace(fit, computed=tmp_path / "computed").run()
    assert trained == {"backbone": 1, "surrogate": 1, "prompts": 2, "gate": 3}
    np.testing.assert_equal(shared, Fit(settings, view, tmp_path / "alone").run()[0])
