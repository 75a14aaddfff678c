"""The sample error of minimising the empirical risk over a ball of the kernel's space.

The sample error is the risk of the fit minus the least risk in the ball. Adding the ball's
approximation error gives the excess risk.
"""

import math

from .._data import instance, nonnegative, positive
from ..losses import RegressingLoss
from ._capacity import Capacity, power_model
from ._inversion import Solved, solve_radius, solve_tail
from ._results import IID, Bound


def _residual_bound(capacity: Capacity, radius: float, residual_bound: float) -> float:
    reach = instance("capacity", capacity, Capacity).kappa * positive("radius", radius)
    if positive("residual_bound", residual_bound) < reach:
        raise ValueError(
            f"residual_bound must hold for every function in the ball, so it cannot be below "
            f"kappa*radius = {reach:g}; got {residual_bound:g}. Take kappa*radius + sup|y|."
        )
    return float(residual_bound)


def _sample_error(
    solved: Solved, capacity: Capacity, radius: float, M: float, *, trivial: float, loss: str
) -> Bound:
    scheme = f"the fit minimises the sample mean of {loss} over ||f|| <= {radius:g}"
    assumed = (IID, scheme, f"|f(x) - y| <= {M:g} for every f in that ball", *capacity.assumptions)
    return solved.bound("the risk of the fit minus the least risk in the ball", assumed, trivial)


def erm_square_loss_bound(
    capacity: Capacity,
    *,
    residual_bound: float,
    radius: float = 1.0,
    variance: float | None = None,
    m: int | None = None,
    error: float | None = None,
    delta: float | None = None,
) -> Bound:
    """Cucker and Smale's bound on the sample error of least squares over a ball.

    `capacity` is that of the unit ball. Throughout the ball of this `radius`, `residual_bound` is
    an M with ``|f(x) − y| ≤ M``, for which ``κ·radius + sup|y|`` will do, and `variance` bounds
    that of ``(y − f(x))²``, for which the default M⁴/4 always holds. Give `m`, `error` or both; see
    `lt.bounds`.
    """
    M = _residual_bound(capacity, radius, residual_bound)
    spread = M**4 / 4 if variance is None else nonnegative("variance", variance)

    def log_tail(m: int, e: float) -> float:
        cover = capacity(e / (16 * M), radius=radius)
        return math.log(2) + cover - m * e**2 / (8 * (4 * spread + M**2 * e / 3))

    solved = solve_tail(log_tail, m, error, delta)
    loss = f"the square loss (of variance at most {spread:g})"
    return _sample_error(solved, capacity, radius, M, trivial=M**2, loss=loss)


def erm_holder_loss_bound(
    loss: RegressingLoss,
    capacity: Capacity,
    *,
    residual_bound: float,
    radius: float = 1.0,
    m: int | None = None,
    error: float | None = None,
    delta: float | None = None,
) -> Bound:
    """The sample error over a ball for any even regressing loss, from ``loss.holder``.

    The other arguments are those of `erm_square_loss_bound`.
    """
    M = _residual_bound(capacity, radius, residual_bound)
    C, s = _holder(loss, M)

    def log_tail(m: int, e: float) -> float:
        cover = capacity((e / (8 * C)) ** (1 / s), radius=radius)
        return math.log(2) + cover - m * (e / (C * M**s)) ** 2 / 128

    solved = solve_tail(log_tail, m, error, delta)
    return _sample_error(solved, capacity, radius, M, trivial=float(loss.value(M)), loss=repr(loss))


def erm_power_cover_bound(
    loss: RegressingLoss,
    capacity: Capacity,
    *,
    residual_bound: float,
    radius: float = 1.0,
    m: int | None = None,
    error: float | None = None,
    delta: float | None = None,
) -> Bound:
    """A closed form, a little above `erm_holder_loss_bound`, when ``ln N ≤ C₀·η^(−r)``.

    It falls as ``m^(−1/(2 + r/s))``, where s is the Hölder exponent of the loss.
    """
    M = _residual_bound(capacity, radius, residual_bound)
    (C, s), (constant, r) = _holder(loss, M), power_model(capacity)

    def closed_form(m: int, delta: float) -> float:
        scale = 128 * (C * M**s) ** 2 / m
        cover = constant * radius**r * (8 * C) ** (r / s)
        return power_root_bound(scale * math.log(2 / delta), scale * cover, p=2 + r / s, q=r / s)

    solved = solve_radius(closed_form, m, error, delta)
    return _sample_error(solved, capacity, radius, M, trivial=float(loss.value(M)), loss=repr(loss))


def power_root_bound(c1: float, c2: float, *, p: float, q: float) -> float:
    """An upper bound on the positive root of ``ε^p − c1·ε^q − c2``, where p > q > 0."""
    if positive("p", p) <= positive("q", q):
        raise ValueError(f"p must exceed q, got p={p:g} and q={q:g}.")
    return max((2 * nonnegative("c1", c1)) ** (1 / (p - q)), (2 * nonnegative("c2", c2)) ** (1 / p))


def _holder(loss: RegressingLoss, M: float) -> tuple[float, float]:
    constant, exponent = instance("loss", loss, RegressingLoss).holder(M)
    return positive("the loss's Hölder constant", constant), exponent
