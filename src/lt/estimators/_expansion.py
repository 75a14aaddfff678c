"""What estimators with a coefficient for every training row share: checks, kernels, evaluation."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise
from sklearn.preprocessing import normalize
from sklearn.utils.validation import validate_data

from .._gram import Gram, require_finite
from .._resources import thread_count
from .._typing import Floats, Rows
from .._validation import is_sparse, number, refuse_masked
from ..kernels import Custom, Kernel, Linear, Precomputed
from ._common import is_precomputed, query_rows, resolve_gamma, resolve_kernel
from ._svm_base import require_y

_WITH_GAMMA = ("rbf", "laplacian", "poly", "polynomial", "sigmoid", "chi2")
_NAMES = (*_WITH_GAMMA, "linear", "cosine", "additive_chi2", "precomputed")


@dataclass(frozen=True)
class _Cosine(Linear):
    def _gram(self, centers: Rows, X: Rows | None = None) -> Gram:
        return super()._gram(normalize(centers), None if X is None else normalize(X))


def _real_power(X: Rows, Y: Rows, *, degree: float, gamma: float, coef0: float) -> Floats:
    base = gamma * Linear()(X, Y) + coef0
    if base.min() < 0:
        raise ValueError(f"degree={degree} is a fraction, but gamma · x·y + coef0 is negative.")
    return base**degree


def _on_histograms(X: Rows, Y: Rows, *, metric: str, **options: float) -> Floats:
    # Copies, because scikit-learn's routine refuses read-only and sparse rows.
    X, Y = (rows.toarray() if is_sparse(rows) else rows.copy() for rows in (X, Y))
    return pairwise.kernel_metrics()[metric](X, Y, **options)


def kernel_recipe(
    kernel: Any,
    X: Rows,
    weights: Floats,
    *,
    gamma: Any,
    degree: Any,
    coef0: Any,
    row_params: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Checked arguments for `build_kernel`, which can be saved where a function could not.

    With `row_params`, a function takes two single rows and those keywords; without, two sets.
    """
    if not (callable(kernel) or (isinstance(kernel, str) and kernel in _NAMES)):
        raise ValueError(
            f"kernel must be one of {', '.join(map(repr, _NAMES))}, an lt.kernels object or a "
            f"function, got {kernel!r}."
        )
    if gamma is None and kernel == "chi2":
        gamma = 1.0
    unused = kernel not in _WITH_GAMMA and (gamma is None or gamma in ("scale", "auto"))
    return {
        "kernel": kernel,
        "gamma": 1.0 if unused else resolve_gamma(gamma, X, weights),
        "degree": number("degree", degree, least=0),
        "coef0": number("coef0", coef0),
        "row_params": row_params,
    }


def build_kernel(
    kernel: Any, gamma: float, degree: float, coef0: float, row_params: dict[str, Any] | None
) -> Kernel:
    if callable(kernel) and not isinstance(kernel, Kernel) and row_params is not None:
        return Custom(partial(pairwise.pairwise_kernels, metric=partial(kernel, **row_params)))
    if kernel == "cosine":
        return _Cosine()
    if kernel == "chi2":
        return Custom(partial(_on_histograms, metric=kernel, gamma=gamma))
    if kernel == "additive_chi2":
        return Custom(partial(_on_histograms, metric=kernel))
    if kernel in ("poly", "polynomial") and degree % 1:
        return Custom(partial(_real_power, degree=degree, gamma=gamma, coef0=coef0))
    no_rows = np.empty(0)  # gamma is a number by now
    return resolve_kernel(
        kernel, gamma=gamma, degree=int(degree), coef0=coef0, X=no_rows, weights=no_rows
    )


class KernelExpansion(BaseEstimator):
    """A machine with outputs ``Σ coefficient · K(training row, x) + intercept``."""

    kernel: Any
    n_jobs: int | None
    _recipe: dict[str, Any]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        pairs = is_precomputed(self.kernel)
        tags.input_tags.pairwise, tags.input_tags.sparse = pairs, True
        return tags

    @property
    def _kernel(self) -> Kernel:
        return build_kernel(**self._recipe)

    def _training_rows(self, X: Any, y: Any) -> Rows:
        """Checked rows. Notes the features."""
        require_y(self, y)
        if isinstance(self.kernel, Kernel) and not isinstance(self.kernel, Precomputed):
            rows = self.kernel._rows("X", X)  # which need not be numbers
            self.__dict__.pop("n_features_in_", None)
            validate_data(
                self, X if rows.ndim == 2 else rows, skip_check_array=True, ensure_2d=False
            )
            if rows.ndim == 2:
                self.n_features_in_ = rows.shape[1]
            return rows
        refuse_masked("X", X)
        X = validate_data(self, X, accept_sparse="csr", ensure_all_finite=False)
        if is_precomputed(self.kernel):
            return Precomputed()._rows("X", X.toarray() if is_sparse(X) else X)
        return Linear()._rows("X", X)

    def _keep_rows(self, X: Rows, coef: Floats) -> None:
        self.X_fit_ = X
        self._weights = np.asarray(X.T @ coef) if type(self._kernel) is Linear else None

    def _expand(self, X: Any, coef: Floats) -> Floats:
        """The outputs without their intercepts, for `coef` of shape (rows,) or (rows, outputs)."""
        precomputed = isinstance(self._kernel, Precomputed)
        X = query_rows(self, X.toarray() if precomputed and is_sparse(X) else X)
        weights = coef if precomputed else self._weights
        if weights is None:
            gram = self._kernel._gram(self.X_fit_, X)
            return gram.apply(coef, threads=thread_count(self.n_jobs))
        values = X @ weights
        require_finite(values)
        return values
