"""Measures the spread of X and y, so that defaults can be stated free of their units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._data import is_sparse
from .._solvers.subspace.rows import block_slices
from .._typing import Floats, Indices, Rows
from ..kernels import reads_gamma


class Moments(NamedTuple):
    """Of each column, with rows counted by weight. Columns that are not listed are all zero."""

    weight: float
    columns: Indices
    means: Floats
    variances: Floats

    @classmethod
    def of(cls, X: Rows, weights: Floats) -> "Moments":
        if is_sparse(X):
            return cls._of_block(X, weights)
        blocks = (rows for rows in block_slices(X) if weights[rows].any())
        total = cls._of_block(X[first := next(blocks)], weights[first])
        for rows in blocks:
            total = total.merged(cls._of_block(X[rows], weights[rows]))
        return total

    @classmethod
    def _of_block(cls, X: Rows, weights: Floats) -> "Moments":
        if not weights.all():
            X, weights = X[weights > 0], weights[weights > 0]
        shares = weights / (weight := weights.sum())
        if not is_sparse(X):
            # Measured from one row, so that a constant column has a variance of exactly zero.
            deviations = X - X[0]
            deviations -= (shifts := np.einsum("i,ij->j", shares, deviations))
            variances = np.einsum("i,ij,ij->j", shares, deviations, deviations)
            return cls(weight, np.arange(X.shape[1]), X[0] + shifts, variances)
        columns, at, counts = np.unique(X.indices, return_inverse=True, return_counts=True)
        by_entry, full = np.repeat(shares, np.diff(X.indptr)), counts == X.shape[0]
        origins = np.zeros(len(columns))
        origins[at] = X.data * full[at]
        means = origins + np.bincount(at, by_entry * (X.data - origins[at]))
        of_zeros = np.where(full, 0, np.maximum(1 - np.bincount(at, by_entry), 0))
        variances = np.bincount(at, by_entry * (X.data - means[at]) ** 2) + of_zeros * means**2
        return cls(weight, columns, means, variances)

    def merged(self, other: "Moments") -> "Moments":
        columns = np.union1d(self.columns, other.columns)
        means, variances = np.zeros((2, 2, len(columns)))
        for side, part in enumerate([self, other]):
            at = np.searchsorted(columns, part.columns)
            means[side, at], variances[side, at] = part.means, part.variances
        weight = self.weight + other.weight
        share, shifts = other.weight / weight, means[1] - means[0]
        pooled = (1 - share) * (variances[0] + share * shifts**2) + share * variances[1]
        return Moments(weight, columns, means[0] + share * shifts, pooled)

    def entry_variance(self, width: int) -> float:
        """Of all the entries of `width` columns together."""
        unlisted = width - len(self.columns)
        origin = 0.0 if unlisted else self.means[0]
        mean = origin + np.sum(self.means - origin) / width
        between = np.sum((self.means - mean) ** 2) + unlisted * mean**2
        return float((self.variances.sum() + between) / width)


def spread_gamma(kernel: object, moments: Callable[[], Moments]) -> float:
    """``gamma="spread"``: one over the typical size of what gamma multiplies in this kernel.

    It is 1 / n_features for standardised columns. `moments` is called only if it matters.
    """
    if not reads_gamma(kernel):
        return 1.0
    _, _, means, variances = moments()
    if kernel == "rbf":
        size = variances.sum()
    elif kernel in ("laplacian", "chi2"):
        size = np.sqrt(variances).sum()
    else:  # inner products, which grow with the distance from the origin
        size = np.sum(variances + means**2)
    return float(1 / size) if 1e-300 < size < np.inf else 1.0


def target_unit(y: Floats, weights: Floats) -> float:
    """The standard deviation of y; the geometric mean of them, for several targets that vary."""
    variances = Moments.of(y.reshape(len(y), -1), weights).variances
    varying = variances[variances > 0]
    return float(np.exp(np.log(varying).mean() / 2)) if len(varying) else 1.0
