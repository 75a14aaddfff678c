"""The work of a search over alpha: the path in one cell, and the refit."""

import time
from typing import Any

import numpy as np

from ..._problems.ridge_paths import RidgePath, leave_one_out_predictions, path_predictions
from ..._problems.sample import Sample
from ..._problems.spectral_path import SpectralPath, spectrum_pays
from ..._typing import Floats
from ...solvers.least_squares import solve_ridge
from ...solvers.solution import convergence_of
from ...solvers.spectrum import Spectrum
from .targets import HeldOutTargets
from .tasks import Cell, Path, SearchData, until_failure


def score_alphas(
    data: SearchData, cell: Cell, alphas: list[float], per_target: bool, keep: bool
) -> Path:
    """With `keep`, a decomposition that the refit can use is left in ``data.kept``."""
    held_out, reached, start = HeldOutTargets(data, cell), {}, time.perf_counter()
    by_squares = data.y.ndim == 2 and held_out.squares_suffice
    failures: list[Exception] = []
    steps = _follow(held_out, np.array(alphas), by_squares, keep)
    for step, found in until_failure(steps, failures):
        if by_squares:
            reached[step] = held_out.score_squares(found)
        elif per_target:
            reached[step] = held_out.score_each({"alpha": alphas[step]}, found)
        else:
            outputs = {"predict": found.reshape(len(found), *data.y.shape[1:])}
            reached[step] = held_out.score({"alpha": alphas[step]}, outputs, 0.0)
        if not per_target:
            reached[step].by_target.clear()
        if data.out_of_time():
            break
    seconds = time.perf_counter() - start - sum(each.score_seconds for each in reached.values())
    for outcome in reached.values():
        outcome.fit_seconds = seconds / len(reached)
    return data.path(reached, len(alphas), failures)


def _follow(held_out: HeldOutTargets, alphas: Floats, by_squares: bool, keep: bool) -> RidgePath:
    """Predictions or, `by_squares`, only each target's ``Σ weight · error²``."""
    if held_out.data.out_of_time():
        return
    cell = held_out.cell
    data = held_out.data.for_kernel_of(cell)
    control, offset = data.control(), data.template.fit_intercept
    weights = data.training_weights(cell.train)
    sample = Sample.checked(data.X, data.y, data.kernel(cell), weights, classify=False)
    if spectrum_pays(sample, len(alphas), len(cell.test), control):
        spectral = SpectralPath(sample, control, offset=offset)
        if keep:
            data.kept["spectrum"] = spectral.spectrum
        if not cell.leaves_one_out:
            steps = spectral.predictions(alphas, data.X[cell.test])
        elif by_squares:
            yield from spectral.leave_one_out_squares(alphas)
            return
        else:
            steps = spectral.leave_one_out_predictions(alphas)
    elif cell.leaves_one_out:
        steps = leave_one_out_predictions(sample, alphas, control, offset=offset)
    else:
        steps = path_predictions(sample, alphas, data.X[cell.test], control, offset=offset)
    for step, values in steps:
        yield step, held_out.squares(values) if by_squares else values


def fit_ridge(ridge: Any, X: Any, data: SearchData) -> None:
    """``ridge.fit``, but from one decomposition for all its alphas where that is quicker."""
    spectrum, distinct = data.kept.pop("spectrum", None), np.unique(ridge.alpha)
    if spectrum is None and len(distinct) == 1:
        ridge.fit(X, data.y, data.weights)
        return
    control, (rows, weights) = ridge._control(), ridge._training_data(X, data.weights)
    sample = Sample.checked(rows, data.y, ridge.kernel_, weights, classify=False)
    if spectrum is None and not spectrum_pays(sample, len(distinct), 0, control):
        ridge.fit(X, data.y, data.weights)
        return
    spectrum = spectrum or Spectrum(sample.gram, np.sqrt(sample.weights), control)
    spectrum.control = control
    alphas, solutions = np.broadcast_to(ridge.alpha, data.y.shape[1]), []
    coef, offsets = np.zeros(data.y.shape), np.zeros(len(alphas))
    for alpha in distinct:
        group = np.flatnonzero(alphas == alpha)
        y = sample.columns[:, group]
        solution = solve_ridge(spectrum, y, sample.weights, alpha, offset=ridge.fit_intercept)
        coef[np.ix_(sample.kept, group)], offsets[group] = solution.coef, solution.offsets
        solutions.append(solution)
    ridge.dual_coef_, ridge.intercept_ = coef, offsets
    ridge._keep_fit(rows, convergence_of(solutions, definite=sample.gram.definite))
    ridge._finish_fit()
