"""Picks centres greedily, and projects functions on their span in the kernel's space.

A centre t lowers the squared norm of the error by ``r(t)² / d(t)²``, where r is the error so far
and d the distance of K(t, ·) from the span so far. Both are known from a pivoted Cholesky factor.
The projection equals the functions at every centre that is picked.
"""

import numpy as np
from scipy.linalg import solve_triangular

from .._gram import Gram
from .._resources import require_memory
from .._solvers.pivoting import GreedyBasis
from .._typing import Floats, Indices

_BLOCK = 128
_DRAWS_PER_PICK = 3
# A centre adds nothing if the others explain all but this share of its K(t, t).
_DEPENDENT = 1e-10
# Near copies of a picked centre lower the norm well, but by huge coefficients of opposite signs.
# This share of the mean d² is added to each d², which keeps them out.
_DAMPING = 1e-2
# An SVM has one value at all free vectors of a class. Earlier rows are favoured by up to this
# share, so that order breaks such ties, and not rounding, which differs among processors.
_TIE_BREAK = 1e-4


def project(
    gram: Gram, values: Floats, count: int, rng: np.random.Generator, threads: int
) -> tuple[Indices, Floats]:
    """At most `count` of a Gram matrix's rows, and their coefficients as picked × outputs.

    `values` holds the functions at every row, as rows × outputs.
    """
    size, errors, distances = len(values), values.copy(), gram.diagonal()  # each is a d²
    require_memory(8 * count * (size + count), f"Picking {count:,} centres", "Ask for fewer.")
    negligible = _DEPENDENT * distances
    factor, coordinates = np.empty((count, size)), np.empty((count, values.shape[1]))
    pivots = np.empty(0, np.int64)
    while (done := len(pivots)) < count:
        damping = _DAMPING * np.maximum(distances, 0).mean()
        gains = _gains(errors, distances, negligible, damping)
        # The largest gains lie side by side, so a shortlist is drawn in proportion to them.
        wanted = min(max(done // 4, 1), _BLOCK, count - done)
        noise = rng.exponential(size=size) if wanted > 1 else 1
        drawn = np.argsort(-gains / noise)[: _DRAWS_PER_PICK * wanted]
        known = factor[:done, drawn]
        schur = gram.block(drawn, drawn, threads=1) - known.T @ known
        kept, lower = _pick(schur, errors[drawn], negligible[drawn], damping, wanted)
        if not len(kept):
            break
        picked, block = drawn[kept], slice(done, done + len(kept))
        rows = gram.block(picked, threads=threads)
        rows -= known[:, kept].T @ factor[:done]
        factor[block] = solve_triangular(lower, rows, lower=True, check_finite=False)
        coordinates[block] = solve_triangular(lower, errors[picked], lower=True)
        errors -= factor[block].T @ coordinates[block]
        distances -= np.einsum("ij,ij->j", factor[block], factor[block])
        distances[picked] = 0
        pivots = np.concatenate([pivots, picked])
    return pivots, GreedyBasis(pivots, factor[:done].T).coefficients(coordinates[:done])


def _gains(errors: Floats, distances: Floats, negligible: Floats, damping: float) -> Floats:
    squares = np.einsum("ij,ij->i", errors, errors) * np.linspace(1 + _TIE_BREAK, 1, len(distances))
    independent = distances > negligible
    return np.divide(squares, distances + damping, out=np.zeros_like(squares), where=independent)


def _pick(
    schur: Floats, errors: Floats, negligible: Floats, damping: float, count: int
) -> tuple[Indices, Floats]:
    """The best rows of a shortlist, one by one, and the Cholesky factor of their matrix."""
    distances, factor = schur.diagonal().copy(), np.zeros((count, len(schur)))
    kept: list[int] = []
    for step, row in enumerate(factor):
        gains = _gains(errors, distances, negligible, damping)
        if not gains[best := int(gains.argmax())]:
            break
        row[:] = (schur[best] - factor[:step, best] @ factor[:step]) / np.sqrt(distances[best])
        errors -= np.outer(row, errors[best] / row[best])
        distances -= row**2
        distances[best] = 0
        kept.append(best)
    return np.array(kept, np.int64), factor[: len(kept), kept].T
