"""The marginal likelihood of a Gaussian process, for any covariance that can be differentiated.

For targets Y with the covariance A, and C = A⁻¹Y, the gradient of the log likelihood is
``½ Σ W ∘ ∂A/∂θ`` with the one matrix ``W = C Cᵀ − targets · A⁻¹``. It is summed tile by tile, so
no array holds all derivatives.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._resources import require_memory
from .._typing import Floats, Indices, Rows
from .products import product
from .ridge.factorisation import Cholesky

NEIGHBOURHOOD_ROWS = 500

# From weights W of a block's shape to ``Σ W ∘ ∂block/∂θ``, for each parameter θ.
Pullback = Callable[[Floats], Floats]
# The block between two sets of rows or, given None, of one set with itself and with its noise.
# A constant block may be a number.
Block = Callable[[Rows, Rows | None], tuple[Any, Pullback]]


def neighbourhoods(X: Floats, rows: Indices) -> list[Indices]:
    """Halves the rows along their widest feature until each part is small."""
    if len(rows) <= NEIGHBOURHOOD_ROWS:
        return [rows]
    order = np.argsort(X[rows, X[rows].var(axis=0).argmax()], kind="stable")
    return [part for half in np.array_split(rows[order], 2) for part in neighbourhoods(X, half)]


def squared_differences(weights: NDArray[Any], A: NDArray[Any], B: NDArray[Any]) -> Floats:
    """``Σ weights[i, j] · (A[i] − B[j])²`` for each feature, in the precision of `weights`."""
    origin = A.mean(axis=0)
    a = (A - origin).astype(weights.dtype, copy=False)
    b = a if B is A else (B - origin).astype(weights.dtype, copy=False)
    by_row = a * (weights.sum(axis=1)[:, None] * a - 2 * product(weights, b))
    sums = by_row.sum(axis=0, dtype=float) + np.einsum("j,jk,jk->k", weights.sum(axis=0), b, b)
    # Those terms cancel in a feature that spans very many length scales.
    for k in np.flatnonzero(np.abs(np.concatenate([a, b])).max(axis=0) > 300):
        sums[k] = np.sum(weights * np.subtract.outer(A[:, k], B[:, k]) ** 2)
    return sums


def log_density(factor: Cholesky, Y: Floats, coef: Floats) -> float:
    """Of the columns of Y, summed, where `coef` is ``factor.solve(Y.T)``."""
    constant = factor.log_determinant() + len(Y) * math.log(2 * math.pi)
    return -float(np.einsum("it,ti", Y, coef) + Y.shape[1] * constant) / 2


@dataclass(frozen=True)
class Covariance:
    """The matrix ``block(X, None) + diag(noise)``, of which the lower tiles are computed."""

    block: Block
    X: Rows
    noise: Floats
    tile: int

    def factor(self, pullbacks: list[Pullback] | None = None) -> Cholesky | None:
        """None unless the matrix is positive definite. Collects each tile's pullback if asked."""
        size = len(self.noise)
        what = f"The exact covariance of {size:,} rows"
        require_memory(8 * size**2, what, "Use likelihood='neighbourhoods' and less cache_size.")
        matrix = np.zeros((size, size))
        for rows, columns in self._tiles():
            matrix[rows, columns], pullback = self._block(rows, columns)
            if pullbacks is not None:
                pullbacks.append(pullback)
        matrix.flat[:: size + 1] += self.noise
        factor = Cholesky.of(matrix)
        return factor if factor and np.isfinite(matrix.diagonal()).all() else None

    def log_likelihood(self, Y: Floats, *, gradient: bool) -> tuple[float, Floats | float]:
        """And its gradient, which is 0 if it is not wanted or the likelihood is zero."""
        # A large matrix computes its tiles twice, so as not to keep what their pullbacks hold.
        kept: list[Pullback] = []
        if not (factor := self.factor(kept if len(Y) <= 1000 else None)):
            return -math.inf, 0.0
        coef = factor.solve(Y.T)
        value = log_density(factor, Y, coef)
        total: Floats | float = 0.0
        if not gradient:
            return value, total
        inverse = factor.invert_in_place()
        for index, (rows, columns) in enumerate(self._tiles()):
            weights = product(coef[:, rows], coef[:, columns], ta=1)
            weights -= len(coef) * inverse[rows, columns]
            if rows == columns:  # each pair counts once, and the diagonal half
                weights = np.tril(weights)
                weights.flat[:: len(weights) + 1] /= 2
            total = total + (kept[index] if kept else self._block(rows, columns)[1])(weights)
        return value, total

    def _tiles(self) -> Iterator[tuple[slice, slice]]:
        parts = [slice(at, at + self.tile) for at in range(0, len(self.noise), self.tile)]
        return ((rows, columns) for at, rows in enumerate(parts) for columns in parts[: at + 1])

    def _block(self, rows: slice, columns: slice) -> tuple[Any, Pullback]:
        return self.block(self.X[rows], None if rows == columns else self.X[columns])
