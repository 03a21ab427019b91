"""Means over seeds, their intervals, and differences paired by seed. A figure that the seeds cannot give is None."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit  # scipy.stats would add a seventh to the time of a small audit

CONFIDENCE = 0.95


def spread(values: np.ndarray) -> dict[str, float | None]:
    """The mean, the sample standard deviation, and the ends of the mean's Student t interval."""
    values = values[~np.isnan(values)]
    figures = dict.fromkeys(("sd", "low", "high")) | {"mean": float(values.mean()) if len(values) else None}
    if len(values) > 1:
        mean, sd = float(values.mean()), float(values.std(ddof=1))
        reach = float(stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2)) * sd / len(values) ** 0.5
        figures |= {"sd": sd, "low": mean - reach, "high": mean + reach}
    return figures


def paired(differences: np.ndarray) -> dict[str, float | None]:
    """`spread`, the standardized effect (mean over deviation), and the two-sided Wilcoxon signed-rank p."""
    figures = spread(differences)
    effect = figures["mean"] / figures["sd"] if figures["sd"] and figures["mean"] is not None else None
    return figures | {"effect": effect, "p": _signed_rank_p(differences) if len(differences) > 1 else None}


def _signed_rank_p(differences: np.ndarray) -> float:
    """Exact, with ties too. Zeros do not count."""
    differences = differences[differences != 0]
    ranks = (2 * pd.Series(np.abs(differences)).rank()).to_numpy(int)  # doubled, since ties may share a half
    chances = np.ones(1)  # of each sum of the ranks, if each is taken or left by the toss of a coin
    for rank in ranks:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    lesser = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    return min(1.0, 2 * float(chances[: lesser + 1].sum()))


def summarize(results: pd.DataFrame, groups: Sequence[str], figures: Sequence[str]) -> list[dict[str, Any]]:
    """For each group of rows, which differ in their seed, the `spread` of each figure."""
    return [
        dict(zip(groups, names, strict=True)) | {figure: spread(rows[figure].to_numpy(float)) for figure in figures}
        for names, rows in results.groupby(list(groups), sort=False)
    ]


def contrasts(results: pd.DataFrame, within: str, factor: str, reference: str) -> list[dict[str, Any]]:
    """For each value of `within`: the AUPRC at each other level of `factor`, less that at `reference`."""
    found = []
    for name, rows in results.groupby(within, sort=False):
        by_seed = rows.pivot(index="seed", columns=factor, values="auprc")
        for level in rows[factor].unique():
            if reference in by_seed and level != reference:
                difference = paired((by_seed[level] - by_seed[reference]).to_numpy(float))
                found.append({within: name, factor: level, "reference": reference, **difference})
    return found
