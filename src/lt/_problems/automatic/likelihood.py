"""A scale for each feature, by the marginal likelihood of a Gaussian process.

The squared slopes of a fit show what it already uses. The likelihood also finds features that act
only over short distances, such as a date or a place.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import OptimizeResult, minimize

from ..._typing import Floats
from ..differences import along_differences
from .metric import EXPONENTIAL, normalised, slope_factors

_MOST_ROWS, _MOST_EVALUATIONS = 1500, 20
# The prior's standard deviation for the logarithm of a scale.
_SPREAD = 2.0


def likeliest_scales(
    X: Floats, Y: Floats, weights: Floats, in_time: Callable[[], bool]
) -> tuple[Floats, float]:
    """The scales and the ridge, from the first rows. It stops early unless `in_time`."""
    X, Y, weights = X[:_MOST_ROWS], Y[:_MOST_ROWS].astype(np.float32), weights[:_MOST_ROWS]
    (size, width), outputs = X.shape, Y.shape[1]
    start = np.log(normalised(np.ones(width), X) / 2)
    noise = np.minimum(1 / weights, 1e6)

    def cost(logs: Floats) -> tuple[float, Floats]:
        """Minus twice the log likelihood of one output, at the best amplitude, and its gradient."""
        rows, ridges = X * np.exp(logs[:-1]), np.exp(logs[-1]) * noise + 1e-4
        K = EXPONENTIAL._gram(rows).block(threads=1, dtype=np.float32)
        factors = slope_factors(K)
        # The floor keeps slow subnormal numbers out of the factor.
        K += 1e-8
        K[np.diag_indices(size)] += ridges
        lower, _ = lapack.spotrf(K.T, lower=True, overwrite_a=True)
        volume = 2 * np.log(np.abs(lower.diagonal()), dtype=np.float64).sum()
        half, _ = lapack.spotri(lower, lower=True, overwrite_c=True)
        excess = half + half.T
        excess[np.diag_indices(size)] /= 2
        coef = excess @ Y
        misfit = max(float(np.vdot(coef, Y)), 1e-30)
        excess -= np.dot(coef, coef.T * (size / misfit))
        by_ridge = excess.diagonal() @ ridges
        excess *= factors
        rows = rows.astype(np.float32)
        by_scale = 2 * np.einsum("ij,ij->j", rows, along_differences(excess, rows, rows))
        drift = (logs[:-1] - start) / _SPREAD / np.sqrt(outputs)
        by_scale += 2 * drift / _SPREAD / np.sqrt(outputs)
        return size * np.log(misfit) + volume + drift @ drift, np.append(by_scale, by_ridge)

    def watch(intermediate_result: OptimizeResult) -> None:
        if not in_time():
            raise StopIteration

    logs = minimize(
        cost,
        np.append(start, -2),
        jac=True,
        method="L-BFGS-B",
        bounds=[*zip(start - 6, start + 6, strict=True), (-7, 3)],
        callback=watch,
        options={"maxfun": _MOST_EVALUATIONS, "ftol": 1e-5},
    ).x
    return np.exp(logs[:-1]), float(np.exp(logs[-1]))
