"""Polynomial losses, which reach the Monte Carlo rate, and polynomials that stand in for others."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev
from scipy.optimize import linprog

from .._data import instance, within
from .._typing import Floats
from ..losses import Loss
from ._checks import whole
from ._results import IID, Rate

_EXCHANGES = 8


class Surrogate(NamedTuple):
    """A polynomial in t, and a bound on its distance from the loss over the whole interval."""

    polynomial: Chebyshev
    error: float


Surrogate.__module__ = "lt.bounds"  # a named tuple cannot derive from Public


def polynomial_loss_rate(degree: int) -> Rate:
    """Kon's rate ``m^(−1/2)``, with no logarithm, for a loss that is a polynomial of `degree`."""
    assumed = (
        IID,
        f"the loss is a polynomial of degree {whole('degree', degree)} in f(x) and y",
        "the fit minimises the sample risk over affine functions of bounded slope and offset",
        f"x and y have finite moments of order {2 * degree}",
    )
    return Rate(0.5, "the excess over the class", assumptions=assumed)


def polynomial_surrogate(loss: Loss, *, degree: int, interval: tuple[float, float]) -> Surrogate:
    """The polynomial that is uniformly nearest to a loss on an interval of margins or residuals.

    Minimising it in place of the loss raises the excess risk by at most twice its error, which
    holds between the fitting nodes too. The polynomial is callable on t, and need not be convex.
    """
    instance("loss", loss, Loss)
    degree = whole("degree", degree, 0)
    low = within("interval's start", interval[0], -math.inf, math.inf, "()")
    high = within("interval's end", interval[1], low, math.inf, "()")
    nodes = low + (high - low) * (chebyshev.chebpts2(120 * (degree + 1) + 1) + 1) / 2
    scale = float(np.max(loss.value(nodes))) or 1.0
    if not math.isfinite(scale):
        raise ValueError(f"interval is too wide: {loss!r} overflows on it.")
    for _ in range(_EXCHANGES):
        polynomial, on_nodes = _minimax(loss, degree, nodes, scale)
        error, worst = _uniform_error(loss, polynomial, nodes, 1e-10 * scale)
        if error <= on_nodes + 1e-7 * scale:
            break
        nodes = np.union1d(nodes, [worst])
    return Surrogate(polynomial, error)


def _minimax(loss: Loss, degree: int, nodes: Floats, scale: float) -> tuple[Chebyshev, float]:
    """The best polynomial on sorted nodes and its error there, by a linear programme."""
    low, high = nodes[0], nodes[-1]
    basis = chebyshev.chebvander((2 * nodes - low - high) / (high - low), degree)
    values, ones = loss.value(nodes) / scale, np.ones((nodes.size, 1))
    result = linprog(
        np.append(np.zeros(degree + 1), 1.0),
        A_ub=np.block([[basis, -ones], [-basis, -ones]]),
        b_ub=np.concatenate([values, -values]),
        bounds=(None, None),
    )
    if not result.success:
        raise RuntimeError(f"The polynomial fit failed: {result.message}")
    return Chebyshev(scale * result.x[:-1], domain=[low, high]), scale * result.fun


def _uniform_error(
    loss: Loss, polynomial: Chebyshev, nodes: Floats, tolerance: float
) -> tuple[float, float]:
    """An upper bound on ``|loss − polynomial|``, and the worst point, by halving doubtful cells."""
    bend = np.abs(polynomial.deriv(2).coef).sum()
    left, right = nodes[:-1], nodes[1:]
    largest, worst = -math.inf, float(nodes[0])
    while left.size:
        ends = np.stack([left, right])
        errors = np.abs(loss.value(ends) - polynomial(ends))
        if errors.max() > largest:
            largest, worst = float(errors.max()), float(ends.flat[errors.argmax()])
        # How far the convex loss and the polynomial can each stray from their chords.
        width = right - left
        stray = width * (loss.derivative(right) - loss.derivative(left)) / 4 + width**2 * bend / 8
        middle = (left + right) / 2
        doubtful = errors.max(axis=0) + stray > largest + tolerance
        split = doubtful & (left < middle) & (middle < right)
        left, right = np.append(left[split], middle[split]), np.append(middle[split], right[split])
    return largest + tolerance, worst
