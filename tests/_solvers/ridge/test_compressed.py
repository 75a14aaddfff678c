"""Large ridge solves, forced on small problems, against the residual of every row."""

import numpy as np
import pytest

import lt
from lt._solvers.ridge import compressed, kernel_system
from lt.kernels import Gaussian, Matern, RationalQuadratic

SIZE = 3000


@pytest.fixture
def steps(monkeypatch):
    """Forces the compressed system, and gets an entry for each of its steps."""
    monkeypatch.setattr(kernel_system, "COMPRESSED_ROWS", 0)
    monkeypatch.setattr(kernel_system, "cheapest_plan", lambda *_: compressed.Plan(1, 1e-6))
    monkeypatch.setattr(compressed, "CELL_ROWS", 500)
    seen, precondition = [], compressed.CompressedSystem.precondition

    def counted(system, residuals):
        seen.append(None)
        return precondition(system, residuals)

    monkeypatch.setattr(compressed.CompressedSystem, "precondition", counted)
    return seen


def sample(depth=2):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((SIZE, depth))
    X[:200], X[-2:] = X[200:400], X[-2:] * 100
    y = np.sin(X[:, :2]) + 0.3 * rng.standard_normal((SIZE, 2)) + 1
    return X, y, rng.choice([0, 0.5, 2], SIZE)


def residual(model, X, y, weights):
    fitted = model.kernel(X, X) @ model.dual_coef_ + model.intercept_
    left = weights[:, None] * (y - fitted) - model.alpha * model.dual_coef_
    return np.linalg.norm(left) / np.linalg.norm(weights[:, None] * y)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("kernel", [Gaussian(1.5), Matern(4.0, nu=2.5), RationalQuadratic(2.0)])
def test_the_equations_hold_on_every_row(steps, kernel, fit_intercept):
    X, y, weights = sample()
    model = lt.KernelRidge(0.1, kernel=kernel, fit_intercept=fit_intercept, tol=1e-8)
    assert residual(model.fit(X, y, sample_weight=weights), X, y, weights) < 2e-8
    assert 0 < len(steps) < 25


def test_a_plan_that_fails_gives_way_to_the_usual_solve(steps):
    X, y, weights = sample(depth=8)
    model = lt.KernelRidge(1e-4, kernel=Gaussian(2.0), tol=1e-8).fit(X, y, sample_weight=weights)
    assert residual(model, X, y, weights) < 2e-8
    assert steps


def test_threads_change_nothing(steps):
    X, y, _ = sample()
    one, two = (lt.KernelRidge(kernel=Gaussian(1.5), n_jobs=n).fit(X, y) for n in (1, 2))
    np.testing.assert_array_equal(one.dual_coef_, two.dual_coef_)
    assert steps
