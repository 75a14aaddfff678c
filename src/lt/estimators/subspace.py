"""Ridge regression and classification within the span of some centres, for very many rows."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .._blockwise import blockwise, is_dask_array
from .._typing import Floats
from .._validation import number, refuse_masked
from ..kernels import Kernel, Linear
from ..losses import Hinge, Square
from ..model import Model
from ..schemes._centers import choose_centers
from ..schemes._table import checked_table, class_totals, one_against_rest
from ..schemes.subspace import fit_tables
from ..solvers.control import Control
from ..solvers.subspace.rows import Block, Table, block_slices
from ._common import ConvergenceWarning, all_or_nothing, keep_parameters, require_flags, step_limit
from ._inputs import FEATURE_ATTRIBUTES, forget, query_rows
from ._kernels import entry_variance, resolve_kernel, scale_gamma
from ._labels import Labels

_SECTIONS = """n_centers : int, default 1000
        The most centres to draw; not used if they are given.
    centers : "uniform", "cholesky" or array-like of shape (n_centers, n_features)
        Rows drawn uniformly; rows spread out by randomly pivoted Cholesky; or any points.
    kernel : str, Kernel or callable, default "rbf"
        "linear", "poly", "rbf", "laplacian", or any other positive semidefinite kernel.
    gamma : float, "scale" or "auto", default "scale"
    degree : int, default 3
    coef0 : float, default 1
    fit_intercept : bool, default True
        Whether to fit an unpenalised b.
    tol : float, default 1e-3
        The objective exceeds its minimum by a share of about ``tol²``.
    max_iter : int, optional
        The most steps of conjugate gradients; in a classifier, for each class.
    max_time : float, optional
        Seconds after which it stops stepping. Either limit gives a usable model and a warning.
    random_state : int, Generator or RandomState, optional
        Draws the centres.
    n_jobs : int, optional
        Threads; by default every core that the process may use, or one for each Dask task.
    progress : bool, default False
        Whether to show a progress bar.

    Attributes
    ----------
    model_ : Model
    centers_ : ndarray or sparse matrix of shape (n_kept, n_features)
        Without those that add nothing to the span of the others, such as duplicates.
    dual_coef_ : ndarray of shape (n_kept,) or (n_kept, n_outputs)
    intercept_ : float or ndarray of shape (n_outputs,)
    convergence_ : Convergence
        Its duality gap bounds the distance from the optimum within the span of the centres.
    n_iter_ : int
        Steps of conjugate gradients."""

_Moments = tuple[float, float, float]  # weight, mean and variance of all entries together


def _moments(block: Block) -> _Moments:
    weight = block.weights.sum()
    shares = block.weights / weight
    # Measured from one row, so that the blocks of constant data have the very same mean.
    means = np.asarray(block.X.mean(axis=1)).ravel()
    return weight, means[0] + np.sum(shares * (means - means[0])), entry_variance(block.X, shares)


def _merge_moments(a: _Moments, b: _Moments) -> _Moments:
    share, shift = b[0] / (a[0] + b[0]), b[1] - a[1]
    variance = (1 - share) * (a[2] + share * shift**2) + share * b[2]
    return a[0] + b[0], a[1] + share * shift, variance


class _Subspace(BaseEstimator):
    n_centers: int
    centers: Any
    kernel: Any
    gamma: float | str | None
    degree: int
    coef0: float
    fit_intercept: bool
    tol: float
    max_iter: int | None
    max_time: float | None
    random_state: Any
    n_jobs: int | None
    progress: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _control(self) -> Control:
        require_flags(self, "fit_intercept")
        return Control.checked(
            tol=self.tol,
            max_iter=step_limit(self.max_iter),
            max_time=self.max_time,
            n_jobs=self.n_jobs,
            progress=self.progress,
            warning=ConvergenceWarning,
        )

    def _resolve_kernel(self, gamma: Any, n_features: int) -> Kernel:
        X = np.empty((0, n_features))
        return resolve_kernel(
            self.kernel, gamma=gamma, degree=self.degree, coef0=self.coef0, X=X, weights=X[:, 0]
        )

    def _read(self, X: Any, y: Any, sample_weight: Any, *, classify: bool) -> Table:
        """Checks the data without copying X, and sets the kernel."""
        kernel, named = self._resolve_kernel(1.0, 1), isinstance(self.kernel, str)
        forget(self, *FEATURE_ATTRIBUTES)
        if is_dask_array(X) or not named:
            validate_data(self, X, skip_check_array=True)
        else:
            refuse_masked("X", X)
            X = validate_data(self, X, accept_sparse="csr")
        table, _ = checked_table(X, y, sample_weight, kernel, self.n_jobs, classify=classify)
        if len(table.shape) != 2:
            forget(self, "n_features_in_")
        if named and not isinstance(kernel, Linear):
            gamma, width = self.gamma, table.shape[1]
            if isinstance(gamma, str) and gamma == "scale":
                *_, variance = table.reduce(_moments, combine=_merge_moments)
                gamma = scale_gamma(variance, width)
            kernel = self._resolve_kernel(gamma, width)
        self._kernel = kernel
        return table

    def _choose_centers(self, table: Table, control: Control) -> Any:
        return choose_centers(
            table, self._kernel, self.centers, self.n_centers, self.random_state, control
        )

    def _keep(self, model: Model) -> Self:
        self.model_, self.convergence_ = model, model.convergence
        self.centers_, self.dual_coef_, self.intercept_ = model.centers, model.coef, model.offset
        self.n_iter_ = model.convergence.iterations
        return self

    def _values(self, X: Any) -> Floats:
        check_is_fitted(self)
        streamed = isinstance(X, np.ndarray) and X.ndim == 2 and X.size > 0
        blocks = (X[rows] for rows in block_slices(X)) if streamed else [X]
        return np.concatenate(
            [self.model_.decision_function(query_rows(self, b), n_jobs=self.n_jobs) for b in blocks]
        )


class SubspaceRidge(MultiOutputMixin, RegressorMixin, _Subspace):
    __doc__ = f"""Kernel ridge regression within the span of some centres.

    Minimises ``Σ weight · (y − f(x) − b)² + alpha · ‖f‖²``. That is the model of scikit-learn's
    Nystroem followed by Ridge, but the features are never stored.

    Parameters
    ----------
    alpha : float, default 1
        Positive.
    {_SECTIONS}
    """

    alpha: float

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        n_centers: int = 1000,
        centers: Any = "uniform",
        kernel: Any = "rbf",
        gamma: float | str | None = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        fit_intercept: bool = True,
        tol: float = 1e-3,
        max_iter: int | None = None,
        max_time: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        keep_parameters(locals())

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the centres and fit their coefficients.

        Parameters
        ----------
        X : array-like, sparse matrix, memory map or dask array of shape (n_rows, n_features)
        y : array-like or dask array of shape (n_rows,) or (n_rows, n_targets)
        sample_weight : array-like or dask array of shape (n_rows,), optional

        Returns
        -------
        self
        """
        alpha, control = number("alpha", self.alpha, above=0), self._control()
        table = self._read(X, y, sample_weight, classify=False)
        chosen, offset = self._choose_centers(table, control), self.fit_intercept
        return self._keep(
            fit_tables([table], chosen, self._kernel, Square(), alpha, control, offset=offset)
        )

    @blockwise
    def predict(self, X: Any) -> Floats:
        """Values of shape (n_rows,) or (n_rows, n_targets); lazy for a dask array."""
        return self._values(X)


