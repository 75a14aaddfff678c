"""What all estimators share: kernels from scikit-learn's parameters, input checks, safe fits."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
import sklearn.metrics  # noqa: F401  (or the first call of `score` would stall to load it)
from sklearn import exceptions
from sklearn.utils.validation import check_is_fitted, validate_data

from .._typing import Floats, Rows
from .._validation import is_sparse, number, refuse_masked
from ..exceptions import ConvergenceWarning as CoreConvergenceWarning
from ..kernels import Custom, Gaussian, Kernel, Laplacian, Linear, Polynomial, Precomputed, Sigmoid

Method = TypeVar("Method", bound=Callable[..., Any])


class ConvergenceWarning(CoreConvergenceWarning, exceptions.ConvergenceWarning):
    """Caught by a filter on lt's warning, and by one on scikit-learn's."""


def all_or_nothing(fit: Method) -> Method:
    """Leaves the estimator as it was if `fit` fails or is interrupted."""

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)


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
    variance = _variance(X, weights / weights.sum())
    return 1 / (X.shape[1] * variance) if variance > 1e-300 else 1.0


def _variance(X: Rows, shares: Floats) -> float:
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


def resolve_kernel(
    kernel: Any, *, gamma: Any, degree: Any, coef0: Any, X: Rows, weights: Floats
) -> Kernel:
    """The kernel that a string, a function of two sets of rows, or an lt kernel stands for."""
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel):
        return Custom(kernel)
    width = functools.partial(resolve_gamma, gamma, X, weights)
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
        raise ValueError(
            f"kernel must be one of {', '.join(map(repr, makers))}, an lt.kernels object or a "
            f"function, got {kernel!r}."
        )
    return makers[kernel]()


def is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, Precomputed) or (isinstance(kernel, str) and kernel == "precomputed")


def is_plain_matrix(X: Any) -> bool:
    """Whether lt's own checks are all that X needs; scikit-learn's cost as much as a small fit."""
    plain = type(X) is np.ndarray or (is_sparse(X) and X.format == "csr")
    return plain and X.dtype.kind in "biuf" and X.ndim == 2 and 0 not in X.shape


def _unwrapped(X: Any) -> Any:
    """A list or a small data frame as an array, if it makes one; anything else as it is."""
    if type(X) is list or (hasattr(X, "columns") and math.prod(getattr(X, "shape", ())) <= 2**16):
        with contextlib.suppress(TypeError, ValueError):
            return np.asarray(X)
    return X


def query_rows(estimator: Any, X: Any, kernel_attribute: str = "_kernel") -> Rows:
    """Checked rows to predict on, for a fitted estimator."""
    if not hasattr(estimator, kernel_attribute):
        check_is_fitted(estimator, kernel_attribute)
    rows = X
    if (width := getattr(estimator, "n_features_in_", None)) is not None:
        rows = _unwrapped(X)
        if not is_plain_matrix(rows) or rows.shape[1] != width:
            refuse_masked("X", X)
            rows = validate_data(estimator, X, accept_sparse="csr", dtype=np.float64, reset=False)
        elif hasattr(X, "columns") or hasattr(estimator, "feature_names_in_"):
            validate_data(estimator, X, skip_check_array=True, reset=False)  # the names alone
    return getattr(estimator, kernel_attribute)._rows("X", rows)
