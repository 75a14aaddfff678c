"""Kernel ridge regression with scikit-learn's interface."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin

from ..._data import as_targets, client_for, finite_floats, number
from ..._data.stored import require, require_floats, require_shape
from ..._predictor.readouts import Readout, Values
from ..._resources import thread_count
from ..._solvers.control import Control
from ..._solvers.ridge.kernel_system import KernelSystem
from ..._solvers.ridge.least_squares import ROUNDING_TOL, solve_ridge
from ..._solvers.sample import Sample
from ..._solvers.solution import convergence_of
from ..._typing import Floats, Rows
from ...kernels import Precomputed, reads_gamma
from ..base import all_or_nothing, keep_parameters, predicting
from ..inputs import require_y
from ..machine import KERNEL_PARAMETER, LIMIT_PARAMETERS
from ..scoring import Regressor
from .base import ROW_ATTRIBUTES, BaseAllRows
from .error_bars import ErrorBars, outward_ends, signal_scales

_SPLIT_CONFORMAL = "Split conformal intervals, as in MAPIE, serve any fit."


class KernelRidge(MultiOutputMixin, Regressor, BaseAllRows):
    __doc__ = f"""Kernel ridge regression, with scikit-learn's interface.

    It minimises ``Σ weight · (y − f(x) − intercept)² + alpha · ‖f‖²``.

    It is solved by a Cholesky factorisation or by conjugate gradients, which need not store the
    Gram matrix, whichever is predicted to be quicker.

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
    warm_start : bool, default False
        Whether conjugate gradients start from the previous fit's coefficients.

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

    # The problem that `fit` solved, which later changes of the parameters do not touch.
    _stored = (*BaseAllRows._stored, "_problem")
    _derived: ClassVar[Any] = (*BaseAllRows._derived, "_error_bars")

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
        warm_start: bool = False,
    ) -> None:
        keep_parameters(locals())

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows `X` and one or more targets `y`.

        A row counts as often as its `sample_weight` says.
        """
        return self._fit(
            X, y, sample_weight, lambda rows, control: KernelSystem(rows.gram, control)
        )

    @all_or_nothing
    def _fit(
        self, X: Any, y: Any, sample_weight: Any, make: Callable[[Sample, Control], KernelSystem]
    ) -> Self:
        control = self._control()
        require_y(self, y)
        client = client_for(X)
        X, weights = self._training_data(X, sample_weight)
        targets = as_targets(y, X.shape[0])
        sample = Sample.checked(X, targets, self.kernel_, weights, classify=False)
        alphas = self._alphas(sample.columns.shape[1])

        coef, offsets = np.zeros((X.shape[0], len(alphas))), np.zeros(len(alphas))
        guess, solutions = self._guess(len(alphas), X.shape[0]), []
        with sample.spread(client, control.threads) as sample:
            system = make(sample, control)
            # The smallest comes first, so that its preconditioner is good enough for the others.
            for alpha in np.unique(alphas):
                group = np.flatnonzero(alphas == alpha)
                own = np.ix_(sample.kept, group)
                solution = solve_ridge(
                    system,
                    sample.columns[:, group],
                    sample.weights,
                    alpha,
                    offset=self.fit_intercept,
                    start=None if guess is None else guess.T[own],
                )
                coef[own], offsets[group] = solution.coef, solution.offsets
                solutions.append(solution)

        self.dual_coef_ = coef.reshape(targets.shape)
        self.intercept_ = float(offsets[0]) if targets.ndim == 1 else offsets
        convergence = convergence_of(solutions, definite=sample.gram.definite)
        centred = sample.columns
        if self.fit_intercept:
            centred = centred - np.average(centred, axis=0, weights=sample.weights)
        self._problem: dict[str, Any] | None = {
            "alphas": alphas.copy(),
            "weights": None if (weights == 1).all() else weights.copy(),
            "intercept": bool(self.fit_intercept),
            "tuned": reads_gamma(self.kernel) and self.gamma == "scale",
            "signals": signal_scales(centred, coef[sample.kept], offset=self.fit_intercept),
            # For each target, the norm of what the solver left unsolved.
            "residuals": convergence.violation * np.linalg.norm(centred, axis=0),
        }
        del system  # frees its memory before the rows are copied
        self._keep_fit(X, weights, convergence)
        return self

    def predict(
        self, X: Any, return_std: bool = False, *, diagonal: ArrayLike | None = None
    ) -> Any:
        """The fitted values and, if wanted, their standard deviations as a Gaussian process.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        return_std : bool, default False
            The deviation is that of the function, without the noise, and is in the units of y:
            the signal's variance is estimated from the fit. The first call makes and keeps a
            factor of the training rows' Gram matrix.
        diagonal : float or array-like of shape (n_rows,), optional
            K(x, x) for each row, which `return_std` needs if the kernel is precomputed.

        Returns
        -------
        mean : ndarray of shape (n_rows,) or (n_rows, n_targets)
        std : ndarray of the same shape
            Only with `return_std`.

        Notes
        -----
        The process has the covariance s² · K, and a row's noise has the variance s² · alpha /
        weight. For each target, s² is its likeliest value: the sum of y · `dual_coef_` over the
        number of rows with weight. With `fit_intercept`, the deviation includes the intercept's
        uncertainty under a flat prior, and the divisor is one less.
        """
        if not return_std:
            if diagonal is not None:
                raise ValueError("diagonal is read only with return_std=True.")
            return self._mean(X)
        both = self._mean_and_std(X, diagonal=diagonal)
        n_targets = both.shape[1] // 2
        if n_targets == 1 and self.dual_coef_.ndim == 1:
            return both[:, 0], both[:, 1]
        return both[:, :n_targets], both[:, n_targets:]

    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, diagonal: ArrayLike | None = None
    ) -> Floats:
        """Full conformal prediction intervals, from this one fit and with no rows set aside.

        On average over samples of independent rows, they hold a share of at least `coverage` of
        new targets. Nothing is promised for a given x. The kernel, `alpha` and any scaling must
        be chosen without the training rows, so weights and ``gamma="scale"`` are refused.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        coverage : float, default 0.9
            With fewer than ``coverage / (1 − coverage)`` training rows, every interval is the
            whole line.
        diagonal : float or array-like of shape (n_rows,), optional
            K(x, x) for each row, which is needed if the kernel is precomputed.

        Returns
        -------
        ndarray of shape (n_rows, 2) or (n_rows, n_targets, 2)
            The lower and the upper ends. Each target's interval has that coverage on its own.
            The ends are rounded outwards, so a target that ties with others on an end is covered.
        """
        coverage = number("coverage", coverage, above=0, below=1)
        ends = self._interval_ends(X, coverage=coverage, diagonal=diagonal)
        if ends.shape[1] == 2 and self.dual_coef_.ndim == 1:
            return ends
        return ends.reshape(ends.shape[0], ends.shape[1] // 2, 2)

    @predicting
    def _mean(self, X: Any) -> Floats:
        return self._answer("predict", X)

    def _readout(self) -> Readout:
        return Values(flat=self.dual_coef_.ndim == 1)

    # These two answer with one matrix, as a dask array needs.

    @predicting
    def _mean_and_std(self, X: Any, diagonal: ArrayLike | None) -> Floats:
        rows, threads = self._query_rows(X), thread_count(self.n_jobs)
        mean, own_values = self._predictor.outputs(rows, threads), self._diagonal(rows, diagonal)
        deviations = self._error_bars.deviations(rows, own_values, threads)
        return np.hstack([mean, deviations * self._solved_problem()["signals"]])

    @predicting
    def _interval_ends(self, X: Any, coverage: float, diagonal: ArrayLike | None) -> Floats:
        rows, threads = self._query_rows(X), thread_count(self.n_jobs)
        self._require_exchangeable()
        mean, own_values = self._predictor.outputs(rows, threads), self._diagonal(rows, diagonal)
        margins = self._error_bars.margins(rows, own_values, self._coef(), coverage, threads)
        problem = self._solved_problem()
        terms = np.abs(self._coef()).sum(axis=1) * (own_values[:, None] + problem["alphas"])
        return outward_ends(mean, margins, terms, problem["residuals"]).reshape(len(mean), -1)

    def _diagonal(self, rows: Rows, diagonal: ArrayLike | None) -> Floats:
        """K(x, x) for each of some checked rows."""
        if not isinstance(self.kernel_, Precomputed):
            if diagonal is not None:
                raise ValueError("diagonal is only for a precomputed kernel.")
            return self.kernel_._diagonal(rows)
        if diagonal is None:
            raise ValueError("With a precomputed kernel, give K(x, x) for each row as diagonal=.")
        own_values = finite_floats("diagonal", diagonal)
        if own_values.shape not in [(), (len(rows),)] or own_values.min() < 0:
            raise ValueError(f"diagonal must be one number of at least 0, or {len(rows)} of them.")
        return np.broadcast_to(own_values, len(rows))

    def _solved_problem(self) -> dict[str, Any]:
        if (problem := vars(self).get("_problem")) is None:
            raise ValueError(
                "Error bars need the weights and alpha of the fit, which this model does not "
                "record, as none from an earlier release does. Fit it again."
            )
        return problem

    def _require_exchangeable(self) -> None:
        """The proof treats a new row and the training rows alike, and so must the fit."""
        problem = self._solved_problem()
        if problem["weights"] is not None:
            raise ValueError(f"These intervals do not hold with sample_weight. {_SPLIT_CONFORMAL}")
        if problem["tuned"]:
            raise ValueError(
                "These intervals need settings that were chosen without the training rows, but "
                f"gamma='scale' or a search chose this model's. {_SPLIT_CONFORMAL}"
            )
        if self._error_bars.has_copies(self.dual_coef_):
            raise ValueError(
                "These intervals need independent rows, but the training rows hold copies that "
                "chance does not explain. Drop the copies, and fit again."
            )
        if not problem["alphas"].all():
            raise ValueError(f"These intervals need an alpha above 0. {_SPLIT_CONFORMAL}")
        if not (violation := self.convergence_.violation) <= ROUNDING_TOL:
            raise ValueError(
                f"These intervals need the exact fit, but the solver stopped at a violation of "
                f"{violation:.2g}. Lift max_iter and max_time, lower tol or raise alpha."
            )

    def _note_search(self) -> None:
        """For a search to call on its refit, whose settings were chosen on the training rows."""
        self._problem = self._solved_problem() | {"tuned": True}

    @cached_property
    def _error_bars(self) -> ErrorBars:
        problem = self._solved_problem()
        weights, alphas, offset = problem["weights"], problem["alphas"], problem["intercept"]
        bars = ErrorBars(self.kernel_, self.X_fit_, weights, alphas, offset=offset)
        return self.__dict__.setdefault("_error_bars", bars)  # threads that race get the same one

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        # A refit, or a fitted attribute that the user replaces, ends the use of the factor.
        if name in self._stored:
            self.__dict__.pop("_error_bars", None)

    def _coef(self) -> Floats:
        return np.atleast_2d(self.dual_coef_.T)

    def _check_state(self) -> None:
        size, targets = self._check_rows(), self.dual_coef_.shape[1:2]
        require_floats("dual_coef_", self.dual_coef_, (size, *targets))
        require_floats("intercept_", self.intercept_, targets)
        if (problem := self._problem) is not None:
            require_floats("the alphas", problem["alphas"], targets or (1,))
            require(problem["alphas"].min() >= 0, "an alpha is negative")
            for name in "signals", "residuals":
                require_shape(f"the {name}", problem[name], targets or (1,))
                require(np.all(problem[name] >= 0), f"the {name} are negative or NaN")
            if (weights := problem["weights"]) is not None:
                require_floats("the weights", weights, (size,))
                require(weights.min() >= 0 and weights.any(), "the weights are not positive")
            require(
                {type(problem[n]) for n in ("intercept", "tuned")} == {bool}, "a flag is no bool"
            )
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
