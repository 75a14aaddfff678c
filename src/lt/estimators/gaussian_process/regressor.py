"""The estimator: its parameters, its fits and its predictions."""

import math
import time
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..._data import as_targets, dense, finite_floats, integer, is_sparse, unmasked
from ..._data.hashes import hash_sample, merge_hashes
from ..._resources import blas_threads, require_memory, thread_count
from ..._solvers.control import Control
from ..._solvers.marginal_likelihood import log_density
from ..._typing import Floats, Rows
from ...kernels import Custom, Linear
from ...model import Convergence
from ..base import (
    ConvergenceWarning,
    all_or_nothing,
    keep_parameters,
    predicting,
    require_flags,
)
from ..inputs import noting_features, query_rows, require_y, training_rows
from ..machine import LIMIT_PARAMETERS
from ..scoring import Regressor
from .adapter import as_scikit_learn
from .hyperparameters import Likelihood, Optimum, Search
from .posterior import Posterior
from .state import LIKELIHOODS, BaseProcess, signal_kernel

# By default, the exact likelihood is maximised on up to this many rows.
_EXACT_ROWS = 5000
_LIKELIHOODS = ("auto", *LIKELIHOODS)


class GaussianProcessRegressor(MultiOutputMixin, Regressor, BaseProcess):
    __doc__ = f"""Gaussian-process regression, which learns its kernel by the marginal likelihood.

    It has the interface of scikit-learn's class, and goes on to rows that are too many for that.

    Parameters
    ----------
    kernel : kernel object, optional
        From ``sklearn.gaussian_process.kernels`` or `lt.kernels`; by default
        ``ConstantKernel() * RBF()``. Add a ``WhiteKernel`` to learn the noise.
    alpha : float or array-like of shape (n_rows,), default 1e-10
        The variance of the known noise of the training targets, after any normalisation.
    optimizer : "fmin_l_bfgs_b", callable or None, default "fmin_l_bfgs_b"
        None keeps the kernel's parameters. ``optimizer(objective, theta, bounds)`` returns the
        best theta and its value, where ``objective(theta)`` gives a value and a gradient.
    n_restarts_optimizer : int, default 0
        How many more starts to draw, uniformly within the logarithms of the bounds.
    normalize_y : bool, default False
        Whether to model each target after giving it mean 0 and variance 1.
    copy_X_train : bool, default True
        If False, `X_train_` may be the caller's own array.
    n_targets : int, optional
        The number of targets of the prior, which an unfitted estimator predicts.
    random_state : int, RandomState or Generator, optional
        For the restarts.
    likelihood : {{"auto", "exact", "neighbourhoods"}}, default "auto"
        "neighbourhoods" takes groups of up to 500 nearby rows as independent. "auto" does so to
        learn from more than 5,000 rows, and wherever the factor does not fit in `cache_size`.
    cache_size : float, default 1000
        Megabytes. If the factor's 8 · n_rows² bytes exceed it, and `likelihood` is not "exact", the
        mean comes from conjugate gradients and the deviations from nearby rows.
    tol : float, optional
        For the likelihood's gradient in L-BFGS-B and the residual of conjugate gradients.
    max_iter : int, optional
        Limits the optimiser's iterations, and also the steps of conjugate gradients.
    {LIMIT_PARAMETERS}
    warm_start : bool, default False
        Whether the optimiser starts from the last fit's parameters, if `kernel` has the same ones.

    Attributes
    ----------
    kernel_ : kernel object of scikit-learn's
        With the learned parameters.
    X_train_, y_train_ : ndarray
        The training rows, and their targets after any normalisation.
    alpha_ : ndarray of the shape of `y_train_`
        The coefficients of the mean.
    L_ : ndarray of shape (n_rows, n_rows)
        The lower Cholesky factor of the covariance, if the deviations are exact.
    log_marginal_likelihood_value_ : float
    likelihood_ : {{"exact", "neighbourhoods"}}
        Which likelihood that value and `log_marginal_likelihood` are of.
    deviations_ : {{"exact", "local"}}
        Local deviations are conditioned on nearby rows only, so they are never too small.
    convergence_ : lt.Convergence
        Its objective is minus the log likelihood, and it has no duality gap.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        If X had column names.

    Notes
    -----
    The likelihood's gradient is summed tile by tile, so its memory does not grow with the number of
    parameters. A kernel that lt has no formula for, such as a subclass, supplies its own gradient
    for each tile, which is slower. In `kernel_`, lt's ``Gaussian(sigma)`` comes back as ``RBF(sigma
    / √2)``.

    Under "neighbourhoods", parameters are learned from up to 40 groups, and from 1,000 random rows
    that show the long distances; `log_marginal_likelihood` sums over all groups. With local
    deviations, ``return_cov`` and `sample_y` condition on the neighbours of all queries together,
    about 5,000 rows at most. Beyond 1,000 rows, one ``RBF`` or ``Matern`` with constants and a
    ``WhiteKernel`` starts from an estimate made on neighbourhoods, and finishes on the exact
    likelihood by SLSQP.

    Unlike scikit-learn's class, it makes sparse rows dense, refuses a negative `alpha`, sets a
    variance that rounding makes negative to zero without a warning, and gives the prior's mean for
    one row the shape (1,). `L_` is read-only and is not stored, so a loaded model factorises again
    when it first needs to.

    Examples
    --------
    >>> import lt
    >>> process = lt.GaussianProcessRegressor(lt.kernels.Gaussian(1.0), optimizer=None)
    >>> mean, std = process.fit([[0], [1]], [1, 3]).predict([[1], [9]], return_std=True)
    >>> mean.round(3), std.round(3)
    (array([3., 0.]), array([0., 1.]))
    """

    alpha: Any
    optimizer: Any
    n_restarts_optimizer: int
    normalize_y: bool
    copy_X_train: bool
    n_targets: int | None
    random_state: Any
    likelihood: str
    cache_size: float | None
    tol: float | None
    max_iter: int | None
    max_time: float | None
    n_jobs: int | None
    progress: bool
    warm_start: bool

    def __init__(
        self,
        kernel: Any = None,
        *,
        alpha: ArrayLike = 1e-10,
        optimizer: Any = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        normalize_y: bool = False,
        copy_X_train: bool = True,
        n_targets: int | None = None,
        random_state: Any = None,
        likelihood: str = "auto",
        cache_size: float | None = 1000,
        tol: float | None = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
        warm_start: bool = False,
    ) -> None:
        keep_parameters(locals())

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn the kernel's parameters from the rows `X` and one or more targets `y`."""
        control = self._control()
        require_y(self, y)
        earlier = vars(self).get("kernel_") if self.warm_start else None
        X, self.kernel_ = self._read(X, self.kernel)
        self.X_train_ = X.copy() if self.copy_X_train else X
        self._set_targets(as_targets(y, len(X)))
        self._alphas = _noise_variances(self.alpha, len(X))
        self._row_hashes = hash_sample(X, np.arange(len(X)))

        learns = self.optimizer is not None and self.kernel_.n_dims > 0
        if learns and earlier is not None and _layout(earlier) == _layout(self.kernel_):
            self.kernel_.theta = earlier.theta
        factorises = self._factorises(len(X), control)
        exact = self.likelihood == "exact" or (
            self.likelihood == "auto" and factorises and (len(X) <= _EXACT_ROWS or not learns)
        )
        self.likelihood_ = "exact" if exact else "neighbourhoods"
        self.deviations_ = "exact" if factorises else "local"
        optimum, iterations = self._learn(control) if learns else (Optimum(np.empty(0), 0), 0)
        self._condition(control, optimum, iterations)
        return self

    def partial_fit(self, X: Any, y: ArrayLike, alpha: ArrayLike | None = None) -> Self:
        """Add rows, and keep the kernel's parameters. Each row takes time of order n_rows².

        The result is that of a fit on all rows with `kernel_` and no optimizer. The first call is
        `fit`. `alpha` is the noise variance of the new rows; by default it is the estimator's.
        """
        if "kernel_" in vars(self):
            return self._extend(self._posterior, self._query_rows(X), y, alpha, dict(vars(self)))
        if alpha is not None:
            raise ValueError("The noise of the first rows is the estimator's own alpha.")
        return self.fit(X, y)

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The posterior mean or, before a fit, the prior's.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        return_std, return_cov : bool, default False
            Whether to return the deviations too, or else the covariance. Both include the noise
            of a ``WhiteKernel``, but not `alpha`.

        Returns
        -------
        mean : ndarray of shape (n_rows,) or (n_rows, n_targets)
        std : ndarray of the same shape
        cov : ndarray of shape (n_rows, n_rows) or (n_rows, n_rows, n_targets)
        """
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        if "kernel_" not in vars(self):
            return self._prior(X, return_std, return_cov)
        if return_cov:
            return self._mean_and_covariance(X)
        if not return_std:
            return self._mean(X)
        both = self._mean_and_std(X)
        count = both.shape[1] // 2
        return _squeezed(both[:, :count]), _squeezed(both[:, count:])

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Floats:
        """Joint draws at `X`, of shape (n_rows, n_samples) or (n_rows, n_targets, n_samples)."""
        rng, count = _generator(random_state), integer("n_samples", n_samples, least=1)
        mean, covariance = self.predict(X, return_cov=True)
        if mean.ndim == 1:
            return rng.multivariate_normal(mean, covariance, count).T
        targets = zip(mean.T, np.moveaxis(covariance, 2, 0), strict=True)
        return np.stack([rng.multivariate_normal(*each, count).T for each in targets], axis=1)

    def log_marginal_likelihood(
        self, theta: ArrayLike | None = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        """The log likelihood of the training targets, of the kind that `likelihood_` names.

        Parameters
        ----------
        theta : array-like of the shape of ``kernel_.theta``, optional
            The logarithms of the kernel's free parameters; by default the fitted ones.
        eval_gradient : bool, default False
            Whether to return the gradient by `theta` too.
        clone_kernel : bool, default True
            If False, `theta` is written into `kernel_`, as scikit-learn does.
        """
        check_is_fitted(self, "kernel_")
        if theta is None:
            if eval_gradient:
                raise ValueError("Gradient can only be evaluated for theta!=None")
            return self.log_marginal_likelihood_value_
        likelihood = self._likelihood()
        blocks: list[Any] = [slice(None)]
        if self.likelihood_ != "exact":
            blocks = likelihood.neighbourhoods(self.kernel_.theta)
        with blas_threads(thread_count(self.n_jobs)):
            result = likelihood.loss(blocks, np.asarray(theta, float), eval_gradient)
        if not clone_kernel:
            self.kernel_ = self.kernel_.clone_with_theta(theta)
        return (-result[0], -result[1]) if eval_gradient else -result

    @property
    def L_(self) -> Floats:
        if vars(self).get("deviations_") != "exact":
            raise AttributeError("Only a fit whose deviations_ are 'exact' has the factor L_.")
        return np.tril(self._posterior.factor.lower)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.sparse = False, True
        return tags

    def _control(self) -> Control:
        require_flags(self, "normalize_y", "copy_X_train", "warm_start", "progress")
        integer("n_restarts_optimizer", self.n_restarts_optimizer, least=0)
        if not (self.optimizer in (None, "fmin_l_bfgs_b") or callable(self.optimizer)):
            raise ValueError(
                f"optimizer must be 'fmin_l_bfgs_b', a callable or None, got {self.optimizer!r}."
            )
        if self.likelihood not in _LIKELIHOODS:
            raise ValueError(f"likelihood must be one of {_LIKELIHOODS}, got {self.likelihood!r}.")
        return Control.of(
            tol=self.tol,
            max_iter=None if self.max_iter == -1 else self.max_iter,
            max_time=self.max_time,
            cache_size=1000 if self.cache_size is None else self.cache_size,
            n_jobs=self.n_jobs,
            progress=self.progress,
            warning=ConvergenceWarning,
        )

    def _read(self, X: Any, kernel: Any) -> tuple[Rows, Any]:
        """Checked rows, and a copy of the kernel as scikit-learn's. Notes the features."""
        if as_scikit_learn(kernel, None).requires_vector_input:
            X = Linear()._rows("X", noting_features(self, unmasked("X", X)))
        else:
            X = training_rows(self, X, Custom(np.inner))
        kernel = as_scikit_learn(kernel, X.shape[-1])
        return signal_kernel(kernel, X)._rows("X", _dense_rows(X)), kernel

    def _set_targets(self, y: Floats) -> None:
        count = y[0].size
        if self.n_targets is not None and integer("n_targets", self.n_targets, least=1) != count:
            raise ValueError(
                f"The number of targets seen in `y` is {count}, but n_targets={self.n_targets}."
            )
        mean, std = np.zeros(count), np.ones(count)
        if self.normalize_y:
            mean, std = y.mean(axis=0), y.std(axis=0)
            # What is left of a constant target is the rounding error of its mean.
            std = np.where(std > 10 * np.finfo(float).eps * np.abs(mean), std, 1.0)[()]
        self._y_train_mean, self._y_train_std, self.y_train_ = mean, std, (y - mean) / std

    def _factorises(self, size: int, control: Control) -> bool:
        return self.likelihood == "exact" or 8 * size**2 <= (control.memory or 0)

    def _likelihood(self) -> Likelihood:
        Y = self.y_train_.reshape(len(self.y_train_), -1)
        return Likelihood(self.kernel_, self.X_train_, Y, self._alphas)

    def _learn(self, control: Control) -> tuple[Optimum, int]:
        """Sets the parameters of `kernel_`. Returns the optimum and the iterations."""
        starts, bounds = [self.kernel_.theta], self.kernel_.bounds
        if self.n_restarts_optimizer:
            if not np.isfinite(bounds).all():
                raise ValueError("n_restarts_optimizer > 0 requires that all bounds are finite.")
            rng = _generator(self.random_state)
            starts += [rng.uniform(*bounds.T) for _ in range(self.n_restarts_optimizer)]
        if self.deviations_ == "local":  # conjugate gradients get the other half of the time
            control = replace(control, deadline=time.monotonic() + control.seconds_left() / 2)
        with control.reporter() as report:
            search = Search(self._likelihood(), self.optimizer, control, report)
            optimum = (search.exact if self.likelihood_ == "exact" else search.approximate)(starts)
        self.kernel_.theta = optimum.theta
        self.kernel_._check_bounds_params()
        return optimum, search.iterations

    def _condition(
        self, control: Control, optimum: Optimum, iterations: int, start: Floats | None = None
    ) -> None:
        """Solves for the mean, and reports on the whole fit."""
        posterior, Y = self._posterior, self.y_train_.reshape(len(self.y_train_), -1)
        status, violation = optimum.status, optimum.violation
        if posterior.exact:
            coef = posterior.factor.solve(Y.T).T
        else:
            solution = posterior.solve_iteratively(Y, control, start)
            coef, iterations = solution.coef, iterations + solution.iterations
            if not solution.converged:
                status, violation = solution.status, solution.violation
        self.alpha_ = coef.reshape(self.y_train_.shape)
        if self.likelihood_ == "exact":
            value = log_density(posterior.factor, Y, coef.T)
        else:
            value = self.log_marginal_likelihood(self.kernel_.theta)
        self.log_marginal_likelihood_value_, self.n_iter_ = value, iterations
        converged = status == "converged"
        self.convergence_ = Convergence(-float(value), math.nan, violation, converged, iterations)
        control.warn_unless_converged(status, violation)

    @all_or_nothing
    def _extend(self, old: Posterior, X: Rows, y: Any, alpha: Any, state: dict[str, Any]) -> Self:
        self.__dict__.update(state)  # which brings back the features' names
        control = self._control()
        require_y(self, y)
        earlier = self.y_train_ * self._y_train_std + self._y_train_mean
        y = as_targets(y, len(X))
        if y[0].size != earlier[0].size:
            raise ValueError(f"y has {y[0].size} target(s), but the fit has {earlier[0].size}.")
        if alpha is None and np.size(self.alpha) > 1:
            raise ValueError("The estimator has an alpha for each row, so give the new rows' too.")
        alphas = _noise_variances(self.alpha if alpha is None else alpha, len(X))
        exact = old.exact and self._factorises(len(earlier) + len(X), control)
        grown = old.extended(X, alphas, control.threads, exact=exact)
        if not exact:
            self.likelihood_, self.deviations_ = "neighbourhoods", "local"
        self.X_train_, self._alphas = grown.X, grown.alphas
        self._set_targets(np.concatenate([earlier, y.reshape(len(X), *earlier.shape[1:])]))
        hashes = hash_sample(X, np.arange(len(X)))
        self._row_hashes = merge_hashes(self._row_hashes, hashes, len(earlier))
        self._posterior = grown
        start = np.pad(self.alpha_.reshape(len(earlier), -1), [(0, len(X)), (0, 0)])
        self._condition(control, Optimum(np.empty(0), 0), 0, start)
        return self

    def _query_rows(self, X: Any) -> Rows:
        return _dense_rows(query_rows(self, X))

    @predicting
    def _mean(self, X: Any) -> Floats:
        return self._answer("predict", X)

    @predicting
    def _mean_and_std(self, X: Any) -> Floats:
        """In one matrix, as a dask array needs."""
        X, mean, threads = self._query_rows(X), self._predictor.expansion, thread_count(self.n_jobs)
        with blas_threads(threads):
            values, variances = self._posterior.moments(X, mean.coef, threads)
        return np.hstack([values + mean.offsets, np.sqrt(variances)[:, None] * self._y_train_std])

    def _mean_and_covariance(self, X: Any) -> tuple[Floats, Floats]:
        X, threads = self._query_rows(X), thread_count(self.n_jobs)
        scales = np.atleast_1d(self._y_train_std) ** 2
        what = f"The covariance of {len(X):,} rows"
        require_memory(8 * len(X) ** 2 * (2 + len(scales)), what, "Use return_std.")
        with blas_threads(threads):
            covariance = self._posterior.covariance(X, threads)[..., None] * scales
        return self._predictor.answer("predict", X, threads), _squeezed(covariance)

    def _prior(self, X: Any, return_std: bool, return_cov: bool) -> Any:
        X, kernel = GaussianProcessRegressor()._read(X, self.kernel)
        ones = np.ones(1 if self.n_targets is None else integer("n_targets", self.n_targets, 1))
        mean = _squeezed(np.zeros((len(X), len(ones))))
        if not (return_std or return_cov):
            return mean
        spread = kernel(X) if return_cov else np.sqrt(kernel.diag(X))
        return mean, _squeezed(spread[..., None] * ones)


