"""Stores and factorises the ridge matrix ``A = S K S + ridge·I``, for a diagonal S.

A factor writes the inverse as ``G = Wᵀ D W`` with a diagonal D. Vectors are rows.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import linalg
from scipy.linalg import lapack

from ..._ext import cholesky
from ..._gram import Gram, require_finite
from ..._resources import blas_work, in_shares, require_memory, safe_symmetric_products
from ..._typing import Floats
from ...exceptions import warn_caller
from ..products import in_single_range, product
from .conjugate_gradients import Operator

_TILE = 512
_SOLVING_TILE = 256  # general products are quicker than the triangular solves on the diagonal
_ALTERNATIVE = "lt.SubspaceRidge and lt.schemes.subspace_fit need memory for their centres only."
_NO_FACTOR = "Fit on fewer rows, or use split conformal intervals, which need no factor."
_INDEFINITE = "Error bars need a positive semidefinite kernel, but this one is indefinite."


@dataclass(frozen=True)
class Cholesky:
    """``A = L Lᵀ``, so W = L⁻¹ and D = I. Only the lower triangle of `lower` is read."""

    lower: NDArray[Any]
    exact = True

    @classmethod
    def of(cls, matrix: NDArray[Any]) -> Self | None:
        """Overwrites the lower triangle of `matrix`. None unless it is positive definite."""
        with blas_work(len(matrix) ** 3 / 3):
            return cls(matrix) if cholesky.factor(matrix) else None

    @property
    def precisions(self) -> Floats:
        """The diagonal of D."""
        return np.ones(len(self.lower))

    def whiten(self, vectors: Floats) -> Floats:
        """W times each vector."""
        return _substitute(self.lower, vectors, "N")

    def whiten_transposed(self, vectors: Floats) -> Floats:
        """Wᵀ times each vector."""
        return _substitute(self.lower, vectors, "T")

    def solve(self, vectors: Floats) -> NDArray[Any]:
        """G times each vector."""
        solved = np.array(vectors, self.lower.dtype, order="C")

        def substitute(share: int, shares: int) -> None:
            cholesky.solve(self.lower, np.array_split(solved, shares)[share], _SOLVING_TILE)

        flops = 2 * (len(solved) + 16) * self.lower.size  # reading the factor takes time too
        # Each share reads the whole factor, and Ctrl-C must wait for it.
        if len(solved) >= 128 and flops < 4e10:
            in_shares(substitute, flops)
        else:
            with blas_work(flops):
                substitute(0, 1)
        return solved

    def inverse(self) -> NDArray[Any]:
        half = Cholesky(self.lower.copy()).invert_in_place()
        return np.where(np.tri(len(half), dtype=bool), half, half.T)

    def invert_in_place(self) -> NDArray[Any]:
        """The lower triangle of G, which takes the place of L and ends the use of this factor."""
        invert = linalg.get_lapack_funcs("potri", dtype=self.lower.dtype)
        with safe_symmetric_products(len(self.lower)):
            return invert(self.lower.T, overwrite_c=True)[0].T

    def inverse_diagonal(self) -> Floats:
        size, parts = len(self.lower), []
        with blas_work(size**3 / 3):
            for first in range(0, size, _TILE):
                units = np.eye(min(_TILE, size - first), size - first)
                columns = _substitute_forward(self.lower[first:, first:], units)
                parts.append(np.einsum("ij,ij->i", columns, columns))
        return np.concatenate(parts)

    def log_determinant(self) -> float:
        return 2 * float(np.log(self.lower.diagonal(), dtype=float).sum())


def _substitute_forward(lower: Floats, vectors: Floats) -> Floats:
    """In place and tile by tile, so that no large part of `lower` is copied."""
    with blas_work(vectors.size * len(lower)):
        for first in range(0, len(lower), _TILE):
            tile = slice(first, first + _TILE)
            rest = vectors[:, tile] - vectors[:, :first] @ lower[tile, :first].T
            vectors[:, tile] = _substitute(lower[tile, tile], rest, "N")
    return vectors


def _substitute(lower: Floats, vectors: Floats, trans: str) -> Floats:
    with blas_work(vectors.size * len(lower)):
        return linalg.solve_triangular(lower, vectors.T, trans, lower=True, check_finite=False).T


@dataclass(frozen=True)
class Eigen:
    """``A = Wᵀ D⁻¹ W`` for an orthogonal W, with the methods of `Cholesky`.

    It serves every ridge at once, and also a matrix that is singular or indefinite.
    """

    values: Floats  # in ascending order
    vectors: Floats  # W
    exact: bool = True  # False if eigenvalues that were lost in rounding have been raised

    @classmethod
    def of(cls, matrix: Floats, *, overwrite: bool = True) -> Self:
        """Reads the lower triangle of `matrix`."""
        with safe_symmetric_products(len(matrix), 4 * len(matrix) ** 3):
            values, vectors = linalg.eigh(
                matrix.T, lower=False, overwrite_a=overwrite, check_finite=False, driver="evd"
            )
        require_finite(values)
        return cls(values, vectors.T)

    @property
    def precisions(self) -> Floats:
        return 1 / self.values

    def whiten(self, vectors: Floats) -> Floats:
        return product(vectors, self.vectors, tb=1)

    def whiten_transposed(self, vectors: Floats) -> Floats:
        return product(vectors, self.vectors)

    def solve(self, vectors: Floats) -> Floats:
        return self.whiten_transposed(self.whiten(vectors) / self.values)

    def inverse(self) -> Floats:
        return self.whiten_transposed(self.vectors.T / self.values)

    def inverse_diagonal(self) -> Floats:
        return np.einsum("ji,ji,j->i", self.vectors, self.vectors, self.precisions)

    def log_determinant(self) -> float:
        return float(np.log(self.values).sum())


Factor = Cholesky | Eigen


class Intercept:
    """Eliminates an unpenalised b from ``A u + b·s = y`` and ``sᵀu = total``.

    With h = G s, the solution is ``u = G y − b·h`` for ``b = (sᵀG y − total) / sᵀh``. The same
    holds in whitened coordinates, where the `constant` is W s and its `solution` is D W s.
    """

    def __init__(self, constant: Floats, solution: Floats) -> None:
        self.constant, self.solution = constant, solution
        self.precision = float(constant @ solution)  # of b, under a flat prior

    def eliminate(self, solved: Floats, total: float = 0) -> Floats:
        """Turns each G y into u, in place, and returns each b."""
        # einsum calls no BLAS, whose threads would compete with SciPy's.
        offsets = (np.einsum("ij,j->i", solved, self.constant) - total) / (self.precision or np.inf)
        solved -= np.outer(offsets, self.solution)
        return offsets


@dataclass(frozen=True)
class RidgeMatrix:
    gram: Gram
    scale: Floats
    ridge: float
    threads: int

    def inverse(self) -> Operator:
        """To float64 accuracy, or the pseudo-inverse of a singular matrix."""
        if factor := self.cholesky():
            return factor.solve
        return self._indefinite_inverse() or self._pseudo_inverse()

    def cholesky(self, margin: float = 1.0) -> Cholesky | None:
        """None unless each pivot is `margin` times as large as its rounding error."""
        matrix = self.lower_triangle()
        least = 1e-15 * margin * np.diagonal(matrix).max()
        factor = Cholesky.of(matrix)
        # Tiny pivots pass the factorisation, but its solutions are then rounding errors.
        return factor if factor and np.diagonal(matrix).min() ** 2 > least else None

    def single_error(self) -> float:
        """Roughly the norm of what a float32 factorisation gets wrong; infinite if out of range."""
        diagonal = self.scale**2 * self.gram.diagonal() + self.ridge
        in_range = 1e-9 < diagonal.max() < 1e9
        return 2e-7 * math.sqrt(diagonal @ diagonal) if in_range else math.inf

    def rough_inverse(self) -> Operator | None:
        """In float32, for half the time and memory; None if that is too rough to factorise."""
        error = self.single_error()
        # The floor keeps tiny values, whose products are subnormal and slow, out of the matrix.
        matrix = self.lower_triangle(np.float32, floor=1e-7 * error)
        matrix[np.diag_indices_from(matrix)] += max(2 * error - self.ridge, 0)
        if not (factor := Cholesky.of(matrix)):
            return None
        return partial(in_single_range, factor.solve)

    def lower_triangle(self, dtype: DTypeLike = np.float64, floor: float = 0) -> NDArray[Any]:
        """The matrix, of which little above the diagonal is ever written."""
        size, scale = len(self.scale), self.scale
        what = f"A direct solve on {size:,} rows"
        require_memory(np.dtype(dtype).itemsize * size**2, what, _ALTERNATIVE)
        diagonal = self.gram.diagonal()
        matrix, indices = np.empty((size, size), dtype), np.arange(size)
        for first in range(0, size, _TILE):
            last = min(first + _TILE, size)
            band = matrix[first:last, :last]
            self.gram.write(band, indices[first:last], indices[:last], threads=self.threads)
            if (scale != 1).any():
                band *= scale[first:last, None] * scale[:last]
            if floor:
                band += floor
        matrix[indices, indices] = scale**2 * diagonal + self.ridge
        return matrix

    def full(self) -> Floats:
        """The matrix with both triangles."""
        matrix = self.gram.block(threads=self.threads)
        require_finite(matrix)
        matrix *= self.scale
        matrix *= self.scale[:, None]
        np.fill_diagonal(matrix, self.scale**2 * self.gram.diagonal() + self.ridge)
        return matrix

    def _indefinite_inverse(self) -> Operator | None:
        """By LU, unless the system is nearly singular."""
        matrix = self.full()
        norm = lapack.dlange("1", matrix.T)
        with blas_work(2 * len(matrix) ** 3 / 3):
            factor, pivots, singular = lapack.dgetrf(matrix.T, overwrite_a=True)
        if singular or not lapack.dgecon(factor, norm)[0] > 1e-13:
            return None
        return lambda vectors: lapack.dgetrs(factor, pivots, vectors.T)[0].T

    def _pseudo_inverse(self) -> Operator:
        size = len(self.scale)
        what = f"A singular system of {size:,} rows"
        require_memory(24 * size**2, what, "Use a definite kernel and more regularisation.")
        eigen = Eigen.of(self.lower_triangle())
        usable = np.abs(eigen.values) > 1e-15 * size**0.5 * np.abs(eigen.values).max()
        if not usable.all():
            message = "Singular matrix in the dual problem; using the least-squares solution."
            warn_caller(message, UserWarning)
        return Eigen(np.where(usable, eigen.values, np.inf), eigen.vectors).solve


def factorise(gram: Gram, scale: Floats, ridges: Floats, threads: int) -> list[Factor]:
    """A factor for each of these distinct ridges, for error bars. All have the same W."""
    if not gram.definite:
        raise ValueError(_INDEFINITE)
    size = len(scale)
    what = f"The factor behind error bars for {size:,} training rows"
    if len(ridges) == 1:
        require_memory(8 * size**2, what, _NO_FACTOR)
        if factor := RidgeMatrix(gram, scale, ridges[0], threads).cholesky(size):
            return [factor]

    require_memory(24 * size**2, what, _NO_FACTOR)
    eigen = Eigen.of(RidgeMatrix(gram, scale, 0.0, threads).lower_triangle())
    # Wide enough for a matrix that was computed in float32.
    if eigen.values[0] < -1e-5 * eigen.values[-1]:
        raise ValueError(_INDEFINITE)
    rounding = max(np.finfo(float).eps * eigen.values[-1], 1e-150)
    exact = bool(eigen.values[0] + ridges.min() > size**0.5 * rounding)
    return [Eigen(np.maximum(eigen.values + r, rounding), eigen.vectors, exact) for r in ridges]
