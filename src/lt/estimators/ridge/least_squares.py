"""Kernel ridge regression with scikit-learn's interface."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin

from ..._data import as_targets, finite_floats, number
from ..._data.stored import require_floats
from ..._problems.sample import Sample
from ..._typing import Floats
from ...solvers.kernel_system import KernelSystem
from ...solvers.least_squares import solve_ridge
from ...solvers.solution import convergence_of
from .._inputs import require_y
from .._machine import KERNEL_PARAMETER, LIMIT_PARAMETERS
from .._scoring import Regressor
from ..base import all_or_nothing, keep_parameters, predicting
from .base import ROW_ATTRIBUTES, BaseAllRows


class KernelRidge(MultiOutputMixin, Regressor, BaseAllRows):
    __doc__ = f"""Minimises ``Σ weight · (y − f(x) − intercept)² + alpha · ‖f‖²``.

    Small problems are solved by Cholesky, and large ones by preconditioned conjugate gradients,
    which need not store the Gram matrix.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default 1
        At least 0.
    {KERNEL_PARAMETER}
        The default is "linear". A callable takes two single rows and returns a number;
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
    cache_size : float, optional
        Megabytes for kernel values and factors of them.
    max_iter : int, optional
        The most steps of conjugate gradients. A Cholesky factorisation is never cut short.
    {LIMIT_PARAMETERS}

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_rows,) or (n_rows, n_targets)
    intercept_ : float or ndarray of shape (n_targets,)
        Zero unless `fit_intercept`.
    convergence_ : lt.Convergence
        The objective and the gap are summed over the targets.
    {ROW_ATTRIBUTES}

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
        max_iter: int | None = None,
        max_time: float | None = None,
        cache_size: float | None = None,
        progress: bool = False,
    ) -> None:
        keep_parameters(locals())

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows `X` and one or more targets `y`.

        A row counts as often as its `sample_weight` says.
        """
        control = self._control()
        require_y(self, y)
        X, weights = self._training_data(X, sample_weight)
        targets = as_targets(y, X.shape[0])
        sample = Sample.checked(X, targets, self.kernel_, weights, classify=False)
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
        del system  # frees its memory before the rows are copied
        self._keep_fit(X, convergence_of(solutions, definite=sample.gram.definite))
        return self

    @predicting
    def predict(self, X: Any) -> Floats:
        """The fitted values, of shape (n_rows,) or (n_rows, n_targets)."""
        return self._evaluate(X, lambda values: values.T if self.dual_coef_.ndim > 1 else values[0])

    def _coef(self) -> Floats:
        return np.atleast_2d(self.dual_coef_.T)

    def _check_state(self) -> None:
        size, targets = self._check_rows(), self.dual_coef_.shape[1:2]
        require_floats("dual_coef_", self.dual_coef_, (size, *targets))
        require_floats("intercept_", self.intercept_, targets)
        super()._check_state()

    def _row_params(self) -> dict[str, Any]:
        if not isinstance(self.kernel_params, dict | None):
            raise ValueError(f"kernel_params must be a dict or None, got {self.kernel_params!r}.")
        return self.kernel_params or {}

    def _alphas(self, n_targets: int) -> Floats:
        if np.isscalar(self.alpha) or self.alpha is None:
            return np.full(n_targets, number("alpha", self.alpha, least=0))
        alphas = finite_floats("alpha", self.alpha)
        if alphas.shape not in [(), (1,), (n_targets,)]:
            raise ValueError(f"alpha has shape {alphas.shape}, but y has {n_targets} target(s).")
        if alphas.min() < 0:
            raise ValueError(f"alpha must be at least 0, got {self.alpha!r}.")
        return np.broadcast_to(alphas, n_targets)
