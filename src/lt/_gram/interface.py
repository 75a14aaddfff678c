"""What can be asked of a Gram matrix, wherever its values come from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._ext import core
from .._resources import blas_threads, blas_work, require_memory
from .._typing import Floats, Indices, Rows

OVERFLOW = (
    "The kernel's values overflow the range or the precision of float64. Scale the features, or "
    "lower the kernel's degree or gamma. A fill value such as 1e20 in X can also cause this."
)
# From here on, BLAS multiplies stored blocks sooner than the tile engine multiplies its own.
_MANY_TARGETS = 256
_BLOCK_ENTRIES, _BLOCK_WIDTH = 2**22, 2048


def require_finite(values: NDArray[Any]) -> None:
    if not np.isfinite(values.max(initial=0) + values.min(initial=0)):
        raise ValueError(OVERFLOW)


@dataclass(frozen=True)
class Gram:
    """K(left row, right row) for two sets of rows. `rows` and `columns` select among them."""

    native: core.Gram
    # False if the kernel is not positive semidefinite, so that a duality gap would prove nothing.
    definite: bool = True
    linear_rows: Rows | None = None  # of a training set under the linear kernel; see `Recentring`
    product_speedup: float = 1.0  # how much quicker large products are than the caller's threads

    @property
    def shape(self) -> tuple[int, int]:
        return self.native.shape

    @property
    def entry_cost(self) -> float:
        """Processor cycles for one float32 value, roughly."""
        return self.native.entry_cost

    @property
    def single_pays(self) -> bool:
        """Whether float32 values are quicker to get than float64 ones."""
        return self.native.single_pays

    @property
    def low_rank(self) -> bool:
        """Whether `apply` costs rows + columns, and not their product."""
        return self.native.low_rank

    @property
    def interpolates(self) -> bool:
        """Whether the engine computes a kernel whose values may be worth interpolating."""
        return self.definite and self.single_pays and not self.low_rank and self.linear_rows is None

    def diagonal(self) -> Floats:
        """The diagonal of a training set's own Gram matrix."""
        diagonal = self.native.diagonal()
        require_finite(diagonal)
        return diagonal

    def block(
        self,
        rows: Indices | None = None,
        columns: Indices | None = None,
        *,
        threads: int,
        dtype: DTypeLike = np.float64,
    ) -> NDArray[Any]:
        """The values themselves."""
        height = self.shape[0] if rows is None else len(rows)
        width = self.shape[1] if columns is None else len(columns)
        require_memory(
            height * width * np.dtype(dtype).itemsize,
            f"A Gram block of {height:,} × {width:,}",
            "Compute it a few rows at a time; lt.fit and Model.predict never store it.",
        )
        out = np.empty((height, width), dtype)
        self.write(out, rows, columns, threads=threads)
        return out

    def write(
        self, out: NDArray[Any], rows: Indices | None, columns: Indices | None, *, threads: int
    ) -> None:
        """`block`, into an array whose rows are contiguous."""
        core.store(self.native, rows, columns, out, threads)

    def stored(self, threads: int) -> "Gram":
        """The same matrix, with every value computed now and kept."""
        return self.read_from(self.block(threads=threads))

    def read_from(self, values: Floats) -> "Gram":
        """The same matrix, given all its values."""
        return Gram(core.Gram.from_matrix(values), self.definite)

    def symmetric_block(self, threads: int) -> Floats:
        """All of a training set's matrix, of which little more than half is computed."""
        indices, band = np.arange(self.shape[0]), 128 if self.shape[0] < 1000 else 256
        K = np.empty(self.shape)
        for first in range(0, len(K), band):
            own, last = slice(first, first + band), first + band
            self.write(K[first:, own], indices[first:], indices[own], threads=threads)
            K[own, last:] = K[last:, own].T
        np.fill_diagonal(K, self.diagonal())
        return K

    def multiplier(
        self, dtype: DTypeLike, n_bytes: float, threads: int, rows: Indices | None = None
    ) -> Callable[[Floats], Floats]:
        """``vectors @ K`` for a training set, again and again, with `n_bytes` of values kept.

        With `rows`, K is the matrix among those alone.
        """
        kind = core.SymmetricSingle if np.dtype(dtype) == np.float32 else core.SymmetricDouble
        size = self.shape[0] if rows is None else len(rows)
        product = kind(self.native, n_bytes, rows, 0, size, threads)
        return lambda vectors: product.multiply(vectors, threads, None)

    def apply(
        self,
        weights: Floats,
        rows: Indices | None = None,
        columns: Indices | None = None,
        *,
        threads: int,
        dtype: DTypeLike = np.float64,
    ) -> Floats:
        """``K.T @ weights`` without storing K, for weights of shape (rows,) or (rows, targets).

        `dtype` is the precision of the kernel values; sums and the result are float64.
        """
        by_target = np.atleast_2d(weights.T)
        splits = [0, len(weights)]
        (sums,) = self.apply_segments(
            by_target, splits, rows, columns, threads=threads, dtype=dtype
        )
        return sums[0] if weights.ndim == 1 else sums.T

    def apply_segments(
        self,
        weights: Floats,
        splits: Sequence[int],
        rows: Indices | None = None,
        columns: Indices | None = None,
        *,
        threads: int,
        dtype: DTypeLike = np.float64,
    ) -> Floats:
        """``weights[:, a:b] @ K[a:b]`` for successive splits a, b: segments × targets × columns."""
        single = np.dtype(dtype) == np.float32
        quicker_natively = single or self.low_rank or self.product_speedup > 1
        if len(weights) >= _MANY_TARGETS and len(splits) == 2 and not quicker_natively:
            return self.apply_by_blocks(weights, rows, columns, threads=threads)[None]
        apply = core.apply_single if single else core.apply_double
        sums = apply(self.native, rows, columns, weights, splits, threads)
        require_finite(sums)
        return sums

    def apply_by_blocks(
        self,
        weights: Floats,
        rows: Indices | None = None,
        columns: Indices | None = None,
        *,
        threads: int,
        dtype: DTypeLike = np.float64,
    ) -> Floats:
        """``weights @ K`` by BLAS, with one block of K stored at a time."""
        rows = np.arange(self.shape[0]) if rows is None else rows
        columns = np.arange(self.shape[1]) if columns is None else columns
        sums = np.zeros((len(weights), len(columns)))
        with blas_threads(threads), np.errstate(over="ignore", invalid="ignore"):
            for left in range(0, len(columns), _BLOCK_WIDTH):
                across = slice(left, left + _BLOCK_WIDTH)
                height = _BLOCK_ENTRIES // len(columns[across])
                for top in range(0, len(rows), height):
                    down = slice(top, top + height)
                    block = self.block(rows[down], columns[across], threads=threads, dtype=dtype)
                    with blas_work(2 * len(weights) * block.size):
                        sums[:, across] += weights[:, down] @ block
        require_finite(sums)
        return sums
