"""Data and independent references that many tests share."""

import cvxpy as cp
import numpy as np

from lt.losses import RegressingLoss


class Absolute(RegressingLoss):
    """A user's own loss with a corner."""

    smooth = False

    def value(self, t):
        return np.abs(t)

    def derivative(self, t):
        return np.sign(t)


def blobs(n=60, d=3, k=2, seed=0):
    """Standard normal rows in k classes, which lie 1.5 apart along the first feature."""
    X = np.random.default_rng(seed).standard_normal((n, d))
    y = np.arange(n) % k
    X[:, 0] += 1.5 * y
    return X, y


def wave(n=60, d=3, seed=0):
    """A smooth regression target with noise."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    return X, np.sin(2 * X[:, 0]) + 0.3 * X[:, -1] + 0.1 * rng.standard_normal(n)


def features(K):
    """Φ with ΦΦᵀ = K, so that cvxpy can work with f = Φw and ‖f‖ = ‖w‖."""
    values, vectors = np.linalg.eigh(K)
    kept = values > 1e-13 * values.max()
    return vectors[:, kept] * np.sqrt(values[kept])


def cvxpy_fit(K, losses, lam, *, offset=True, weights=None):
    """The minimum of mean losses(f) + lam·‖f‖², and the values f + b that attain it."""
    phi = features(K)
    weights = np.ones(len(K)) if weights is None else weights
    w = cp.Variable(phi.shape[1])
    f = phi @ w + (cp.Variable() if offset else 0)
    problem = cp.Problem(cp.Minimize(weights @ losses(f) / weights.sum() + lam * cp.sum_squares(w)))
    problem.solve(solver=cp.CLARABEL)
    return problem.value, f.value
