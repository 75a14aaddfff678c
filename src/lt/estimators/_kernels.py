"""Turns scikit-learn's kernel parameters (kernel, gamma, degree, coef0) into an lt kernel."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import pairwise
from sklearn.preprocessing import normalize

from .._gram import Gram
from .._typing import Floats, Rows
from .._validation import is_sparse, number
from ..kernels import Custom, Gaussian, Kernel, Laplacian, Linear, Polynomial, Precomputed, Sigmoid

_WITH_GAMMA = ("rbf", "laplacian", "poly", "polynomial", "sigmoid", "chi2")
_NAMES = (*_WITH_GAMMA, "linear", "cosine", "additive_chi2", "precomputed")


def check_gamma(gamma: Any) -> float | str | None:
    if not isinstance(gamma, str) and gamma is not None:
        return number("gamma", gamma, least=0)
    if gamma not in ("scale", "auto", None):
        raise ValueError(f"gamma must be 'scale', 'auto' or a number, got {gamma!r}.")
    return gamma


def resolve_gamma(gamma: Any, X: Rows, weights: Floats) -> float:
    """A number for "scale" (with rows counted as often as their weights say), "auto" or None."""
    if isinstance(gamma := check_gamma(gamma), float):
        return gamma
    if gamma != "scale":
        return 1 / X.shape[1]
    return scale_gamma(entry_variance(X, weights / weights.sum()), X.shape[1])


def scale_gamma(variance: float, n_features: int) -> float:
    return 1 / (n_features * variance) if variance > 1e-300 else 1.0


def entry_variance(X: Rows, shares: Floats) -> float:
    """Of all entries together, about their mean, so that a large mean cannot cancel it."""
    width = X.shape[1]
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


def _unknown_kernel(kernel: Any, names: Iterable[str]) -> ValueError:
    return ValueError(
        f"kernel must be one of {', '.join(map(repr, names))}, an lt.kernels object or a "
        f"function, got {kernel!r}."
    )


def resolve_kernel(
    kernel: Any, *, gamma: Any, degree: Any, coef0: Any, X: Rows, weights: Floats
) -> Kernel:
    """The kernel that a string, a function of two sets of rows, or an lt kernel stands for."""
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel):
        return Custom(kernel)
    width = partial(resolve_gamma, gamma, X, weights)
    makers: dict[str, Callable[[], Kernel]] = {
        "linear": Linear,
        "poly": lambda: Polynomial(degree, width(), coef0),
        "polynomial": lambda: Polynomial(degree, width(), coef0),
        "rbf": lambda: Gaussian.from_gamma(width()),
        "laplacian": lambda: Laplacian(width()),
        "sigmoid": lambda: Sigmoid(width(), coef0),
        "precomputed": Precomputed,
    }
    if not isinstance(kernel, str) or kernel not in makers:
        raise _unknown_kernel(kernel, makers)
    return makers[kernel]()


def is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, Precomputed) or (isinstance(kernel, str) and kernel == "precomputed")


@dataclass(frozen=True)
class _Cosine(Linear):
    def _gram(self, centers: Rows, X: Rows | None = None) -> Gram:
        return super()._gram(normalize(centers), None if X is None else normalize(X))


def _real_power(X: Rows, Y: Rows, *, degree: float, gamma: float, coef0: float) -> Floats:
    base = gamma * Linear()(X, Y) + coef0
    if base.min() < 0:
        raise ValueError(f"degree={degree} is a fraction, but gamma · x·y + coef0 is negative.")
    return base**degree


def _on_histograms(X: Rows, Y: Rows, *, metric: str, **options: float) -> Floats:
    # Copies, because scikit-learn's routine refuses read-only and sparse rows.
    X, Y = (rows.toarray() if is_sparse(rows) else rows.copy() for rows in (X, Y))
    return pairwise.kernel_metrics()[metric](X, Y, **options)


def kernel_recipe(
    kernel: Any,
    X: Rows,
    weights: Floats,
    *,
    gamma: Any,
    degree: Any,
    coef0: Any,
    row_params: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Checked arguments for `build_kernel`, which can be saved where a function could not.

    With `row_params`, a function takes two single rows and those keywords; without, two sets.
    """
    if not (callable(kernel) or (isinstance(kernel, str) and kernel in _NAMES)):
        raise _unknown_kernel(kernel, _NAMES)
    if gamma is None and kernel == "chi2":
        gamma = 1.0
    unused = kernel not in _WITH_GAMMA and not isinstance(check_gamma(gamma), float)
    return {
        "kernel": kernel,
        "gamma": 1.0 if unused else resolve_gamma(gamma, X, weights),
        "degree": number("degree", degree, least=0),
        "coef0": number("coef0", coef0),
        "row_params": row_params,
    }


def build_kernel(
    kernel: Any, gamma: float, degree: float, coef0: float, row_params: dict[str, Any] | None
) -> Kernel:
    if callable(kernel) and not isinstance(kernel, Kernel) and row_params is not None:
        return Custom(partial(pairwise.pairwise_kernels, metric=partial(kernel, **row_params)))
    if kernel == "cosine":
        return _Cosine()
    if kernel == "chi2":
        return Custom(partial(_on_histograms, metric=kernel, gamma=gamma))
    if kernel == "additive_chi2":
        return Custom(partial(_on_histograms, metric=kernel))
    if kernel in ("poly", "polynomial") and degree % 1:
        return Custom(partial(_real_power, degree=degree, gamma=gamma, coef0=coef0))
    no_rows = np.empty(0)  # gamma is a number by now
    return resolve_kernel(
        kernel, gamma=gamma, degree=int(degree), coef0=coef0, X=no_rows, weights=no_rows
    )
