"""Each scheme against cvxpy's solution of the problem that it states."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import Absolute, blobs, cvxpy_fit, features, wave

from lt import schemes
from lt.kernels import Gaussian, Laplacian, Linear, Polynomial, Sigmoid
from lt.losses import (
    ClassifyingLoss,
    EpsilonInsensitive,
    Exponential,
    Hinge,
    Logistic,
    RegressingLoss,
    Square,
    SquareMargin,
)


class Quartic(RegressingLoss):
    def value(self, t):
        return np.asarray(t) ** 4

    def derivative(self, t):
        return 4 * np.asarray(t) ** 3


FORMULAS = {
    Hinge(): lambda t: cp.pos(1 - t),
    Hinge(1.5): lambda t: cp.pos(1 - t) ** 1.5,
    Hinge(2): lambda t: cp.pos(1 - t) ** 2,
    SquareMargin(): lambda t: (1 - t) ** 2,
    Logistic(): lambda t: cp.logistic(-t),
    Exponential(): lambda t: cp.exp(-t),
    Square(): cp.square,
    EpsilonInsensitive(0.1): lambda t: cp.pos(cp.abs(t) - 0.1),
    Quartic(): lambda t: t**4,
    Absolute(): cp.abs,
    Hinge(1.25): lambda t: cp.pos(1 - t) ** 1.25,
}
every_loss = pytest.mark.parametrize("loss", FORMULAS, ids=lambda loss: type(loss).__name__)
with_and_without_offset = pytest.mark.parametrize("offset", [True, False])
SIZE = 50
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, SIZE)


def problem_for(loss):
    """X, y and the function that gives cvxpy the loss of each row."""
    if isinstance(loss, ClassifyingLoss):
        X, y = blobs(SIZE, seed=3)
        y = 2.0 * y - 1
        return X, y, lambda f: FORMULAS[loss](cp.multiply(y, f))
    X, y = wave(SIZE)
    return X, y, lambda f: FORMULAS[loss](y - f)


def solve(objective, constraints=()):
    # At its default of 1e-8, Clarabel can fail on fractional powers, depending on BLAS's rounding.
    problem = cp.Problem(objective, list(constraints))
    return problem.solve(solver=cp.CLARABEL, static_regularization_constant=1e-7)


def risk(model, X, y):
    return np.average(model.loss(y, model.decision_function(X)), weights=WEIGHTS)


def norm(model):
    return np.sqrt(model.coef @ model.kernel(model.centers) @ model.coef)


def assert_optimal(model, attained, minimum):
    found = model.convergence
    assert found.converged
    # Corners that only Newton's method sees are solved just to the default tolerance.
    accuracy = 2e-4 if isinstance(model.loss, Absolute) or model.loss == Hinge(1.25) else 3e-6
    assert attained == pytest.approx(minimum, rel=accuracy, abs=1e-7)
    assert attained - found.duality_gap <= minimum * (1 + 1e-6) + 1e-7
    assert found.objective == pytest.approx(attained, rel=1e-7, abs=1e-9)
    assert 0 <= found.duality_gap <= 3 * accuracy * minimum + 1e-7


@every_loss
@pytest.mark.parametrize(("kernel", "offset"), [(Linear(), 1), (Linear(), 0), (Polynomial(2), 1)])
def test_erm(loss, kernel, offset):
    X, y, losses = problem_for(loss)
    model = schemes.erm(X, y, loss=loss, kernel=kernel, offset=offset, sample_weight=WEIGHTS)
    minimum, _ = cvxpy_fit(kernel(X), losses, 0, offset=offset, weights=WEIGHTS)
    assert_optimal(model, risk(model, X, y), minimum)
    assert model.norm == pytest.approx(norm(model))


@every_loss
@pytest.mark.parametrize(
    ("kernel", "radius", "offset"),
    [(Gaussian(2.0), 2.0, True), (Polynomial(2), 0.05, False), (Linear(), 1e4, True)],
)
def test_erm_over_ball(loss, kernel, radius, offset):
    X, y, losses = problem_for(loss)
    model = schemes.erm_over_ball(
        X, y, loss=loss, kernel=kernel, radius=radius, offset=offset, sample_weight=WEIGHTS
    )
    phi = features(kernel(X))
    w = cp.Variable(phi.shape[1])
    mean = WEIGHTS @ losses(phi @ w + offset * cp.Variable()) / WEIGHTS.sum()
    assert_optimal(model, risk(model, X, y), solve(cp.Minimize(mean), [cp.norm(w) <= radius]))
    assert norm(model) <= radius * (1 + 1e-9)


@with_and_without_offset
@pytest.mark.parametrize("kernel", [Gaussian(1.0), Polynomial(4)])
def test_hard_margin(kernel, offset):
    X, y, _ = problem_for(Hinge())
    model = schemes.hard_margin(X, y, kernel=kernel, offset=offset)
    phi = features(kernel(X))
    w = cp.Variable(phi.shape[1])
    margins = cp.multiply(y, phi @ w + offset * cp.Variable())
    assert_optimal(model, norm(model) ** 2, solve(cp.Minimize(cp.sum_squares(w)), [margins >= 1]))
    assert (y * model.decision_function(X)).min() == pytest.approx(1, abs=1e-9)


def test_soft_margin():
    X, y, losses = problem_for(Hinge())
    model = schemes.soft_margin(X, y, C=20)
    w = cp.Variable(3)
    minimum = solve(
        cp.Minimize(cp.sum_squares(w) + 40 / SIZE * cp.sum(losses(X @ w + cp.Variable())))
    )
    assert model.convergence.objective / model.lam == pytest.approx(minimum, rel=1e-6)
    assert_allclose(model.weights, w.value, atol=1e-4)


@every_loss
@with_and_without_offset
def test_hull(loss, offset):
    X, y, losses = problem_for(loss)
    family = [Gaussian(1.0), Gaussian(3.0), Laplacian(0.5), 0.3 * Linear(), Polynomial(2, 0.1)]
    model = schemes.multi_kernel_fit(
        X, y, loss=loss, kernels=family, lam=0.01, hull=True, offset=offset, sample_weight=WEIGHTS
    )
    # Over the hull, the norm of a sum of functions is the sum of their norms.
    phis = [features(kernel(X)) for kernel in family]
    ws = [cp.Variable(phi.shape[1]) for phi in phis]
    f = sum(phi @ w for phi, w in zip(phis, ws, strict=True)) + offset * cp.Variable()
    penalty = cp.square(sum(cp.norm(w) for w in ws))
    minimum = solve(cp.Minimize(WEIGHTS @ losses(f) / WEIGHTS.sum() + 0.01 * penalty))
    assert_optimal(model, risk(model, X, y) + 0.01 * norm(model) ** 2, minimum)
    norms = np.array([np.linalg.norm(w.value) for w in ws])
    assert_allclose(model.kernel_weights, norms / norms.sum(), atol=0.01)
    mixed = sum(share * k(X) for share, k in zip(model.kernel_weights, family, strict=True))
    assert_allclose(model.kernel(X), mixed, atol=1e-12)


@pytest.mark.parametrize("loss", [Hinge(), Square(), Logistic()])
def test_the_best_of_a_family(loss):
    X, y, losses = problem_for(loss)
    model = schemes.multi_kernel_fit(
        X,
        y,
        loss=loss,
        lam=0.01,
        kernels=[Linear()],
        sigma_range=(0.5, 2),
        n_sigmas=3,
        degrees=[1, 2],
        sample_weight=WEIGHTS,
    )
    family = [Linear(), Gaussian(0.5), Gaussian(1), Gaussian(2), Polynomial(1), Polynomial(2)]
    minima = [cvxpy_fit(kernel(X), losses, 0.01, weights=WEIGHTS)[0] for kernel in family]
    assert_optimal(model, risk(model, X, y) + 0.01 * norm(model) ** 2, min(minima))
    assert model.kernel_weights.argmax() == np.argmin(minima)
    for candidate, expected in zip(model.candidates, family, strict=True):
        assert_allclose(candidate(X), expected(X))


@with_and_without_offset
@pytest.mark.parametrize("lam", [1e-5, 0.01, 10])
@pytest.mark.parametrize("kernel", [Gaussian(1.5), Linear(), Sigmoid(0.5, -1)])
def test_lp_svm(kernel, lam, offset):
    X, y, losses = problem_for(Hinge())
    model = schemes.lp_svm(X, y, kernel=kernel, lam=lam, offset=offset, sample_weight=WEIGHTS)
    alpha = cp.Variable(SIZE, nonneg=True)
    mean = WEIGHTS @ losses(kernel(X) * y @ alpha + offset * cp.Variable()) / WEIGHTS.sum()
    attained = risk(model, X, y) + lam * np.abs(model.coef).sum()
    assert_optimal(model, attained, solve(cp.Minimize(mean + lam * cp.sum(alpha))))
    assert (model.coef * y[model.support] > 0).all()


@with_and_without_offset
@pytest.mark.parametrize("rank", [1, 3])
def test_vector_valued_fit(rank, offset):
    rng = np.random.default_rng(1)
    X, Y, root = rng.normal(size=(SIZE, 2)), rng.normal(size=(SIZE, 3)), rng.normal(size=(rank, 3))
    kernel = Gaussian(1.0)
    model = schemes.vector_valued_fit(
        X, Y, kernel=kernel, lam=0.02, A=root.T @ root, offset=offset, sample_weight=WEIGHTS
    )
    phi = features(kernel(X))
    W = cp.Variable((phi.shape[1], rank))
    F = phi @ W @ root + offset * np.ones((SIZE, 1)) @ cp.Variable((1, 3))
    mean = cp.sum(WEIGHTS @ cp.square(Y - F)) / WEIGHTS.sum()
    minimum = solve(cp.Minimize(mean + 0.02 * cp.sum_squares(W)))
    attained = np.average(((Y - model.predict(X)) ** 2).sum(axis=1), weights=WEIGHTS)
    assert_optimal(model, attained + 0.02 * model.norm**2, minimum)
    assert_allclose(model.predict(X), F.value, atol=1e-6)


@with_and_without_offset
@pytest.mark.parametrize("c", [1.2, 5, 300])
@pytest.mark.parametrize("kernel", [Gaussian(2.0), Linear()])
def test_max_entropy_discrimination(kernel, c, offset):
    X, y, _ = problem_for(Hinge())
    model = schemes.max_entropy_discrimination(
        X, y, kernel=kernel, c=c, offset=offset, sample_weight=WEIGHTS
    )
    phi, alpha = features(kernel(X)), cp.Variable(SIZE, nonneg=True)
    w = phi.T @ cp.multiply(y * WEIGHTS, alpha)
    dual = WEIGHTS @ (alpha + cp.log(1 - alpha / c)) - cp.sum_squares(w) / 2
    maximum = solve(cp.Maximize(dual), [(y * WEIGHTS) @ alpha == 0] * offset)
    # The divergence of the exponential law whose mean is the margin attained.
    ratio = np.maximum(c * (1 - y * model.decision_function(X)), 1)
    divergence = norm(model) ** 2 / 2 + WEIGHTS @ (ratio - 1 - np.log(ratio))
    assert_optimal(model, divergence, maximum)
