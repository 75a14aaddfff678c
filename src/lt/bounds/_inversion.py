"""Solving a theorem for whichever of the error, δ and the sample size was left out.

Covering numbers jump, so an exact root need not exist. Every search here therefore bisects on a
condition and returns the end of the bracket at which it holds.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from .._data import failure_probability, positive
from ._checks import whole
from ._results import Bound

_SMALLEST, _LARGEST = 1e-100, 1e100
_MOST_ROWS = 10**30
_Formula = Callable[[int, float], float]  # of m, and of the error or δ


class Solved(NamedTuple):
    value: float
    delta: float
    m: int

    def bound(
        self,
        quantity: str,
        assumptions: tuple[str, ...],
        trivial: float = math.inf,
        **details: float,
    ) -> Bound:
        value, delta, m = self
        return Bound(value, quantity, delta, m, assumptions, trivial, details=details)


def bisect(holds: Callable[[float], bool], lower: float, upper: float) -> float:
    """The least float in (lower, upper] from which on `holds` is true; `upper` if there is none."""
    while lower < (middle := (lower + upper) / 2) < upper:
        lower, upper = (lower, middle) if holds(middle) else (middle, upper)
    return upper


def least_positive(holds: Callable[[float], bool]) -> float:
    """The least positive number from which on `holds` is true; inf if there is none."""
    upper = 1.0
    while not holds(upper):
        upper *= 16
        if upper > _LARGEST:
            return math.inf
    while holds(upper / 16):
        upper /= 16
        if upper < _SMALLEST:
            return upper
    return bisect(holds, upper / 16, upper)


def least_integer(holds: Callable[[int], bool], start: int) -> int | None:
    """The least integer ≥ `start` from which on `holds` is true, if there is one."""
    lower, upper = start - 1, start
    while not holds(upper):
        lower, upper = upper, 2 * upper + 1
        if upper > _MOST_ROWS:
            return None
    while upper - lower > 1:
        middle = (lower + upper) // 2
        lower, upper = (lower, middle) if holds(middle) else (middle, upper)
    return upper


def solve_tail(
    log_tail: _Formula, m: int | None, error: float | None, delta: float | None
) -> Solved:
    """Solve a theorem stated as ``ln P(quantity > error) ≤ log_tail(m, error)``."""
    return _solve(
        m,
        error,
        delta,
        error_at=lambda m, delta: least_positive(lambda e: log_tail(m, e) <= math.log(delta)),
        # Kept off 0, which would claim certainty, and off overflow.
        delta_at=lambda m, error: math.exp(min(max(log_tail(m, error), -700), 700)),
        holds=lambda m, error, delta: log_tail(m, error) <= math.log(delta),
    )


def solve_radius(
    radius: _Formula, m: int | None, error: float | None, delta: float | None, least_m: int = 1
) -> Solved:
    """Solve a theorem stated as ``P(quantity > radius(m, delta)) ≤ delta``."""
    return _solve(
        m,
        error,
        delta,
        error_at=radius,
        delta_at=lambda m, error: least_positive(lambda d: d >= 1 or radius(m, d) <= error),
        holds=lambda m, error, delta: radius(m, delta) <= error,
        least_m=least_m,
    )


def _solve(
    m: int | None,
    error: float | None,
    delta: float | None,
    *,
    error_at: _Formula,
    delta_at: _Formula,
    holds: Callable[[int, float, float], bool],
    least_m: int = 1,
) -> Solved:
    if m is not None and error is not None:
        if delta is not None:
            raise ValueError("m, error and delta were all given: leave out the one to solve for.")
        m, error = whole("m", m, least_m), positive("error", error)
        return Solved(error, delta_at(m, error), m)
    allowed = 0.05 if delta is None else failure_probability(delta)
    if m is not None:
        m = whole("m", m, least_m)
        return Solved(error_at(m, allowed), allowed, m)
    if error is None:
        raise ValueError("m or error must be given: the bound is solved for the other.")
    target = positive("error", error)
    m = least_integer(lambda m: holds(m, target, allowed), least_m)
    if m is None:
        raise ValueError(
            f"error={target:g} is out of reach: with {_MOST_ROWS:.0e} rows the bound is still "
            f"{error_at(_MOST_ROWS, allowed):.3g}."
        )
    return Solved(target, allowed, m)
