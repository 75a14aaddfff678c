"""Dual problems solved again and again as C grows, each time from the last answer."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from ..control import Control
from ..solution import Solution
from .solver import DualProblem, nearest_feasible, solve_duals


def cost_path(
    problems: Sequence[DualProblem], Cs: Sequence[float], control: Control
) -> Iterator[tuple[int, list[Solution]]]:
    """For each C, smallest first: its position in `Cs`, and the solutions of all problems.

    `problems` are stated for C = 1, and their variables sum to zero. Objectives are rough.
    """
    solutions: list[Solution] = []
    previous = 0.0
    for index in np.argsort(Cs):
        C = Cs[index]
        scaled = [dataclasses.replace(p, lower=C * p.lower, upper=C * p.upper) for p in problems]
        if solutions:
            scaled = [
                _started(problem, unit, previous, solution)
                for problem, unit, solution in zip(scaled, problems, solutions, strict=True)
            ]
        solutions, previous = solve_duals(scaled, control, exact_objective=False), C
        yield int(index), solutions


def _started(
    problem: DualProblem, unit: DualProblem, previous: float, solution: Solution
) -> DualProblem:
    """Variables at a bound follow it. Free ones stay, as they need not grow with C at all."""
    old = solution.variables
    guess = np.where(old >= previous * unit.upper, problem.upper, old)
    guess = np.where(old <= previous * unit.lower, problem.lower, guess)
    start = nearest_feasible(guess, problem.lower, problem.upper, 0.0, problem.splits)
    return dataclasses.replace(problem, start=start)
