"""Hashes of rows of any kind, by which equal rows are found and training rows are recognised.

A row's key is a multilinear hash of its entries: a sum over the columns, to which zeros add
nothing. Dense and sparse rows therefore agree. Saved models hold these hashes, so the function
must never change.
"""

import hashlib
import math
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._ext import core
from .._resources import allowed_threads
from .._typing import Floats, Indices, Rows
from .frames import column_values, columns_of, is_frame
from .rows import is_sparse
from .stored import require

Keys: TypeAlias = NDArray[np.uint64]
# For each sampled row: its position, then a hash at each of the `PRECISIONS`.
RowHashes: TypeAlias = NDArray[np.uint32]

HASH_BITS = 24
# Bits of the mantissa. The fine one tells rows apart that lie far from the origin, and the coarse
# one survives float32 and a pipeline step that rounds differently in `fit` and in `transform`.
PRECISIONS = (40, 12)
_MIN_ROWS, _MAX_ROWS, _SAMPLE_ENTRIES = 64, 1000, 2**18
# Wide rows cost the most to hash, but they are also the ones that a fit learns by heart.
_MIN_SHARE = 0.25
_BATCH_ENTRIES = 2**20
# Text of this length counts as two features, since both halves seldom repeat by chance.
_LONG_TEXT = 20


def numeric_rows(X: Any) -> Rows:
    """A float64 or CSR matrix whose rows are equal where those of X are."""
    if is_sparse(X):
        return X.tocsr()
    if is_frame(X):
        return np.column_stack([_numbers(column_values(column)) for column in columns_of(X)])
    if isinstance(X, list | tuple) or np.ndim(X) == 1:
        X = _stacked(X)
    X = np.asarray(X)
    if X.ndim == 1 and X.dtype.kind not in "biuf":
        return np.array([_halves(value) for value in X.tolist()], np.float64)
    return _numbers(X.ravel()).reshape(len(X), math.prod(X.shape[1:]))


def _stacked(rows: Any) -> NDArray[Any]:
    """A matrix if the rows are sequences of one length, and else a vector of them."""
    if isinstance(rows, np.ndarray) and rows.dtype != object:
        return rows
    rows = list(rows)
    if len({len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows}) == 1:
        try:
            return np.array(rows, object)
        except ValueError:  # their deeper levels differ
            pass
    return np.fromiter(rows, object, len(rows))


def _numbers(values: NDArray[Any]) -> Floats:
    if values.dtype.kind in "biuf":
        numbers = values.astype(np.float64, copy=False)
    else:
        numbers = np.array([_number(value) for value in values.tolist()], np.float64)
    missing = np.isnan(numbers)  # NaN has many bit patterns
    return np.where(missing, np.inf, numbers) if missing.any() else numbers


def _number(value: Any) -> float:
    if isinstance(value, Real | np.bool_):
        return float(value)
    if value is None:
        return np.inf
    if isinstance(value, dict):
        value = sorted(value.items(), key=repr)
    text = value if isinstance(value, str) else repr(getattr(value, "tolist", lambda: value)())
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=7).digest()
    return float(int.from_bytes(digest))


def _halves(value: Any) -> tuple[float, float]:
    if isinstance(value, str) and len(value) >= _LONG_TEXT:
        return _number(value[: len(value) // 2]), _number(value[len(value) // 2 :])
    return _number(value), 0.0


def scrambled(bits: Keys) -> Keys:
    """The output function of the SplitMix64 generator."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def row_keys(rows: Rows, precision: int = 52, first_column: int = 0) -> Keys:
    """Of `numeric_rows`, or of their columns from `first_column` on.

    Entries are rounded to a mantissa of `precision` bits.
    """
    if is_sparse(rows):
        return core.sparse_keys(rows.data, rows.indices, rows.indptr, precision, first_column)
    # Rows of another order or type are copied on their way in, so they go in batches.
    step, threads = _BATCH_ENTRIES // max(rows.shape[1], 1) + 1, allowed_threads()
    batches = (rows[first : first + step] for first in range(0, len(rows) or 1, step))
    return np.concatenate([core.dense_keys(x, precision, first_column, threads) for x in batches])


def shortened(keys: Keys) -> Keys:
    return keys >> np.uint64(64 - HASH_BITS)


def sample_of(rows: Indices, n_features: float = 1, share: float = 1) -> Indices:
    """Evenly spaced, and few enough that hashing stays a small part of any fit.

    `rows` may be only a `share` of the training rows.
    """
    wanted = max(_SAMPLE_ENTRIES / max(n_features, 1), _MIN_ROWS)
    count = math.ceil(min(max(share * wanted, _MIN_SHARE * len(rows)), share * _MAX_ROWS))
    return rows if len(rows) <= count else rows[np.arange(count) * len(rows) // count]


def hash_rows(X: Any, positions: Indices) -> RowHashes:
    """Of all rows of X, which stand at `positions` in the training data."""
    rows, hashes = numeric_rows(X), np.empty((len(positions), 1 + len(PRECISIONS)), np.uint32)
    hashes[:, 0] = positions
    for column, precision in enumerate(PRECISIONS, 1):
        hashes[:, column] = shortened(row_keys(rows, precision))
    return hashes


def hash_sample(X: Rows, used: Indices) -> RowHashes:
    """Of a sample of the `used` rows."""
    size = X.shape[0]
    positions = sample_of(used, X.size / size)
    return hash_rows(X if len(positions) == size else X[positions], positions)


def merge_hashes(earlier: RowHashes | None, later: RowHashes, n_earlier: int) -> RowHashes:
    """Of a stream whose next batch follows `n_earlier` rows."""
    if earlier is None:
        return later
    joined = np.vstack([earlier, later])
    joined[len(earlier) :, 0] += np.uint32(n_earlier % 2**32)
    # Keeping the least hashes gives the rows of every batch the same chance.
    return joined[np.sort(np.argsort(joined[:, 1], kind="stable")[:_MAX_ROWS])]


def require_hashes(hashes: Any) -> None:
    """None stands for a fit whose rows lt has not seen."""
    fits = type(hashes) is np.ndarray and hashes.dtype == np.uint32
    fits = fits and hashes.shape[1:] == (1 + len(PRECISIONS),)
    require(fits or hashes is None, "the hashes of the training rows have the wrong type or shape")
