"""From the user's files to a checked, split network: all that can be refused before training starts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ppiscale.data.context import beyond, context_within, read_context
from ppiscale.data.network import Network, Rows, pair_keys
from ppiscale.data.own_split import join
from ppiscale.data.readers import Source, read_network
from ppiscale.data.spare import spare_negatives
from ppiscale.data.splits import PARTS, TEST, TRAIN, VAL, Assignment, Split, assign, check_layers_trained, make_split
from ppiscale.errors import InputError, some
from ppiscale.features.entities import EntityFeatures
from ppiscale.features.lookup import network_features
from ppiscale.features.proteins import Wanted
from ppiscale.models.catalog import model_class
from ppiscale.models.protocol import TrainingView
from ppiscale.settings.training import Task, TrainSettings, task_for
from ppiscale.workflows.layer_names import check_layer_names

log = logging.getLogger(__name__)

LEAST_TRAINING_EDGES = 10
POOLED_LAYER = "other"


@dataclass(frozen=True)
class Sources:
    edges: Source
    val: Source | None
    test: Source | None
    sequences: Sequence[Source]
    features: Sequence[Source]
    context: Source | None = None
    structures: str | Path | None = None


@dataclass(frozen=True)
class Problem:
    network: Network
    features: EntityFeatures | None
    without_sequence: list[str]
    task: Task
    split_name: str
    split: Split
    uniform_negatives: bool  # whether training's are drawn uniformly, so that more of the sort can be
    settings: TrainSettings
    context: np.ndarray  # may repeat the network's pairs

    @property
    def layers(self) -> tuple[str, ...]:
        return () if self.task == "link" else self.network.layers

    def view(self, everything: bool = False) -> TrainingView:
        """What a model may see: with `everything`, for a refit, all parts as training."""
        network, split, seed = self.network, self.split, self.settings.seed
        if everything:
            split = Split(split.train + split.val + split.test, split.val[:0], split.test[:0])
        view = TrainingView(
            len(network.entities), network.directed, self.task, split.train, split.val, self.features, seed
        )
        if len(self.context):
            view = replace(view, context=beyond(self.context, split.train, network.directed))
        if self.uniform_negatives:
            view = replace(view, spare=spare_negatives(network, split, np.random.default_rng([seed, 2])))
        return view


def prepare(sources: Sources, settings: TrainSettings) -> Problem:
    network, part = _read(sources, settings)
    task = task_for(settings.task, network.layers)
    if task != "link":  # before the sequences too, which may take hours to embed
        _with_checked_layers(network, part, settings)
    if sources.context is not None and task != "type":
        raise InputError(
            f"--context is only for --task type, where every pair is known to interact. In --task {task} it would "
            "give answers away. Choose --task type, or add its pairs to the edges."
        )
    context = None if sources.context is None else read_context(sources.context, settings.read, network.directed)
    if context is not None:
        context_within(context, network)  # refuses foreign ids before the sequences are embedded
    wanted = Wanted(model_class(settings.model).reads(settings), sources.structures)
    if sources.structures is not None and wanted.reads != "structures":
        log.warning("The model %s does not read --structures.", settings.model)

    whole, features, missing = network, None, list[str]()
    if sources.sequences or sources.features:
        network, features, missing = network_features(
            network, sources.sequences, sources.features, settings.embed, wanted
        )
    if task == "type" and (negatives := int((~network.rows.interacts).sum())):
        dropped = network.dropped | {"labelled 0, so of no type": negatives}
        network = replace(network, rows=network.rows.edges, dropped=dropped)
    if part is not None:
        part = part[_rows_in(whole, network)]
    if task != "link":
        network = _with_checked_layers(network, part, settings)
    untyped = np.empty((0, 2), np.int32)
    if context is not None:
        untyped, unused = context_within(context, network)
        network = replace(network, dropped=network.dropped | unused)
    for reason, count in network.dropped.items():
        log.info("Left out: %s rows (%s).", f"{count:,}", reason)

    assignment = _assign(network, part, sources, settings)
    rng = np.random.default_rng([settings.seed, 1])
    split = make_split(network, assignment, task != "type", rng, settings.holdout.negatives)
    name = "own" if part is not None else settings.split or "mixed"
    drawn = len(split.train) > int((assignment.part == TRAIN).sum())
    uniform = drawn and settings.holdout.negatives == "random"
    problem = Problem(network, features, missing, task, name, split, uniform, settings, untyped)
    _check_split(problem, has_test=part is None or sources.test is not None)
    return problem


def _read(sources: Sources, settings: TrainSettings) -> tuple[Network, np.ndarray | None]:
    """The network, and each row's part if the user has chosen them."""
    own = {part: source for part, source in ((VAL, sources.val), (TEST, sources.test)) if source is not None}
    if own and settings.split:
        raise InputError("--split draws a split, and --val and --test bring one. Give one or the other.")
    network = read_network(sources.edges, settings.read, settings.directed)
    if not own:
        return network, None
    return join(
        {TRAIN: network} | {part: read_network(each, settings.read, network.directed) for part, each in own.items()}
    )


