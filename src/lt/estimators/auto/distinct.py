"""Merges equal rows and shuffles them, so that neither order nor repetition changes a fit."""

import numpy as np

from ..._data import is_sparse
from ..._typing import Floats, Indices, Rows

_BATCH_ENTRIES = 2**20


def distinct_rows(
    parts: list[Rows], weights: Floats, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """One of each set of rows that agree in all `parts`, in random order, and its total weight.

    Rows of weight zero are left out. Copies would otherwise be judged by fits that have seen them.
    """
    rows, keys = np.flatnonzero(weights), np.zeros(len(weights), np.uint64)
    for part in parts:
        keys += _keys(part, rng.integers(2**64, size=part.shape[1], dtype=np.uint64))
    _, first, which = np.unique(_scrambled(keys[rows]), return_index=True, return_inverse=True)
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
