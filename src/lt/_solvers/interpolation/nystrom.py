"""A low-rank stand-in for a Gram matrix, whose products are cheap and steer a solver."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import cho_solve

from ..._ext import core
from ..._gram import Gram
from ..._typing import Floats, Indices
from ..control import Control
from ..pivoting import growing_cholesky

# A first factor on many rows shows which of them are unusual.
_POOL_ROWS, _FIRST_RANK = 24_000, 128
# The pivots are then chosen among this many rows for each, and judged on others that can be none.
_CANDIDATES_PER_PIVOT, _TEST_ROWS = 2, 512
# A share of K(x, x). Smaller residuals would make the weights of the pivots too large for float32.
_LEAST_RESIDUAL = 3e-6
CALL_CYCLES = 2e7  # of a product that goes through Python


@dataclass(frozen=True)
class Nystrom:
    """``K[:, pivots] · K[pivots, pivots]⁻¹ · K[pivots, :]``."""

    gram: Gram
    pivots: Indices
    factor: Floats  # the upper Cholesky factor of K[pivots, pivots]
    residuals: Floats  # what it leaves of the diagonal, on some rows
    threads: int

    @classmethod
    def of(cls, gram: Gram, rows: Indices, most: int, enough: float, control: Control) -> "Nystrom":
        """On `most` of the rows, or as many as bring the mean residual down to `enough`."""
        rng = np.random.default_rng(0)
        rows = rng.choice(rows, min(_POOL_ROWS, len(rows)), replace=False)
        diagonal, n_test = gram.diagonal()[rows], min(_TEST_ROWS, len(rows) // 4)
        grow = partial(growing_cholesky, gram, control=control, rng=rng)
        *_, (first, _, _) = grow(rank=_FIRST_RANK, weights=1.0, rows=rows, diagonal=diagonal)
        # Unusual rows are few, but each needs a pivot of its own.
        left = np.maximum(diagonal - np.einsum("ij,ij->j", first, first), 0)[n_test:]
        drawn = np.argsort(
            -(left + _LEAST_RESIDUAL * diagonal.mean()) / rng.exponential(size=len(left))
        )
        own = np.r_[:n_test, n_test + drawn[: max(_CANDIDATES_PER_PIVOT * most, 1000)]]
        rows, diagonal, weights = rows[own], diagonal[own], 1.0 * (own >= n_test)
        enough = max(enough, _LEAST_RESIDUAL * diagonal.mean())
        growth = grow(rank=most, weights=weights, rows=rows, diagonal=diagonal)
        residuals, done = diagonal[:n_test], 0
        for factor, pivots, _ in growth:
            residuals, done = residuals - np.sum(factor[done:, :n_test] ** 2, axis=0), len(pivots)
            if done and residuals.mean() <= enough:
                break
        upper = np.asfortranarray(factor[:, pivots])
        return cls(gram, rows[pivots], upper, np.maximum(residuals, 0), control.threads)

    @property
    def typical_residual(self) -> float:
        """The mean, but for the few unusual rows that would rule it."""
        return float(np.minimum(self.residuals, np.quantile(self.residuals, 0.95)).mean())

    def apply(
        self, weights: Floats, rows: Indices, columns: Indices, dtype: DTypeLike = np.float32
    ) -> Floats:
        """As `Gram.apply`."""
        apply = partial(self.gram.apply, threads=self.threads, dtype=dtype)
        return apply(self.coefficients(apply(weights, rows, self.pivots)), self.pivots, columns)

    def coefficients(self, values: Floats) -> Floats:
        """Of the function in the span of the pivots that has these values at them."""
        return cho_solve((self.factor, False), values, check_finite=False)

    def steering_gram(self) -> Gram:
        """Its blocks and small products are exact, and its large ones go through the pivots.

        K exceeds this matrix, so steps that are taken on exact blocks still descend.
        """
        rank, native = len(self.pivots), self.gram.native
        call_cycles = CALL_CYCLES + 4 * rank**2
        column_cycles = 1.2 * rank * self.gram.entry_cost
        steering = core.delegated(native, self._products, call_cycles, column_cycles)
        return Gram(steering, self.gram.definite)

    def _products(self, columns: Indices, single: bool) -> Callable[..., object]:
        """The `prepare` of `core.delegated`."""
        dtype = np.float32 if single else np.float64

        def start(rows: Indices, weights: Floats, splits: Indices) -> Callable[[], object]:
            # The solver adds the segments up, so the first can hold their sum.
            sums = np.zeros((len(splits) - 1, len(weights), len(columns)), dtype)
            sums[0] = self.apply(weights.T, rows, columns, dtype).T
            return lambda: [sums]

        return start
