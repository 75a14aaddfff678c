"""The tasks of a search over alpha, and its refit."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from ..._gram.centring import Centred
from ..._solvers.control import Control
from ..._solvers.ridge import paths
from ..._solvers.ridge.kernel_system import KernelSystem
from ..._solvers.ridge.paths import EigenSystem, RidgePath, SpectralPath, spectrum_pays
from ..._solvers.sample import Sample
from ..._typing import Floats, Rows
from ...kernels import Linear, reads_gamma
from .targets import HeldOutTargets
from .tasks import Cell, Path, SearchData, until_failure

_SharedPath = Callable[[], SpectralPath | None]


def score_alphas(
    data: SearchData, cells: list[Cell], alphas: list[float], per_target: bool, for_refit: bool
) -> tuple[list[Path], EigenSystem | None]:
    """One task: the paths in one cell, or in folds that share an eigendecomposition of all rows.

    With `for_refit`, it returns that decomposition too, if it made one.
    """
    shared = cache(partial(_path_of_all_rows, data, cells, len(alphas)))
    paths = [_score_cell(data, cell, alphas, per_target, shared) for cell in cells]
    path = shared() if for_refit and shared.cache_info().currsize else None
    return paths, path.spectrum if path else None


def _score_cell(
    data: SearchData, cell: Cell, alphas: list[float], per_target: bool, shared: _SharedPath
) -> Path:
    held_out, reached, start = HeldOutTargets(data, cell), {}, time.perf_counter()
    by_squares = data.y.ndim == 2 and held_out.squares_suffice
    failures: list[Exception] = []
    steps = _held_out_path(held_out, np.array(alphas), by_squares, shared)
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


def _held_out_path(
    held_out: HeldOutTargets, alphas: Floats, by_squares: bool, shared: _SharedPath
) -> RidgePath:
    """Predictions or, `by_squares`, each target's ``Σ weight · error²``, by one of four routes.

    Many targets get an eigendecomposition, of all rows or else of the training rows. Few targets
    get a band reduction for leave-one-out, or else a path of fits on the training rows.
    """
    data, cell = held_out.data, held_out.cell
    if data.out_of_time():
        return
    if whole := shared():
        follow = whole.held_out_squares if by_squares else whole.held_out_predictions
        yield from follow(alphas, None if cell.leaves_one_out else cell.test)
        return
    sample, X = _sample(data, cell, data.training_weights(cell.train))
    control, offset = data.control(), data.template.fit_intercept
    if cell.leaves_one_out:
        path = paths.leave_one_out_predictions(sample, alphas, control, offset=offset)
    elif spectrum_pays(sample.columns.shape, len(alphas), len(cell.test), control):
        path = SpectralPath(sample, control, offset=offset).predictions(alphas, X[cell.test])
    else:
        path = paths.path_predictions(sample, alphas, X[cell.test], control, offset=offset)
    for step, values in path:
        yield step, held_out.squares(values) if by_squares else values


def _centred(ridge: Any, X: Rows) -> Centred | None:
    """Remote rows, moved to where a linear fit with an intercept predicts the same more exactly."""
    linear = type(ridge._resolve_kernel()) is Linear
    return Centred.of(X) if linear and ridge.fit_intercept else None


def _sample(data: SearchData, cell: Cell, weights: Floats) -> tuple[Sample, Rows]:
    """The training sample with these weights, and all rows as its kernel takes them."""
    data = data.for_kernel_of(cell)
    if centred := _centred(data.template, data.X):
        data = replace(data, X=centred.rows)
    return Sample.checked(data.X, data.y, data.kernel(cell), weights, classify=False), data.X


def _path_of_all_rows(data: SearchData, cells: list[Cell], n_alphas: int) -> SpectralPath | None:
    if len(cells) == 1 and not (cells[0].leaves_one_out and _many_targets(data, n_alphas)):
        return None
    sample, _ = _sample(data, cells[0], data.weights)
    return SpectralPath(sample, data.control(), offset=data.template.fit_intercept)


def _many_targets(data: SearchData, n_alphas: int) -> bool:
    size = int(np.count_nonzero(data.weights))
    return spectrum_pays((size, data.y[0].size), n_alphas, size, data.control())


def can_share(data: SearchData, cells: list[Cell], n_alphas: int) -> bool:
    """Whether the cells of a setting are folds that one decomposition of all rows serves best."""
    every, setting = np.arange(len(data.y)), cells[0].setting
    kernel = setting.get("kernel", data.template.kernel)
    return (
        len(cells) >= 3
        and bool(data.weights.all())
        and _many_targets(data, n_alphas)
        and not (reads_gamma(kernel) and setting.get("gamma") == "scale")
        and all(0 < len(cell.test) <= len(cell.train) for cell in cells)
        and all(np.array_equal(np.sort(np.r_[cell.train, cell.test]), every) for cell in cells)
    )


def fit_ridge(ridge: Any, X: Any, data: SearchData, known: EigenSystem | None) -> None:
    """``ridge.fit``, from an eigendecomposition if one is `known` or pays for its alphas."""
    n_alphas = len(np.unique(ridge.alpha))

    def system(sample: Sample, control: Control) -> KernelSystem:
        pays = known or spectrum_pays(sample.columns.shape, n_alphas, 0, control)
        if not pays or _centred(ridge, sample.X):  # a known one is then of other rows
            return KernelSystem(sample.gram, control)
        spectrum = known or EigenSystem(sample.gram, np.sqrt(sample.weights), control)
        spectrum.control = control
        return spectrum

    ridge._fit(X, data.y, data.weights, system)
