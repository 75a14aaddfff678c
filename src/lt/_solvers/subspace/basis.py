"""The functions K(centre, ·) and, with an offset, the constant 1.

A set of functions in their span is an array of shape (targets, centres + 1), with the offsets
last. Without an offset, the last function of the basis is 0.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import solve_triangular

from ..._ext import core
from ..._gram import Gram, require_finite
from ..._resources import require_memory
from ..._typing import Floats, Indices, Rows
from ...kernels import Kernel, require_definite
from ..pivoting import ranked_cholesky
from ..products import in_single_range

# A centre is dropped if the others explain all but this share of its K(t, t).
_DEPENDENT = 1e-10


def _apply(gram: Gram, weights: Floats, threads: int, dtype: DTypeLike) -> Floats:
    apply = partial(gram.apply, threads=threads, dtype=dtype)
    return in_single_range(lambda scaled: apply(scaled.T).T, weights.T).T


@dataclass(frozen=True)
class Basis:
    kernel: Kernel
    centers: Rows
    offset: bool

    def values(self, X: Rows, functions: Floats, threads: int, dtype: DTypeLike) -> Floats:
        """Of shape (rows, targets)."""
        coef, offsets = functions[:, :-1].T, functions[:, -1] * self.offset
        if not coef.any():
            return np.tile(offsets, (X.shape[0], 1))
        return _apply(self.kernel._gram(self.centers, X), coef, threads, dtype) + offsets

    def correlate(self, X: Rows, columns: Floats, threads: int, dtype: DTypeLike) -> Floats:
        """The transpose of `values`, for columns of shape (rows, targets)."""
        sums = _apply(self.kernel._gram(X, self.centers), columns, threads, dtype)
        return np.column_stack([sums.T, columns.sum(axis=0) * self.offset])

    def design(self, X: Rows, threads: int, buffer: Floats) -> Floats:
        """Every function of the basis on a few rows, in the first rows of `buffer`."""
        design = buffer[: X.shape[0]]
        self.kernel._gram(X, self.centers).write(design[:, :-1], None, None, threads=threads)
        design[:, -1] = self.offset
        return design


@dataclass(frozen=True)
class CenterSpan:
    """A basis of independent centres, with the factor of their Gram matrix that measures ‖f‖."""

    basis: Basis
    kept: Indices  # which of the given centres these are
    lower: Floats  # L with LLᵀ = K(centres, centres), and a last row and column as of the identity
    mean_square: float  # of the entries of that Gram matrix
    lost: float  # the mean squared distance of the given centres from the span, or its rounding
    threads: int

    @classmethod
    def of(cls, kernel: Kernel, centers: Rows, *, offset: bool, threads: int) -> "CenterSpan":
        count = centers.shape[0]
        require_memory(40 * count**2, f"A subspace of {count:,} centres", "Use fewer centres.")
        gram = kernel._gram(centers)
        require_definite(kernel, gram, "for a subspace fit")
        matrix = gram.block(threads=threads)
        require_finite(matrix)
        mean_square = float(np.einsum("ij,ij->", matrix, matrix)) / count**2
        diagonal = np.maximum(matrix.diagonal(), 0)
        sizes = np.sqrt(diagonal)
        sizes[sizes == 0] = 1
        matrix /= sizes
        matrix /= sizes[:, None]
        factor, order, rank = ranked_cholesky(matrix, _DEPENDENT)
        # If every K(t, ·) is zero, any one of them will do, and its coefficient stays zero.
        kept = order[:rank] if rank else np.zeros(1, np.int64)
        lower = np.eye(len(kept) + 1)
        triangle = np.tri(rank, dtype=bool)
        scales = sizes[kept[:rank], None]
        np.multiply(factor[:rank, :rank], scales, out=lower[:rank, :rank], where=triangle)
        lost = 0.0
        if rank and not (centers.ndim == 2 and rank == kernel.dimension(centers.shape[1])):
            dropped = factor[rank:, :rank]
            shares = np.maximum(1 - np.einsum("ij,ij->i", dropped, dropped), 1e-16)
            lost = float(np.sum(shares * diagonal[order[rank:]])) / count
        return cls(Basis(kernel, centers[kept], offset), kept, lower, mean_square, lost, threads)

    @property
    def size(self) -> int:
        return len(self.lower)

    def is_too_narrow(self, weight: float, ridge: float) -> bool:
        """Whether a fit to rows of this total weight could have used the centres that were dropped.

        Under an unbounded kernel, a tiny share of a huge K(t, t) can be all that tells rows apart.
        """
        return self.lost > 100 * _DEPENDENT and self.lost * weight > ridge

    def coordinates(self, functions: Floats) -> Floats:
        """Of f without its offset, in an orthonormal basis of the kernel's space."""
        coordinates = core.combine_rows(self.lower, functions, self.threads)
        coordinates[:, -1] = 0
        return coordinates

    def penalise(self, functions: Floats) -> Floats:
        """Half the gradient of ‖f‖²."""
        return core.dot_rows(self.lower, self.coordinates(functions), self.threads)

    def dual_squares(self, gradients: Floats) -> Floats:
        """The squared norms of gradients with respect to f, in the kernel's space."""
        whitened = solve_triangular(self.lower, gradients.T, lower=True, check_finite=False)
        return np.sum(whitened[:-1] ** 2, axis=0)

    @cached_property
    def inverse_trace(self) -> float:
        """An estimate of the trace of the inverse Gram matrix: how much it can magnify errors."""
        probes = np.random.default_rng(0).standard_normal((4, self.size))
        return float(self.dual_squares(probes).mean())

    @cached_property
    def gram(self) -> Gram:
        return self.basis.kernel._gram(self.basis.centers, self.basis.centers)

    def single_error(self, functions: Floats) -> float:
        """The root mean square error of float32 on the centres; infinite if it is unsafe."""
        diagonal = self.basis.kernel._diagonal(self.basis.centers)
        # An unbounded kernel might overflow float32 on some row.
        bounded = 1e-10 < diagonal.min() == diagonal.max() < 1e10
        if not (bounded and self.gram.single_pays):
            return np.inf
        single = _apply(self.gram, functions[:, :-1].T, self.threads, np.float32)
        double = _apply(self.gram, functions[:, :-1].T, self.threads, np.float64)
        return float(np.sqrt(np.mean((single - double) ** 2)))
