import json

import numpy as np
import pytest

from ppiscale.evaluation import ranking
from ppiscale.evaluation.ranking import Ranking
from tests.runs import problem_of, small


@pytest.mark.parametrize("directed", [False, True])
def test_figures_match_a_loop_over_all_candidates(directed, monkeypatch):
    monkeypatch.setattr(ranking, "MOST_QUERIES", 999)
    monkeypatch.setattr(ranking, "PAIRS_AT_ONCE", 1000)
    problem = problem_of(*small(), directed=directed)
    view, split = problem.view(), problem.split
    scores = np.random.default_rng(0).random((view.entities,) * 2)
    scores[tuple(split.test.edges.pairs[::2].T)] += 0.5

    def partners(rows, query):
        pairs = rows.edges.pairs
        return set(pairs[pairs[:, 0] == query, 1]) | set(() if directed else pairs[pairs[:, 1] == query, 0])

    found = []
    for query in range(view.entities):
        if sought := partners(split.test, query):
            candidates = set(range(view.entities)) - partners(split.train + split.val, query) - {query}
            hits = len(sought & set(sorted(candidates, key=lambda other: -scores[query, other])[:10]))
            found.append((hits / 10, hits / len(sought)))
    figures = Ranking.of(view, split.test, problem.network.kinds).figures(lambda pairs: scores[tuple(pairs.T)])
    assert figures["queries"] == len(found)
    assert [figures["at"]["10"][name] for name in ("precision", "recall")] == pytest.approx(np.mean(found, axis=0))


def test_cost_is_bounded_and_equal_scores_are_a_guess(monkeypatch):
    problem = problem_of(*small())
    arguments = problem.view(), problem.split.test, problem.network.kinds
    figures = Ranking.of(*arguments).figures(lambda pairs: np.zeros(len(pairs)))
    assert figures["at"]["100"]["precision"] == pytest.approx(figures["share"], rel=0.15)
    monkeypatch.setattr(ranking, "MOST_PAIRS", 2000)
    assert 1500 < len(Ranking.of(*arguments).pairs) <= 2000
    monkeypatch.setattr(ranking, "MOST_PAIRS", 1000)
    assert Ranking.of(*arguments) is None


def test_train_reports_them_for_the_model_and_its_baselines(trained):
    metrics = json.loads((trained / "metrics.json").read_text())
    own, degree = metrics["test"]["screen"], metrics["baselines"]["degree"]["test"]["screen"]
    assert own["at"]["10"]["precision"] > 2 * own["share"]
    assert (own["queries"], own["share"]) == (degree["queries"], degree["share"])
    assert f"<td>{own['at']['10']['recall']:.3f} " in (trained / "report.html").read_text()
