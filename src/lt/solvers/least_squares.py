"""Regularised least squares: ``min Σ weights · (y − f − b)² + ridge · ‖f‖²``."""

import numpy as np

from .._typing import Floats
from .conjugate_gradients import relative_residual
from .kernel_system import KernelSystem
from .solution import Solution

DEFAULT_TOL = 1e-10
# Where rounding errors rule out the default, this much is accepted unless a tol was asked for.
ROUNDING_TOL = 1e-6


def solve_ridge(
    system: KernelSystem,
    y: Floats,
    weights: Floats,
    ridge: float,
    *,
    offset: bool,
    start: Floats | None = None,
    warn: bool = True,
) -> Solution:
    """Solve for `y` of shape (rows, targets). `start` guesses the coefficients."""
    system, recentring = system.centred if offset else (system, None)
    control, scale = system.control, np.sqrt(weights)
    tol = control.tol or DEFAULT_TOL
    # With S = diag(scale) and c = S u, the optimum has (S K S + ridge) u = S (y − b).
    offsets = np.average(y, axis=0, weights=weights) if offset else np.zeros(y.shape[1])
    targets = np.ascontiguousarray((y - offsets).T) * scale
    guess = None if start is None else start.T / np.where(scale > 0, scale, np.inf)
    if offset and guess is not None:
        # The offset that fits the guess best, so that a good guess leaves a small residual.
        fitted = scale * system.multiply(guess * scale) + ridge * guess
        shift = (targets - fitted) @ scale / weights.sum()
        offsets, targets = offsets + shift, targets - np.outer(shift, scale)
        guess = np.vstack([guess, np.zeros_like(scale)])

    with control.reporter() as report:
        # One more right-hand side tells how u answers to b, which is then set by Σc = 0.
        sides = np.vstack([targets, scale]) if offset else targets
        aim = tol / 4 if offset else tol
        solved = system.solve(sides, scale, ridge, tol=aim, start=guess, report=report)
        u, residuals = solved.vectors, solved.residuals
        if offset:
            # Without a ridge, b has to fit whatever part of a constant f cannot.
            unreachable = ridge == 0 and relative_residual(residuals[-1:], sides[-1:]) > 1e-6
            answers, probe = (residuals, residuals[-1]) if unreachable else (u, scale)
            response = float(answers[-1] @ probe)
            shift = answers[:-1] @ probe / response if response else np.zeros(len(targets))
            u = u[:-1] - np.outer(shift, u[-1])
            residuals = residuals[:-1] - np.outer(shift, residuals[-1])
            offsets, targets = offsets + shift, targets - np.outer(shift, scale)
        violation = relative_residual(residuals, targets)
        if ridge == 0 and violation > tol:
            # A singular system leaves a residual, which is optimal once K annihilates it.
            images = system.multiply(scale * np.vstack([residuals, targets]))
            violation = min(violation, relative_residual(*np.split(images, 2)))
        report(solved.iterations, violation)

    status = solved.status.replace("converged", "imprecise")
    if violation <= (ROUNDING_TOL if status == "imprecise" and not control.tol else tol):
        status = "converged"
    errors = residuals + ridge * u  # S (y − f − b)
    fitted = targets - errors  # S f
    solution = Solution(
        variables=np.ascontiguousarray((u * scale).T),
        values=(fitted / np.where(scale > 0, scale, np.inf)).T,
        offsets=offsets,
        objective=float(np.sum(errors**2) + ridge * np.sum(u * fitted)),
        gap=float(np.sum(residuals**2)),
        violation=violation,
        iterations=solved.iterations,
        status=status,
    )
    if recentring:
        solution.move_back(recentring, control.tol or ROUNDING_TOL, unit=y.std(axis=0).max() or 1)
    if warn:
        control.warn_unless_converged(solution.status, solution.violation)
    return solution
