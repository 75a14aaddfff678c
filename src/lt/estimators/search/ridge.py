"""Choosing kernel ridge regression's alpha and gamma by cross-validation."""

import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import LeaveOneOut

from ..._data import as_targets
from ..._problems.ridge_paths import leave_one_out_predictions, path_predictions
from ..._problems.sample import Sample
from ..._typing import Floats, Indices
from ..base import keep_parameters
from ..ridge.least_squares import KernelRidge
from .base import SEARCH_ATTRIBUTES, SEARCH_PARAMETERS, BaseSearch, check_gammas, check_grid
from .tasks import SearchData, Split, run_tasks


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
    degree, coef0, kernel_params, fit_intercept, tol, max_iter, cache_size, n_jobs
        As in `lt.KernelRidge`.
    cv : int, splitter or iterable of (train, test), optional
        By default, or with ``LeaveOneOut()``, exact leave-one-out: the predictions for all rows
        are scored together, as one split. That takes 13 · n_rows² bytes, and a gamma of "scale"
        is computed from all rows. Anything else gives the scores of ``GridSearchCV``.
    scoring : str or callable, optional
        A scikit-learn scorer; by default R². It may call ``predict`` on the rows that it gets.
    {SEARCH_PARAMETERS}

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
        max_time: float | None = None,
        error_score: float | str = np.nan,
        max_iter: int | None = None,
        cache_size: float | None = None,
    ) -> None:
        keep_parameters(locals())

    @property
    def _leaves_one_out(self) -> bool:
        return self.cv is None or isinstance(self.cv, LeaveOneOut)

    def _grid(self) -> dict[str, list[Any]]:
        grid = {"alpha": check_grid("alphas", self.alphas, above=0)}
        return (
            grid
            if self.gammas is None
            else grid | {"gamma": check_gammas(self.gammas, self.kernel)}
        )

    def _targets(self, y: Any, weights: Floats) -> Floats:
        return as_targets(y, len(weights))

    def _splits(self, data: SearchData, groups: ArrayLike | None) -> list[Split]:
        if not self._leaves_one_out:
            return super()._splits(data, groups)
        if groups is not None:
            raise ValueError("groups needs a cv that uses them, such as GroupKFold().")
        rows = np.flatnonzero(data.weights)
        return [(rows, rows)]

    def _search(self, data: SearchData, grid: dict[str, list[Any]], splits: list[Split]) -> Floats:
        alphas, gammas = np.array(grid["alpha"]), grid.get("gamma", [None])
        tasks = [
            (alphas, gamma, train, test, self._leaves_one_out)
            for gamma in gammas
            for train, test in splits
        ]
        return np.array(run_tasks(_score_alphas, data, tasks, progress=self.progress))


def _score_alphas(
    data: SearchData, alphas: Floats, gamma: Any, train: Indices, test: Indices, leave_one_out: bool
) -> Floats:
    """Scores, seconds of fitting and seconds of scoring, as 3 × alphas."""
    start, ridge, found = time.perf_counter(), data.template, np.zeros((3, len(alphas)))
    found[0] = np.nan
    if data.out_of_time():
        return found
    control, weights, offset = data.control(), data.training_weights(train), ridge.fit_intercept
    try:
        kernel = ridge._kernel_for(data.X, weights, gamma)
        sample = Sample.checked(data.X, data.y, kernel, weights, classify=False)
        if leave_one_out:
            values = leave_one_out_predictions(sample, alphas, control, offset=offset)
        else:
            values = path_predictions(sample, alphas, data.X[test], control, offset=offset)
    except Exception as error:
        found[0] = data.failed("fit", error)
        return found
    fitted, score, shape = (
        time.perf_counter(),
        data.scoring_on(test),
        (len(test), *data.y.shape[1:]),
    )
    for index, part in enumerate(values.swapaxes(0, 1)):
        if not np.isnan(part).all():  # as it is if max_time cut its fit short
            found[0, index] = score({"predict": part.reshape(shape)})
    found[1:] = np.diff([start, fitted, time.perf_counter()])[:, None] / len(alphas)
    return found
