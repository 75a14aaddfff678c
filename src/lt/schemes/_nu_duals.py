"""The ν problems as data for the dual solver: each fixes the total size of its coefficients.

The multipliers of those sums are the margin, the width of the tube or the threshold, and with
them ``dual + gap`` is the value of the primal problem.
"""

import dataclasses
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._gram import Gram
from .._typing import Floats, Indices
from .._validation import number
from ..solvers.control import Control
from ..solvers.dual import DEFAULT_TOL, DualProblem, DualSolution, nearest_feasible, solve_duals


def check_nu(nu: Any) -> float:
    if number("nu", nu, above=0) > 1:
        raise ValueError(f"nu must be above 0 and at most 1, got {nu!r}.")
    return float(nu)


def _fill(limits: Floats, total: float) -> Floats:
    """Takes each limit in turn until the total is reached, so that few entries are non-zero."""
    taken = np.clip(total - (limits.cumsum() - limits), 0, limits)
    taken[taken < 1e-13 * np.minimum(total, limits)] = 0
    return taken


def _start(limits: Floats, total: float, guess: Floats | None) -> Floats:
    """Values between 0 and `limits` that sum to `total`, in the proportions of `guess`."""
    if guess is None or not (sizes := np.maximum(guess, 0)).any():
        return _fill(limits, total)
    scaled = sizes * (total / sizes.sum())
    # Rounding must not lift a coefficient off the bound where the last fit left it.
    scaled = np.where(scaled > limits * (1 - 1e-12), limits, scaled)
    return nearest_feasible(scaled, np.zeros_like(limits), limits, total)


def require_feasible(nu: float, smaller: float, total: float) -> None:
    """For two classes of this total weight, of which the lighter has `smaller`."""
    largest = 2 * smaller / total * (1 + 1e-12)
    if nu > largest:
        unit = 10.0 ** (math.floor(math.log10(largest)) - 2)
        raise ValueError(
            f"The specified nu is infeasible: the smaller class has {smaller:g} of {total:g} rows "
            f"(by weight), so nu can be at most {largest // unit * unit:.3g}, not {nu:g}."
        )


def margin_problem(
    gram: Gram,
    signs: Floats,
    limits: Floats,
    total: float,
    *,
    rows: Indices | None = None,
    guess: Floats | None = None,
) -> DualProblem:
    """The dual of ``½‖f‖² − total · r + Σ limits · (r − signs · (f + b))₊``."""
    start = np.empty_like(limits)
    for sign in (1, -1):
        side = signs == sign
        sizes = None if guess is None else sign * guess[side]
        start[side] = sign * _start(limits[side], total / 2, sizes)
    return DualProblem(
        gram=gram,
        rows=rows,
        linear=np.zeros_like(limits),
        lower=np.minimum(signs * limits, 0),
        upper=np.maximum(signs * limits, 0),
        sums=2,
        group=(signs < 0).astype(np.uint8),
        start=start,
    )


def middle(solution: DualSolution) -> float:
    """The offset b of a problem with two sums."""
    return (solution.offsets[0] + solution.offsets[1]) / 2


def half_width(solution: DualSolution) -> float:
    """The margin r, or the ε of a tube, up to its sign."""
    return (solution.offsets[1] - solution.offsets[0]) / 2


def solve_margins(
    problems: Sequence[DualProblem], control: Control
) -> tuple[list[DualSolution], list[float]]:
    """Solve margin problems until `tol` holds for ``(f + b) / r``; also returns each r.

    Violations are in those units. A margin that cannot be told from zero is replaced by the least
    that could, and its solution has the status "no margin".
    """
    tol = control.tol or DEFAULT_TOL
    solutions = solve_duals(problems, control, warn=False)
    diagonal = np.abs(problems[0].gram.diagonal())
    margins = []
    for index, problem in enumerate(problems):
        largest = diagonal.max() if problem.rows is None else diagonal[problem.rows].max()
        rounding = 1e-14 * (largest or 1) * math.sqrt(np.sum(solutions[index].coef ** 2))
        solution = _refine(problem, solutions[index], control, tol, rounding)
        margin, doubt = half_width(solution), max(solution.violation, 100 * rounding)
        status = solution.status
        if margin <= doubt:
            margin = doubt
            status = status if status in ("max_iter", "max_time") else "no margin"
        elif solution.violation <= tol * margin:
            status = "converged"
        elif solution.converged:
            status = "imprecise"
        violation = 1.0 if margin == doubt else solution.violation / margin
        solutions[index] = dataclasses.replace(solution, violation=violation, status=status)
        margins.append(margin)

    worst = max(solutions, key=lambda solution: (not solution.converged, solution.violation))
    if worst.status == "no margin":
        message = (
            "The margin is zero, as far as the solver can tell: the classes overlap too much for "
            "this nu, so the predictions are arbitrary. Raise nu."
        )
        warnings.warn(message, control.warning, stacklevel=4)
    else:
        control.warn_unless_converged(worst.status, worst.violation)
    return solutions, margins


