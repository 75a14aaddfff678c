"""The ν-SVM, the one-class SVM and the ball, against worked values and cvxpy."""

import math

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs, features

import lt
from lt.kernels import Gaussian, Linear, Polynomial, Precomputed
from lt.schemes import nu_svm, one_class_svm

TWO_POINTS = [[-1.0], [1.0]]
kernels = pytest.mark.parametrize("kernel", [Linear(), Gaussian(2.0), Polynomial(2, 0.3)], ids=repr)
weightings = pytest.mark.parametrize("weights", [np.ones(60), np.arange(60) % 4 / 7])


def minimum(objective):
    return cp.Problem(cp.Minimize(objective)).solve(solver=cp.CLARABEL)


def test_worked_nu_svm():
    model = nu_svm(TWO_POINTS, ["no", "yes"], kernel=Linear(), nu=0.5)
    assert_allclose([*model.weights, model.margin, model.norm], 0.5)
    assert model.convergence.objective == pytest.approx(-0.125)
    assert_array_equal(model.predict([[-3], [0.1]]), ["no", "yes"])


@pytest.mark.parametrize("nu", [0.1, 0.5, 0.9])
def test_worked_one_class_svm(nu):
    model = one_class_svm(TWO_POINTS, kernel=Gaussian(1.5), nu=nu)
    assert_allclose(model.coef, [0.5, 0.5])
    assert -model.offset == pytest.approx((1 + math.exp(-4 / 1.5**2)) / 2)
    assert_array_equal(model.predict([[-1], [1], [5]]), [1, 1, -1])


@kernels
@weightings
def test_nu_svm_against_cvxpy(kernel, weights):
    X, y = blobs()
    nu, signs, shares, phi = 0.65, 2 * y - 1, weights / weights.sum(), features(kernel(X))
    w, b, r = cp.Variable(phi.shape[1]), cp.Variable(), cp.Variable(nonneg=True)
    slack = cp.pos(r - cp.multiply(signs, phi @ w + b))
    best = minimum(cp.sum_squares(w) / 2 - nu * r + shares @ slack)

    model = nu_svm(X, y, kernel=kernel, nu=nu, sample_weight=weights)
    values = model.decision_function(X)
    attained = model.norm**2 / 2 - nu * model.margin
    attained += shares @ np.maximum(model.margin - signs * values, 0)
    assert_allclose([attained, model.convergence.objective], best, atol=1e-7)
    assert_allclose(values - model.offset, phi @ w.value, atol=1e-4)
    assert shares[signs * values < model.margin - 1e-9].sum() <= nu <= shares[model.support].sum()


@kernels
@weightings
def test_one_class_svm_against_cvxpy(kernel, weights):
    X = blobs()[0] + 1
    nu, shares, phi = 0.23, weights / weights.sum(), features(kernel(X))
    w, r = cp.Variable(phi.shape[1]), cp.Variable()
    best = minimum(cp.sum_squares(w) / 2 - r + shares @ cp.pos(r - phi @ w) / nu)

    model = one_class_svm(X, kernel=kernel, nu=nu, sample_weight=weights)
    assert model.convergence.objective == pytest.approx(best, abs=1e-6)
    assert_allclose(model.decision_function(X), phi @ w.value - r.value, atol=1e-3)
    assert shares[model.predict(X) < 0].sum() <= nu <= shares[model.support].sum()


@kernels
@weightings
def test_ball_against_cvxpy(kernel, weights):
    X = blobs()[0]
    nu, shares, phi = 0.23, weights / weights.sum(), features(kernel(X))
    center, level = cp.Variable(phi.shape[1]), cp.Variable()  # R² = level + ‖center‖²
    beyond = kernel.diagonal(X) - 2 * phi @ center - level
    best = minimum(level + cp.sum_squares(center) + shares @ cp.pos(beyond) / nu)

    ball = one_class_svm(X, kernel=kernel, nu=nu, ball=True, sample_weight=weights)
    assert ball.convergence.objective == pytest.approx(best, rel=1e-6)
    assert ball.radius**2 == pytest.approx(level.value + center.value @ center.value, rel=1e-3)
    assert_allclose(2 * ball.decision_function(X), -beyond.value, atol=5e-3)
    assert shares[ball.predict(X) < 0].sum() <= nu
    clipped = np.clip(ball.decision_function(X), -0.01, 0.01)
    assert_array_equal(ball.project(0.01).decision_function(X), clipped)


def test_the_ball_is_the_one_class_svm_if_the_diagonal_is_constant():
    X = blobs()[0]
    ball, plane = (one_class_svm(X, kernel=Gaussian(2.0), nu=0.3, ball=b) for b in (True, False))
    assert_allclose(ball.decision_function(2 * X), plane.decision_function(2 * X), atol=1e-9)


def test_the_estimators_rescale_the_schemes():
    X, y = blobs()
    kernel = Gaussian(2.0)
    model = nu_svm(X, y, kernel=kernel, nu=0.6)
    expected = lt.NuSVC(kernel=kernel, nu=0.6).fit(X, y).decision_function(X)
    assert_allclose(model.decision_function(X) / model.margin, expected, atol=1e-9)
    model = one_class_svm(X, kernel=kernel, nu=0.6)
    expected = lt.OneClassSVM(kernel=kernel, nu=0.6).fit(X).decision_function(X)
    assert_allclose(0.6 * 60 * model.decision_function(X), expected, atol=1e-9)


@pytest.mark.parametrize("scheme", [nu_svm, lambda X, y, **options: one_class_svm(X, **options)])
def test_limits_warm_start_and_precomputed(scheme):
    X, y = blobs()
    kernel = Gaussian(2.0)
    full = scheme(X, y, kernel=kernel, nu=0.6)
    with pytest.warns(lt.ConvergenceWarning, match="max_iter"):
        early = scheme(X, y, kernel=kernel, nu=0.6, max_iter=15)
    report = early.convergence
    assert report.objective - report.duality_gap <= full.convergence.objective <= report.objective
    resumed = scheme(kernel(X), y, kernel=Precomputed(), nu=0.6, warm_start=early)
    assert_allclose(resumed.decision_function(kernel(X)), full.decision_function(X), atol=1e-8)
    assert scheme(X, y, kernel=kernel, nu=0.6, warm_start=full).convergence.iterations < 5


def test_tol_holds_in_units_of_a_small_margin():
    X, y = blobs(1200)
    model = nu_svm(X, y, kernel=1e-6 * Gaussian(1.0), nu=0.5)
    expected = nu_svm(X, y, kernel=Gaussian(1.0), nu=0.5, tol=1e-7)
    scaled = [each.decision_function(X) / each.margin for each in (model, expected)]
    assert_allclose(*scaled, atol=1e-2)


def test_nu_of_one_takes_every_row():
    X, y = blobs()
    assert_allclose(one_class_svm(X, kernel=Gaussian(2.0), nu=1).coef, 1 / 60)
    assert_allclose(nu_svm(X, y, kernel=Gaussian(2.0), nu=1).coef, (2 * y - 1) / 60)


def test_bad_input():
    with pytest.raises(ValueError, match="nu must be"):
        nu_svm(TWO_POINTS, [0, 1], kernel=Linear(), nu=0)
    with pytest.raises(ValueError, match="nu must be"):
        one_class_svm(TWO_POINTS, kernel=Linear(), nu=1.1)
    with pytest.raises(ValueError, match="kernel must be"):
        one_class_svm(TWO_POINTS, kernel="rbf", nu=0.5)
    with pytest.raises(ValueError, match="ball=True"):
        one_class_svm(np.eye(2), kernel=Precomputed(), nu=0.5, ball=True)
