"""The box-constrained dual problem that every SVM reduces to, and the call to its native solver."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._ext import core
from .._gram import OVERFLOW, Gram
from .._typing import Floats, Indices
from ..exceptions import NotSeparableError
from .control import Control
from .solution import Solution, worst

DEFAULT_TOL = 1e-3
DEFAULT_MEMORY = 200 * 2**20
# Up to this many rows, a fit is in float64 throughout and ends with an exact solve.
EXACT_ROWS = 1000


# Not frozen, which would double the time to make the thousands that many classes need.
@dataclass(slots=True, kw_only=True)
class DualProblem:
    """``min ½ cᵀ(K + diag(shift))c − linearᵀc`` over ``lower ≤ c ≤ upper``.

    There are one or two variables a row: variable v belongs to row ``rows[v % len(rows)]``.
    The sum of c over each of the first `sums` groups keeps the value that it has at `start`.
    """

    gram: Gram
    linear: Floats
    lower: Floats
    upper: Floats
    rows: Indices | None = None  # None for all
    sums: int = 1  # 0, 1 or 2
    group: NDArray[np.uint8] | None = None  # None for all in group 0
    start: Floats | None = None  # None for zeros
    shift: Floats | None = None


def solve_duals(
    problems: Sequence[DualProblem],
    control: Control,
    *,
    warn: bool = True,
    exact_objective: bool = True,
) -> list[Solution]:
    """Solve independent problems side by side, with one warning for the worst of them.

    `max_iter` and the memory budget apply to each. Results do not depend on the threads.
    A solution's objective is the primal one, ``½‖f‖² + Σ costs · loss``.
    Without `exact_objective`, it and `norm` are good to about four digits only.
    """
    with control.reporter() as report:
        results = core.solve_dual(
            problems,
            control.tol or DEFAULT_TOL,
            -1 if control.max_iter is None else control.max_iter,
            control.seconds_left(),
            control.memory or DEFAULT_MEMORY,
            control.shrinking,
            all(problem.gram.shape[0] <= EXACT_ROWS for problem in problems),
            exact_objective,
            control.threads,
            report if control.progress else None,
        )
        solutions = [
            Solution(variables, values, offsets, dual + gap, gap, violation, steps, status)
            for variables, values, offsets, dual, gap, violation, steps, status in results
        ]
        last = worst(solutions)
        report(sum(solution.iterations for solution in solutions), last.violation)
    statuses = {solution.status for solution in solutions}
    if "overflow" in statuses:
        raise ValueError(OVERFLOW)
    if "unbounded" in statuses:
        raise NotSeparableError(
            "The data are not separable with this kernel, to float64 precision: no function fits "
            "every row without loss. Allow some, with a finite C."
        )
    if warn:
        control.warn_unless_converged(last.status, last.violation)
    return solutions


def nearest_feasible(guess: Floats, lower: Floats, upper: Floats, total: float | None) -> Floats:
    """A point of the box near `guess` whose sum is `total`, which must be attainable."""
    start = np.clip(guess, lower, upper)
    if total is None:
        return start
    # Free variables absorb the excess first, then others that are in use, then the rest.
    for movable in ((lower < start) & (start < upper), start != 0, np.True_):
        excess = start.sum() - total
        if abs(excess) <= 1e-15 * np.abs(start).sum():
            break
        room = np.minimum(start - lower if excess > 0 else upper - start, abs(excess)) * movable
        if (available := room.sum()) > 0:
            start -= math.copysign(min(abs(excess) / available, 1), excess) * room
            np.clip(start, lower, upper, out=start)
    return start
