"""Shuffles rows, and merges those that are copies and not equal by chance."""

import numpy as np

from ..._data import are_continuous, is_sparse
from ..._typing import Floats, Indices, Rows

_BATCH_ENTRIES = 2**20
_MOST_COPIES = 20  # a row that is commoner is a usual value, such as all zeros


def shuffled_rows(
    X: Rows, others: Floats, weights: Floats, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """The rows that have weight, in random order, and their weights.

    Measurements repeat only if rows were copied. Those that also agree in `others` are merged, so
    that none is judged by a fit that has seen it, and so that a weight acts as repetition does.
    Discrete rows stay apart, since new rows will repeat them too.
    """
    rows, keys = np.flatnonzero(weights), np.zeros(len(weights), np.uint64)
    for part in X, others:
        keys += _keys(part, rng.integers(2**64, size=int(part.shape[1]), dtype=np.uint64))
    _, first, which = np.unique(_scrambled(keys[rows]), return_index=True, return_inverse=True)
    if len(first) < len(rows):
        sample = X[rows[first[:256]]]
        measured = len(first) > 1 and are_continuous(
            sample if is_sparse(X) else np.nan_to_num(sample)
        )
        if not measured or np.bincount(which).max() > _MOST_COPIES:
            rows = rng.permutation(rows)
            return rows, weights[rows]
    return rows[first], np.bincount(which, weights[rows]).astype(float)


def _keys(X: Rows, salts: np.ndarray) -> np.ndarray:
    """A sum of hashes of each row's entries, to which zeros add nothing."""
    if is_sparse(X):
        sums = np.append(np.uint64(0), _hashed(X.data, salts[X.indices]).cumsum())
        return np.diff(sums[X.indptr])
    batches = np.array_split(X, X.size // _BATCH_ENTRIES + 1)
    return np.concatenate([_hashed(batch, salts).sum(axis=1) for batch in batches])


def _hashed(values: Floats, salts: np.ndarray) -> np.ndarray:
    bits = np.where(np.isnan(values), np.inf, values).astype(np.float64).view(np.uint64)
    return _scrambled(bits ^ salts) * (values != 0)


def _scrambled(bits: np.ndarray) -> np.ndarray:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(32))
