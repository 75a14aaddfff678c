"""Solves ``(S K S + ridge·I) u = b`` for a diagonal S: the heart of least squares and of Newton.

Small systems go to Cholesky. Large ones go to conjugate gradients, which need not store K, and
come back to Cholesky only if they stall and K fits in memory.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from .._ext import cholesky
from .._gram import Gram, require_finite
from .._gram.centring import Recentring
from .._resources import available_memory, require_memory
from .._typing import Floats
from ..exceptions import warn_caller
from .conjugate_gradients import LinearSolution, Operator, conjugate_gradients, relative_residual
from .control import Control, Report
from .curvature import DiagonalCurvature, Root
from .low_rank import low_rank_inverse, pivoted_cholesky

DIRECT_ROWS = 2000
_DEFAULT_MEMORY = 2 * 2**30
_BAND = 512
_ALTERNATIVE = "lt.SubspaceRidge and lt.schemes.subspace_fit need memory for their centres only."


class KernelSystem:
    """Keeps what does not depend on S or the ridge, so that further solves are cheaper."""

    def __init__(self, gram: Gram, control: Control) -> None:
        self.gram, self.control, self.size = gram, control, gram.shape[0]
        self._factor: Floats | None = None

    @cached_property
    def centred(self) -> "tuple[KernelSystem, Recentring | None]":
        """The system on which to solve a problem that has an offset, and the way back."""
        recentring = Recentring.of(self.gram)
        return KernelSystem(recentring.gram, self.control) if recentring else self, recentring

    def multiply(self, vectors: Floats) -> Floats:
        """``vectors @ K`` in float64, for vectors of shape (targets, rows)."""
        # Many vectors are better served by the tile engine than by one pass for each.
        if self.gram.low_rank or self.size <= DIRECT_ROWS or len(vectors) > 16:
            return self.gram.apply(vectors.T, threads=self.control.threads).T
        return self._double(vectors)

    @property
    def rough_multiply(self) -> Operator | None:
        """`multiply` with float32 kernel values, if that is quicker."""
        return self._multiply_roughly if self._rough_pays and self.size > DIRECT_ROWS else None

    @property
    def affordable_rank(self) -> int:
        """How many rows of a low-rank factor of K fit in the memory that is left for one."""
        return int((self._memory - self._kept_bytes) * 0.8 / (8 * self.size))

    def solve(
        self,
        targets: Floats,
        scale: Floats,
        ridge: float,
        *,
        tol: float,
        start: Floats | None = None,
        report: Report = lambda steps, violation: None,
    ) -> LinearSolution:
        """Solve for each row of `targets`, to a relative residual of `tol`."""

        def system(times_kernel: Operator) -> Operator:
            return lambda vectors: scale * times_kernel(scale * vectors) + ridge * vectors

        direct_is_quicker = self.size <= DIRECT_ROWS or (
            self.size <= 200 * len(targets) and self._fits_in_memory()
        )
        if direct_is_quicker or ridge == 0 or not self.gram.definite:
            return self._solve_directly(targets, scale, ridge, tol, system(self.multiply))

        # A factorisation takes about as long as size / 40 steps.
        can_fall_back = self._fits_in_memory() and not self.gram.low_rank
        solution = conjugate_gradients(
            system(self.multiply),
            targets,
            self._preconditioner(scale, ridge),
            self.control,
            tol=tol,
            patience=max(self.size // 40, 50) if can_fall_back else 10_000,
            rough_multiply=system(self._multiply_roughly) if self._rough_pays else None,
            start=start,
            report=report,
        )
        if solution.status == "stalled" and can_fall_back:
            return self._solve_directly(targets, scale, ridge, tol, system(self.multiply))
        return solution

    @cached_property
    def _memory(self) -> float:
        return self.control.memory or min(_DEFAULT_MEMORY, available_memory() / 2)

    def _fits_in_memory(self) -> bool:
        return 8 * self.size**2 <= (self.control.memory or available_memory() / 2)

    @cached_property
    def _kept_bytes(self) -> float:
        """Memory for storing K. A cheap value is computed as fast as it is read."""
        return 0.0 if self.gram.entry_cost < 3 else self._memory / 2

    @property
    def _rough_pays(self) -> bool:
        # Float32 halves the cost of a value, so it beats storing fewer than half of them.
        return self.gram.single_pays and self._kept_bytes < 2 * self.size**2

    @cached_property
    def _double(self) -> Operator:
        budget = 0 if self._rough_pays else self._kept_bytes
        return self.gram.multiplier(np.float64, budget, self.control.threads)

    @cached_property
    def _single(self) -> Operator:
        return self.gram.multiplier(np.float32, self._kept_bytes, self.control.threads)

    def _multiply_roughly(self, vectors: Floats) -> Floats:
        # Scaled, to stay inside float32's range.
        size = np.abs(vectors).max(axis=1, keepdims=True) + np.finfo(float).tiny
        return size * self._single(vectors / size)

    def _preconditioner(self, scale: Floats, ridge: float) -> Operator:
        if self._factor is None:
            rank = int(max(min(6 * math.sqrt(self.size), self.affordable_rank), 1))
            self._factor, _ = pivoted_cholesky(
                self.gram,
                rank,
                self.control,
                rng=np.random.default_rng(0),
                weights=scale**2,
                enough=10 * ridge,
            )
        root = Root(DiagonalCurvature(scale[None] ** 2), offset=False)
        return low_rank_inverse(self._factor, root, ridge, self.control.threads)

    def _solve_directly(
        self, targets: Floats, scale: Floats, ridge: float, tol: float, multiply: Operator
    ) -> LinearSolution:
        invert = self._factorise(scale, ridge)
        vectors, residuals, steps = np.zeros_like(targets), targets, 0
        violation = math.inf
        # The first pass solves; later ones refine, for as long as that helps.
        while violation > tol:
            candidate = vectors + invert(residuals)
            left = targets - multiply(candidate)
            if not (after := relative_residual(left, targets)) < violation / 2:
                break
            vectors, residuals, violation, steps = candidate, left, after, steps + 1
        status = "converged" if violation <= tol else "imprecise"
        return LinearSolution(vectors, residuals, violation, steps, status)

    def _lower_triangle(self, scale: Floats, ridge: float) -> Floats:
        """The system's matrix, of which little above the diagonal is ever written."""
        size = self.size
        require_memory(8 * size**2, f"A direct solve on {size:,} rows", _ALTERNATIVE)
        diagonal = self.gram.diagonal()
        matrix = np.empty((size, size))
        indices = np.arange(size)
        for first in range(0, size, _BAND):
            last = min(first + _BAND, size)
            band = matrix[first:last, :last]
            rows, columns = indices[first:last], indices[:last]
            self.gram.write(band, rows, columns, threads=self.control.threads)
            if (scale != 1).any():
                band *= scale[first:last, None] * scale[:last]
        matrix[indices, indices] = scale**2 * diagonal + ridge
        return matrix

    def _factorise(self, scale: Floats, ridge: float) -> Callable[[Floats], Floats]:
        matrix = self._lower_triangle(scale, ridge)
        largest = np.diagonal(matrix).max()
        # Tiny pivots pass the factorisation, but its solutions are then rounding errors.
        if cholesky.factor(matrix) and np.diagonal(matrix).min() ** 2 > 1e-15 * largest:

            def substitute(vectors: Floats) -> Floats:
                vectors = np.array(vectors, order="C")
                cholesky.solve(matrix, vectors)
                return vectors

            return substitute

        matrix = np.empty(0)  # frees the failed factor
        return self._factorise_indefinite(scale, ridge) or self._pseudo_inverse(scale, ridge)

    def _factorise_indefinite(self, scale: Floats, ridge: float) -> Operator | None:
        """By LU, unless the system is nearly singular."""
        matrix = self.gram.block(threads=self.control.threads)
        require_finite(matrix)
        matrix *= scale
        matrix *= scale[:, None]
        matrix[np.diag_indices(self.size)] += ridge
        norm = lapack.dlange("1", matrix.T)
        factor, pivots, singular = lapack.dgetrf(matrix.T, overwrite_a=True)
        if singular or not lapack.dgecon(factor, norm)[0] > 1e-13:
            return None
        return lambda vectors: lapack.dgetrs(factor, pivots, vectors.T)[0].T

    def _pseudo_inverse(self, scale: Floats, ridge: float) -> Operator:
        what = f"A singular system of {self.size:,} rows"
        require_memory(24 * self.size**2, what, "Use a definite kernel and more regularisation.")
        values, basis = linalg.eigh(
            self._lower_triangle(scale, ridge), lower=True, overwrite_a=True, check_finite=False
        )
        require_finite(values)
        usable = np.abs(values) > 1e-15 * self.size**0.5 * np.abs(values).max()
        if not usable.all():
            message = "Singular matrix in the dual problem; using the least-squares solution."
            warn_caller(message, UserWarning)
        inverses = np.divide(1, values, out=np.zeros_like(values), where=usable)
        return lambda vectors: (vectors @ basis * inverses) @ basis.T
