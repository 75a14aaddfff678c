"""Empirical risk minimisation: the least mean loss over a kernel's space, with no penalty."""

import dataclasses
import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, optimize

from .._typing import Floats
from ..exceptions import ConvergenceWarning
from ..kernels import Kernel, Linear
from ..losses import ClassifyingLoss, EpsilonInsensitive, Hinge, Loss, Square, SquareMargin
from ..model import Convergence, Model
from ..solvers.control import Control
from ._highs import maximize
from ._repeated import checked_control, mean_loss, training_values, warn_unconverged
from ._sample import Sample, check_loss
from ._span import Span

_LINEAR = Linear()
_DEFAULT_TOL = 1e-6


@dataclass(frozen=True)
class Minimum:
    w: Floats
    lower: float  # a lower bound on the least mean loss
    iterations: int
    status: str


def erm(
    X: Any,
    y: Any,
    *,
    loss: Loss,
    kernel: Kernel = _LINEAR,
    offset: bool = True,
    sample_weight: Any = None,
    **options: Any,
) -> Model:
    """Minimise the mean loss, with no penalty.

    It is meant for small spaces: affine functions (the default) or, with ``Polynomial(k)``,
    polynomials of degree at most k. A space as large as the sample interpolates it. The hinge
    and ε-insensitive losses are linear programmes; any other must be smooth.

    Parameters
    ----------
    X, y, loss, offset, sample_weight
        As in `lt.fit`.
    kernel : Kernel, default Linear()
    **options
        `max_iter`, `max_time` and `n_jobs`, as in `lt.fit`, and `tol` (default 1e-6): the
        duality gap to reach, as a share of the loss of predicting zero (or the mean target, for
        a regression with an offset).

    Returns
    -------
    Model
        One minimiser, of which there may be many. Its `lam` is 0.

    Examples
    --------
    >>> import lt
    >>> model = lt.schemes.erm([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0], loss=lt.losses.Square())
    >>> model.weights.round(6), round(model.offset, 6)
    (array([2.]), 1.0)
    """
    classify = isinstance(check_loss(loss), ClassifyingLoss)
    control = checked_control("erm", options)
    sample = Sample.checked(X, y, kernel, sample_weight, classify=classify)
    model, status = erm_sample(sample, loss, control, offset=bool(offset))
    if status == "incomplete":
        message = (
            "Float64 cannot resolve all of this kernel's space on these rows, so the loss is "
            "least only over a part of it. Scale the features, use a smaller space, or use lt.fit."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    elif status != "converged":
        warn_unconverged("erm", status, model.convergence.duality_gap)
    elif _has_no_zero(loss) and model.convergence.objective < _least_error(sample, loss):
        message = (
            f"The classes are separable, so {loss!r} has no minimiser: it only tends to zero as "
            "f grows. The scale of the model is arbitrary; lt.fit or hard_margin fixes one."
        )
        warnings.warn(message, UserWarning, stacklevel=2)
    return model


def _has_no_zero(loss: Loss) -> bool:
    return isinstance(loss, ClassifyingLoss) and 0 < loss.value(30.0) < loss.value(29.0)


def _least_error(sample: Sample, loss: Loss) -> float:
    """The least that one misclassified row adds to the mean loss."""
    return float(loss.value(0.0) * sample.weights.min() / sample.weights.sum())


def erm_sample(sample: Sample, loss: Loss, control: Control, *, offset: bool) -> tuple[Model, str]:
    """`erm` on checked input, with how it ended in place of a warning."""
    if not (loss.smooth or type(loss) in (Hinge, EpsilonInsensitive)):
        raise ValueError(f"loss must be smooth, Hinge or EpsilonInsensitive, got {loss!r}.")
    span = Span.of(sample, offset, control)
    assert span is not None
    levels = np.zeros(sample.columns.shape[1])
    if offset and sample.classes is None:
        levels = np.average(sample.columns, axis=0, weights=sample.weights)
    targets = sample.columns - levels
    minima = [minimize_in_span(span.basis, y, sample.weights, loss, control) for y in targets.T]
    coef, offsets = span.expand(np.column_stack([minimum.w for minimum in minima]))

    # The loss is that of the model as it will predict, with its rounding errors.
    if span.centers is None:
        values, squared_norm = sample.X @ coef, np.sum(coef**2)
    else:
        coef, at_centers = np.zeros_like(targets), coef
        coef[span.centers] = at_centers
        values = training_values(sample, coef, control.threads)
        squared_norm = np.sum(coef * values)
    objective = mean_loss(sample, loss(targets, values + offsets))
    gap = max(objective - span.complete * sum(minimum.lower for minimum in minima), 0.0)
    violation = gap / (mean_loss(sample, loss(targets, 0.0)) or 1)
    status = "converged"
    if not violation <= (control.tol or _DEFAULT_TOL):
        limits = [minimum.status for minimum in minima if minimum.status.startswith("max_")]
        status = limits[0] if limits else "stalled" if span.complete else "incomplete"
    steps = sum(minimum.iterations for minimum in minima)
    model = sample.model(
        np.zeros_like(targets) if span.centers is None else coef,
        offsets + levels,
        norm=math.sqrt(max(squared_norm, 0)),
        loss=loss,
        lam=0.0,
        convergence=Convergence(objective, gap, violation, status == "converged", steps),
    )
    if span.centers is None:  # each target's weight vector serves as its one centre
        unit = np.eye(coef.shape[1]).reshape(-1, *sample.y.shape[1:])
        model = dataclasses.replace(
            model, centers=coef.T.copy(), coef=unit, support=np.full(len(unit), -1)
        )
    return model, status


def minimize_in_span(
    basis: Floats, y: Floats, weights: Floats, loss: Loss, control: Control
) -> Minimum:
    """Minimise the weighted mean of ``loss(y, basis @ w)``."""
    shares = weights / weights.sum()
    at_zero = float(shares @ loss(y, 0.0))
    if basis.shape[1] == 0 or at_zero == 0:
        return Minimum(np.zeros(basis.shape[1]), at_zero, 0, "converged")
    if type(loss) in (Square, SquareMargin):
        roots = np.sqrt(shares)
        w = linalg.lstsq(basis * roots[:, None], y * roots, lapack_driver="gelsy")[0]
        return Minimum(w, float(shares @ (y - basis @ w) ** 2), 1, "converged")
    if loss.smooth:
        return _descend(basis, y, shares, loss, at_zero, control)
    return _solve_programme(basis, y, shares, loss, control)


def _solve_programme(
    basis: Floats, y: Floats, shares: Floats, loss: Loss, control: Control
) -> Minimum:
    """The dual has one constraint for each basis function, and w is their multipliers."""
    # HiGHS's tolerances are absolute, so bounds and gains are brought to a size near 1.
    limits, unit = shares * len(y), float(np.abs(y).max())
    if isinstance(loss, EpsilonInsensitive):
        gains = np.concatenate([y - loss.epsilon, -y - loss.epsilon]) / unit
        matrix, limits = np.hstack([basis.T, -basis.T]), np.tile(limits, 2)
    else:
        gains, matrix = np.ones_like(y), basis.T * y
    bounds = np.column_stack([np.zeros_like(limits), limits])
    zeros = np.zeros(len(matrix))
    result, status = maximize(gains, control, A_eq=matrix, b_eq=zeros, bounds=bounds)
    if status != "converged":
        return Minimum(zeros, 0.0, result.nit, status)
    return Minimum(-unit * result.eqlin.marginals, -unit * result.fun / len(y), result.nit, status)


def _descend(
    basis: Floats, y: Floats, shares: Floats, loss: Loss, at_zero: float, control: Control
) -> Minimum:
    """Newton's method in a trust region, in units in which the problem has size 1."""
    unit = float(np.abs(y).max())
    shares, steps = shares / at_zero, 0

    def value_and_gradient(w: Floats) -> tuple[float, Floats]:
        f = basis @ (unit * w)
        return shares @ loss(y, f), unit * ((shares * loss.gradient(y, f)) @ basis)

    def hessian(w: Floats) -> Floats:
        return unit**2 * (basis.T * (shares * loss.hessian(y, basis @ (unit * w)))) @ basis

    def count_step(w: Floats) -> None:
        nonlocal steps
        steps += 1
        if control.limit_reached(steps):
            raise StopIteration

    w = np.zeros(basis.shape[1])
    if not control.limit_reached(0):
        w = optimize.minimize(
            value_and_gradient,
            w,
            jac=True,
            hess=hessian,
            method="trust-ncg",
            callback=count_step,
            options={"gtol": 1e-11, "maxiter": 1000, "max_trust_radius": 1e8},
        ).x
    f = basis @ (unit * w)
    slopes = loss.gradient(y, f)
    # Newton's own correction is the tighter; one in proportion to the slopes keeps their signs.
    lower = at_zero * max(
        _dual_bound(basis, y, shares, loss, slopes, freedom)
        for freedom in (loss.hessian(y, f), np.abs(slopes))
    )
    return Minimum(unit * w, lower, steps, control.limit_reached(steps) or "converged")


def _dual_bound(
    basis: Floats, y: Floats, shares: Floats, loss: Loss, slopes: Floats, freedom: Floats
) -> float:
    """Fenchel's bound, once each slope has moved by its `freedom` to be orthogonal to the basis."""
    gradient = (shares * slopes) @ basis
    step = linalg.lstsq((basis.T * (shares * freedom)) @ basis, gradient)[0]
    slopes = slopes - freedom * (basis @ step)
    if np.abs((shares * slopes) @ basis).max() > 1e-9 * (shares @ np.abs(slopes)):
        return 0.0
    if isinstance(loss, ClassifyingLoss):
        return max(0.0, -float(shares @ loss.conjugate(y * slopes)))
    return max(0.0, -float(shares @ (loss.conjugate(-slopes) + y * slopes)))
