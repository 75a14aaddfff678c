"""Kernel ridge regression for many ridges at once, and its exact leave-one-out predictions.

Each fit minimises ``Σ weights · (y − f − b)² + ridge · ‖f‖²``, for a positive ridge.
"""

import numpy as np

from .._resources import available_memory, require_memory
from .._typing import Floats, Rows
from ..model import Expansion
from ..solvers.band_reduction import BandReduction
from ..solvers.control import Control
from ..solvers.kernel_system import DIRECT_ROWS, KernelSystem
from ..solvers.least_squares import solve_ridge
from .sample import Sample

# A solve by conjugate gradients takes about as long as this many flops for each entry of K.
_ITERATIVE_FLOPS = 1500


def path_predictions(
    sample: Sample, ridges: Floats, queries: Rows, control: Control, *, offset: bool
) -> Floats:
    """What the fit for each ridge predicts, as queries × ridges × targets; NaN if out of time."""
    if _reduction_pays(sample, len(ridges)):
        scale = np.sqrt(sample.weights)
        reduction = BandReduction(sample.gram, scale, control.threads)
        scaled, offsets, _ = _solve_all(reduction, sample, ridges, offset)
        coef = scale[:, None, None] * scaled
    else:
        coef, offsets = _solve_each(sample, ridges, control, offset)
    centers, by_output = (
        sample.kernel._centers(sample.source, sample.kept),
        coef.reshape(len(coef), -1).T,
    )
    expansion = Expansion(sample.kernel, centers, by_output, offsets.ravel())
    return expansion.evaluate(queries, threads=control.threads).reshape(-1, *offsets.shape)


def leave_one_out_predictions(
    sample: Sample, ridges: Floats, control: Control, *, offset: bool
) -> Floats:
    """What the fit without a row predicts for it, as rows × ridges × targets."""
    size, scale = len(sample.weights), np.sqrt(sample.weights)
    if size < 2:
        raise ValueError("Leave-one-out needs at least two rows with weight, but has 1 sample.")
    what = f"Exact leave-one-out on {size:,} rows"
    require_memory(13 * size**2, what, "Folds, such as cv=5, need not store the Gram matrix.")
    reduction = BandReduction(sample.gram, scale, control.threads)
    scaled, _, given_up = _solve_all(reduction, sample, ridges, offset)
    # If u = G S y, leaving out row i gives it the residual u_i / (S G)_ii.
    diagonals = np.column_stack([reduction.inverse_diagonal(ridge) for ridge in ridges]) - given_up
    return sample.columns[:, None] - scaled / (scale[:, None] * diagonals)[..., None]


def _reduction_pays(sample: Sample, n_ridges: int) -> bool:
    size = len(sample.weights)
    if size <= DIRECT_ROWS:
        return n_ridges >= 4
    if sample.gram.low_rank or 5 * size**2 > available_memory() / 2:
        return False
    return 4 / 3 * size <= n_ridges * min(size / 3, _ITERATIVE_FLOPS)


def _solve_all(
    reduction: BandReduction, sample: Sample, ridges: Floats, offset: bool
) -> tuple[Floats, Floats, Floats | float]:
    """u = coef / √weights, the offsets, and what an offset takes off the inverse's diagonal."""
    scale, y = np.sqrt(sample.weights)[:, None], sample.columns
    if not offset:
        return reduction.solve(scale * y, ridges), np.zeros((len(ridges), y.shape[1])), 0.0
    mean = np.average(y, axis=0, weights=sample.weights)
    solved = reduction.solve(np.hstack([scale * (y - mean), scale]), ridges)
    # The last column tells how u answers to b, which is then set by Σ coef = 0.
    sums = np.einsum("i,irt->rt", scale[:, 0], solved)
    shifts, answers = sums[:, :-1] / sums[:, -1:], solved[..., -1:]
    return solved[..., :-1] - answers * shifts, mean + shifts, answers[..., 0] ** 2 / sums[:, -1]


def _solve_each(
    sample: Sample, ridges: Floats, control: Control, offset: bool
) -> tuple[Floats, Floats]:
    system, (size, targets) = KernelSystem(sample.gram, control), sample.columns.shape
    coef, offsets = np.empty((size, len(ridges), targets)), np.empty((len(ridges), targets))
    # The smallest comes first, so that its preconditioner is good enough for the others.
    for index in np.argsort(ridges):
        solution = solve_ridge(system, sample.columns, sample.weights, ridges[index], offset=offset)
        coef[:, index] = solution.coef
        offsets[index] = np.nan if solution.status == "max_time" else solution.offsets
    return coef, offsets