def _dense_rows(X: Rows) -> Rows:
    """scikit-learn's kernels take no others."""
    if not is_sparse(X):
        return X
    what = f"A Gaussian process's dense copy of {X.shape[0]:,} × {X.shape[1]:,} sparse rows"
    require_memory(16 * X.shape[0] * X.shape[1], what, "KernelRidge keeps them sparse.")
    return np.ascontiguousarray(dense(X))


def _layout(kernel: Any) -> list[tuple[str, int]]:
    return [(each.name, each.n_elements) for each in kernel.hyperparameters if not each.fixed]


def _noise_variances(alpha: Any, size: int) -> Floats:
    alphas = finite_floats("alpha", alpha)
    if alphas.shape not in [(), (1,), (size,)]:
        raise ValueError(
            "alpha must be a scalar or an array with same number of entries as y, but its shape "
            f"is {alphas.shape} and y has {size} rows."
        )
    if alphas.min() < 0:
        raise ValueError(f"alpha must be at least 0, got {alphas.min():g}.")
    return np.full(size, alphas)


def _generator(random_state: Any) -> Any:
    """A seed gives scikit-learn's own draws."""
    is_generator = isinstance(random_state, np.random.Generator)
    return random_state if is_generator else check_random_state(random_state)


def _squeezed(values: Floats) -> Floats:
    """One target has no axis of its own."""
    return values[..., 0] if values.shape[-1] == 1 else values
