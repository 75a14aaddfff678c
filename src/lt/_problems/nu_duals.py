"""The ν problems as data for the dual solver: each fixes the total size of its coefficients.

The multipliers of those sums are the margin, the width of the tube or the threshold, and with
them a solution's objective is the value of the primal problem.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._data import number
from .._gram import Gram
from .._gram.centring import centred_gram
from .._typing import Floats, Indices
from ..exceptions import warn_caller
from ..model import Convergence
from ..solvers.control import Control
from ..solvers.dual import DEFAULT_TOL, DualProblem, nearest_feasible, solve_duals
from ..solvers.solution import Solution, convergence_of


def check_nu(nu: Any) -> float:
    return number("nu", nu, above=0, most=1)


def fill(limits: Floats, total: float | Floats, earlier: Floats | None = None) -> Floats:
    """Takes each limit in turn until the total is reached, so that few entries are non-zero.

    `earlier` is the sum of the limits whose turn comes before each.
    """
    if earlier is None:
        earlier = np.concatenate([[0], limits[:-1].cumsum()])
    taken = np.minimum(total - earlier, limits)
    # Rounding must not leave a coefficient just off a bound, where it would pin the offset.
    slack = 1e-13 * np.minimum(total, limits)
    return np.where(taken < slack, 0, np.where(taken > limits - slack, limits, taken))


def proportional_start(limits: Floats, total: float, guess: Floats | None) -> Floats:
    """Values between 0 and `limits` that sum to `total`, in the proportions of `guess`."""
    if guess is None or not (sizes := np.maximum(guess, 0)).any():
        return fill(limits, total)
    scaled = sizes * (total / sizes.sum())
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


def middle(solution: Solution) -> float:
    """The offset b of a problem with two sums."""
    return (solution.offsets[0] + solution.offsets[1]) / 2


def half_width(solution: Solution) -> float:
    """The margin r, or the ε of a tube, up to its sign."""
    return (solution.offsets[1] - solution.offsets[0]) / 2


def solve_margins(
    problems: Sequence[DualProblem], control: Control
) -> tuple[list[Solution], list[float], Convergence]:
    """Solve margin problems until `tol` holds for ``(f + b) / r``; also returns each r.

    The report has violations in those units, and the objective of the mean over rows. A margin
    that cannot be told from zero is replaced by the least that could.
    """
    tol, gram = control.tol or DEFAULT_TOL, centred_gram(problems[0].gram)
    solutions = solve_duals(problems, control, warn=False)
    sizes = np.array([len(problem.linear) for problem in problems])
    firsts = sizes.cumsum() - sizes
    diagonal = np.abs(gram.diagonal())[np.concatenate([np.asarray(p.rows) for p in problems])]
    squares = np.add.reduceat(np.concatenate([s.variables for s in solutions]) ** 2, firsts)
    largest = np.maximum.reduceat(diagonal, firsts)
    roundings = (1e-14 * np.where(largest > 0, largest, 1) * np.sqrt(squares)).tolist()
    _refine(problems, solutions, roundings, control)

    margins, outcomes = [], []
    for solution, rounding in zip(solutions, roundings, strict=True):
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
        outcomes.append((status != "converged", violation, status))
        margins.append(margin)

    failed, violation, status = max(outcomes)
    if status == "no margin":
        message = (
            "The margin is zero, as far as the solver can tell: the classes overlap too much for "
            "this nu, so the predictions are arbitrary. Raise nu."
        )
        warn_caller(message, control.warning)
    else:
        control.warn_unless_converged(status, violation)
    report = convergence_of(solutions, 1 / sizes**2, definite=gram.definite)
    return solutions, margins, replace(report, violation=violation, converged=not failed)


def _refine(
    problems: Sequence[DualProblem],
    solutions: list[Solution],
    roundings: Sequence[float],
    control: Control,
) -> None:
    """Improves `solutions` in place: a small margin, known only now, calls for further solves.

    Each problem is magnified until its own goal is `tol`, so that all can go in one call.
    """
    tol = control.tol or DEFAULT_TOL
    max_iter = math.inf if control.max_iter is None else control.max_iter
    pending = [index for index, solution in enumerate(solutions) if solution.converged]
    while True:
        factors, steps = {}, math.inf
        for index in pending:
            solution, margin = solutions[index], half_width(solutions[index])
            if solution.violation <= max(tol * margin, roundings[index]):
                continue
            # While no margin is in sight there may be none, and the search for it must end.
            patience = math.inf if margin > solution.violation else 10**6 + 100 * solution.coef.size
            if (left := min(max_iter, patience) - solution.iterations) <= 0:
                status = "max_iter" if max_iter <= patience else "stalled"
                solutions[index] = replace(solution, status=status)
                continue
            goal = max(min(tol, 0.5) * max(margin, solution.violation), roundings[index])
            # A power of two keeps every coefficient exactly at its bound.
            factors[index] = 2.0 ** math.ceil(math.log2(tol / min(goal, 0.9 * solution.violation)))
            steps = min(steps, left)
        if not factors:
            return
        results = solve_duals(
            [_magnified(problems[i], solutions[i], factor) for i, factor in factors.items()],
            replace(control, max_iter=None if steps == math.inf else int(steps)),
            warn=False,
        )
        for (index, factor), result in zip(factors.items(), results, strict=True):
            solutions[index] = _reduced(result, factor, solutions[index])
        pending = [i for i in factors if solutions[i].status in ("converged", "max_iter")]


def _magnified(problem: DualProblem, solution: Solution, factor: float) -> DualProblem:
    lower, upper = factor * problem.lower, factor * problem.upper
    return replace(problem, lower=lower, upper=upper, start=factor * solution.variables)


def _reduced(result: Solution, factor: float, before: Solution) -> Solution:
    return Solution(
        variables=result.variables / factor,
        values=result.values / factor,
        offsets=(result.offsets[0] / factor, result.offsets[1] / factor),
        objective=result.objective / factor / factor,
        gap=result.gap / factor / factor,
        violation=result.violation / factor,
        iterations=before.iterations + result.iterations,
        status=result.status,
    )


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
    spare = fill(costs - np.abs(coef), missing) if missing > 1e-13 * half else zeros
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
) -> Solution:
    """Minimise ``½‖f‖² + Σ weights · (nu · b + (levels − f − b)₊)``; `levels` defaults to zero.

    Rows on the boundary count as inside, which rounding alone would leave to chance. So b is
    raised, within the violation, until only rows at their upper bound are left outside.
    """
    zeros, total = np.zeros_like(weights), nu * weights.sum()
    levels = zeros if levels is None else levels
    start = proportional_start(weights, total, guess)
    problem = DualProblem(
        gram=gram, rows=rows, linear=levels, lower=zeros, upper=weights, start=start
    )
    (solution,) = solve_duals([problem], control)
    if not solution.converged:
        return solution
    offset = solution.offsets[0]
    diagonal = gram.diagonal()
    # Rounding follows the size of the terms, which can be far above that of their sum.
    rounding = 1e-14 * np.sum(solution.coef * np.abs(diagonal if rows is None else diagonal[rows]))
    lift = solution.violation / 2 + rounding
    relief = np.sum(weights * np.clip(levels - solution.values - offset, 0, lift))
    gap = max(solution.gap + float(total * lift - relief), 0.0)
    objective = solution.objective + (gap - solution.gap)
    return replace(solution, offsets=[float(offset + lift)], objective=objective, gap=gap)
