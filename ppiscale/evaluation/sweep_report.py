"""The `report.html` of `sweep`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ppiscale.evaluation.page import COLOURS, picture, render
from ppiscale.settings.base import flatten, shown

Row = Mapping[str, Any]  # of `trials.parquet`

PAPERS_AXES = ["l3.k", "l3.gamma"]
CLOSE = 0.003  # a difference between two scores that is seldom more than luck
PANELS_ACROSS, MOST_CELLS_ACROSS, MOST_ROWS, LONGEST_LABEL = 3, 12, 200, 24


def sweep_report(summary: Mapping[str, Any], rows: Sequence[Row], metrics: Mapping[str, Any], manifest: Row) -> str:
    """`summary` is `sweep.json`, and `metrics` are the winner's."""
    space, importance = dict(manifest["settings"]["sweep"]["space"]), summary["importance"]
    sign, complete = -1 if summary["lower_is_better"] else 1, [row for row in rows if row["score"] is not None]
    ranked = sorted(rows, key=lambda row: np.inf if row["score"] is None else -sign * row["score"])
    label, axes = f"Validation {summary['metric']}", _map_axes(space, importance, complete)
    pictures = {
        "history": picture(lambda figure: _history(figure, rows, complete, sign, label)),
        "importance": importance
        and len(space) > 1
        and picture(lambda figure: _importance(figure, importance), height=0.9 + 0.3 * len(space)),
        "settings": picture(
            lambda figure: _settings(figure, space, complete, ranked[0], label),
            height=2.5 * -(-len(space) // PANELS_ACROSS),
        ),
        "map": axes and picture(lambda figure: _map(figure, axes, space, complete, sign, label), 6.5, 3.8),
    }
    return render(
        "sweep.html",
        summary=summary,
        space=space,
        ranked=ranked,
        most_rows=MOST_ROWS,
        usual=next((row for row in complete if row["trial"] == summary["usual_trial"]), None),
        close=sum(abs(row["score"] - summary["score"]) <= CLOSE for row in complete) - 1,
        closeness=CLOSE,
        axes=axes,
        pictures=pictures,
        metrics=metrics,
        baselines={name: dict(flatten(each.get("test", {}))) for name, each in metrics["baselines"].items()},
        manifest=manifest,
        shown=shown,
    )


def _labels(values: Sequence[Any]) -> list[str]:
    return [text if len(text) <= LONGEST_LABEL else f"…{text[1 - LONGEST_LABEL :]}" for text in map(shown, values)]


def _levels(name: str, space: Mapping[str, Any], rows: Sequence[Row]) -> list[Any]:
    return space[name] if isinstance(space[name], list) else sorted({row[name] for row in rows})


def _map_axes(space: Mapping[str, Any], importance: Mapping[str, float], rows: Sequence[Row]) -> list[str]:
    """K and gamma, as in L3-PPI's paper; else the two most important settings that have a few values."""
    stepped = [name for name, domain in space.items() if isinstance(domain, list) or domain["step"]]
    few = [name for name in stepped if 1 < len(_levels(name, space, rows)) <= MOST_CELLS_ACROSS]
    if set(PAPERS_AXES) <= set(few):
        return PAPERS_AXES
    return sorted(few, key=lambda name: -importance.get(name, 0))[:2] if len(few) > 1 else []


def _history(figure: Figure, rows: Sequence[Row], complete: Sequence[Row], sign: int, label: str) -> None:
    axes, (trials, scores) = figure.subplots(), (np.array([row[key] for row in complete]) for key in ("trial", "score"))
    axes.plot(trials, scores, "o", markersize=4, label="a trial")
    axes.step(trials, sign * np.maximum.accumulate(sign * scores), where="post", label="the best so far")
    for state, marker, colour in (("stopped", "v", "grey"), ("failed", "x", "black")):
        if ended := [row["trial"] for row in rows if row["state"] == state]:
            at_foot: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
            axes.plot(ended, [0] * len(ended), marker, color=colour, label=state, **at_foot)
    axes.set(xlabel="Trial", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside lower center", ncols=4)


def _importance(figure: Figure, importance: Mapping[str, float]) -> None:
    axes = figure.subplots()
    axes.bar_label(axes.barh(list(importance)[::-1], list(importance.values())[::-1]), fmt="{:.0%}", padding=3)
    axes.set(xlabel="Share of the variation that single settings explain", xlim=(0, 1.08))
    axes.xaxis.set_major_formatter("{x:.0%}")


def _settings(figure: Figure, space: Mapping[str, Any], rows: Sequence[Row], best: Row, label: str) -> None:
    across = min(len(space), PANELS_ACROSS)
    panels = figure.subplots(-(-len(space) // across), across, sharey=True, squeeze=False)
    for (name, domain), axes in zip(space.items(), panels.flat, strict=False):
        place = domain.index if isinstance(domain, list) else float
        axes.plot([place(row[name]) for row in rows], [row["score"] for row in rows], "o", markersize=4, alpha=0.6)
        axes.plot(place(best[name]), best["score"], "*", markersize=11, color=COLOURS[1])
        if isinstance(domain, list):
            slanted = {"rotation": 30, "ha": "right"} if len("".join(_labels(domain))) > LONGEST_LABEL else {}
            axes.set_xticks(range(len(domain)), _labels(domain), **slanted)
            axes.set_xlim(-0.5, len(domain) - 0.5)
        elif domain["log"]:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")  # the usual powers of ten need formulas, which are off
            axes.xaxis.set_minor_formatter("{x:g}" if domain["high"] < 10 * domain["low"] else "")
        axes.set_xlabel(name)
    for axes in panels.flat[len(space) :]:
        axes.remove()
    figure.supylabel(label, fontsize="medium")


def _map(
    figure: Figure, names: list[str], space: Mapping[str, Any], rows: Sequence[Row], sign: int, label: str
) -> None:
    down, across = (_levels(name, space, rows) for name in names)
    cells = np.full((len(down), len(across)), np.nan)
    for row in sorted(rows, key=lambda row: sign * row["score"]):
        cells[down.index(row[names[0]]), across.index(row[names[1]])] = row["score"]
    axes = figure.subplots()
    mesh = axes.pcolormesh(cells, cmap="Blues" if sign > 0 else "Blues_r")
    for (y, x), score in np.ndenumerate(cells):
        dark = not np.isnan(score) and np.mean(mesh.to_rgba(score)[:3]) < 0.5
        text = "none" if np.isnan(score) else f"{score:.4f}".removeprefix("0")
        size = 10 if len(across) < 7 else 6
        axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", size=size, color="white" if dark else "black")
    axes.set_xticks(np.arange(len(across)) + 0.5, _labels(across))
    axes.set_yticks(np.arange(len(down)) + 0.5, _labels(down))
    axes.set(ylabel=names[0], xlabel=names[1], facecolor="lightgrey")
    figure.colorbar(mesh, label=label)