def _refine(
    problem: DualProblem, solution: DualSolution, control: Control, tol: float, rounding: float
) -> DualSolution:
    """The margin is known only after solving, so a small one calls for further solves."""
    while solution.converged and solution.violation > max(tol * half_width(solution), rounding):
        margin, steps = half_width(solution), solution.iterations
        goal = max(min(tol, 0.5) * max(0.8 * margin, solution.violation), rounding)
        remaining = None if control.max_iter is None else max(control.max_iter - steps, 0)
        # While no margin is in sight there may be none, and the search for it must end.
        patience = 10**6 + 100 * len(problem.linear)
        searching = margin <= solution.violation and (remaining is None or remaining > patience)
        goal = min(goal, 0.9 * solution.violation)
        (solution,) = solve_duals(
            [dataclasses.replace(problem, start=solution.variables)],
            dataclasses.replace(control, tol=goal, max_iter=patience if searching else remaining),
            warn=False,
        )
        status = "stalled" if searching and solution.status == "max_iter" else solution.status
        solution = dataclasses.replace(
            solution, iterations=steps + solution.iterations, status=status
        )
    return solution


def nu_tube_problem(
    gram: Gram,
    y: Floats,
    costs: Floats,
    nu: float,
    *,
    rows: Indices | None = None,
    guess: Floats | None = None,
) -> DualProblem:
    """The dual of ``½‖f‖² + Σ costs · (nu · ε + (|y − f − b| − ε)₊)``, over ε too."""
    zeros, half = np.zeros_like(costs), nu * costs.sum() / 2
    coef = zeros if guess is None else nearest_feasible(guess, -costs, costs, 0.0)
    if (used := np.abs(coef).sum() / 2) > half:
        coef, used = coef * (half / used), half
    # What is missing from the two sums goes to both sides of the same rows, where it cancels.
    missing = half - used
    spare = _fill(costs - np.abs(coef), missing) if missing > 1e-13 * half else zeros
    lower, upper = np.concatenate([zeros, -costs]), np.concatenate([costs, zeros])
    start = np.concatenate([np.maximum(coef, 0) + spare, np.minimum(coef, 0) - spare])
    return DualProblem(
        gram=gram,
        rows=rows,
        linear=np.concatenate([y, y]),
        lower=lower,
        upper=upper,
        sums=2,
        group=np.repeat(np.array([0, 1], np.uint8), len(y)),
        start=np.clip(start, lower, upper),
    )


def solve_one_class(
    gram: Gram,
    weights: Floats,
    nu: float,
    control: Control,
    *,
    levels: Floats | None = None,
    rows: Indices | None = None,
    guess: Floats | None = None,
) -> DualSolution:
    """Minimise ``½‖f‖² + Σ weights · (nu · b + (levels − f − b)₊)``; `levels` defaults to zero.

    Rows on the boundary count as inside, which rounding alone would leave to chance. So b is
    raised, within the violation, until only rows at their upper bound are left outside.
    """
    zeros, total = np.zeros_like(weights), nu * weights.sum()
    levels = zeros if levels is None else levels
    start = _start(weights, total, guess)
    problem = DualProblem(
        gram=gram, rows=rows, linear=levels, lower=zeros, upper=weights, start=start
    )
    (solution,) = solve_duals([problem], control)
    if not solution.converged:
        return solution
    offset = solution.offsets[0]
    lift = solution.violation / 2 + 1e-12 * np.abs(solution.values).max()
    relief = np.sum(weights * np.clip(levels - solution.values - offset, 0, lift))
    gap = max(solution.gap + float(total * lift - relief), 0.0)
    return dataclasses.replace(solution, offsets=(float(offset + lift), 0.0), gap=gap)
