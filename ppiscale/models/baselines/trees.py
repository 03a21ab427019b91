"""Boosted trees and a random forest on the paper's six features. Libraries grow them; arrays hold them."""

import json
from collections.abc import Iterable
from typing import Any

import numba
import numpy as np
import pyarrow as pa

from ppiscale.models.baselines.topology import PerOutput, prior
from ppiscale.models.protocol import State

STEP_BITS = 3  # boosting tells eight values apart in each doubling of a feature
ROWS_ABREAST = 16
ONE_CORE_ROWS = 200_000  # up to which boosting gains little from more cores
FOREST_ROWS = 100_000  # for each tree


class BoostedTrees(PerOutput):
    """Histogram gradient boosting. More rows bear longer steps, so a large network needs fewer trees."""

    stopping_rows = 20_000

    def _learn(self, train: tuple[np.ndarray, np.ndarray], val: tuple[np.ndarray, np.ndarray], seed: int) -> State:
        import xgboost

        rows, start = len(train[0]), prior(train[1])
        rate = float(np.clip(np.sqrt(rows / 5e6), 0.1, 0.4))
        cells, shares, counts = binned(*train)
        threads = 1 if rows <= ONE_CORE_ROWS else -1
        data = xgboost.DMatrix(cells, shares, weight=counts, nthread=threads)
        parameters = {"eta": rate, "min_child_weight": 5, "nthread": threads}
        return boost(data, binned(*val), parameters, self._effort(12 / rate), start) | {"start": start}

    def _log_odds(self, learned: State, features: np.ndarray) -> np.ndarray:
        cells, cell = _cells(features)
        return (leaf_sum(learned, cells) + learned["start"])[cell]


class RandomForest(PerOutput):
    def _learn(self, train: tuple[np.ndarray, np.ndarray], val: tuple[np.ndarray, np.ndarray], seed: int) -> State:
        from sklearn.ensemble import RandomForestClassifier

        rows = min(len(train[0]), FOREST_ROWS)
        forest = RandomForestClassifier(
            self._effort(100),
            min_samples_leaf=max(2, int(rows**0.5 / 12)),
            max_samples=rows,
            n_jobs=-1,
            random_state=seed,
        )
        return from_forest(forest.fit(*train))

    def _log_odds(self, learned: State, features: np.ndarray) -> np.ndarray:
        share = (leaf_sum(learned, features) / len(learned["roots"])).clip(1e-6, 1 - 1e-6)
        return np.log(share / (1 - share))


def boost(data: Any, val: tuple[np.ndarray, ...], parameters: dict[str, Any], rounds: int, start: np.ndarray) -> State:
    """Trees that add to the log-odds `start`, stopped by `val` (features, answers, any weights) unless it is empty."""
    import xgboost

    parts = dict[str, Any](zip(("data", "label", "weight"), val, strict=False))
    watched = [(xgboost.DMatrix(**parts, nthread=1), "val")] if len(val[1]) else []
    booster = xgboost.train(
        parameters | {"objective": "binary:logistic", "base_score": 1 / (1 + np.exp(-start[0]))},
        data,
        rounds,
        evals=watched,
        callbacks=[xgboost.callback.EarlyStopping(rounds=10, save_best=True)] if watched else None,
        verbose_eval=False,
    )
    return from_booster(booster)


def binned(features: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows of float32 `features` once rounded down, and the share of yes and number of rows of each.

    Boosting on these gives the same trees as on all the rounded rows, from a third as many. Thresholds are rounded
    values too, so a feature that is not rounded takes the same branches.
    """
    cells, cell = _cells(features)
    counts = np.bincount(cell)
    return cells, np.bincount(cell, truth) / counts, counts


def _cells(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows once rounded down, and which of them each row is."""
    rounded = np.ascontiguousarray(features.view(np.int32) & -(1 << 23 - STEP_BITS))
    rows = pa.Array.from_buffers(pa.binary(4 * rounded.shape[1]), len(rounded), [None, pa.py_buffer(rounded)])
    encoded = rows.dictionary_encode()
    cell: np.ndarray = np.from_dlpack(encoded.indices)
    example = np.empty(len(encoded.dictionary), np.intp)
    example[cell] = np.arange(len(cell))
    return rounded[example].view(np.float32), cell


def from_booster(booster: Any) -> State:
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    # XGBoost keeps a leaf's value where a split keeps its threshold, both as float32.
    return _joined(
        (tree["left_children"], tree["right_children"], tree["split_indices"], np.float32(tree["split_conditions"]))
        for tree in trees
    )


def from_forest(forest: Any) -> State:
    def flat(tree: Any) -> tuple[np.ndarray, ...]:
        # scikit-learn sends a value equal to the threshold to the left.
        numbers = np.where(tree.children_left < 0, tree.value[:, 0, 1], np.nextafter(tree.threshold, np.inf))
        return tree.children_left, tree.children_right, tree.feature.clip(0), numbers

    return _joined(flat(each.tree_) for each in forest.estimators_)


def leaf_sum(trees: State, features: np.ndarray) -> np.ndarray:
    """float [rows]: the sum over trees of the leaf that each row of float32 [rows, columns] ends in."""
    return _leaf_sum(trees["roots"], trees["children"], trees["columns"], trees["numbers"], features)


def _joined(trees: Iterable[tuple[Any, ...]]) -> State:
    """One list of nodes from each tree's (left, right, column, threshold or leaf value); a leaf's children are -1."""
    left, right, columns, numbers = zip(*trees, strict=True)
    sizes = [len(tree) for tree in left]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.stack([np.concatenate(left), np.concatenate(right)], axis=1)
    return {
        "roots": roots.astype(np.int32),
        "children": np.where(children < 0, -1, children + np.repeat(roots, sizes)[:, None]).astype(np.int32),
        "columns": np.concatenate(columns).astype(np.int32),
        "numbers": np.concatenate(numbers).astype(np.float64),
    }


@numba.njit(nogil=True, cache=True, boundscheck=True)  # the arrays may come from a damaged file
def _leaf_sum(
    roots: np.ndarray, children: np.ndarray, columns: np.ndarray, numbers: np.ndarray, features: np.ndarray
) -> np.ndarray:
    totals, nodes = np.zeros(len(features)), np.empty(ROWS_ABREAST, np.uint32)
    for root in roots:
        for start in range(0, len(features), ROWS_ABREAST):
            block, moving = features[start : start + ROWS_ABREAST], True
            nodes[:] = root
            while moving:  # rows descend side by side and without branches, so that their memory reads overlap
                moving = False
                for row in range(len(block)):
                    node = nodes[row]
                    child = children[node, np.uint8(block[row, np.uint32(columns[node])] >= numbers[node])]
                    nodes[row], moving = max(child, node), moving | (child > node)
            for row in range(len(block)):
                totals[start + row] += numbers[nodes[row]]
    return totals
