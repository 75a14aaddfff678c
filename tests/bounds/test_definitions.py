"""Exact quantities against independent solvers and exhaustive search."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lt import bounds
from lt.kernels import Gaussian, Linear
from lt.losses import EpsilonInsensitive, Hinge, Logistic, Square


@pytest.fixture
def problem():
    """Linear functions on eight weighted points; the target is out of their reach."""
    rng = np.random.default_rng(0)
    X, target, masses = rng.normal(size=(8, 3)), rng.normal(size=8), rng.dirichlet(np.ones(8))
    w = cp.Variable(3)
    distance = cp.norm(cp.multiply(np.sqrt(masses), X @ w - target))
    return bounds.integral_operator(Linear(), X, target, masses=masses), distance, cp.norm(w)


def least(objective, *constraints):
    value = cp.Problem(cp.Minimize(objective), constraints).solve(solver="CLARABEL")
    return pytest.approx(value, rel=1e-6)


@pytest.mark.parametrize("size", [0.01, 0.1, 0.3, 20])
def test_approximation_matches_a_convex_solver(problem, size):
    spectrum, distance, norm = problem
    assert bounds.regularization_error(spectrum, size) == least(distance**2 + size * norm**2)
    assert bounds.k_functional(spectrum, size) == least(distance + size * norm)
    assert bounds.distance_to_ball(spectrum, size) == least(distance, norm <= size)
    assert spectrum.source_norm(0.5) == np.inf


def test_source_norm_of_a_member_of_the_space_is_its_norm():
    X = np.random.default_rng(0).normal(size=(30, 2))
    assert bounds.integral_operator(Linear(), X, X @ [3, 4]).source_norm(0.5) == pytest.approx(5)


@pytest.mark.parametrize("exponent", [0.2, 0.5, 0.8, 1])
@pytest.mark.parametrize("lam", [1e-3, 0.3])
def test_source_condition_bounds_hold(exponent, lam):
    mu, a = 1 / np.arange(1, 30) ** 2, 1 / np.arange(1, 30) ** 2.5
    spectrum = bounds.Spectrum(mu, a)
    exact = {
        "distance": spectrum.distance(lam),
        "regularization_error": bounds.regularization_error(spectrum, lam),
        "rkhs_distance": np.linalg.norm(a * lam / (mu + lam) / np.sqrt(mu)),
    }
    found = bounds.source_condition_bounds(
        exponent=exponent, source_norm=spectrum.source_norm(exponent), lam=lam
    )
    assert len(found) == 2
    assert all(exact[name] <= bound.value for name, bound in found.items())


def test_error_decomposition_is_tight_when_the_reference_is_the_fit():
    bound = bounds.error_decomposition(
        excess_risk=0.3,
        sample_excess_risk=-0.1,
        reference_excess_risk=0.3,
        reference_sample_excess_risk=-0.1,
        reference_norm=2,
        lam=0.01,
    )
    assert (bound.value, bound.details["fit_deviation"]) == pytest.approx((0.34, 0.4))


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_empirical_cover_brackets_the_smallest_cover(p):
    values = np.random.default_rng(1).random((11, 3))
    near = np.linalg.norm(values[:, None] - values, ord=p, axis=2) / 3 ** (1 / p) <= 0.25
    smallest = next(
        size
        for size in range(1, 12)
        if any(near[list(rows)].any(axis=0).all() for rows in combinations(range(11), size))
    )
    lower, upper, centers = bounds.empirical_cover(values, 0.25, p=p)
    assert lower <= smallest <= upper == len(centers) < 11
    assert near[centers].any(axis=0).all()


def test_shattering_needs_one_level_for_all_points():
    staggered = [[0, 10], [0, 11], [1, 10], [1, 11]]
    assert not bounds.v_gamma_shatters(staggered, 0.5)
    assert bounds.v_gamma_dimension(staggered, 0.5) == 1


@pytest.mark.parametrize("sigma", [1e-4, 0.05, 1, 100])
def test_gaussian_cover_grows_as_the_balls_shrink(sigma):
    cover = bounds.log_cover(Gaussian(sigma), n_features=2, input_radius=1)
    sizes = [cover(eta) for eta in np.geomspace(0.9, 1e-30, 12)]
    assert np.all(np.diff(sizes) > 0)


@pytest.mark.parametrize("radius", [1, 5])
def test_closed_form_lies_above_the_solved_bound(radius):
    class Rough(EpsilonInsensitive):
        def holder(self, bound):
            return np.sqrt(2 * bound), 0.5

    case = Rough(0), bounds.log_cover_model(constant=3, power=0.7)
    options = {"residual_bound": 6, "radius": radius, "m": 10**9}
    solved = bounds.erm_holder_loss_bound(*case, **options).value
    assert solved <= bounds.erm_power_cover_bound(*case, **options).value <= 1.5 * solved


@pytest.mark.parametrize("loss", [Hinge(), Logistic(), EpsilonInsensitive(0.3), Square()], ids=repr)
def test_surrogate_error_is_uniform_and_equioscillates(loss):
    polynomial, error = bounds.polynomial_surrogate(loss, degree=5, interval=(-2.1, 3))
    t = np.union1d(np.linspace(-2.1, 3, 100_001), [-0.3, 0.3, 1])
    gaps = loss.value(t) - polynomial(t)
    assert np.abs(gaps).max() <= error <= np.abs(gaps).max() + 1e-6
    if loss != Square():
        extremes = np.sign(gaps[np.abs(gaps) > 0.999 * error])
        assert np.count_nonzero(np.diff(extremes)) >= 6


def test_comparison_bound_survives_cancellation():
    assert bounds.comparison_bound(Logistic(), 1e-20).value == pytest.approx(2e-20**0.5, abs=0)
    assert 1e-10 < bounds.comparison_bound(Hinge(3), 1e-20).value < 1e-7


def test_project():
    assert_array_equal(bounds.project([-3, 0.5, 3], 2), [-2, 0.5, 2])
    assert_array_equal(bounds.project([-3, 0.5, 3], Hinge()), [-1, 0.5, 1])
