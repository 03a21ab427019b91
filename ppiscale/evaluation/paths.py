"""Does the L3 rule hold in this network, and does the gate follow it? The analysis of L3-PPI's Figures 2 and 5B."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ppiscale.data.graph import Graph
from ppiscale.data.negatives import FreePairs, uniform_negatives
from ppiscale.data.network import Network, Rows
from ppiscale.models.protocol import Explanation, TrainingView

LENGTHS = range(2, 8)
SAMPLE, MOST_HELD_OUT, SOURCES_AT_ONCE = 500, 2000, 64
LEAST_IN_BIN = 5


def path_analysis(
    network: Network, view: TrainingView, held_out: Rows, explain: Callable[[np.ndarray], Explanation]
) -> dict[str, Any]:
    """For `metrics.json`. It describes the finished model and the data, and nothing is fitted to it."""
    rng = np.random.default_rng([view.seed, 3])
    held_out = held_out[rng.permutation(len(held_out))[:MOST_HELD_OUT]]
    return {"rule": _rule(network, view, rng), "gate": _gate(network, held_out, explain)}


def walks(graph: Graph, pairs: np.ndarray) -> np.ndarray:
    """float [pairs, LENGTHS]. Between two entities that are not partners, those of 2 and 3 steps are all paths."""
    matrix, counts = graph.matrix(np.ones(len(graph.indices))), []
    for batch in np.array_split(pairs, -(-len(pairs) // SOURCES_AT_ONCE)):
        reached, columns = matrix[batch[:, 0]].toarray().T, []
        for _ in LENGTHS:
            reached = matrix @ reached
            columns.append(reached[batch[:, 1], np.arange(len(batch))])
        counts.append(np.stack(columns, axis=1))
    return np.concatenate(counts)


def _rule(network: Network, view: TrainingView, rng: np.random.Generator) -> dict[str, Any]:
    """Some training edges, taken out of the graph, against as many pairs that do not interact."""
    from sklearn.metrics import mutual_info_score

    edges = rng.permutation(view.train.edges.pairs)
    taken, rest = np.split(edges, [min(SAMPLE, max(len(edges) // 10, 1))])
    others = rng.permutation(view.train.pairs[~view.train.interacts])[: len(taken)]
    if not len(others):
        groups = network.kinds.astype(np.int64) * 2 + view.connected
        others = uniform_negatives(taken, groups, FreePairs(network.listed, view.directed), rng)
    counts = walks(Graph.of(rest, view.entities), np.concatenate([taken, others]))
    interacts = np.arange(len(counts)) < len(taken)
    deciles = [np.searchsorted(np.quantile(each, np.arange(1, 10) / 10), each) for each in counts.T]
    return {
        "pairs": len(counts),
        "lengths": list(LENGTHS),
        "correlation": [_correlation(np.log1p(each), interacts) for each in counts.T],
        "information_bits": [float(mutual_info_score(interacts, each) / np.log(2)) for each in deciles],
        "interacting": _by_count(counts[:, LENGTHS.index(3)], interacts),
    }


def _gate(network: Network, held_out: Rows, explain: Callable[[np.ndarray], Explanation]) -> dict[str, Any]:
    from ppiscale.features.fans import strongest_fans

    opened = explain(held_out.pairs).opened
    count, classes = opened.sum(axis=3).mean(axis=(1, 2)), {"interacting": True, "not interacting": False}
    real = strongest_fans(Graph.of(network.rows.edges.pairs, len(network.entities)), held_out.pairs, 1, 1).total
    return {
        "k": opened.shape[3],
        "correlation": _correlation(np.log1p(real), count),
        "open": {
            name: _by_count(real[chosen], count[chosen])
            for name, answer in classes.items()
            if (chosen := held_out.interacts == answer).any()
        },
    }


def _correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    return float(np.corrcoef(first, second)[0, 1]) if first.std() > 0 and second.std() > 0 else None


def _by_count(paths: np.ndarray, values: np.ndarray) -> list[dict[str, float]]:
    """The mean of `values` for pairs with 0, 1, 2 to 3, 4 to 7, ... paths."""
    bins = np.ceil(np.log2(paths + 1)).astype(int)
    return [
        {"least_paths": 2 ** int(each) // 2, "pairs": int(rows), "mean": float(values[bins == each].mean())}
        for each, rows in zip(*np.unique(bins, return_counts=True), strict=True)
    ]


def draw_paths(figure: Figure, analysis: dict[str, Any]) -> None:
    rule, gate = analysis["rule"], analysis["gate"]
    share, lengths, opened = figure.subplots(1, 3)
    lines = [(share, None, rule["interacting"]), *((opened, name, bins) for name, bins in gate["open"].items())]
    for axes, name, bins in lines:
        shown = [each for each in bins if each["pairs"] >= LEAST_IN_BIN]
        axes.plot([each["least_paths"] for each in shown], [each["mean"] for each in shown], "o-", label=name)
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
        axes.xaxis.set_major_formatter("{x:,.0f}")
    share.set(title="Paths and interaction", xlabel="Real length-3 paths", ylabel="Share that interact", ylim=(0, 1.04))
    at = np.array(rule["lengths"])
    lengths.bar(at - 0.2, [each or 0 for each in rule["correlation"]], 0.4, label="correlation")
    lengths.bar(at + 0.2, rule["information_bits"], 0.4, label="information (bits)")
    lengths.set(title="Which length tells most?", xlabel="Length", xticks=at, ylim=(None, 1.25), yticks=[0, 0.5, 1])
    lengths.legend(loc="upper right")
    opened.set(title="The gate", xlabel="Real length-3 paths", ylabel="Open prompt paths")
    opened.set_ylim(-0.04 * gate["k"], 1.04 * gate["k"])
    opened.legend()
