"""Choosing an SVM's C and gamma by cross-validation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import column_or_1d

from .._gram import Gram
from .._typing import Floats, Rows
from .._validation import as_targets
from ..schemes import _pairs
from ..solvers.dual import DualSolution
from ._common import keep_parameters
from ._inputs import require_y
from ._labels import Labels
from ._search import SEARCH_ATTRIBUTES, SearchData
from ._svm_search import Cell, Fold, SVMSearch
from .svm_classifiers import SVC
from .svm_regressors import SVR

_SUMMARY = """It gives the scores of ``GridSearchCV``, with every fit solved to `tol`. Each C
    starts from the solution for the one below it, all splits and gammas are solved side by side,
    and a costly kernel's values are computed once for each gamma. Under a joblib backend, such as
    Dask's, each gamma and split is a task.

    Parameters
    ----------
    Cs : array-like, default (0.1, 1, 10, 100)
        Positive values to try.
    gammas : array-like, default ("scale",)
        Values to try: numbers, "scale" or "auto".
    cv : int, splitter or iterable of (train, test), default 5
        As in ``GridSearchCV``.
    refit : bool, default True
        Whether to fit the best candidate on all rows.
    progress : bool, default False
        Whether to show a progress bar."""


class SVCCV(SVMSearch, ClassifierMixin, BaseEstimator):
    __doc__ = f"""`lt.SVC` with C and gamma chosen by cross-validation.

    {_SUMMARY}
    scoring : str or callable, optional
        A scikit-learn scorer; by default accuracy. It may call ``predict`` and
        ``decision_function`` on the rows that it gets.
    kernel, degree, coef0, class_weight, tol, shrinking, cache_size, max_iter, n_jobs
        As in `lt.SVC`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    {SEARCH_ATTRIBUTES}
    """

    _tuned = SVC

    def __init__(
        self,
        Cs: ArrayLike = (0.1, 1.0, 10.0, 100.0),
        *,
        gammas: Any = ("scale",),
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        max_iter: int = -1,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool = True,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        keep_parameters(locals())

    def _checked(
        self, reader: Any, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Rows, NDArray[Any], Floats]:
        require_y(self, y)
        X, weights = reader._training_data(X, sample_weight)
        y = column_or_1d(y, warn=True)
        Labels.checked(y, weights, reader.class_weight)
        return X, y, weights

    @staticmethod
    def _fold(data: SearchData, gram: Gram, cell: Cell, threads: int) -> Fold:
        labels = Labels.checked(
            data.y, data.training_weights(cell.train), data.template.class_weight
        )
        n_classes = len(labels.classes)
        members = _pairs.class_members(labels.codes, n_classes, np.flatnonzero(labels.weights > 0))
        pairs = _pairs.class_pairs(members)

        def outputs(solutions: Sequence[DualSolution]) -> dict[str, Any]:
            packed = _pairs.pack(pairs, [solution.coef for solution in solutions], len(data.y))
            support, counts = _pairs.support_by_class(packed, members)
            values = _pairs.pair_values(
                gram, packed[:, support], counts, support, cell.test, threads=threads
            )
            values += np.array([solution.offsets[:1] for solution in solutions])
            return {
                "predict": labels.classes[_pairs.winners(values, n_classes)],
                "decision_function": values[0]
                if n_classes == 2
                else _pairs.vote_scores(values, n_classes).T,
                "classes_": labels.classes,
            }

        return Fold(_pairs.pair_problems(gram, pairs, labels.weights), outputs)


class SVRCV(SVMSearch, RegressorMixin, BaseEstimator):
    __doc__ = f"""`lt.SVR` with C and gamma chosen by cross-validation.

    {_SUMMARY}
    scoring : str or callable, optional
        A scikit-learn scorer; by default R². It may call ``predict`` on the rows that it gets.
    kernel, degree, coef0, epsilon, tol, shrinking, cache_size, max_iter, n_jobs
        As in `lt.SVR`.

    Attributes
    ----------
    {SEARCH_ATTRIBUTES}
    """

    _tuned = SVR

    def __init__(
        self,
        Cs: ArrayLike = (0.1, 1.0, 10.0, 100.0),
        *,
        gammas: Any = ("scale",),
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        epsilon: float = 0.1,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        max_iter: int = -1,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool = True,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        keep_parameters(locals())

    def _checked(
        self, reader: Any, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Rows, Floats, Floats]:
        require_y(self, y)
        X, weights = reader._training_data(X, sample_weight)
        y = as_targets(y, X.shape[0])
        return X, column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y, weights

    @staticmethod
    def _fold(data: SearchData, gram: Gram, cell: Cell, threads: int) -> Fold:
        weights = data.training_weights(cell.train)
        rows = np.flatnonzero(weights > 0)

        def outputs(solutions: Sequence[DualSolution]) -> dict[str, Any]:
            coef = np.column_stack([solution.coef for solution in solutions])
            used = coef.any(axis=1)
            values = gram.apply(coef[used], rows[used], cell.test, threads=threads)
            values += [solution.offsets[0] for solution in solutions]
            return {"predict": values.reshape(len(cell.test), *data.y.shape[1:])}

        # The template's C is the default, 1.
        targets = data.y[rows].reshape(len(rows), -1).T
        return Fold(
            [data.template._problem(gram, y, weights[rows], rows, None) for y in targets], outputs
        )
