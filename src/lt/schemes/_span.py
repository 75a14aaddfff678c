"""An orthonormal basis for the values that a kernel's functions take on the training rows."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from .._data import is_sparse
from .._resources import blas_work, require_memory
from .._solvers.control import Control
from .._solvers.pivoting import pivoted_cholesky
from .._solvers.sample import Sample
from .._typing import Floats, Indices
from ..kernels import Linear, Polynomial

# Singular values, against the largest: below the first they are rounding errors, and one below
# the second suggests that others have been lost among those.
_NOISE, _FAINT = 1e-12, 1e-9


@dataclass(frozen=True)
class Span:
    """``basis @ w`` is ``generators @ coef + offset`` for ``coef, offset = expand(w)``.

    The generators are the kernel's columns at `centers`, or the features if that is None.
    """

    basis: Floats  # rows × dimension, of mean square 1; with an offset, the last is constant
    centers: Indices | None
    to_coef: Floats
    means: Floats | None  # of the generators, if there is an offset
    complete: bool  # False if float64 could not resolve the whole space

    @classmethod
    def of(
        cls, sample: Sample, offset: bool, control: Control, most: float = math.inf
    ) -> "Span | None":
        """None if it takes more than `most` generators."""
        size = len(sample.y)
        width = sample.X.shape[1] if sample.X.ndim == 2 else 0
        dimension = min(sample.kernel.dimension(width) or size, size)
        rank = int(min(dimension, most + 1))
        what = f"A basis of up to {rank:,} functions on {size:,} rows"
        require_memory(32 * size * rank, what, "lt.fit with a small lam needs none.")
        # The features themselves have only the square root of their Gram matrix's condition.
        if isinstance(sample.kernel, Linear) and (width <= size or not is_sparse(sample.X)):
            if dimension > most:
                return None
            features = sample.X.toarray() if is_sparse(sample.X) else sample.X.copy()
            return cls._orthonormal(features, None, offset)[0]

        centers = _centers(sample, rank, control)
        if len(centers) > most:
            return None
        columns = sample.gram.block(None, centers, threads=control.threads)
        span, faintest = cls._orthonormal(columns, centers, offset)
        if (found := span.basis.shape[1]) >= dimension:
            return span
        lost = faintest < _FAINT or found < _dimension_if_scaled(sample, rank, control)
        return dataclasses.replace(span, complete=not lost)

    @classmethod
    def _orthonormal(
        cls, generators: Floats, centers: Indices | None, offset: bool
    ) -> tuple["Span", float]:
        size = len(generators)
        # Scaled before centring, so that what is left of a constant column stays negligible.
        lengths = np.linalg.norm(generators, axis=0)
        lengths[lengths == 0] = 1
        means = generators.mean(axis=0) if offset else None
        generators -= 0 if means is None else means
        generators /= lengths
        with blas_work(6 * generators.size * min(generators.shape)):
            left, values, right = linalg.svd(generators, full_matrices=False, overwrite_a=True)
        values_in_scale = values / max(values.max(initial=0), 1)
        kept = values_in_scale > _NOISE
        basis = left[:, kept] * math.sqrt(size)
        if offset:
            basis = np.column_stack([basis, np.ones(size)])
        to_coef = right[kept].T * (math.sqrt(size) / values[kept]) / lengths[:, None]
        return cls(basis, centers, to_coef, means, True), values_in_scale[kept].min(initial=1)

    def expand(self, w: Floats) -> tuple[Floats, Floats]:
        """Coefficients and offsets for `w` of shape (dimension, targets)."""
        if self.means is None:
            return self.to_coef @ w, np.zeros(w.shape[1])
        coef = self.to_coef @ w[:-1]
        return coef, w[-1] - self.means @ coef


def _centers(sample: Sample, rank: int, control: Control) -> Indices:
    if not sample.gram.definite:
        return np.arange(len(sample.y))
    # A basis cut short by the clock would pass for that of a smaller space.
    untimed = dataclasses.replace(control, deadline=math.inf)
    return pivoted_cholesky(sample.gram, rank, untimed, rng=np.random.default_rng(0))[1]


def _dimension_if_scaled(sample: Sample, rank: int, control: Control) -> int:
    """Polynomials span the same space on scaled features, where rounding hides none of it."""
    kernel = sample.kernel
    if not isinstance(kernel, Polynomial) or kernel.gamma == 0 or is_sparse(sample.X):
        return 0
    X = sample.X - sample.X.mean(axis=0) if kernel.coef0 else sample.X
    sizes = np.abs(X).max(axis=0)
    varied = sizes > _NOISE * np.abs(sample.X).max(axis=0)
    X = np.divide(X, sizes, out=np.zeros_like(X), where=varied)
    plain = Polynomial(kernel.degree, coef0=float(kernel.coef0 != 0))
    scaled = dataclasses.replace(sample, kernel=plain, X=X)
    centers = _centers(scaled, rank, control)
    values = linalg.svdvals(scaled.gram.block(centers, threads=control.threads))
    return int(np.count_nonzero(values > _FAINT * values.max(initial=0)))
