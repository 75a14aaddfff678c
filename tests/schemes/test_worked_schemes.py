"""Problems small enough to solve on paper."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs, wave

import lt
from lt import schemes
from lt.kernels import Gaussian, Linear, Polynomial
from lt.losses import EpsilonInsensitive, Exponential, Hinge, Logistic, Square, SquareMargin

PAIR = [[-1.0], [1.0]], [-1, 1]


def test_erm_over_polynomials_separates_what_affine_functions_cannot():
    X, y = [[1, 1], [-1, -1], [1, -1], [-1, 1]], [1, 1, 0, 0]
    assert schemes.erm(X, y, loss=Hinge()).convergence.objective == pytest.approx(1)
    quadratic = schemes.erm(X, y, loss=Hinge(), kernel=Polynomial(2))
    assert quadratic.convergence.objective == pytest.approx(0, abs=1e-9)
    assert_array_equal(quadratic.predict(X), y)


@pytest.mark.parametrize("offset", [True, False])
@pytest.mark.parametrize(("radius", "slope", "lam"), [(0.5, 0.5, 1), (0.2, 0.2, 4), (3, 1, 0)])
def test_ball(radius, slope, lam, offset):
    model = schemes.erm_over_ball(
        *PAIR, loss=Square(), kernel=Linear(), radius=radius, offset=offset
    )
    assert (model.weights[0], model.lam) == pytest.approx((slope, lam), abs=1e-7)
    assert model.convergence.objective == pytest.approx((1 - slope) ** 2, abs=1e-7)


def test_hard_margin():
    model = schemes.hard_margin([[0, 0], [2, 0], [0, 2]], [-1, 1, 1])
    assert (*model.weights, model.offset, model.margin) == pytest.approx((1, 1, -1, 0.5**0.5))


@pytest.mark.parametrize(("lam", "slope", "minimum"), [(0.25, 1, 0.25), (1, 0.5, 0.75)])
def test_soft_margin(lam, slope, minimum):
    model = schemes.soft_margin(*PAIR, C=1 / (2 * lam))
    found = model.weights[0], model.offset, model.lam, model.convergence.objective
    assert found == pytest.approx((slope, 0, lam, minimum))


@pytest.mark.parametrize("C", [1e4, np.inf])
def test_soft_margin_becomes_hard(C):
    model = schemes.soft_margin([[0, 0], [2, 0], [0, 2]], [-1, 1, 1], C=C)
    assert (*model.weights, model.offset) == pytest.approx((1, 1, -1))


@pytest.mark.parametrize("hull", [False, True])
@pytest.mark.parametrize("lam", [0.1, 3])
def test_the_larger_of_two_multiples_is_chosen(lam, hull):
    family = [Linear(), 2 * Linear()]
    model = schemes.multi_kernel_fit(*PAIR, loss=Square(), kernels=family, lam=lam, hull=hull)
    assert model.kernel == family[1]
    assert_array_equal(model.kernel_weights, [0, 1])
    assert model.convergence.objective == pytest.approx(lam / (2 + lam))


def test_lp_svm():
    model = schemes.lp_svm(*PAIR, kernel=Linear(), lam=0.25)
    assert (np.abs(model.coef).sum(), model.convergence.objective) == pytest.approx((1, 0.25))


@pytest.mark.parametrize("A", [None, np.eye(3)])
def test_the_identity_fits_each_output_alone(A):
    X, y = wave()
    Y, options = np.column_stack([y, y**2, X[:, 1]]), {"kernel": Gaussian(2.0), "lam": 0.01}
    alone = [lt.fit(X, column, loss=Square(), **options).predict(X) for column in Y.T]
    assert_allclose(schemes.vector_valued_fit(X, Y, A=A, **options).predict(X).T, alone, atol=1e-9)


def test_vector_valued_coefficients_solve_the_matrix_equation():
    X, y = wave()
    Y, A, kernel = np.column_stack([y, X[:, 1]]), np.array([[2, -1], [-1, 3]]), Gaussian(2.0)
    model = schemes.vector_valued_fit(X, Y, kernel=kernel, lam=0.01, A=A, offset=False)
    C = model.coef @ np.linalg.inv(A)
    assert_allclose(kernel(X) @ C @ A + len(X) * 0.01 * C, Y, atol=1e-9)


def test_max_entropy_discrimination():
    # By symmetry the slope is 2α, where 1 − 2α = 1 / (c − α): α = 1/4 at c = 9/4.
    model = schemes.max_entropy_discrimination(*PAIR, kernel=Linear(), c=2.25)
    assert model.weights[0] == pytest.approx(0.5)
    assert model.convergence.objective == pytest.approx(0.5 + 2 * np.log(8 / 9) - 0.125)


def test_projection_clips_values_and_keeps_labels():
    model = schemes.hard_margin(*PAIR)
    X = np.array([[-3], [-0.2], [0], [0.7], [5]])
    assert_allclose(model.project().decision_function(X), [-1, -0.2, 0, 0.7, 1], atol=1e-12)
    assert_array_equal(model.project(0.1).predict(X), model.predict(X))
    assert_allclose(model.project(0.5).project(2).decision_function(X)[[0, -1]], [-0.5, 0.5])
    assert_allclose(model.decision_function(X), X[:, 0], atol=1e-12)


@pytest.mark.parametrize(
    ("loss", "may_rise"),
    [
        (Hinge(), False),
        (Hinge(2), False),
        (SquareMargin(), False),
        (Square(), False),
        (EpsilonInsensitive(0.1), False),
        (Logistic(), True),
        (Exponential(), True),
    ],
)
def test_projection_raises_only_losses_that_have_no_zero(loss, may_rise):
    X, y = blobs()
    y, model = 2 * y - 1, schemes.soft_margin(X, y, C=100)
    rise = loss(y, model.project().decision_function(X)) - loss(y, model.decision_function(X))
    assert (rise.max() > 0) == may_rise
    assert rise.any()


@pytest.mark.parametrize("bound", [0, -1, np.nan, "1"])
def test_projection_needs_a_positive_bound(bound):
    with pytest.raises(ValueError, match="bound"):
        schemes.hard_margin(*PAIR).project(bound)
