"""`--context` adds topology and nothing else. That each model reads it is part of the models' contract."""

from dataclasses import replace
from operator import attrgetter

import numpy as np
import pandas as pd
import pytest

import ppiscale
from ppiscale.workflows.problem import Sources, prepare
from tests.graphs import as_set
from tests.runs import QUICK, pairs_frame, quick_settings, small


@pytest.fixture(scope="module")
def network():
    return small()


def problem_with(edges, features, context, **changes):
    return prepare(Sources(edges, None, None, [], [features], context), quick_settings(**{"task": "type"} | changes))


def assert_same_views(first, second):
    for name in ("train.pairs", "train.labels", "val.pairs", "val.labels", "context"):
        np.testing.assert_array_equal(*(attrgetter(name)(each) for each in (first, second)))


def test_no_label_comes_through_it(network):
    edges, features = network
    contexts = edges, edges[["source", "target"]], edges.assign(layer=edges.layer.to_numpy()[::-1]), edges[::-1]
    first, *others = (problem_with(edges, features, context) for context in contexts)
    for other in others:
        assert_same_views(first.view(), other.view())
    held_out = first.split.val + first.split.test
    assert as_set(first.view().context, False) == as_set(held_out.pairs, False)
    assert not len(first.view(everything=True).context)
    assert_same_views(replace(first.view(), context=held_out.pairs[:0]), problem_with(edges, features, None).view())


def test_rows_that_cannot_be_used_are_counted(network, tmp_path):
    edges, features = network
    context = pairs_frame(("SYN0001", "SYN0003"), ("SYN0001", "SYN0005"), ("SYN0001", "STRANGER"), ("A", "A"))
    metrics = ppiscale.train(
        edges, features=features, context=context.assign(label=[1, 0, 1, 1]), task="type", model="jaccard",
        out=tmp_path, set=QUICK,
    )  # fmt: skip
    reasons = "labelled 0", "an end is not in the network", "self-loop"
    assert metrics["data"]["dropped"] == {f"context: {reason}": 1 for reason in reasons}


@pytest.mark.parametrize("directed", [False, True])
def test_the_reverse_of_a_training_edge_is_context_only_if_directed(network, directed):
    edges, features = network
    view = problem_with(
        edges, features, edges.rename(columns={"source": "target", "target": "source"}), directed=directed
    ).view()
    assert (as_set(view.train.pairs[:, ::-1], True) <= as_set(view.context, True)) == directed


@pytest.mark.parametrize(
    ("context", "task", "message"),
    [
        (pairs_frame(("SYN0001", "SYN0003")), "link", "only for --task type"),
        (pairs_frame(("SYN0001", "SYN0003")), None, "In --task multiplex it would give answers away"),
        (pairs_frame(("syn0001", "syn0003")), "type", "ids look like 'syn0001'.*like 'SYN0000'"),
        (pd.DataFrame({"source": ["SYN0001"], "target": ["SYN0003"], "label": [0]}), "type", "labelled 0"),
    ],
)
def test_refusals(network, context, task, message):
    with pytest.raises(ppiscale.InputError, match=message):
        problem_with(*network, context, task=task)
