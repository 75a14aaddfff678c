"""Choosing kernel ridge regression's alpha and gamma by cross-validation."""

import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.model_selection import LeaveOneOut

from .._typing import Floats, Indices, Rows
from .._validation import as_targets, as_weights
from ..schemes._ridge_paths import leave_one_out_predictions, path_predictions
from ..schemes._sample import Sample
from ._common import keep_parameters
from ._kernels import build_kernel
from ._search import (
    SEARCH_ATTRIBUTES,
    BaseSearch,
    SearchData,
    SearchScores,
    Split,
    check_gammas,
    check_grid,
    run_tasks,
)
from .kernel_ridge import KernelRidge


class KernelRidgeCV(BaseSearch, RegressorMixin, BaseEstimator):
    __doc__ = f"""`lt.KernelRidge` with alpha and gamma chosen by cross-validation.

    One decomposition for each gamma and split serves every alpha. These tasks run on joblib's
    active backend, such as Dask's, if there is one.

    Parameters
    ----------
    alphas : array-like, default (0.001, 0.01, 0.1, 1, 10)
        Positive values to try.
    gammas : array-like, optional
        Values to try; by default only `lt.KernelRidge`'s own.
    kernel : str, lt.kernels object or callable, default "rbf"
    degree, coef0, kernel_params, fit_intercept, tol, n_jobs
        As in `lt.KernelRidge`.
    cv : int, splitter or iterable of (train, test), optional
        By default, or with ``LeaveOneOut()``, exact leave-one-out: the predictions for all rows
        are scored together, as one split. That takes 13 · n_rows² bytes, and a gamma of "scale"
        is computed from all rows. Anything else gives the scores of ``GridSearchCV``.
    scoring : str or callable, optional
        A scikit-learn scorer; by default R². It may call ``predict`` on the rows that it gets.
    refit : bool, default True
        Whether to fit the best candidate on all rows.
    progress : bool, default False
        Whether to show a progress bar.

    Attributes
    ----------
    {SEARCH_ATTRIBUTES}

    Examples
    --------
    >>> import lt
    >>> X, y = [[0], [1], [2], [3]], [0, 2, 4, 6]
    >>> lt.KernelRidgeCV([0.01, 100], kernel="linear").fit(X, y).best_params_["alpha"]
    0.01
    """

    _tuned = KernelRidge

    def __init__(
        self,
        alphas: ArrayLike = (0.001, 0.01, 0.1, 1.0, 10.0),
        *,
        gammas: Any = None,
        kernel: Any = "rbf",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        tol: float | None = None,
        cv: Any = None,
        scoring: Any = None,
        refit: bool = True,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        keep_parameters(locals())

    @property
    def _leaves_one_out(self) -> bool:
        return self.cv is None or isinstance(self.cv, LeaveOneOut)

    def _grid(self) -> dict[str, list[Any]]:
        grid = {"alpha": check_grid("alphas", self.alphas, above=0)}
        return grid if self.gammas is None else grid | {"gamma": check_gammas(self.gammas)}

    def _checked(
        self, reader: Any, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Rows, Floats, Floats]:
        X = reader._training_rows(X, y)
        return X, as_targets(y, X.shape[0]), as_weights(sample_weight, X.shape[0])

    def _splits(self, data: SearchData, groups: ArrayLike | None) -> list[Split]:
        if not self._leaves_one_out:
            return super()._splits(data, groups)
        if groups is not None:
            raise ValueError("groups needs a cv that uses them, such as GroupKFold().")
        rows = np.flatnonzero(data.weights)
        return [(rows, rows)]

    def _search(
        self, data: SearchData, grid: dict[str, list[Any]], splits: list[Split]
    ) -> SearchScores:
        alphas, gammas = np.array(grid["alpha"]), grid.get("gamma", [None])
        tasks = [
            (data, alphas, gamma, train, test, self._leaves_one_out)
            for gamma in gammas
            for train, test in splits
        ]
        found = run_tasks(_score_alphas, tasks, progress=self.progress)
        return SearchScores.from_cells(found, len(splits))


def _score_alphas(
    data: SearchData, alphas: Floats, gamma: Any, train: Indices, test: Indices, leave_one_out: bool
) -> Floats:
    """Scores, seconds of fitting and seconds of scoring, as 3 × alphas."""
    start = time.perf_counter()
    ridge = clone(data.template).set_params(gamma=gamma)
    control, weights, offset = ridge._control(), data.training_weights(train), ridge.fit_intercept
    kernel = build_kernel(**ridge._recipe_for(data.X, weights))
    sample = Sample.checked(data.X, data.y, kernel, weights, classify=False)
    if leave_one_out:
        values = leave_one_out_predictions(sample, alphas, control, offset=offset)
    else:
        values = path_predictions(sample, alphas, data.X[test], control, offset=offset)
    fitted = time.perf_counter()
    shape = (len(test), *data.y.shape[1:])
    scores = data.scores(test, ({"predict": part.reshape(shape)} for part in values.swapaxes(0, 1)))
    seconds = np.diff([start, fitted, time.perf_counter()]) / len(alphas)
    return np.vstack(np.broadcast_arrays(scores, *seconds))
