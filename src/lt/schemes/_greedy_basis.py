"""A few rows whose kernel functions span nearly all that a larger set of rows does."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from .._gram import require_finite
from .._resources import safe_symmetric_products
from .._typing import Floats, Indices


@dataclass(frozen=True)
class GreedyBasis:
    """Functions that are orthonormal in the kernel's space and span K(x, ·) at `pivots`."""

    pivots: Indices
    values: Floats  # rows × pivots: each function at each row

    @classmethod
    def of(cls, K: Floats, *, tol: float, most: int | None = None) -> "GreedyBasis":
        """Keep taking the row that is farthest from the span so far. `K` is overwritten.

        It stops at `most` rows, or once no squared distance exceeds `tol` times the first.
        """
        require_finite(K)
        with safe_symmetric_products(len(K)):
            factor, order, rank, _ = lapack.dpstrf(
                K.T, tol=tol * K.diagonal().max(), lower=True, overwrite_a=True
            )
        order, rank = order.astype(np.int64) - 1, min(rank, most or rank)
        values = np.empty((len(K), rank))
        values[order] = np.tril(factor[:, :rank])
        return cls(order[:rank], values)

    def coefficients(self, coordinates: Floats) -> Floats:
        """Coefficients on the pivots of functions given in the basis, one to a column."""
        if not len(self.pivots):
            return coordinates
        return solve_triangular(self.values[self.pivots], coordinates, lower=True, trans="T")
