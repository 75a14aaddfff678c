"""Kernels whose values the user supplies, as a matrix or through a function."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._ext import core
from .._gram import Gram
from .._typing import Floats, Indices, Rows
from .._validation import as_rows, finite_floats, is_sparse
from ._base import Kernel

_TILE = 256
# A function is asked for a matrix up to this size in one call, and for larger ones in blocks.
_WHOLE_ENTRIES = 2**22


def _require_symmetric(K: Floats) -> None:
    # Wide enough for a matrix that was computed in float32.
    allowed = 1e-5 * max(np.abs(np.diagonal(K)).max(), np.abs(K[0]).max())
    for i in range(0, len(K), _TILE):
        for j in range(0, i + 1, _TILE):
            below, above = K[i : i + _TILE, j : j + _TILE], K[j : j + _TILE, i : i + _TILE]
            if (difference := np.abs(below - above.T).max()) > allowed:
                raise ValueError(
                    f"The kernel matrix is not symmetric: K[i, j] and K[j, i] differ by "
                    f"{difference:.3g}."
                )


def _probe(diagonal: Floats) -> Indices:
    """Rows spread over the data, with the one that has the least K(x, x)."""
    spread = np.linspace(0, len(diagonal) - 1, min(len(diagonal), _TILE)).astype(np.int64)
    return np.union1d(spread, [diagonal.argmin()])


def _seems_definite(K: Floats) -> bool:
    """Whether a sample of a kernel matrix is positive semidefinite; warns if not."""
    try:
        np.linalg.cholesky(K + np.eye(len(K)) * (1e-4 * np.abs(K).max() or 1))
    except np.linalg.LinAlgError:
        warnings.warn(
            "The kernel matrix is indefinite (not positive semidefinite), so the fit may not be "
            "the optimum and has no duality gap. Is it a matrix of distances, not similarities?",
            UserWarning,
            stacklevel=2,
        )
        return False
    return True


def _training_gram(K: Floats) -> Gram:
    _require_symmetric(K)
    rows = _probe(np.diagonal(K))
    return Gram(core.Gram.from_matrix(K), _seems_definite(K[np.ix_(rows, rows)]))


@dataclass(frozen=True)
class Precomputed(Kernel):
    """Says that X holds kernel values: K(row, training row), so it is square when fitting.

    The centres of a model are then indices of training rows.
    """

    def __call__(self, X: Any, Y: Any = None, **options: Any) -> Floats:
        raise ValueError("Precomputed has no formula to evaluate: its input is the Gram block.")

    def _rows(self, name: str, X: Any) -> Rows:
        if is_sparse(X):
            raise ValueError(f"Sparse precomputed kernels are not supported; pass {name} dense.")
        return as_rows(name, X, order=None)

    def _centers(self, X: Rows, support: Indices) -> Rows:
        return support.copy()

    def _subset(self, X: Rows, rows: Indices) -> Rows:
        return _square(X)[np.ix_(rows, rows)]

    def _gram(self, centers: Rows, X: Rows | None = None) -> Gram:
        if X is None:
            return _training_gram(_square(centers))
        return Gram(core.Gram.from_matrix(X[:, centers].T))

    def _diagonal(self, X: Rows) -> Floats:
        return np.diagonal(_square(X)).copy()


def _square(K: Floats) -> Floats:
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"A precomputed X must be a square matrix, but its shape is {K.shape}.")
    return K


@dataclass(frozen=True)
class Custom(Kernel):
    """A kernel of your own.

    Parameters
    ----------
    function : callable
        ``function(X, Y)`` takes two sets of rows and returns their (len(X), len(Y)) Gram block.
        It is called from one thread at a time, on blocks of bounded size. Rows that do not form
        a matrix of numbers (strings, graphs) arrive as a one-dimensional array of objects.
    """

    function: Callable[[Any, Any], Any]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ValueError(f"function must be callable, got {self.function!r}.")

    def _rows(self, name: str, X: Any) -> Rows:
        if is_sparse(X):
            return as_rows(name, X)
        try:
            array = np.asarray(X)
        except ValueError:  # rows of unequal lengths
            return np.fromiter(X, dtype=object)
        if array.ndim == 0 or len(array) == 0 or (array.ndim == 2 and array.dtype.kind in "biuf"):
            return as_rows(name, array)
        return np.fromiter(X if array.ndim == 1 else array, dtype=object)

    def _block(self, X: Rows, Y: Rows) -> Floats:
        block = self.function(X, Y)
        block = finite_floats("The kernel's result", block.toarray() if is_sparse(block) else block)
        if block.shape != (expected := (X.shape[0], Y.shape[0])):
            raise ValueError(f"The kernel must return shape {expected}, not {block.shape}.")
        return block

    def _diagonal(self, X: Rows) -> Floats:
        tiles = (X[first : first + 64] for first in range(0, X.shape[0], 64))
        return np.concatenate([np.diagonal(self._block(tile, tile)) for tile in tiles])

    def _gram(self, centers: Rows, X: Rows | None = None) -> Gram:
        others = centers if X is None else X
        shape = centers.shape[0], others.shape[0]
        if X is None and shape[0] ** 2 <= _WHOLE_ENTRIES:
            return _training_gram(self._block(centers, centers))

        def block(rows: Indices, columns: Indices) -> Floats:
            return self._block(centers[rows], others[columns])

        if X is not None:
            return Gram(core.Gram.from_function(block, *shape, []))
        diagonal = self._diagonal(centers)
        sample = block(_probe(diagonal), _probe(diagonal))
        _require_symmetric(sample)
        native = core.Gram.from_function(block, *shape, diagonal.tolist())
        return Gram(native, _seems_definite(sample))
