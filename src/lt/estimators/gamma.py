"""Works out a gamma that is given by name, such as ``"scale"``, from the rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._data import is_sparse, number
from .._typing import Floats, Rows
from ..kernels import reads_gamma
from .units import Moments, spread_gamma


def resolve_gamma(
    gamma: Any,
    kernel: Any,
    n_features: int,
    variance: Callable[[], float],
    moments: Callable[[], Moments] | None = None,
) -> float:
    """`variance` is that of all entries together, and `moments` allows "spread".

    Each is called only if it matters.
    """
    if not isinstance(gamma, str | None):
        return number("gamma", gamma, least=0)
    if moments and gamma == "spread":
        return spread_gamma(kernel, moments)
    if gamma not in ("scale", "auto", None):
        names = "'spread', 'scale', 'auto'" if moments else "'scale', 'auto'"
        raise ValueError(f"gamma must be {names} or a number, got {gamma!r}.")
    if not reads_gamma(kernel) or (gamma is None and kernel == "chi2"):  # as in scikit-learn
        return 1.0
    if gamma != "scale":
        return 1 / n_features
    return 1 / (n_features * spread) if (spread := variance()) > 1e-300 else 1.0


def entry_variance(X: Rows, weights: Floats) -> float:
    """With rows counted by weight, and about the mean, so that a large mean cannot cancel it.

    `Moments` gives the same, but takes many times as long, since it keeps the columns apart.
    """
    width, shares = X.shape[1], weights / weights.sum()
    if is_sparse(X):
        by_entry = np.repeat(shares, np.diff(X.indptr)) / width
        mean = np.sum(by_entry * X.data)
        of_zeros = np.sum(shares * (width - np.diff(X.indptr))) / width
        return float(np.sum(by_entry * (X.data - mean) ** 2) + of_zeros * mean**2)
    # Measured from one entry, so that constant data have a variance of exactly zero.
    origin = X[shares.argmax(), 0]
    step = 2**17 // width + 1
    blocks = [slice(first, first + step) for first in range(0, len(X), step)]
    mean = origin + sum(np.einsum("i,ij->", shares[b], X[b] - origin) for b in blocks) / width
    return float(sum(np.einsum("i,ij->", shares[b], (X[b] - mean) ** 2) for b in blocks) / width)
