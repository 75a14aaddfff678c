"""Randomly pivoted partial Cholesky (Chen, Epperly, Tropp and Webber), and its preconditioner."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.linalg.lapack import dpstrf

from .._ext import core
from .._gram import Gram
from .._typing import Floats, Indices
from .control import Control

_BLOCK = 128


def pivoted_cholesky(
    gram: Gram,
    rank: int,
    control: Control,
    *,
    rng: np.random.Generator,
    weights: Floats | float = 1.0,
    enough: float = 0.0,
) -> tuple[Floats, Indices]:
    """F of shape (at most `rank`, rows) with ``K ≈ FᵀF``, and the pivot rows.

    Pivots are drawn a block at a time, in proportion to the weighted diagonal of ``K − FᵀF``,
    until its sum is at most `enough`.
    """
    left = gram.diagonal()
    negligible = 1e-11 * left
    factor = np.empty((rank, len(left)))
    pivots = np.empty(0, np.int64)
    while (done := len(pivots)) < rank and control.seconds_left():
        mass = np.where(left > negligible, left * weights, 0)
        if (total := mass.sum()) <= enough:
            break
        drawn = np.unique(rng.choice(len(left), min(_BLOCK, rank - done), p=mass / total))
        known = factor[:done, drawn]
        corner = gram.block(drawn, drawn, threads=1) - known.T @ known
        # Pivoting within the block drops rows that nearly repeat others.
        lower, order, count, _ = dpstrf(corner, tol=1e-6 * corner.diagonal().max(), lower=True)
        if count == 0:
            break
        kept = order[:count] - 1
        rows = gram.block(drawn[kept], threads=control.threads)
        rows -= known[:, kept].T @ factor[:done]
        inverse = solve_triangular(lower[:count, :count], np.eye(count), lower=True)
        new = np.matmul(inverse, rows, out=factor[done : done + count])
        left -= np.einsum("ij,ij->j", new, new)
        pivots = np.concatenate([pivots, drawn[kept]])
        left[drawn[kept]] = 0
    return factor[: len(pivots)], pivots


class LowRankInverse:
    """Applies ``(S FᵀF S + ridge·I)⁻¹`` by Woodbury's identity, where S = diag(scale)."""

    def __init__(self, factor: Floats, scale: Floats, ridge: float, threads: int) -> None:
        self._factor, self._scale, self._threads = factor, scale, threads
        inner = np.zeros((len(factor), len(factor)))
        for first in range(0, len(scale), 2048):
            part = factor[:, first : first + 2048] * scale[first : first + 2048]
            inner += part @ part.T
        # A smaller ridge would be lost to cancellation, and leave the result indefinite.
        self._ridge = max(ridge, 1e-13 * np.trace(inner))
        inner[np.diag_indices_from(inner)] += self._ridge
        self._inner = cho_factor(inner, overwrite_a=True, check_finite=False)

    def __call__(self, vectors: Floats) -> Floats:
        reduced = core.dot_rows(self._factor, vectors * self._scale, self._threads)
        reduced = cho_solve(self._inner, reduced.T, check_finite=False).T
        explained = core.combine_rows(self._factor, reduced, self._threads)
        return (vectors - explained * self._scale) / self._ridge
