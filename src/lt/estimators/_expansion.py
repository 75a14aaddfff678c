"""What estimators with a coefficient for every training row share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._gram import require_finite
from .._resources import thread_count
from .._typing import Floats, Rows
from .._validation import is_sparse
from ..kernels import Kernel, Linear, Precomputed
from ._inputs import query_rows, require_y, training_rows
from ._kernels import build_kernel, is_precomputed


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
        dense = X.toarray() if is_precomputed(self.kernel) and is_sparse(X) else X
        return training_rows(self, dense, self.kernel)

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
