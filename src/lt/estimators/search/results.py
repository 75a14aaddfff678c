"""Lays the scores of a search out as ``GridSearchCV`` does."""

from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.model_selection import ParameterGrid

from ..._typing import Floats


def tabulate(grid: dict[str, list[Any]], cells: Floats, n_splits: int) -> dict[str, Any]:
    """`cv_results_`, from a 3 × (Cs or alphas) array for each gamma and split, splits innermost.

    Its three rows are the scores, the seconds of fitting and the seconds of scoring.
    """
    candidates = list(ParameterGrid(grid))
    by_axis = cells.reshape(-1, n_splits, *cells.shape[1:]).transpose(2, 3, 0, 1)
    scores, fit_seconds, score_seconds = by_axis.reshape(3, len(candidates), n_splits)
    results: dict[str, Any] = {}

    def summarise(name: str, values: Floats) -> None:
        results[f"mean_{name}"], results[f"std_{name}"] = values.mean(axis=1), values.std(axis=1)

    summarise("fit_time", fit_seconds)
    summarise("score_time", score_seconds)
    for name in sorted(grid):
        numeric = all(isinstance(value, float) for value in grid[name])
        column = [candidate[name] for candidate in candidates]
        results[f"param_{name}"] = np.ma.array(
            column, dtype=float if numeric else object, mask=False
        )
    results["params"] = candidates
    for index, column in enumerate(scores.T):
        results[f"split{index}_test_score"] = column.copy()
    summarise("test_score", scores)
    losses = np.nan_to_num(-results["mean_test_score"], nan=np.inf, posinf=np.inf, neginf=-np.inf)
    results["rank_test_score"] = rankdata(losses, method="min").astype(np.int32)
    return results
