import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import stats

from ppiscale.evaluation.statistics import contrasts, paired, spread
from tests.graphs import seeds


@given(seeds)
def test_the_interval_is_students(seed):
    values = np.random.default_rng(seed).random(2 + seed % 9)
    found = spread(values)
    assert (found["low"], found["high"]) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert found["sd"] == pytest.approx(stats.tstd(values))


@given(seeds)
def test_the_p_is_wilcoxons(seed):
    rng = np.random.default_rng(seed)
    tied, distinct = np.append(rng.integers(-2, 4, 1 + seed % 5), [1, 1]) / 10, rng.normal(0.3, 1, 2 + seed % 40)
    for differences in (tied, distinct):
        assert paired(differences)["p"] == pytest.approx(stats.wilcoxon(differences).pvalue)


def test_one_seed_gives_a_mean_and_nothing_else():
    assert paired(np.array([0.25])) == dict.fromkeys(["sd", "low", "high", "effect", "p"]) | {"mean": 0.25}


def test_no_difference_is_not_significant():
    assert paired(np.zeros(10))["p"] == 1


def test_contrasts_pair_by_seed_whatever_the_row_order():
    seed = np.arange(10)
    random = pd.DataFrame({"seed": seed, "model": "hgb", "contract": "random", "auprc": seed / 10})
    degree = random.assign(contract="degree", auprc=random["auprc"] - 0.01 - seed / 1000)
    (found,) = contrasts(pd.concat([random, degree[::-1]]), "model", "contract", "random")
    assert found["mean"] == pytest.approx(-0.0145)
    assert found["effect"] == pytest.approx(-0.0145 / np.std(seed / 1000, ddof=1))
    assert found["p"] == pytest.approx(2 / 2**10)  # ten signs alike
