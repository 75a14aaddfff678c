"""What the five SVM estimators share: options, training data, fitted attributes, evaluation."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator

from .._gram import Gram, require_finite
from .._resources import thread_count
from .._typing import Floats, Indices, Rows
from .._validation import as_weights, integer, is_sparse, number
from ..kernels import Custom, Kernel, Linear, Precomputed
from ..model import Convergence
from ..solvers.control import Control
from ..solvers.dual import DualSolution
from ._common import ConvergenceWarning, require_flags, step_limit
from ._inputs import query_rows, training_rows
from ._kernels import check_gamma, is_precomputed, resolve_kernel

# Queries go in blocks, so that no intermediate array has many more entries than this.
_BLOCK_ENTRIES = 2**21

SHARED_PARAMETERS = """kernel : str, lt.kernels object or callable, default "rbf"
        "linear", "poly", "rbf", "laplacian", "sigmoid" or "precomputed". A callable takes two sets
        of rows and returns their Gram block.
    degree : int, default 3
        Of "poly".
    gamma : "scale", "auto" or float, default "scale"
        "scale" is ``1 / (n_features · X.var())``, with rows counted by their sample weights, and
        "auto" is ``1 / n_features``.
    coef0 : float, default 0
        The constant in "poly" and "sigmoid".
    tol : float, default 1e-3
        The largest violation of the optimality conditions, in units of the decision function.
    shrinking : bool, default True
        Whether the solver may set aside rows that sit firmly at a bound.
    cache_size : float, default 200
        Megabytes of kernel values for each problem that is being solved.
    verbose : bool, default False
        Whether to show a progress bar.
    max_iter : int, default -1
        The most pair updates for each problem; -1 leaves it to the solver.
    max_time : float, optional
        Seconds after which the solver stops. Either limit gives a usable model and a warning.
    warm_start : bool, default False
        Whether `fit` starts from the previous fit's coefficients.
    n_jobs : int, optional
        Threads for fitting and predicting; by default every core that the process may use."""

SHARED_ATTRIBUTES = """support_ : ndarray of shape (n_support,)
        Which training rows are support vectors.
    support_vectors_ : ndarray or sparse matrix of shape (n_support, n_features)
        Empty if the kernel is precomputed or a plain callable.
    convergence_ : lt.Convergence
        Objectives, gaps and steps are summed over the problems, and the violation is the worst.
    fit_status_ : int
        0 if the fit converged, else 1.
    shape_fit_ : tuple
        The shape of the training data.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        If X had column names."""


def _csr(matrix: Any) -> Any:
    """In the sparse interface that scikit-learn is set to return."""
    arrays = get_config().get("sparse_interface") == "sparray"
    return (sparse.csr_array if arrays else sparse.csr_matrix)(matrix)


def _dense(matrix: Any) -> Floats:
    return matrix.toarray() if is_sparse(matrix) else matrix


def _small_as_dense(X: Rows) -> Rows:
    """Where the optimum is not unique, equal rounding gives sparse and dense rows the same one."""
    return X.toarray() if is_sparse(X) and X.shape[0] * X.shape[1] <= 2**14 else X


class BaseSVM(BaseEstimator):
    """A machine with one or more outputs ``Σ coefficient · K(support vector, x) + intercept``."""

    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    shrinking: bool
    cache_size: float
    verbose: bool | int
    max_iter: int
    max_time: float | None
    warm_start: bool
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    @property
    def coef_(self) -> Any:
        """For the linear kernel, the weights of each output: (n_outputs, n_features), read-only."""
        if getattr(self, "_weights", None) is None:
            raise AttributeError("coef_ is only available after a fit with a linear kernel.")
        if is_sparse(self.dual_coef_):
            coef = _csr(self._weights.T).copy()
            coef.data.flags.writeable = False
        else:
            coef = self._weights.T
            coef.flags.writeable = False
        return coef

    @property
    def _plain_function(self) -> bool:
        return callable(self.kernel) and not isinstance(self.kernel, Kernel)

    def _control(self) -> Control:
        require_flags(self, "shrinking", "warm_start")
        if not isinstance(self.verbose, Integral | np.bool_) or self.verbose < 0:
            raise ValueError(f"verbose must be a bool or a count, got {self.verbose!r}.")
        return Control.checked(
            tol=number("tol", self.tol, above=0),
            max_iter=step_limit(self.max_iter),
            max_time=self.max_time,
            n_jobs=self.n_jobs,
            progress=bool(self.verbose),
            cache_size=self.cache_size,
            shrinking=self.shrinking,
            warning=ConvergenceWarning,
        )

    def _training_data(self, X: Any, sample_weight: Any) -> tuple[Rows, Floats]:
        """Checked rows and weights. Settles the kernel, and notes the features."""
        if is_precomputed(self.kernel) and is_sparse(X):
            raise TypeError("Sparse precomputed kernels are not supported; pass X dense.")
        rows = training_rows(self, X, Custom(self.kernel) if self._plain_function else self.kernel)
        weights = as_weights(sample_weight, rows.shape[0])
        self._kernel = resolve_kernel(
            self.kernel,
            gamma=check_gamma(self.gamma),
            degree=integer("degree", self.degree, least=0),
            coef0=number("coef0", self.coef0),
            X=_small_as_dense(rows),
            weights=weights,
        )
        return rows, weights

    def _training_gram(self, X: Rows) -> Gram:
        return self._kernel._gram(_small_as_dense(X) if isinstance(self.kernel, str) else X)

    def _guess(self, n_outputs: int, n_rows: int) -> Floats | None:
        """The last fit's `dual_coef_` spread over all rows, if it is wanted and has this shape."""
        if not (self.warm_start and hasattr(self, "dual_coef_")):
            return None
        if self.dual_coef_.shape[0] != n_outputs:
            return None
        # Any guess is valid, so one from other data costs only time.
        known = self.support_ < n_rows
        guess = np.zeros((n_outputs, n_rows))
        guess[:, self.support_[known]] = self._coef[:, known]
        return guess

    def _keep_fit(
        self,
        X: Rows,
        support: Indices,
        counts: Sequence[int] | Indices,
        coef: Floats,
        intercepts: Sequence[float],
        convergence: Convergence,
    ) -> None:
        self._training_rows = X.copy() if self._plain_function else None
        self.support_ = support.astype(np.int32)
        self.n_support_: Any = np.array(counts, np.int32)
        coef = np.ascontiguousarray(coef)
        self._coef = coef  # dense even where dual_coef_ is not, as prediction needs it
        self.dual_coef_: Any = coef
        self.support_vectors_: Any = np.empty((0, 0))
        if not (self._plain_function or isinstance(self._kernel, Precomputed)):
            self.support_vectors_ = X[support]
            if is_sparse(X):
                self.support_vectors_, self.dual_coef_ = _csr(self.support_vectors_), _csr(coef)
        self.intercept_ = np.array(intercepts) + 0.0  # the sum turns −0 into 0
        self.shape_fit_ = X.shape
        self.convergence_ = convergence
        self.fit_status_ = int(not convergence.converged)
        self._weights: Any = self._linear_weights(coef) if type(self._kernel) is Linear else None

    def _linear_weights(self, coef: Floats) -> Any:
        """Features × outputs; sparse only where the rows are and dense weights would be large."""
        vectors, by_output = self.support_vectors_, self._coef_by_output(coef)
        if not is_sparse(vectors):
            return np.ascontiguousarray((by_output @ vectors).T)
        weights = (sparse.csr_array(by_output) @ vectors).T
        small = weights.shape[0] * weights.shape[1] <= max(_BLOCK_ENTRIES, 4 * vectors.nnz)
        return weights.toarray(order="C") if small else weights.tocsr()

    def _coef_by_output(self, coef: Floats) -> Any:
        return coef

    def _expand(self, gram: Gram, coef: Floats, threads: int) -> Floats:
        """The outputs without their intercepts, as outputs × queries."""
        return gram.apply_segments(coef, [0, coef.shape[1]], threads=threads)[0]

    def _evaluate(self, X: Any, finish: Callable[[Floats], Any]) -> Any:
        """Joins ``finish(outputs × queries)`` over blocks of queries, along its first axis."""
        X = query_rows(self, X)
        width = 2 * len(self.intercept_)
        if self._training_rows is not None or isinstance(self._kernel, Precomputed):
            width += self.shape_fit_[0]
        step = max(_BLOCK_ENTRIES // width, 16)
        if X.shape[0] <= step:
            return finish(self._outputs(X))
        blocks = (X[first : first + step] for first in range(0, X.shape[0], step))
        return np.concatenate([finish(self._outputs(block)) for block in blocks])

    def _outputs(self, X: Rows) -> Floats:
        if self._weights is not None:
            values = _dense(X @ self._weights).T
            require_finite(values)
        elif len(self.support_):
            values = self._expand(self._query_gram(X), self._coef, thread_count(self.n_jobs))
        else:
            values = np.zeros((len(self.intercept_), X.shape[0]))
        values += self.intercept_[:, None]
        return values

    def _query_gram(self, X: Rows) -> Gram:
        if isinstance(self._kernel, Custom) and self._training_rows is not None:
            # Functions written for scikit-learn may count on getting (queries, all training rows).
            return Precomputed()._gram(self.support_, self._kernel._block(X, self._training_rows))
        precomputed = isinstance(self._kernel, Precomputed)
        return self._kernel._gram(self.support_ if precomputed else self.support_vectors_, X)

    def _keep_outputs(
        self,
        X: Rows,
        rows: Indices,
        solutions: Sequence[DualSolution],
        intercepts: Sequence[float],
        convergence: Convergence,
    ) -> None:
        """`_keep_fit` for problems that all have the same rows."""
        coef = np.array([solution.coef for solution in solutions])
        used = np.flatnonzero(coef.any(axis=0))
        self._keep_fit(X, rows[used], [len(used)], coef[:, used], intercepts, convergence)
        self.n_iter_: Any = convergence.iterations