def _rows_in(whole: Network, kept: Network) -> np.ndarray:
    pairs = np.searchsorted(whole.entities, kept.entities)[kept.rows.pairs]
    return np.searchsorted(pair_keys(whole.rows.pairs, whole.directed), pair_keys(pairs, whole.directed))


def _with_checked_layers(network: Network, part: np.ndarray | None, settings: TrainSettings) -> Network:
    layers, labels, least = np.array(network.layers, object), network.rows.labels, settings.holdout.min_layer_pairs
    counts = labels.sum(axis=0) if part is None else labels[part == TRAIN].sum(axis=0)
    rare = counts < least
    if rare.any() and not settings.merge_rare_layers:
        raise InputError(
            f"Too rare to split, with fewer than {least} {'pairs' if part is None else 'training pairs'}: "
            f"the layers {some(layers[rare])}. Remove their rows, pool them with --set merge_rare_layers=true, "
            "or lower holdout.min_layer_pairs."
        )
    if rare.any():
        pooled = rare | (layers == POOLED_LAYER)
        labels = np.hstack([labels[:, ~pooled], labels[:, pooled].any(axis=1, keepdims=True)])
        network = replace(network, layers=(*layers[~pooled], POOLED_LAYER), rows=Rows(network.rows.pairs, labels))
    check_layer_names(network.layers)
    return network


def _assign(network: Network, part: np.ndarray | None, sources: Sources, settings: TrainSettings) -> Assignment:
    rng, holdout = np.random.default_rng([settings.seed, 0]), settings.holdout
    if part is None:
        clusters = None
        if settings.split == "cluster" and sources.sequences:
            from ppiscale.features.similarity import sequence_clusters

            clusters = sequence_clusters(network.entities, sources.sequences, settings.embed, holdout.identity)
        return assign(network, settings.split or "mixed", holdout, rng, clusters)
    if sources.val is None:
        training = np.flatnonzero(part == TRAIN)
        part[rng.permutation(training)[: round(holdout.val * len(training))]] = VAL
    first_part = np.full(len(network.entities), TEST, np.int8)
    np.minimum.at(first_part, network.rows.pairs, part[:, None])
    return Assignment(part, first_part)


def _check_split(problem: Problem, has_test: bool) -> None:
    split = problem.split
    for name, rows, least in zip(PARTS, vars(split).values(), (LEAST_TRAINING_EDGES, 1, int(has_test)), strict=True):
        if len(rows.edges) < least:
            raise InputError(
                f"The {problem.split_name} split leaves {len(rows.edges)} interacting pairs for the {name} part, "
                f"which needs {least}. The network has {len(problem.network.rows.edges):,}: "
                "bring more, or split otherwise."
            )
    check_layers_trained(problem.layers, split.train.labels.sum(axis=0))
