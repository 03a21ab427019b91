"""The search's decisions, on made-up scores."""

import math
import time
from datetime import UTC, datetime

import numpy as np
import pytest
import yaml

from ppiscale.errors import InputError
from ppiscale.evaluation.sweep_report import sweep_report
from ppiscale.search.course import HOPELESS, Course
from ppiscale.search.ledger import Ledger, Outcome, Trial
from ppiscale.search.space import Space
from ppiscale.search.study import importances
from ppiscale.search.trial import Common, run_trial
from ppiscale.settings.sweep import SweepSettings
from ppiscale.training.fitting import Fit
from ppiscale.workflows.sweep import _row
from tests.runs import QUICK, problem_of

RATES = "cazi.student_rate: {low: 1e-5, high: 1e-1, log: true}\ncazi.experts: {min: 1, max: 9}"


def course_of(folder, space, given=None, view=None, layers=(), **settings):
    settings = SweepSettings(**settings)
    common = Common({"view": view}, layers, "auprc", settings.seeds, folder / "stages", folder / "computed", {})
    space = Space.of(yaml.safe_load(space), given or {})
    return Course(space, settings, common, Ledger(folder / "trials"), lambda point: "view")


def peak(settings):
    return Outcome(state="complete", scores=[-abs(math.log10(settings.cazi.student_rate) + 4)])


def carry_out(course, judge=peak, most=math.inf):
    while len(course.ledger.trials) < most and (started := course.start()):
        course.end(started[0], judge(started[1].settings))
    return [trial.point for trial in course.ledger.trials.values()]


def test_the_search_closes_in_and_tells_what_matters(tmp_path):
    course = course_of(tmp_path, RATES, trials=30)
    points = carry_out(course)
    assert points[0] == {"cazi.student_rate": 3e-3, "cazi.experts": 4}
    scores = [trial.outcome.score for trial in course.ledger.trials.values()]
    assert np.median(scores[-10:]) > -0.5  # by chance: -1.0
    assert importances(course.space, course.ledger.trials.values())["cazi.student_rate"] > 0.9


def test_a_resumed_search_tries_what_an_unbroken_one_does(tmp_path):
    first = course_of(tmp_path / "broken", RATES, trials=12)
    carry_out(first, most=9)
    first.start()
    resumed = carry_out(course_of(tmp_path / "broken", RATES, trials=12))
    assert resumed == carry_out(course_of(tmp_path / "whole", RATES, trials=12))
    assert resumed != carry_out(course_of(tmp_path / "other", RATES, trials=12, search_seed=1))


def test_no_point_is_tried_twice_even_while_it_runs(tmp_path):
    space = "cazi.student_rate: [1e-3, 0.001, 1e-4]\ncazi.blur: {low: 0.1, high: 0.7, step: 0.1}"
    course = course_of(tmp_path, space, trials=99)
    carry_out(course, most=9)
    while course.start():
        pass
    points = sorted(tuple(trial.point.values()) for trial in course.ledger.trials.values())
    assert points == [(rate, blur / 10) for rate in (1e-4, 1e-3) for blur in range(1, 8)]


def test_a_preset_may_vary(tmp_path):
    space = Space.of({"cazi.preset": ["cpu", "gpu"]}, {"cazi.depth": 1})
    cazi = space.settings({"cazi.preset": "gpu"}).cazi
    assert (cazi.width, cazi.depth) == (128, 1)


def test_the_time_budget_counts_over_attempts(tmp_path, monkeypatch):
    clock = [0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])

    def slow(settings):
        clock[0] += 25
        return peak(settings)

    carry_out(course_of(tmp_path, RATES, minutes=2), slow, most=2)
    clock[0] += 9999
    assert len(carry_out(course_of(tmp_path, RATES, minutes=2), slow)) == 5


def test_a_search_in_which_nothing_works_gives_up(tmp_path):
    course = course_of(tmp_path, RATES, minutes=60)
    assert len(carry_out(course, lambda settings: Outcome(state="failed", reason="no"))) == HOPELESS


def test_values_that_do_not_go_together_are_a_failed_trial(tmp_path):
    course = course_of(tmp_path, "engine.zero: [3]\ncazi.experts: [1]", {"engine.offload": "all", "engine.zero": 3})
    course.space.lists["engine.zero"] = [2]
    assert course.start() is None
    assert "needs engine.zero=3" in course.ledger.trials[0].outcome.reason


def test_a_damaged_record_is_named(tmp_path):
    carry_out(course_of(tmp_path, RATES, trials=2))
    (tmp_path / "trials" / "0000.json").write_text("{")
    with pytest.raises(InputError, match=r"0000\.json is damaged"):
        Ledger(tmp_path / "trials")


@pytest.mark.parametrize(
    ("stop_early", "loss", "score", "reason"),
    [
        (True, 0.5, 0.1, "at 50% of the backbone"),
        (True, 0.9, 0.9, "after 1 of 2 seeds"),
        (True, 0.685, 0.1, None),  # behind, but within the margin
        (False, 0.5, 0.9, None),
    ],
)
def test_a_trial_behind_the_median_is_stopped(inputs, tmp_path, stop_early, loss, score, reason):
    """The trial learns nothing, so its loss stays near log 2 and its score near a half."""
    problem = problem_of(inputs / "edges.tsv", inputs / "features.parquet", task="link")
    given = QUICK | {"model": "mlp", "backbone.steps": 100, "backbone.width": 16, "backbone.batch": 8}
    space = "backbone.learning_rate: [1e-9, 1]"
    course = course_of(tmp_path, space, given, problem.view(), seeds=2, stop_early=stop_early)
    for number in range(4):
        peer = Outcome(state="complete", scores=[score] * 2, curves={"backbone": [loss + number / 1e4] * 21})
        point = {"backbone.learning_rate": 1}
        course.ledger.record(Trial(number=number, point=point, started=datetime.now(UTC), elapsed=0, outcome=peer))
    outcome = run_trial(course.common, course._order(course._new()), Fit.run)
    assert outcome.state == ("stopped" if reason else "complete")
    assert not reason or reason in outcome.reason


def test_the_report_shows_users_text_as_text(tmp_path):
    course = course_of(tmp_path, RATES + "\nembed.encoder: [<i>$a$, b]", trials=9)
    failed = Outcome(state="failed", reason="Traceback\n<script>")
    carry_out(course, lambda settings: failed if len(course.ledger.trials) == 3 else peak(settings))
    trials, best = list(course.ledger.trials.values()), course.best
    summary = {"metric": "auprc", "lower_is_better": False, "trial": best.number, "best": best.point, "seconds": 1}
    summary |= {"score": best.outcome.score, "test_score": None, "usual_trial": 0, "states": {"complete": 8}}
    manifest = {"settings": {"sweep": {"space": course.space.describe(), "seeds": 1}}, "seed": 0}
    manifest |= {"inputs": [{"role": "edges", "name": "<u>", "sha256": None}], "versions": {"ppiscale": "0"}}
    metrics = {"val": {"pairs": 9}, "baselines": {}, "task": "link", "split": "own"}
    summary["importance"] = importances(course.space, trials)
    page = sweep_report(summary, list(map(_row, trials)), metrics, manifest)
    assert page.count("<img") == 4
    assert all(f"&lt;{tag}&gt;" in page and f"<{tag}>" not in page for tag in ("i", "u", "script"))
