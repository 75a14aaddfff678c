"""A cheap product and a preconditioner for ``S K S + ridge·I``, from the pivots of cells.

W interpolates from the pivots to all rows. The product leaves out only ``(I − W) K (I − W)ᵀ``,
which is of the order of P², and needs kernel values only between rows and pivots. The
preconditioner solves with ``S W K_p Wᵀ S = U (B K_p Bᵀ) Uᵀ``. K_p is the kernel among the pivots, U
has orthonormal columns, and U and B have one block for each cell. Neither ends a solve: only an
exact residual does.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from ..._gram import Gram
from ..._resources import blas_threads, on_threads
from ..._typing import Floats, Indices
from ..control import Control
from ..interpolation.cells import (
    cell_factor,
    cheapest_point,
    residual_curve,
    split_into_cells,
)
from ..interpolation.nystrom import Nystrom
from .conjugate_gradients import Operator, conjugate_gradients, relative_residual
from .costs import Costs
from .curvature import DiagonalCurvature, Root
from .low_rank import low_rank_inverse

CELL_ROWS = 4000
# Of the residual, what one round of cheap products may leave. The first round does far better.
_WORST_CONTRACTION, _FIRST_GAIN = 0.02, 0.02
_PIVOTS_PER_GLOBAL = 12
_INNER_TOL, _MOST_INNER_STEPS = 0.03, 30
MOST_STEPS = 40  # a solve takes about ten


class Plan(NamedTuple):
    cost: float  # in the cycles of `Costs`
    residual: float  # the mean P² that each cell is to reach


def cheapest_plan(
    costs: Costs, scale: Floats, ridge: float, memory: float, control: Control
) -> Plan:
    """Its cost is infinite if no affordable number of pivots makes the product close enough."""
    size, weight = len(scale), float(np.mean(scale**2))

    def cost(rank: float, residual: float) -> float:
        pivots = size * rank / CELL_ROWS
        n_bytes = 8 * (1.5 * rank * size + pivots**2 / _PIVOTS_PER_GLOBAL)
        # The largest eigenvalue of what a cell leaves out is about a tenth of its trace.
        contraction = max(0.1 * residual * CELL_ROWS * weight / ridge, 1e-4)
        if n_bytes > memory or contraction > _WORST_CONTRACTION:
            return math.inf
        left = costs.tol / max(_FIRST_GAIN * contraction, 1e-4)
        rounds = 1 + max(math.ceil(math.log(left) / math.log(contraction)), 0)
        return costs.compressed(rank, pivots, pivots / _PIVOTS_PER_GLOBAL, rounds)

    with blas_threads(1):
        curve = residual_curve(costs.gram, np.arange(size), CELL_ROWS, control)
        best = cheapest_point(curve, cost, costs.usual())
    return Plan(math.inf, 0) if best is None else Plan(cost(*best), best[1])


class _Cell(NamedTuple):
    rows: Indices
    pivots: Indices
    upper: Floats  # the cell's factor at its pivots
    factor: Floats  # at all its rows, times S; U is factorᵀ R⁻¹
    triangle: Floats  # R
    mixing: Floats  # B


class CompressedSystem:
    """Its two operators take vectors of shape (targets, rows)."""

    def __init__(
        self, gram: Gram, scale: Floats, ridge: float, residual: float, control: Control
    ) -> None:
        self.gram, self.scale, self.ridge = gram, scale, ridge
        self.control, threads = replace(control, max_iter=None), control.threads
        diagonal = gram.diagonal()

        def factorise(rows: Indices) -> _Cell:
            found = cell_factor(gram, rows, diagonal[rows], residual, control)
            upper, factor = found.factor[:, found.pivots], found.factor * scale[rows]
            inner = factor @ factor.T
            # Rows of no weight can leave it singular.
            inner[np.diag_indices_from(inner)] += 1e-13 * (inner.diagonal() + ridge)
            triangle = cholesky(inner, check_finite=False)
            mixing = _solve(upper, triangle.T).T
            return _Cell(rows, rows[found.pivots], upper, factor, triangle, mixing)

        with blas_threads(1):
            cells = split_into_cells(gram, np.arange(len(scale)), CELL_ROWS, threads)
            self.cells = on_threads(factorise, cells, threads)
            self.pivots = np.concatenate([cell.pivots for cell in self.cells])
            self._times_kernel = gram.multiplier(np.float64, 0, threads, self.pivots)
            self._precondition_inner = self._nystrom_inverse()

    def multiply(self, vectors: Floats) -> Floats:
        # The weights on the pivots cancel too much for float32.
        apply = partial(self.gram.apply, threads=self.control.threads)
        moved = np.vstack([_solve(c.upper, c.factor @ vectors.T[c.rows]) for c in self.cells])
        rest = (self.scale * vectors).T
        rest[self.pivots] -= moved
        images = self.scale * apply(moved, self.pivots, None).T
        for cell, part in self._by_cell(apply(rest, None, self.pivots).T):
            images[:, cell.rows] += _solve(cell.upper, part.T, trans="T").T @ cell.factor
        return images + self.ridge * vectors

    def precondition(self, residuals: Floats) -> Floats:
        parts = [_solve(c.triangle, c.factor @ residuals.T[c.rows], trans="T") for c in self.cells]
        reduced = np.vstack(parts).T
        # As the residual shrinks, less and less of it may lie in the span of U.
        tol = _INNER_TOL / max(relative_residual(reduced, residuals), 2 * _INNER_TOL)
        solved = conjugate_gradients(
            self._multiply_inner,
            reduced,
            self._precondition_inner,
            self.control,
            tol=tol,
            patience=_MOST_INNER_STEPS,
        )
        result = residuals / self.ridge
        for cell, part in self._by_cell(solved.vectors - reduced / self.ridge):
            result[:, cell.rows] += _solve(cell.triangle, part.T).T @ cell.factor
        return result

    def _by_cell(self, at_pivots: Floats) -> list[tuple[_Cell, Floats]]:
        ends = np.cumsum([len(cell.pivots) for cell in self.cells])[:-1]
        return list(zip(self.cells, np.hsplit(at_pivots, ends), strict=True))

    def _multiply_inner(self, vectors: Floats) -> Floats:
        """By ``B K_p Bᵀ + ridge·I``."""
        weights = np.hstack([part @ cell.mixing for cell, part in self._by_cell(vectors)])
        values = self._by_cell(self._times_kernel(weights))
        return np.hstack([part @ cell.mixing.T for cell, part in values]) + self.ridge * vectors

    def _nystrom_inverse(self) -> Operator:
        """Of that matrix, with a Nyström approximation for K_p."""
        gram, size, threads = self.gram, len(self.pivots), self.control.threads
        most, enough = size // _PIVOTS_PER_GLOBAL + 1, 20 * self.ridge / np.sum(self.scale**2)
        nystrom = Nystrom.of(gram, np.arange(len(self.scale)), most, enough, self.control)
        factor = np.empty((len(nystrom.pivots), size))

        def fill(job: tuple[_Cell, Floats]) -> None:
            cell, out = job
            mixed = cell.mixing @ gram.block(cell.pivots, nystrom.pivots, threads=1)
            out[:] = _solve(nystrom.factor, mixed.T, trans="T")

        on_threads(fill, self._by_cell(factor), threads)
        root = Root(DiagonalCurvature(np.ones((1, size))), offset=False)
        return low_rank_inverse(factor, root, self.ridge, threads)


_solve = partial(solve_triangular, check_finite=False)
