"""What a screen should give, from `predict` on all pairs."""

import numpy as np
import pandas as pd


def assert_best(found, scores, top, by="score", query="source"):
    """`scores`: all pairs that may be found. Near ties may fall either way, so scores are compared, not partners."""
    predicted = found[["source", "target"]].merge(scores, how="left", validate="one_to_one")
    pd.testing.assert_frame_equal(found[list(scores)], predicted, check_dtype=False, atol=1e-5, rtol=0)
    best = scores.sort_values([query, by], ascending=[True, False]).groupby(query).head(top)
    ordered = found.sort_values(query, kind="stable")
    assert ordered[query].tolist() == best[query].tolist()
    np.testing.assert_allclose(ordered[by], best[by], atol=1e-5)
    assert (found.groupby(query)[by].diff().fillna(0) <= 0).all()
    assert found["rank"].tolist() == (found.groupby(query).cumcount() + 1).tolist()


def both_orders(edges):
    return {*zip(edges.source, edges.target, strict=True), *zip(edges.target, edges.source, strict=True)}


def among(table, pairs):
    return np.array([pair in pairs for pair in zip(table.source, table.target, strict=True)])
