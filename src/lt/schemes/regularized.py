"""The regularised fit: mean loss + lam · ‖f‖², handed to whichever solver suits the loss."""

import math
from typing import Any

import numpy as np

from .._typing import Floats
from .._validation import number
from ..kernels import Kernel
from ..losses import ClassifyingLoss, EpsilonInsensitive, Hinge, Loss, Square, SquareMargin
from ..model import Model
from ..solvers.control import Control
from ..solvers.dual import solve_duals
from ..solvers.solution import joint_convergence
from ._duals import dual_convergence, hinge_problem, tube_problem
from ._sample import Sample, check_loss


def fit(
    X: Any,
    y: Any,
    *,
    loss: Loss,
    kernel: Kernel,
    lam: float,
    offset: bool = True,
    sample_weight: Any = None,
    tol: float | None = None,
    max_iter: int | None = None,
    max_time: float | None = None,
    warm_start: Model | None = None,
    cache_size: float | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Model:
    """Minimise ``mean loss(y, f(x) + b) + lam · ‖f‖²`` over a kernel's space.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
    y : array-like of shape (n_rows,) or (n_rows, n_targets)
        Any two labels for a classifying loss; real values for a regressing one.
    loss : Loss
        Any of `lt.losses`, or a convex one of your own. Only the hinge with q of 1 or 2, the
        ε-insensitive loss and the two square losses accept an indefinite kernel.
    kernel : Kernel
    lam : float
        Positive. With total weight m, scikit-learn's C is ``1 / (2·lam·m)`` and its alpha is
        ``lam·m``.
    offset : bool, default True
        Whether to fit an unpenalised b.
    sample_weight : array-like of shape (n_rows,), optional
        The mean is weighted by these. A negative weight counts as zero, with a warning.
    tol : float, optional
        The largest violation of the optimality conditions, in units of f (default 1e-3); for
        least squares, the relative residual (default 1e-10, or up to 1e-6 where rounding errors
        rule that out). Newton's method, which fits the losses that are neither an SVM's nor
        squares, stops once its step and the relative duality gap are both within `tol`.
    max_iter : int, optional
        The most steps that an iterative solver may take.
    max_time : float, optional
        Seconds after which it stops stepping. Either limit gives a usable model and a warning.
    warm_start : Model, optional
        An earlier fit on the same rows to start from.
    cache_size : float, optional
        Megabytes for stored kernel values: by default 200 for an SVM, and up to 2,048 otherwise.
    n_jobs : int, optional
        Threads for kernel values; by default every core that the process may use. BLAS, which
        factorises matrices, has its own threads: limit those with `threadpoolctl`.
    progress : bool, default False
        Whether to show a progress bar.

    Returns
    -------
    Model
        Its ``convergence`` holds the duality gap.

    Examples
    --------
    >>> import lt
    >>> X, y = [[-1.0], [1.0]], ["no", "yes"]
    >>> model = lt.fit(X, y, loss=lt.losses.Hinge(), kernel=lt.kernels.Linear(), lam=1.0)
    >>> model.weights, model.convergence.objective
    (array([0.5]), 0.75)
    """
    classify = isinstance(check_loss(loss), ClassifyingLoss)
    lam = number("lam", lam, above=0)
    control = Control.checked(
        tol=tol,
        max_iter=max_iter,
        max_time=max_time,
        n_jobs=n_jobs,
        progress=progress,
        cache_size=cache_size,
    )
    sample = Sample.checked(X, y, kernel, sample_weight, classify=classify)
    return fit_sample(sample, loss, lam, control, offset=offset, guess=sample.guess(warm_start))


def fit_sample(
    sample: Sample,
    loss: Loss,
    lam: float,
    control: Control,
    *,
    offset: bool,
    guess: Floats | None = None,
) -> Model:
    """`fit` on checked input. `guess` holds coefficients, as rows × targets."""
    # Exact types, because a subclass may have changed the formula.
    if type(loss) is EpsilonInsensitive or (type(loss) is Hinge and loss.q in (1, 2)):
        return _fit_dual(sample, loss, lam, control, bool(offset), guess)
    if type(loss) in (Square, SquareMargin):  # for labels ±1, (1 − y·f)² = (y − f)²
        return _fit_least_squares(sample, loss, lam, control, bool(offset), guess)
    return _fit_newton(sample, loss, lam, control, bool(offset), guess)


def _fit_dual(
    sample: Sample,
    loss: Hinge | EpsilonInsensitive,
    lam: float,
    control: Control,
    offset: bool,
    guess: Floats | None,
) -> Model:
    gram, costs = sample.gram, sample.weights / sample.weights.sum() / (2 * lam)
    guesses = [None] * sample.columns.shape[1] if guess is None else list(guess.T)
    problems = [
        hinge_problem(gram, y, costs, offset=offset, guess=start, squared=loss.q == 2)
        if isinstance(loss, Hinge)
        else tube_problem(gram, y, costs, loss.epsilon, offset=offset, guess=start)
        for y, start in zip(sample.columns.T, guesses, strict=True)
    ]
    solutions = solve_duals(problems, control)
    return sample.model(
        np.column_stack([solution.coef for solution in solutions]),
        np.array([solution.offsets[0] for solution in solutions]),
        norm=math.hypot(*(solution.norm for solution in solutions)),
        loss=loss,
        lam=lam,
        convergence=dual_convergence(solutions, gram, 2 * lam),
    )


def _fit_least_squares(
    sample: Sample, loss: Loss, lam: float, control: Control, offset: bool, guess: Floats | None
) -> Model:
    # Imported here, because they bring in SciPy, which is slow to load.
    from ..solvers.kernel_system import KernelSystem
    from ..solvers.least_squares import solve_ridge

    size = len(sample.weights)
    solution = solve_ridge(
        KernelSystem(sample.gram, control),
        sample.columns,
        sample.weights / sample.weights.mean(),
        lam * size,
        offset=offset,
        start=guess,
    )
    convergence = joint_convergence([solution], scale=1 / size, definite=sample.gram.definite)
    return sample.model(
        solution.coef,
        solution.offsets,
        norm=solution.norm,
        loss=loss,
        lam=lam,
        convergence=convergence,
    )


def _fit_newton(
    sample: Sample, loss: Loss, lam: float, control: Control, offset: bool, guess: Floats | None
) -> Model:
    from ..solvers.data_terms import LossTerm
    from ..solvers.kernel_system import KernelSystem
    from ..solvers.newton import solve_newton

    system = KernelSystem(sample.gram, control)
    costs = sample.weights / sample.weights.sum() / (2 * lam)
    starts = np.zeros_like(sample.columns) if guess is None else guess
    corners = not loss.smooth or (isinstance(loss, Hinge) and loss.q < 1.5)
    solutions = [
        solve_newton(
            system, LossTerm(loss, y, costs), start[:, None], offset=offset, corners=corners
        )
        for y, start in zip(sample.columns.T, starts.T, strict=True)
    ]
    convergence = joint_convergence(solutions, scale=2 * lam)
    return sample.model(
        np.hstack([solution.coef for solution in solutions]),
        np.concatenate([solution.offsets for solution in solutions]),
        norm=math.hypot(*(solution.norm for solution in solutions)),
        loss=loss,
        lam=lam,
        convergence=convergence,
    )
