"""Kernel ridge regression for many ridges at once, and its exact leave-one-out predictions.

Each fit minimises ``Σ weights · (y − f − b)² + ridge · ‖f‖²``, for a positive ridge.
"""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from itertools import takewhile
from typing import Any

import numpy as np
from scipy import linalg
from scipy.linalg.blas import dsyrk, dtrmm

from ..._gram import Gram
from ..._predictor import Expansion
from ..._resources import available_memory, blas_work, require_memory, safe_symmetric_products
from ..._typing import Floats, Indices, Rows
from ..control import Control
from ..products import product
from ..sample import Sample
from .band_reduction import BandReduction, refined_solve
from .conjugate_gradients import LinearSolution, relative_residual
from .factorisation import Eigen, Intercept, RidgeMatrix
from .kernel_system import DIRECT_ROWS, KernelSystem
from .least_squares import solve_ridge

# A solve by conjugate gradients takes about as long as this many flops for each entry of K.
_ITERATIVE_FLOPS = 1500
# Ridges go in batches, so that no array of coefficients or predictions has many more entries.
_BATCH_ENTRIES = 2**20

# For each ridge that is finished in time: its position, and an array with a column a target.
RidgePath = Iterator[tuple[int, Floats]]


def path_predictions(
    sample: Sample, ridges: Floats, queries: Rows, control: Control, *, offset: bool
) -> RidgePath:
    """What the fit for each ridge predicts for the queries."""
    scale, system = np.sqrt(sample.weights), KernelSystem(sample.gram, control)
    pays = _reduction_pays(sample, len(ridges))
    reduction = cache(partial(BandReduction, sample.gram, scale, control.threads))

    def solve(targets: Floats, some: Floats) -> Floats:
        whole = len(some) == len(ridges)
        quick = refined_solve(sample.gram, scale, targets, some, control.threads) if whole else None
        return reduction().solve(targets, some) if quick is None else quick

    fit = partial(solve_ridge, system, sample.columns, sample.weights, offset=offset)
    centers = sample.kernel._centers(sample.source, sample.kept)
    for batch in _batches(ridges, max(len(scale), queries.shape[0]) * sample.columns.shape[1]):
        if pays:
            u, offsets, _ = _solve_all(solve, sample, ridges[batch], offset)
            by_output = (scale[:, None, None] * u).reshape(len(u), -1).T
        else:
            fits = (fit(ridge) for ridge in ridges[batch] if control.seconds_left())
            if not (done := list(takewhile(lambda each: each.status != "max_time", fits))):
                return
            by_output = np.hstack([each.coef for each in done]).T
            offsets = np.array([each.offsets for each in done])
        expansion = Expansion(sample.kernel, centers, by_output, offsets.ravel())
        values = expansion.evaluate(queries, threads=control.threads).reshape(-1, *offsets.shape)
        yield from zip(batch.tolist(), values.swapaxes(0, 1), strict=False)


def leave_one_out_predictions(
    sample: Sample, ridges: Floats, control: Control, *, offset: bool
) -> RidgePath:
    """What the fit without a row predicts for it."""
    size, scale = len(sample.weights), np.sqrt(sample.weights)
    if size < 2:
        raise ValueError("Leave-one-out needs at least two rows with weight, but has 1 sample.")
    what = f"Exact leave-one-out on {size:,} rows"
    require_memory(13 * size**2, what, "Folds, such as cv=5, need not store the Gram matrix.")
    reduction = BandReduction(sample.gram, scale, control.threads)
    for batch in _batches(ridges, sample.columns.size):
        scaled, _, intercepts = _solve_all(reduction.solve, sample, ridges[batch], offset)
        for at, step in enumerate(batch.tolist()):
            # If u = G S y, leaving out row i gives it the residual u_i / (S G)_ii.
            diagonal = reduction.inverse_diagonal(ridges[step])
            if offset:
                diagonal -= intercepts[at].solution ** 2 / intercepts[at].precision
            yield step, sample.columns - scaled[:, at] / (scale * diagonal)[:, None]


