"""Choosing kernel ridge regression's alpha and gamma by cross-validation."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import LeaveOneOut

from ..._data import as_targets
from ..._problems.ridge_paths import leave_one_out_predictions, path_predictions
from ..._problems.sample import Sample
from ..._typing import Floats
from ..base import keep_parameters
from ..ridge.least_squares import KernelRidge
from .base import SEARCH_ATTRIBUTES, SEARCH_PARAMETERS, BaseSearch
from .grid import Grid, check_gammas, check_grid
from .scoring import HeldOut
from .tasks import Cell, Path, SearchData, Split, run_tasks, until_failure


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
    scoring : str, callable, list or dict, optional
        As in ``GridSearchCV``; by default R². Under leave-one-out, a scorer may only call
        ``predict``, on the rows that it gets.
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
        refit: Any = True,
        n_jobs: int | None = None,
        progress: bool = False,
        max_time: float | None = None,
        error_score: float | str = np.nan,
        max_iter: int | None = None,
        cache_size: float | None = None,
    ) -> None:
        keep_parameters(locals())

    @property
    def _leaves_one_out(self) -> bool:  # type: ignore[override]
        return self.cv is None or isinstance(self.cv, LeaveOneOut)

    def _grid(self) -> Grid:
        values = {"alpha": check_grid("alphas", self.alphas, above=0)}
        if self.gammas is not None:
            values["gamma"] = check_gammas(self.gammas, self.kernel)
        return Grid("alpha", values, self.kernel)

    def _targets(self, y: Any, weights: Floats) -> Floats:
        return as_targets(y, len(weights))

    def _splits(self, data: SearchData, groups: ArrayLike | None) -> list[Split]:
        if not self._leaves_one_out:
            return super()._splits(data, groups)
        if groups is not None:
            raise ValueError("groups needs a cv that uses them, such as GroupKFold().")
        rows = np.flatnonzero(data.weights)
        return [(rows, rows)]

    def _search(self, data: SearchData, cells: list[Cell], path: list[float]) -> list[Path]:
        tasks = [(cell, path) for cell in cells]
        return run_tasks(_score_alphas, data, tasks, progress=self.progress)


def _score_alphas(data: SearchData, cell: Cell, alphas: list[float]) -> Path:
    held_out, reached, start = HeldOut(data, cell), {}, time.perf_counter()
    failures: list[Exception] = []
    for step, values in until_failure(_follow(data, cell, np.array(alphas)), failures):
        outputs = {"predict": values.reshape(len(values), *data.y.shape[1:])}
        reached[step] = held_out.score({"alpha": alphas[step]}, outputs, 0.0)
        if data.out_of_time():
            break
    seconds = time.perf_counter() - start - sum(each.score_seconds for each in reached.values())
    for outcome in reached.values():
        outcome.fit_seconds = seconds / len(reached)
    return data.path(reached, len(alphas), failures)


def _follow(data: SearchData, cell: Cell, alphas: Floats) -> Iterator[tuple[int, Floats]]:
    if data.out_of_time():
        return
    control, offset = data.control(), data.template.fit_intercept
    weights = data.training_weights(cell.train)
    sample = Sample.checked(data.X, data.y, data.kernel(cell), weights, classify=False)
    if cell.leaves_one_out:
        yield from leave_one_out_predictions(sample, alphas, control, offset=offset)
    else:
        yield from path_predictions(sample, alphas, data.X[cell.test], control, offset=offset)
