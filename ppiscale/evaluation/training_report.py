"""The `report.html` of `train`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ppiscale.data.network import Rows
from ppiscale.evaluation.held_out import Evaluation
from ppiscale.evaluation.metrics import SEEN, Curve, reliability
from ppiscale.evaluation.page import COLOURS, picture, render
from ppiscale.evaluation.paths import draw_paths
from ppiscale.settings.base import flatten

GROUPS = {"both": "Both ends seen", "one": "One end new", "neither": "Both ends new"}
CURVE_POINTS, LEAST_IN_BIN, MOST_BARS, LONGEST_LABEL, STAGES_IN_ROW = 300, 10, 30, 45, 4


def training_report(
    metrics: Mapping[str, Any],
    evaluations: Mapping[str, Evaluation],
    attention: np.ndarray | None,
    training: Rows,
    layers: tuple[str, ...],
    manifest: Mapping[str, Any],
) -> str:
    """`evaluations`: the model's first, then the baselines'."""
    part = "test" if "test" in metrics else "val"
    figures = {name: each.metrics[part] for name, each in evaluations.items()}
    groups = [group for group in GROUPS if metrics[part]["by_seen"][group]["auroc"] is not None]
    losses = metrics["losses"]
    pictures = {
        "precision": groups and picture(lambda figure: _precision(figure, evaluations, groups, metrics["task"])),
        "calibration": groups and picture(lambda figure: _calibration(figure, evaluations, groups, metrics["task"])),
        "losses": losses and picture(lambda figure: _losses(figure, losses), height=0.4 + 2.2 * _loss_rows(losses)),
        "paths": "paths" in metrics and picture(lambda figure: draw_paths(figure, metrics["paths"])),
        "attention": attention is not None
        and picture(lambda figure: _attention(figure, attention, training, layers), height=_bars_height(layers)),
    }
    return render(
        "train.html",
        metrics=metrics,
        part=part,
        own=metrics[part],
        figures=figures,
        groups={group: GROUPS[group] for group in groups},
        pictures=pictures,
        layers=layers,
        manifest=manifest,
        settings=dict(flatten(manifest["settings"])),
    )


def _cells(evaluation: Evaluation, group: str, task: str) -> tuple[np.ndarray, np.ndarray]:
    """Answers and probabilities of a group's pairs, with all layers pooled."""
    cells = evaluation.ends_seen == SEEN[group], slice(int(task == "multiplex"), None)
    return evaluation.truth[cells].ravel(), evaluation.probability[cells].ravel()


def _precision(figure: Figure, evaluations: Mapping[str, Evaluation], groups: list[str], task: str) -> None:
    for group, axes in zip(groups, figure.subplots(1, len(groups), sharey=True, squeeze=False)[0], strict=True):
        for name, evaluation in evaluations.items():
            truth, probability = _cells(evaluation, group, task)
            curve = Curve.of(truth, probability)
            shown = np.unique(np.searchsorted(curve.recall, np.linspace(0, 1, CURVE_POINTS)))
            axes.step(np.append(0, curve.recall[shown]), curve.precision[np.append(shown[0], shown)], label=name)
        axes.axhline(truth.mean(), color="grey", linestyle=":", label="guessing")
        axes.set(title=GROUPS[group], xlabel="Share of known ones found (recall)", xlim=(0, 1), ylim=(0, 1.02))
    figure.axes[0].set_ylabel("Share of right calls (precision)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)


def _calibration(figure: Figure, evaluations: Mapping[str, Evaluation], groups: list[str], task: str) -> None:
    for group, axes in zip(groups, figure.subplots(1, len(groups), sharey=True, squeeze=False)[0], strict=True):
        rows, claimed, observed = reliability(*_cells(next(iter(evaluations.values())), group, task))
        error, shown = 1.96 * np.sqrt(observed * (1 - observed) / rows), rows >= LEAST_IN_BIN
        axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
        axes.errorbar(claimed[shown], observed[shown], error[shown], marker="o", markersize=4)
        axes.set(title=GROUPS[group], xlabel="Probability given", xlim=(0, 1), ylim=(0, 1.02))
    figure.axes[0].set_ylabel("Share that turned out true")


def _bars_height(layers: tuple[str, ...]) -> float:
    return 1.1 + 0.3 * min(len(layers), MOST_BARS)


def _attention(figure: Figure, attention: np.ndarray, training: Rows, layers: tuple[str, ...]) -> None:
    edges = training.edges
    inside = np.zeros((edges.pairs.max() + 1, len(layers)), bool)  # [entities, layers]
    row, layer = np.nonzero(edges.labels)
    inside[edges.pairs[row], layer[:, None]] = True
    even = (inside / inside.sum(axis=1, keepdims=True).clip(1)).sum(axis=0)
    shown, axes = np.argsort(attention)[-MOST_BARS:], figure.subplots()
    names = [name if len(name) <= LONGEST_LABEL else f"{name[: LONGEST_LABEL - 1]}…" for name in layers]
    axes.barh(range(len(shown)), attention[shown], tick_label=[names[at] for at in shown], label="learned")
    axes.plot(
        (even / even.sum())[shown],
        range(len(shown)),
        "|",
        markersize=14,
        markeredgewidth=2,
        color=COLOURS[1],
        label="if even",
    )
    axes.set(xlabel="Share of attention")
    axes.legend(loc="lower right")


def _loss_rows(losses: Mapping[str, Any]) -> int:
    return -(-len(losses) // STAGES_IN_ROW)


def _losses(figure: Figure, losses: Mapping[str, Any]) -> None:
    for place, (stage, each) in enumerate(losses.items(), 1):
        axes = figure.add_subplot(_loss_rows(losses), min(len(losses), STAGES_IN_ROW), place)
        axes.plot(each["steps"], each["training"], ".-", label="training batch")
        axes.plot(each["steps"], each["validation"], ".-", label="validation")
        axes.axvline(each["best_step"], color="grey", linestyle=":", label="weights kept")
        axes.set(title=stage.capitalize(), xlabel="Step", ylabel="Loss")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