def _batches(ridges: Floats, entries_each: int) -> list[Indices]:
    """The smallest comes first, so that its preconditioner is good enough for the others."""
    order, size = np.argsort(ridges), max(_BATCH_ENTRIES // entries_each, 1)
    return [order[first : first + size] for first in range(0, len(order), size)]


def _reduction_pays(sample: Sample, n_ridges: int) -> bool:
    size = len(sample.weights)
    if size <= DIRECT_ROWS:
        return n_ridges >= 4
    if sample.gram.low_rank or 5 * size**2 > available_memory() / 2:
        return False
    return 4 / 3 * size <= n_ridges * min(size / 3, _ITERATIVE_FLOPS)


def _solve_all(
    solve: Callable[[Floats, Floats], Floats], sample: Sample, ridges: Floats, offset: bool
) -> tuple[Floats, Floats, list[Intercept]]:
    """u = coef / √weights, the offsets and, if there are offsets, each ridge's `Intercept`."""
    scale, y = np.sqrt(sample.weights)[:, None], sample.columns
    if not offset:
        return solve(scale * y, ridges), np.zeros((len(ridges), y.shape[1])), []
    mean = np.average(y, axis=0, weights=sample.weights)
    solved = solve(np.hstack([scale * (y - mean), scale]), ridges)
    u, intercepts = solved[..., :-1], [Intercept(scale[:, 0], h) for h in solved[..., -1].T]
    shifts = np.array([each.eliminate(u[:, at].T) for at, each in enumerate(intercepts)])
    return u, mean + shifts, intercepts


def spectrum_pays(shape: tuple[int, ...], n_ridges: int, n_queries: int, control: Control) -> bool:
    """Whether an eigendecomposition is the quickest route for targets of this shape."""
    size, targets = shape
    fits = 8 * size * (4 * size + 3 * n_queries) <= (control.memory or available_memory() / 2)
    return fits and n_ridges >= 4 and targets > 1 and n_ridges * targets >= 2 * size > 2


class EigenSystem(KernelSystem):
    """A system for one `scale`, in which a solve with any ridge is two matrix products.

    It costs several times as much as a `BandReduction`, which pays if there are many targets.
    """

    def __init__(self, gram: Gram, scale: Floats, control: Control) -> None:
        super().__init__(gram, control)
        self._matrix = RidgeMatrix(gram, scale, 0.0, control.threads).full()
        self.factor = Eigen.of(self._matrix, overwrite=False)

    def solve(
        self, targets: Floats, scale: Floats, ridge: float, *, tol: float, **options: Any
    ) -> LinearSolution:
        vectors = Eigen(self.factor.values + ridge, self.factor.vectors).solve(targets)
        residuals = targets - product(vectors, self._matrix) - ridge * vectors
        if (violation := relative_residual(residuals, targets)) <= tol:
            return LinearSolution(vectors, residuals, violation, 1, "converged")
        return super().solve(targets, scale, ridge, tol=tol, **options)


class SpectralPath:
    """The paths for many targets. Predictions are linear in them: one product for each ridge."""

    def __init__(self, sample: Sample, control: Control, *, offset: bool) -> None:
        self._sample, self._offset = sample, offset
        self._scale, y = np.sqrt(sample.weights), sample.columns
        self.spectrum = EigenSystem(sample.gram, self._scale, control)
        self._vectors = self.spectrum.factor.vectors
        self._mean = np.average(y, axis=0, weights=sample.weights) if offset else 0.0
        self._targets = product(self._vectors, self._scale[:, None] * (y - self._mean))
        self._constant = np.einsum("ji,i->j", self._vectors, self._scale)

    def predictions(self, ridges: Floats, queries: Rows) -> RidgePath:
        """What the fit for each ridge predicts for the queries."""
        sample = self._sample
        gram = sample.kernel._gram(sample.kernel._centers(sample.source, sample.kept), queries)
        block = gram.block(threads=self.spectrum.control.threads) * self._scale[:, None]
        rotated = product(block, self._vectors, ta=1, tb=1)
        for step, ridge in enumerate(ridges):
            values = product(self._smoother(rotated, ridge, total=1), self._targets)
            if self._offset:
                values += self._mean
            yield step, values

    def held_out_predictions(self, ridges: Floats, fold: Indices | None) -> RidgePath:
        """What the fit without these rows predicts for them; for None, without each row in turn."""
        rows = slice(None) if fold is None else fold
        y, scale = self._sample.columns[rows], self._scale[rows, None]
        for step, ridge in enumerate(ridges):
            yield step, y - product(self._error_map(ridge, fold) / scale, self._targets)

    def held_out_squares(self, ridges: Floats, fold: Indices | None) -> RidgePath:
        """``Σ weight · error²`` of those predictions, for each target."""
        size, targets = self._targets.shape
        for step, ridge in enumerate(ridges):
            to_errors = self._error_map(ridge, fold)
            squares = self._by_symmetry(to_errors) if fold is None and targets > size else None
            if squares is None:
                errors = product(to_errors, self._targets)
                squares = np.einsum("it,it->t", errors, errors)
            yield step, squares

    def _by_symmetry(self, matrix: Floats) -> Floats | None:
        """``‖matrix @ z‖²`` for each target z, from half of matrixᵀ matrix and in half the flops.

        None if the terms cancel, which would cost digits.
        """
        with safe_symmetric_products(len(matrix)):
            half = dsyrk(1.0, matrix.T)
        diagonal, z = half.diagonal().copy(), self._targets
        np.fill_diagonal(half, diagonal / 2)
        with blas_work(len(z) * z.size):
            squares = np.einsum("jt,jt->t", z, dtrmm(2.0, half, z.T, side=1).T)
        terms = np.einsum("j,jt->t", diagonal, self._squared_targets)
        return squares if np.all(squares >= 1e-3 * terms) else None

    @cached_property
    def _squared_targets(self) -> Floats:
        return self._targets**2

    @cached_property
    def _basis(self) -> Floats:
        return np.ascontiguousarray(self._vectors.T)

    def _smoother(self, rotated: Floats, ridge: float, *, total: float) -> Floats:
        """The matrix from `_targets` to ``rotated @ W u + total · b``, for u = coef / √weights."""
        precisions = 1 / (self.spectrum.factor.values + ridge)
        matrix = rotated * precisions
        if self._offset:
            Intercept(self._constant, precisions * self._constant).eliminate(matrix, total)
        return matrix

    def _error_map(self, ridge: float, fold: Indices | None) -> Floats:
        """The matrix from `_targets` to √weight · error, which is G[F, F]⁻¹ u[F] for a fold F."""
        rotated = self._basis if fold is None else self._basis[fold]
        matrix = self._smoother(rotated, ridge, total=0)
        if fold is None:
            matrix /= np.einsum("ij,ij->i", matrix, rotated)[:, None]
            return matrix
        with blas_work(3 * len(fold) ** 3):
            factor = linalg.lu_factor(product(matrix, rotated, tb=1), check_finite=False)
            return product(linalg.lu_solve(factor, np.eye(len(fold)), check_finite=False), matrix)
