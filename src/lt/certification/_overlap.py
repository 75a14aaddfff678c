"""Tells whether rows are copies of known ones, or only equal to some by chance.

On discrete features, fresh rows often equal training rows, and that voids nothing. So a match
counts only where independent draws would not explain it.
"""

import math
from typing import Any

import numpy as np
from scipy import special

from .._data import are_continuous, dense, is_sparse
from .._typing import Indices

# Fewer distinct rows than this could match by chance.
TELLING_MATCHES = 8
# Rows count as equal within this share of each feature's range, since a step of a pipeline may
# round differently when it fits and when it transforms.
_RESOLUTION = 1e-5
# The chance that a count falls outside the limits that are put on it.
_SURPRISE = 1e-3


def overlaps(known: Any, positions: Indices | None, rows: Any) -> bool:
    """Whether `rows` repeats the `known` rows, which stood at `positions` in their own set."""
    known, rows = _comparable(known), _comparable(rows)
    if known.shape[0] < TELLING_MATCHES or known.shape[1:] != rows.shape[1:]:
        return False
    own, given = _identities(known, rows)
    size = max(own.max(), given.max()) + 1
    own_counts, counts = np.bincount(own, minlength=size), np.bincount(given, minlength=size)
    _, distinct = np.unique(own, return_index=True)
    if positions is not None and _in_place(own[distinct], positions[distinct], given):
        return True
    never, once, twice = np.bincount(counts[own_counts > 0], minlength=3)[:3]
    if once < TELLING_MATCHES:
        return False
    # Under independent draws from any distribution, the means obey once² ≤ 2 · never · twice.
    least_once = special.gammaincinv(once, _SURPRISE)
    most_never, most_twice = special.gammainccinv([never + 1, twice + 1], _SURPRISE)
    if least_once**2 > 2 * most_never * most_twice:
        return True
    # Chance makes no more pairs across two samples than within them.
    pairs_within = np.sum(own_counts == 2) + np.sum(counts == 2)
    return once >= TELLING_MATCHES + 3 * pairs_within and are_continuous(known[distinct])


def _comparable(X: Any) -> Any:
    """A matrix of finite numbers if X makes one, and else a vector of the rows' texts."""
    if is_sparse(X):
        return X.tocsr()
    try:
        numbers = np.asarray(X, np.float64)
    except (TypeError, ValueError):
        numbers = None
    if numbers is None or numbers.ndim < 2:
        rows = X if isinstance(X, list | tuple) else np.asarray(X).tolist()
        return np.array([repr(row) for row in rows], object)
    numbers = numbers.reshape(len(numbers), math.prod(numbers.shape[1:]))
    return numbers if np.isfinite(numbers).all() else np.where(np.isfinite(numbers), numbers, 0)


def _identities(known: Any, rows: Any) -> list[Indices]:
    """A number for each row of each set, which equal rows share."""
    if known.ndim == 1:
        _, numbers = np.unique(np.concatenate([known, rows]), return_inverse=True)
    else:
        width = known.shape[1]
        ranges = np.ravel(dense(known.max(axis=0)) - dense(known.min(axis=0)))
        cell = np.where(ranges > 0, ranges, 1) * _RESOLUTION * width**0.5
        directions = np.random.default_rng(0).standard_normal((width, 3)) / cell[:, None]
        cells = np.rint(np.vstack([known @ directions, rows @ directions]))
        _, numbers = np.unique(cells, axis=0, return_inverse=True)
    return np.split(numbers.ravel(), [known.shape[0]])


def _in_place(own: Indices, positions: Indices, given: Indices) -> bool:
    """Whether distinct known rows stand in the very places where they stood before."""
    inside = (positions >= 0) & (positions < len(given))
    same = given[positions[inside]] == own[inside]
    return bool(same.sum() >= max(TELLING_MATCHES, 0.9 * len(same)))
