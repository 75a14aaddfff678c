"""A Gaussian process with fixed parameters, conditioned on its training rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..._gram import require_finite
from ..._resources import blas_threads, require_memory, safe_symmetric_products
from ..._solvers.control import Control, collect_statuses
from ..._solvers.products import product
from ..._solvers.ridge.factorisation import Cholesky
from ..._solvers.ridge.kernel_system import KernelSystem
from ..._solvers.ridge.least_squares import solve_ridge
from ..._solvers.solution import Solution
from ..._typing import Floats, Indices, Rows
from ...kernels import Kernel
from .derivatives import DifferentiableKernel

# Queries go in batches of this many kernel values, but of no fewer rows than keep BLAS busy.
_BATCH_ENTRIES, _LEAST_BATCH = 2**22, 128
# A local deviation is conditioned on this many rows, and a local covariance on at most so many.
_NEIGHBOURS, _MOST_JOINT_NEIGHBOURS = 256, 5000


@dataclass(eq=False)
class Posterior:
    # The factor is made on first use, and is no part of the state that `vars` shows.
    __slots__ = ("__dict__", "_factor")

    kernel: Any  # scikit-learn's, whose diagonal includes the white noise
    signal: Kernel  # the same between two sets of rows, and so without that noise
    X: Rows
    alphas: Floats  # the further noise variance of each row
    exact: bool  # whether it may factorise the covariance of all rows

    @property
    def factor(self) -> Cholesky:
        if not hasattr(self, "_factor"):
            self._factor = self._factoriser()(slice(None))
        return self._factor

    def extended(self, X: Rows, alphas: Floats, threads: int, *, exact: bool) -> "Posterior":
        """With more rows, by which the factor grows in time of order n² for each."""
        rows, noise = np.concatenate([self.X, X]), np.append(self.alphas, alphas)
        grown, old = replace(self, X=rows, alphas=noise, exact=exact), len(self.X)
        if exact and self.exact:
            require_memory(8 * len(rows) ** 2, f"The factor of {len(rows):,} rows", "Add fewer.")
            border = self.factor.whiten(self._cross(X, threads))
            with safe_symmetric_products(len(X)):
                corner = self.kernel(X) + np.diag(alphas) - border @ border.T
            lower = np.zeros((len(rows), len(rows)))
            lower[:old, :old], lower[old:, :old] = self.factor.lower, border
            lower[old:, old:] = self._definite(Cholesky.of(corner)).lower
            grown._factor = Cholesky(lower)
        return grown

    def solve_iteratively(self, Y: Floats, control: Control, start: Floats | None) -> Solution:
        """For the mean's coefficients, as a ridge regression whose weights undo the noise."""
        if not (noise := self._variances - self.signal._diagonal(self.X)).min() > 0:
            raise ValueError(
                f"On {len(Y):,} rows the mean is found by conjugate gradients, which need noise "
                "on every row. Raise alpha, add a WhiteKernel, or use likelihood='exact'."
            )
        gram, ridge = self.signal._gram(self.X), float(np.median(noise))
        system = KernelSystem(gram, control)
        with collect_statuses():
            return solve_ridge(system, Y, ridge / noise, ridge, offset=False, start=start)

    def moments(self, X: Rows, coef: Floats, threads: int) -> tuple[Floats, Floats]:
        """The means ``K(X, rows) @ coef.T``, and the variances."""
        means, variances = np.empty((len(X), len(coef))), np.array(self.kernel.diag(X), float)
        for batch, cross in self._batches(X, threads):
            means[batch] = product(cross, coef, tb=1)
            if self.exact:
                whitened = self.factor.whiten(cross)
                variances[batch] -= np.einsum("qi,qi->q", whitened, whitened)
            else:
                variances[batch] -= self._explained_locally(cross)
        return means, np.maximum(variances, 0)

    def covariance(self, X: Rows, threads: int) -> Floats:
        rows: Any = slice(None)
        if not self.exact:
            count = int(np.clip(_MOST_JOINT_NEIGHBOURS // len(X), 1, _NEIGHBOURS))
            crosses = (row for _, cross in self._batches(X, threads) for row in cross)
            rows = np.unique([self._nearest(row, count) for row in crosses])
        factor = self.factor if self.exact else self._factoriser()(rows)
        whitened = factor.whiten(self.signal._gram(X, self.X[rows]).block(threads=threads))
        require_finite(whitened)
        with safe_symmetric_products(len(X)):
            return self.kernel(X) - whitened @ whitened.T

    def _batches(self, X: Rows, threads: int) -> Iterator[tuple[slice, Floats]]:
        step = max(_BATCH_ENTRIES // len(self.X), _LEAST_BATCH if self.exact else 1)
        for first in range(0, len(X), step):
            yield slice(first, first + step), self._cross(X[first : first + step], threads)

    def _cross(self, X: Rows, threads: int) -> Floats:
        """Queries × training rows."""
        cross = self.signal._gram(X, self.X).block(threads=threads)
        require_finite(cross)
        return cross

    def _explained_locally(self, cross: Floats) -> Floats:
        """Fewer rows explain less of the variance, so what is left can only be too large."""
        factorise, explained = self._factoriser(), np.empty(len(cross))
        with blas_threads(1):
            for query, values in enumerate(cross):
                rows = self._nearest(values, _NEIGHBOURS)
                explained[query] = np.sum(factorise(rows).whiten(values[None, rows]) ** 2)
        return explained

    def _nearest(self, cross: Floats, count: int) -> Indices:
        """The rows that would each, alone, explain the most of a query's variance."""
        count = min(count, len(cross))
        return np.argpartition(cross**2 / self._variances, -count)[-count:]

    @cached_property
    def _variances(self) -> Floats:
        return self.kernel.diag(self.X) + self.alphas

    def _factoriser(self) -> Callable[[Indices | slice], Cholesky]:
        """From some of the rows to the factor of their covariance."""
        with np.errstate(divide="ignore"):  # a parameter may be zero
            covariance = partial(DifferentiableKernel(self.kernel).covariance, self.kernel.theta)
        return lambda rows: self._definite(covariance(self.X[rows], self.alphas[rows]).factor())

    def _definite(self, factor: Cholesky | None) -> Cholesky:
        if factor is None:
            raise np.linalg.LinAlgError(
                f"The covariance of the training rows under {self.kernel} is not positive "
                "definite. Raise alpha, or add a WhiteKernel."
            )
        return factor