class SubspaceSVC(ClassifierMixin, _Subspace):
    __doc__ = f"""Support vector classification with the squared hinge, in the span of some centres.

    Minimises ``½‖f‖² + C · Σ weight · (1 − y · (f(x) + b))₊²``. With three or more classes, each
    is fitted against the rest, on the same centres.

    Parameters
    ----------
    C : float, default 1
        Positive.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each row of a class.
    {_SECTIONS}
    classes_ : ndarray of shape (n_classes,)
        The labels that have weight.
    """

    C: float
    class_weight: dict[Any, float] | str | None

    def __init__(
        self,
        C: float = 1.0,
        *,
        class_weight: dict[Any, float] | str | None = None,
        n_centers: int = 1000,
        centers: Any = "uniform",
        kernel: Any = "rbf",
        gamma: float | str | None = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        fit_intercept: bool = True,
        tol: float = 1e-3,
        max_iter: int | None = None,
        max_time: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        keep_parameters(locals())

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the centres and fit a machine for each class, or one for two classes.

        Parameters
        ----------
        X : array-like, sparse matrix, memory map or dask array of shape (n_rows, n_features)
        y : array-like or dask array of shape (n_rows,)
        sample_weight : array-like or dask array of shape (n_rows,), optional

        Returns
        -------
        self
        """
        ridge, control = 0.5 / number("C", self.C, above=0), self._control()
        if y is not None and not is_dask_array(y):
            y = column_or_1d(y, warn=True)
        table = self._read(X, y, sample_weight, classify=True)
        # Each class stands in for its rows, as one row with their total weight.
        labels = Labels.checked(*class_totals(table), self.class_weight)
        self.classes_ = classes = labels.classes
        binary = len(classes) == 2
        tables = (
            one_against_rest(table, classes, labels.class_weights, positive)
            for positive in range(binary, len(classes))
        )
        chosen = self._choose_centers(
            one_against_rest(table, classes, labels.class_weights, 0), control
        )
        model = fit_tables(
            tables,
            chosen,
            self._kernel,
            Hinge(q=2),
            ridge,
            control,
            offset=self.fit_intercept,
            classes=classes if binary else None,
        )
        return self._keep(model)

    @blockwise
    def decision_function(self, X: Any) -> Floats:
        """For two classes, one value a row, positive for ``classes_[1]``; else one a class."""
        return self._values(X)

    @blockwise
    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the largest decision value; lazy for a dask array."""
        values = self._values(X)
        codes = (values >= 0).astype(np.intp) if values.ndim == 1 else values.argmax(axis=1)
        return self.classes_[codes]
