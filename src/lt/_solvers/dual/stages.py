"""Solves large dual problems in less than one pass over rows × support vectors.

1. The solver starts as usual, and pauses if the solve is going to be long.
2. If a few cells show that step 3 will pay, a sample of the rows guesses the solution, and the
   products of a Nyström approximation steer the solver from there to near the optimum.
3. The values of f are interpolated from a few exact ones, each with a bound on its error.
4. The solver goes on with exact products. It recomputes each value whose bound leaves the row's
   optimality in doubt, so the answer rests on no approximation.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._resources import blas_threads
from ..._typing import Floats
from ..control import Control, Report
from ..solution import Solution, joined
from .native import DualProblem, Options, solve_natively
from .sampling import at_bounds, group_sums, sample_problem

# They need SciPy, which a small fit should not wait for.
if TYPE_CHECKING:
    from ..interpolation.bounded import Plan
    from ..interpolation.nystrom import Nystrom

# With fewer rows or support vectors, setting up the approximations costs more than they save.
LEAST_ROWS, LEAST_SUPPORT, LEAST_ENTRIES = 60_000, 25_000, 6e9
FIRST_STEPS = 1000
_ROWS_PER_SAMPLED = 10
_SAMPLE_TOL = 0.2  # of the gradients' spread; the sample's own noise is as large
# A start is kept if its gradients put all but this share of the variables where they are.
_FEW_MISPLACED = 0.02
# At this rank, a trial that fails costs a few hundredths of the fit. The most is set by memory.
SUPPORT_PER_PIVOT, _MOST_PIVOTS = 110, 3000
# The error of the steering values, as a share of the gradients' spread: enough, and too much.
_FINE_ERROR, _ROUGH_ERROR = 0.01, 1.0
_STEERING_TOL = 0.5  # of that error; a closer solve would be undone


def is_large(problem: DualProblem) -> bool:
    """Whether it, or a part of it, may gain by stages."""
    gram = problem.gram
    if gram.shape[0] < LEAST_ROWS or not gram.interpolates or problem.shift is not None:
        return False
    return problem.splits is None or np.diff(problem.splits).max() >= LEAST_ROWS


def solve_in_stages(
    problems: Sequence[DualProblem], control: Control, options: Options, report: Report | None
) -> list[Solution]:
    """As `solve_natively`. The problems that stages do not suit still run side by side."""
    parts = [problem.parts() for problem in problems]
    runs = [_Run(part, control) for own in parts for part in own]

    def solve(some: list[_Run], options: Options) -> None:
        before = sum(run.steps for run in runs)
        shown = report and (lambda steps, violation: report(before + steps, violation))
        slowest = max(some, key=lambda run: run.steps)
        found = solve_natively([run.problem for run in some], slowest.limits, options, shown)
        for run, solution in zip(some, found, strict=True):
            run.advance(solution)

    # The values of a start with many support vectors would take a pass by themselves.
    if cold := [run for run in runs if np.count_nonzero(run.coef) < LEAST_SUPPORT]:
        solve(cold, replace(options, pause_steps=FIRST_STEPS, pause_rows=LEAST_ROWS))
    for run in [run for run in runs if run.is_open]:
        with blas_threads(1):  # so that no result depends on the threads
            if steering := run.steer():
                tol = max(steering.tol, options.tol)
                solve([run], Options(tol, exact_objective=False, checked=False))
                run.interpolate(steering)
                del steering  # frees its factor before the next is made
    if unfinished := [run for run in runs if run.is_open]:
        solve(unfinished, options)
    solutions = iter(run.solution for run in runs)
    return [
        next(solutions) if problem.splits is None else joined([next(solutions) for _ in own])
        for problem, own in zip(problems, parts, strict=True)
    ]


class _Steering(NamedTuple):
    exact: DualProblem  # as it stood before
    nystrom: "Nystrom"
    plan: "Plan"
    tol: float


class _Run:
    """One problem on its way through the stages. `problem` starts where the last stage ended."""

    solution: Solution

    def __init__(self, problem: DualProblem, control: Control) -> None:
        self.problem, self.control, self.rows = problem, control, problem.gram_rows
        self.steps, self.is_open = 0, True

    @property
    def limits(self) -> Control:
        most = self.control.max_iter
        return replace(self.control, max_iter=None if most is None else max(most - self.steps, 0))

    @property
    def coef(self) -> Floats:
        if self.problem.start is None:
            return np.zeros(len(self.rows))
        return self.problem.start.reshape(-1, len(self.rows)).sum(axis=0)

    def advance(self, solution: Solution) -> None:
        self.steps += solution.iterations
        self.solution = replace(solution, iterations=self.steps)
        self.is_open = solution.status == "paused"
        self.problem = replace(
            self.problem,
            start=solution.variables,
            start_values=solution.values,
            start_errors=solution.errors,
        )

    def steer(self) -> _Steering | None:
        """If it pays, gives the problem a steering Gram and a start."""
        problem = self.problem
        if len(self.rows) < LEAST_ROWS or not np.isfinite(problem.upper - problem.lower).all():
            return None
        forecast, misplaced, spread = self._forecast()
        share = len(forecast) / len(self.rows)
        n_support = len(forecast[forecast != 0]) / share
        norm = math.sqrt(forecast @ forecast / share)
        if n_support < max(LEAST_SUPPORT, LEAST_ENTRIES / len(self.rows)) or not spread > 0:
            return None
        from ..interpolation.bounded import cheapest_plan
        from ..interpolation.nystrom import Nystrom

        gram, control = problem.gram, self.control
        if (plan := cheapest_plan(gram, self.rows, n_support, norm, spread, control)) is None:
            return None
        coef, sources, sampled = self.coef, self.rows, None
        if misplaced > _FEW_MISPLACED:
            rng, count = np.random.default_rng(0), len(self.rows) // _ROWS_PER_SAMPLED
            sample = sample_problem(problem, rng.choice(len(self.rows), count, replace=False))
            rough = Options(_SAMPLE_TOL * spread, exact_objective=False, checked=False)
            (sampled,) = solve_natively([sample], self.limits, rough, None)
            coef, sources = sampled.coef, sample.gram_rows
            self.steps += sampled.iterations
            n_support = len(coef[coef != 0]) * _ROWS_PER_SAMPLED
        if n_support < LEAST_SUPPORT or not control.seconds_left():
            return None
        most = min(math.ceil(n_support / SUPPORT_PER_PIVOT), _MOST_PIVOTS)
        nystrom = Nystrom.of(gram, self.rows, most, _FINE_ERROR * spread / norm, control)
        error = norm * nystrom.typical_residual
        if not (error < _ROUGH_ERROR * spread and len(nystrom.pivots)):
            return None
        start = problem.start
        if sampled is not None:
            values = nystrom.apply(coef[coef != 0], sources[coef != 0], self.rows)
            gradients = problem.linear - np.resize(values, len(problem.linear))
            start = at_bounds(problem, gradients, group_sums(problem))
        self.problem = replace(
            problem, gram=nystrom.steering_gram(), start=start, start_values=None, start_errors=None
        )
        tol = math.inf if sampled is None else _STEERING_TOL * error
        return _Steering(problem, nystrom, plan, tol)

    def interpolate(self, steering: _Steering) -> None:
        """Gives the problem back its own Gram, and bounded values for where it now stands."""
        from ..interpolation.bounded import bounded_values

        steered, (exact, nystrom, plan, _) = self.solution, steering
        self.is_open = True
        if not steered.converged and steered.objective - steered.gap < 0:
            self.problem = exact  # a limit came while the guess was still worse than no fit
            return
        found = None
        if self.control.seconds_left():
            found = bounded_values(nystrom, self.rows, self.coef, plan, self.control)
        values, errors = found or (None, None)
        self.problem = replace(
            self.problem, gram=exact.gram, start_values=values, start_errors=errors
        )
        if found is None:  # values that only steered prove nothing
            self.solution = replace(steered, objective=math.nan, gap=math.nan, status="max_time")
            self.is_open = False

    def _forecast(self) -> tuple[Floats, float, float]:
        """For a few rows, the coefficients that their gradients ask for.

        Also returns the share of those rows that are not yet so, and the spread of the gradients.
        """
        problem, coef = self.problem, self.coef
        rows = np.random.default_rng(0).choice(len(self.rows), min(len(self.rows), 1000), False)
        if problem.start_values is None:
            support, threads = self.rows[coef != 0], self.control.threads
            values = problem.gram.apply(coef[coef != 0], support, self.rows[rows], threads=threads)
        else:
            values = problem.start_values[rows]
        sample = sample_problem(problem, rows)
        gradients = sample.linear - np.resize(values, len(sample.linear))
        wanted = (
            at_bounds(sample, gradients, group_sums(problem)).reshape(-1, len(rows)).sum(axis=0)
        )
        misplaced = float(np.mean(np.sign(wanted) != np.sign(coef[rows])))
        spread = float(np.median(np.abs(gradients - np.median(gradients))))
        return wanted * len(rows) / len(self.rows), misplaced, spread
