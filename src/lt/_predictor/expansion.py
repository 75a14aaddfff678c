"""A weighted sum of kernel values at some centres."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._data import dense, is_sparse
from .._data.labels import tournament
from .._data.stored import require, require_floats, require_rows
from .._gram import Gram, require_finite, spread_gram
from .._gram.centring import Centred
from .._resources import blas_threads, blas_work
from .._state import Record
from .._typing import Floats, Indices, Rows
from ..kernels import Kernel, Linear

# Queries go in batches, so that no intermediate array has many more entries than this.
_BATCH_ENTRIES = 2**21
# Linear centres this many times their spread from the origin lose digits that a prediction needs.
_REMOTE = 30
_FEW_QUERIES = 8


@dataclass(frozen=True, eq=False)
class Expansion(Record):
    """Outputs ``Σ coefficient · kernel(centre, x) + offset``. Every prediction is made here.

    Each row of `coef` is an output, unless there are `counts`. Then the centres are grouped by
    class, each has a coefficient against every other class, and each pair of classes is an output.
    """

    kernel: Kernel
    centers: Rows  # for a precomputed kernel, indices of training rows
    coef: Floats  # (outputs, centres), or (classes − 1, centres)
    offsets: Floats  # (outputs,)
    counts: Indices | None = None  # of the centres of each of three or more classes

    @classmethod
    def of_weights(cls, weights: Floats, offsets: Floats) -> "Expansion":
        """Linear outputs, each of which has its row of `weights` as its only centre."""
        expansion = cls(Linear(), weights, np.eye(len(weights)), offsets)
        vars(expansion).update(weights=np.ascontiguousarray(weights.T), _weights_pay=True)
        return expansion

    def check(self) -> None:
        require(isinstance(self.kernel, Kernel), "the kernel has the wrong type")
        size, width = self.centers.shape
        require_rows("centers_", self.centers, size, width)
        require_floats("intercept_", self.offsets, (len(self.offsets),))
        require(type(self.coef) is np.ndarray and self.counts is None, "dual_coef_ is not an array")
        require_floats("dual_coef_", self.coef, (len(self.offsets), size))

    def evaluate(
        self,
        X: Rows,
        finish: Callable[[Floats], Any] = np.transpose,
        *,
        threads: int,
        dtype: DTypeLike = np.float64,
    ) -> Any:
        """Joins ``finish(outputs × queries)`` over batches of checked rows, on its first axis."""
        size = X.shape[0]
        width = 2 * len(self.offsets) + (0 if self.kernel._native else self.coef.shape[1])
        step = max(_BATCH_ENTRIES // width, 16)
        first = finish(self._outputs(X if size <= step else X[:step], threads, dtype))
        if size <= step:
            return np.ascontiguousarray(first)
        joined = np.empty((size, *first.shape[1:]), first.dtype)
        joined[:step] = first
        for at in range(step, size, step):
            joined[at : at + step] = finish(self._outputs(X[at : at + step], threads, dtype))
        return joined

    def read_off(
        self,
        gram: Gram,
        rows: Indices | None = None,
        columns: Indices | None = None,
        *,
        threads: int,
        dtype: DTypeLike = np.float64,
    ) -> Floats:
        """Outputs × queries, from a Gram whose `rows` are the centres and `columns` the queries."""
        ends = [self.coef.shape[1]] if self.counts is None else self.counts.cumsum().tolist()
        splits = [0, *ends]
        sums = gram.apply_segments(self.coef, splits, rows, columns, threads=threads, dtype=dtype)
        values = sums[0] if self.counts is None else _by_pair(sums)
        values += self.offsets[:, None]
        return values

    def squared_norm(self, threads: int, client: Any = None) -> float:
        """‖f‖² in the kernel's space, summed over the outputs; a Dask `client` shares the work."""
        from scipy.sparse import csr_array

        by_output, total = csr_array(self._coef_by_output()), 0.0
        for first, last in pairwise(by_output.indptr):
            coef, rows = by_output.data[first:last], by_output.indices[first:last]
            if len(rows):
                with spread_gram(self.kernel._gram, self.centers[rows], client, threads) as gram:
                    total += np.sum(coef * gram.multiplier(np.float64, 0, threads)(coef[None]))
        return float(total)

    @cached_property
    def weights(self) -> Any:
        """For the linear kernel, features × outputs; sparse if large and the centres are."""
        by_output, size = self._coef_by_output(), len(self.offsets) * self.centers.shape[1]
        if not is_sparse(self.centers) or size <= _BATCH_ENTRIES:
            weights = np.ascontiguousarray(dense(by_output @ self.centers).T)
        else:
            weights = (type(self.centers)(by_output) @ self.centers).T.tocsr()
        if (centred := Centred.of(self.centers, _REMOTE)) is not None:
            from scipy.sparse import csr_array

            weights[centred.columns] = centred.weights(csr_array(by_output)).T
        return weights

    @cached_property
    def _weights_pay(self) -> bool:
        """Whether `weights` exist, and are needed or not far larger than the expansion itself."""
        if type(self.kernel) is not Linear:
            return False
        size = min(len(self.offsets) * self.centers.shape[1], len(self.coef) * self.centers.size)
        # The alternative costs a pass over the features for each row of `coef` and each class.
        allowance = _BATCH_ENTRIES * (1 if self.counts is None else 16)
        small = size <= max(allowance, 2 * (self.centers.size + self.coef.size))
        return small or Centred.of(self.centers, _REMOTE) is not None

    def _coef_by_output(self) -> Any:
        if self.counts is None:
            return self.coef
        from scipy.sparse import csr_array

        opponent, center = np.nonzero(self.coef)
        own = np.arange(len(self.counts)).repeat(self.counts)[center]
        pair = tournament(len(self.counts)).pair[own, opponent]
        shape = len(self.offsets), self.coef.shape[1]
        return csr_array((self.coef[opponent, center], (pair, center)), shape=shape)

    def _outputs(self, X: Rows, threads: int, dtype: DTypeLike) -> Floats:
        if self._weights_pay:
            with blas_threads(threads), blas_work(2 * X.shape[0] * self.weights.size):
                values = dense(X @ self.weights).T
            require_finite(values)
        elif self.coef.shape[1]:
            gram = self.kernel._gram(self.centers, X)
            if self.counts is None and X.shape[0] <= _FEW_QUERIES < len(self.coef):
                # The tile engine would copy the coefficients, and fill its tiles with padding.
                values = gram.apply_by_blocks(self.coef, threads=threads, dtype=dtype)
                return values + self.offsets[:, None]
            if self.counts is not None and not (self.kernel._native or gram.native.stored):
                gram = gram.stored(threads)  # or Python would be called once for each class
            return self.read_off(gram, threads=threads, dtype=dtype)
        else:
            values = np.zeros((len(self.offsets), X.shape[0]))
        return values + self.offsets[:, None]


def _by_pair(sums: Floats) -> Floats:
    """From classes × opponents × queries, each pair's two sides added up."""
    size = len(sums)
    values, end = np.empty((size * (size - 1) // 2, sums.shape[2])), 0
    for first in range(size - 1):
        start, end = end, end + size - 1 - first
        np.add(sums[first, first:], sums[first + 1 :, first], out=values[start:end])
    return values
