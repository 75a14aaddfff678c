"""Machines steered by ν, a share of the rows, in place of a weight on the norm."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Never

import numpy as np
from numpy.typing import DTypeLike

from .._data import blockwise
from .._problems.nu_duals import check_nu, middle, solve_margins, solve_one_class
from .._problems.pairs import OneVsOne
from .._problems.sample import Sample
from .._typing import Floats
from ..kernels import Kernel, Precomputed, check_kernel
from ..model import Model
from ..solvers.control import Control


@dataclass(frozen=True, eq=False, kw_only=True)
class MarginModel(Model):
    """A `Model` with the `margin` r that `nu_svm` found, in units of its decision function."""

    margin: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Ball(Model):
    """A ball of this `radius` in the kernel's space, whose centre is the model's f."""

    radius: float

    @blockwise
    def decision_function(
        self, X: Any, *, dtype: DTypeLike = np.float64, n_jobs: int | None = None
    ) -> Floats:
        """``(radius² − distance²) / 2``, which is ``f(x) + offset − K(x, x) / 2``."""
        unclipped = self if self.clip is None else dataclasses.replace(self, clip=None)
        values = Model.decision_function(unclipped, X, dtype=dtype, n_jobs=n_jobs)
        values -= self.kernel.diagonal(X) / 2
        return values if self.clip is None else np.clip(values, -self.clip, self.clip)


def nu_svm(
    X: Any,
    y: Any,
    *,
    kernel: Kernel,
    nu: float,
    sample_weight: Any = None,
    warm_start: Model | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    max_time: float | None = None,
    cache_size: float | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
    **options: Never,
) -> MarginModel:
    """Minimise ``½‖f‖² − nu · r + mean (r − y · (f(x) + b))₊`` over f, b and the margin r ≥ 0.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
        Any two labels.
    kernel : Kernel
    nu : float
        At least the share of rows inside the margin, and at most the share of support vectors.
        It cannot exceed twice the share of the smaller class.
    sample_weight, warm_start
        As in `lt.fit`.
    tol : float, default 1e-3
        In units of the margin.
    max_iter, max_time, cache_size, n_jobs, progress
        As in `lt.fit`.

    Returns
    -------
    MarginModel
        ``f + b``, with r as its ``margin``. `lt.NuSVC` outputs ``(f + b) / r``. If the margin
        cannot be told from zero, there is a warning and the fit has not converged.

    Examples
    --------
    >>> import lt
    >>> model = lt.schemes.nu_svm([[-1], [1]], [-1, 1], kernel=lt.kernels.Linear(), nu=0.5)
    >>> model.weights, model.margin, model.convergence.objective
    (array([0.5]), 0.5, -0.125)
    """
    nu = check_nu(nu)
    control = Control.of(locals())
    sample = Sample.checked(X, y, kernel, sample_weight, classify=True)
    weights, size, guess = sample.weights, len(sample.y), sample.guess(warm_start)
    pair = OneVsOne((sample.y > 0).astype(np.int64), 2, weights)
    errors = pair.margin_errors(weights, np.ones(2), nu)
    problems = pair.margin_problems(
        sample.gram, weights, errors, nu, None if guess is None else guess.T
    )
    (solution,), (margin,), convergence = solve_margins(problems, control)
    # The solver's f is `size` times this one, and its rows are grouped by class.
    back = np.argsort(pair.pairs[0].rows)
    solution.variables, solution.values = solution.coef[back] / size, solution.values[back] / size
    solution.offsets = [middle(solution) / size]
    model = sample.model([solution], loss=None, lam=None)
    return MarginModel(
        **vars(dataclasses.replace(model, convergence=convergence)), margin=margin / size
    )


def one_class_svm(
    X: Any,
    *,
    kernel: Kernel,
    nu: float,
    ball: bool = False,
    sample_weight: Any = None,
    warm_start: Model | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    max_time: float | None = None,
    cache_size: float | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
    **options: Never,
) -> Model:
    """Minimise ``½‖f‖² − r + mean (r − f(x))₊ / nu`` over f and r; accept x if ``f(x) ≥ r``.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
    kernel : Kernel
    nu : float
        At least the share of rows that are rejected, and at most the share of support vectors.
    ball : bool, default False
        Whether to fit the ball of Tax and Duin instead, which minimises
        ``R² + mean (distance² − R²)₊ / nu`` in the kernel's space. The two have the same decision
        function if K(x, x) is constant.
    sample_weight, warm_start
        As in `lt.fit`.
    tol : float, default 1e-3
        In units of ``nu · n_rows · f``, which is what `lt.OneClassSVM` outputs.
    max_iter, max_time, cache_size, n_jobs, progress
        As in `lt.fit`.

    Returns
    -------
    Model or Ball
        Its ``offset`` is −r, its coefficients sum to 1, and it predicts −1 for an outlier and +1
        otherwise. A ball also has a ``radius``, and its decision is ``(R² − distance²) / 2``.

    Examples
    --------
    >>> import lt
    >>> ball = lt.schemes.one_class_svm([[1], [5]], kernel=lt.kernels.Linear(), nu=0.5, ball=True)
    >>> ball.weights, round(ball.radius, 6), ball.predict([[0], [2], [6]])
    (array([3.]), 2.0, array([-1,  1, -1]))
    """
    nu = check_nu(nu)
    if ball and isinstance(kernel, Precomputed):
        raise ValueError("ball=True needs K(x, x) for new rows, which a Precomputed kernel lacks.")
    control = Control.of(locals())
    X = check_kernel(kernel)._rows("X", X)
    sample = Sample.checked(X, np.ones(X.shape[0]), kernel, sample_weight, classify=False)
    gram, guess = sample.gram, sample.guess(warm_start)
    total = nu * len(sample.y)  # the solver's f is `total` times this one
    solution = solve_one_class(
        gram,
        sample.weights / sample.weights.mean(),
        nu,
        control,
        levels=total / 2 * gram.diagonal() if ball else None,
        guess=None if guess is None else guess[:, 0],
    )
    solution.variables, solution.values = solution.coef / total, solution.values / total
    solution.offsets = [offset := solution.offsets[0] / total]
    model = dataclasses.replace(sample, classes=np.array([-1, 1])).model(
        [solution], loss=None, lam=None, scale=(2 if ball else 1) / total / total
    )
    return (
        Ball(**vars(model), radius=math.sqrt(max(model.norm**2 + 2 * offset, 0))) if ball else model
    )
