"""Low-rank factors of a Gram matrix by pivoted Cholesky."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from .._gram import Gram, require_finite
from .._resources import blas_work, safe_symmetric_products
from .._typing import Floats, Indices
from .control import Control


def ranked_cholesky(K: Floats, tol: float) -> tuple[Floats, Indices, int]:
    """Greedy pivots, until none exceeds `tol`: a lower factor, the rows in its order, the rank.

    `K` is overwritten, and what lies above the factor's diagonal means nothing.
    """
    with safe_symmetric_products(len(K), len(K) ** 3 / 3):
        factor, order, rank, _ = dpstrf(K.T, tol=tol, lower=True, overwrite_a=True)
    return factor, order.astype(np.int64) - 1, rank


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
        factor, order, rank = ranked_cholesky(K, tol * K.diagonal().max())
        rank = min(rank, most or rank)
        values = np.empty((len(K), rank))
        values[order] = np.tril(factor[:, :rank])
        return cls(order[:rank], values)

    def coefficients(self, coordinates: Floats) -> Floats:
        """Coefficients on the pivots of functions given in the basis, one to a column."""
        if not len(self.pivots):
            return coordinates
        return solve_triangular(self.values[self.pivots], coordinates, lower=True, trans="T")


def pivoted_cholesky(
    gram: Gram,
    rank: int,
    control: Control,
    *,
    rng: np.random.Generator,
    weights: Floats | float = 1.0,
) -> tuple[Floats, Indices]:
    """F of shape (at most `rank`, rows) with ``K ≈ FᵀF``, and the pivot rows."""
    with blas_work(gram.shape[0] * rank**2):
        *_, (factor, pivots, _) = growing_cholesky(gram, rank, control, rng, weights)
    return factor, pivots


def growing_cholesky(
    gram: Gram,
    rank: int,
    control: Control,
    rng: np.random.Generator,
    weights: Floats | float,
    *,
    rows: Indices | None = None,
    diagonal: Floats | None = None,
    block: int = 128,
) -> Iterator[tuple[Floats, Indices, float]]:
    """`pivoted_cholesky` at the start and after each block, with the weighted trace that is left.

    Pivots are drawn in proportion to the weighted diagonal of ``K − FᵀF`` (Chen, Epperly, Tropp
    and Webber). With `rows` and their `diagonal`, K is the matrix among those rows alone.
    """
    left = gram.diagonal() if diagonal is None else diagonal.copy()
    negligible = 1e-11 * left
    factor = np.empty((rank, len(left)))
    # Touching fresh memory for each block would take longer than computing its kernel values.
    scratch = np.empty((min(block, rank), len(left)))
    pivots = np.empty(0, np.int64)
    while True:
        done, mass = len(pivots), np.where(left > negligible, left * weights, 0)
        yield factor[:done], pivots, (total := float(mass.sum()))
        if done >= rank or total <= 0 or not control.seconds_left():
            return
        drawn = np.unique(rng.choice(len(left), min(block, rank - done), p=mass / total))
        known = factor[:done, drawn]
        in_gram = drawn if rows is None else rows[drawn]
        corner = gram.block(in_gram, in_gram, threads=1) - known.T @ known
        # Pivoting within the block drops rows that nearly repeat others.
        lower, order, count = ranked_cholesky(corner, 1e-6 * corner.diagonal().max())
        if count == 0:
            return
        kept = order[:count]
        values, new = scratch[:count], factor[done : done + count]
        gram.write(values, in_gram[kept], rows, threads=control.threads)
        values -= np.matmul(known[:, kept].T, factor[:done], out=new)
        inverse = solve_triangular(lower[:count, :count], np.eye(count), lower=True)
        np.matmul(inverse, values, out=new)
        left -= np.einsum("ij,ij->j", new, new)
        pivots = np.concatenate([pivots, drawn[kept]])
        left[drawn[kept]] = 0
