"""The Python face of the tile engine: a Gram matrix that is computed piece by piece, on demand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._ext import core
from ._resources import require_memory
from ._typing import Floats, Indices, Rows
from ._validation import is_sparse

OVERFLOW = (
    "The kernel's values overflow the range or the precision of float64. Scale the features, or "
    "lower the kernel's degree or gamma."
)


def native_rows(X: Rows) -> core.RowMatrix:
    if is_sparse(X):
        return core.RowMatrix(X.data, X.indices, X.indptr, X.shape[1])
    return core.RowMatrix(X)


def require_finite(values: NDArray[Any]) -> None:
    if not np.isfinite(values.max(initial=0) + values.min(initial=0)):
        raise ValueError(OVERFLOW)


@dataclass(frozen=True)
class Gram:
    """K(left row, right row) for two sets of rows. `rows` and `columns` select among them."""

    native: core.Gram
    # False if the kernel is not positive semidefinite, so that a duality gap would prove nothing.
    definite: bool = True

    @property
    def shape(self) -> tuple[int, int]:
        return self.native.shape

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
        core.store(self.native, rows, columns, out, threads)
        return out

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
        apply = core.apply_single if np.dtype(dtype) == np.float32 else core.apply_double
        sums = apply(self.native, rows, columns, weights, splits, threads)
        require_finite(sums)
        return sums
