"""Kernel ridge regression with scikit-learn's interface."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._blockwise import blockwise
from .._typing import Floats, Rows
from .._validation import as_targets, as_weights, finite_floats, number
from ..schemes._sample import Sample
from ..solvers.control import Control
from ..solvers.kernel_system import KernelSystem
from ..solvers.least_squares import solve_ridge
from ..solvers.solution import joint_convergence
from ._common import ConvergenceWarning, all_or_nothing, keep_parameters, require_flags
from ._expansion import KernelExpansion
from ._kernels import build_kernel, kernel_recipe


class KernelRidge(MultiOutputMixin, RegressorMixin, KernelExpansion):
    """Minimises ``Σ weight · (y − f(x) − intercept)² + alpha · ‖f‖²``.

    Small problems are solved by Cholesky, and large ones by preconditioned conjugate gradients,
    which need not store the Gram matrix.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default 1
        At least 0.
    kernel : str, lt.kernels object or callable, default "linear"
        "linear", "rbf", "laplacian", "poly", "polynomial", "sigmoid", "cosine", "chi2",
        "additive_chi2" or "precomputed". A callable takes two single rows and returns a number;
        `lt.kernels.Custom`, which takes two sets of rows, is much faster.
    gamma : float or "scale", optional
        By default ``1 / n_features``, or 1 for "chi2".
    degree : float, default 3
        Of "poly".
    coef0 : float, default 1
        The constant in "poly" and "sigmoid".
    kernel_params : dict, optional
        Keyword arguments for a callable kernel.
    fit_intercept : bool, default False
        Whether to fit an unpenalised intercept.
    tol : float, optional
        The relative residual to reach. By default 1e-10; where rounding errors rule that out,
        up to 1e-6 passes without a warning.
    n_jobs : int, optional
        Threads for kernel values; by default every core that the process may use.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_rows,) or (n_rows, n_targets)
    intercept_ : float or ndarray of shape (n_targets,)
        Zero unless `fit_intercept`.
    X_fit_ : ndarray or sparse matrix of shape (n_rows, n_features)
        The training rows; not a copy if they were float64 already.
    convergence_ : lt.Convergence
        The objective and the gap are summed over the targets.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        If X had column names.

    Examples
    --------
    >>> import lt
    >>> ridge = lt.KernelRidge(alpha=2, fit_intercept=True).fit([[-1], [1]], [9, 11])
    >>> ridge.predict([[0], [2]]).round(6)
    array([10., 11.])
    """

    def __init__(
        self,
        alpha: float | ArrayLike = 1,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        tol: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        keep_parameters(locals())

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows `X` and one or more targets `y`.

        A row counts as often as its `sample_weight` says.
        """
        control = self._control()
        X = self._training_rows(X, y)
        targets = as_targets(y, X.shape[0])
        weights = as_weights(sample_weight, X.shape[0])
        self._recipe = self._recipe_for(X, weights)
        sample = Sample.checked(X, targets, build_kernel(**self._recipe), weights, classify=False)
        alphas = self._alphas(sample.columns.shape[1])

        system = KernelSystem(sample.gram, control)
        coef, offsets = np.zeros((X.shape[0], len(alphas))), np.zeros(len(alphas))
        solutions = []
        # The smallest comes first, so that its preconditioner is good enough for the others.
        for alpha in np.unique(alphas):
            group = np.flatnonzero(alphas == alpha)
            solution = solve_ridge(
                system, sample.columns[:, group], sample.weights, alpha, offset=self.fit_intercept
            )
            coef[np.ix_(sample.kept, group)], offsets[group] = solution.coef, solution.offsets
            solutions.append(solution)

        self.dual_coef_ = coef.reshape(targets.shape)
        self.intercept_ = float(offsets[0]) if targets.ndim == 1 else offsets
        self.convergence_ = joint_convergence(solutions, definite=sample.gram.definite)
        self._keep_rows(X, self.dual_coef_)
        return self

    @blockwise
    def predict(self, X: Any) -> Floats:
        """The fitted values, of shape (n_rows,) or (n_rows, n_targets)."""
        if not hasattr(self, "dual_coef_"):
            check_is_fitted(self)
        return self._expand(X, self.dual_coef_) + self.intercept_

    def _control(self) -> Control:
        require_flags(self, "fit_intercept")
        return Control.checked(tol=self.tol, n_jobs=self.n_jobs, warning=ConvergenceWarning)

    def _recipe_for(self, X: Rows, weights: Floats) -> dict[str, Any]:
        if not isinstance(self.kernel_params, dict | None):
            raise ValueError(f"kernel_params must be a dict or None, got {self.kernel_params!r}.")
        return kernel_recipe(
            self.kernel,
            X,
            weights,
            gamma=self.gamma,
            degree=self.degree,
            coef0=self.coef0,
            row_params=dict(self.kernel_params or {}),
        )

    def _alphas(self, n_targets: int) -> Floats:
        if np.isscalar(self.alpha) or self.alpha is None:
            return np.full(n_targets, number("alpha", self.alpha, least=0))
        alphas = finite_floats("alpha", self.alpha)
        if alphas.shape not in [(), (1,), (n_targets,)]:
            raise ValueError(f"alpha has shape {alphas.shape}, but y has {n_targets} target(s).")
        if alphas.min() < 0:
            raise ValueError(f"alpha must be at least 0, got {self.alpha!r}.")
        return np.broadcast_to(alphas, n_targets)
