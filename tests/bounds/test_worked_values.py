"""Each theorem against values worked out separately in 40-digit arithmetic, at δ = 0.05."""

from math import inf, log, sqrt

import pytest

from lt import bounds
from lt.kernels import Gaussian
from lt.losses import EpsilonInsensitive, Exponential, Hinge, Logistic, Square, SquareMargin

THREE = bounds.log_cover_finite_dim(3)
INVERSE = bounds.log_cover_model(constant=1, power=1)
ABSOLUTE = EpsilonInsensitive(0)
UNIT_KERNEL = Gaussian(1.0)
SPECTRUM = bounds.Spectrum([1, 0.25], [1, 0.5])
VAPNIK = {"vc_dimension": 11, "moment_order": 4, "moment_ratio": 2}


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=0)


def test_regression_interval():
    assert bounds.psi_regression_interval(Square(), [0, 1, 4]) == close((5 / 3, 5 / 3))
    assert bounds.psi_regression_interval(ABSOLUTE, [0, 1, 4]) == close((1, 1))
    assert bounds.psi_regression_interval(EpsilonInsensitive(0.5), [0, 1, 4]) == close((0.5, 1.5))


def test_excess_risk_from_distance():
    assert bounds.excess_risk_from_distance(ABSOLUTE, 4, residual_bound=4).value == 4
    square = bounds.excess_risk_from_distance(Square(), 4, residual_bound=4)
    assert square.value == square.details["at_least"] == 16
    assert bounds.excess_risk_from_distance(Square(), 1, residual_bound=4, p=1).value == 8


def test_covering_numbers():
    assert THREE(0.1) == THREE(0.2, radius=2) == close(9.13356731317)
    line = bounds.log_cover_gaussian(UNIT_KERNEL, n_features=1, input_radius=0.5)
    disc = bounds.log_cover(UNIT_KERNEL, n_features=2, input_radius=1)
    assert (line(0.01), disc(0.1)) == close((34.6417084468, 115.661135947))
    assert THREE(1) == disc(1) == 0


def test_finite_classes():
    assert bounds.empirical_cover([[0], [1], [2], [3]], 1)[:2] == (2, 2)
    cube = [[i, j, k] for i in (0, 1) for j in (0, 1) for k in (0, 1)]
    assert (bounds.v_gamma_dimension(cube, 0.5), bounds.v_gamma_dimension(cube, 0.51)) == (3, 0)
    assert bounds.v_gamma_shatters(cube, 0.5)
    assert bounds.v_gamma_ball_bound(UNIT_KERNEL, radius=3, gamma=0.5).value == 36


def test_hoeffding_and_bernstein():
    assert bounds.hoeffding(deviation=1, m=1000, error=0.1).delta == close(0.0134758939982)
    assert bounds.hoeffding(deviation=1, m=1000).value == close(0.0858938816693)
    case = {"deviation": 1, "variance": 0.25, "m": 1000}
    assert bounds.bernstein(**case, error=0.1).delta == close(2.16760293865e-8)
    assert bounds.bernstein(**case).value == close(0.0397137332895)


def test_empirical_risk_minimisation():
    square = bounds.erm_square_loss_bound(THREE, residual_bound=1, variance=0.25, m=10**5)
    holder = bounds.erm_holder_loss_bound(ABSOLUTE, THREE, residual_bound=1, m=10**5)
    assert (square.value, holder.value) == close((0.0436586767156, 0.150580801322))
    closed = bounds.erm_power_cover_bound(ABSOLUTE, INVERSE, residual_bound=1, m=10**6)
    solved = bounds.erm_holder_loss_bound(ABSOLUTE, INVERSE, residual_bound=1, m=10**6)
    assert (closed.value, solved.value) == close((0.126992084157, 0.102355089298))


def test_ratio_bounds():
    case = {"deviation": 1, "variancing": (1, 1), "m": 1000}
    assert bounds.ratio_bound_single(**case, error=0.02).delta == close(5.53084370148e-4)
    assert bounds.ratio_bound_uniform(THREE, **case).value == close(0.0395349545317)
    e = bounds.ratio_bound_uniform(THREE, **case, factor=1).value
    assert 3 * log(1 + 8 / e) - 3000 * e / 128 == close(log(0.05))


def test_approximation():
    assert bounds.regularization_error(SPECTRUM, 0.1) == close(0.162337662338)
    assert (SPECTRUM.distance(0.1), SPECTRUM.norm(0.1)) == close((0.169329932603, 1.156135962))
    assert SPECTRUM.source_norm(0.5) == close(sqrt(2))
    source = bounds.source_condition_bounds(exponent=0.5, source_norm=sqrt(2), lam=0.1)
    assert source["regularization_error"].value == close(0.2)
    assert bounds.k_functional(SPECTRUM, 0.7) == close(0.977995987511)
    assert bounds.distance_to_ball(SPECTRUM, 1) == close(0.278890058394)
    assert bounds.interpolation_bound(theta=0.5, interpolation_norm=2, radius=10).value == close(
        0.4
    )
    assert bounds.interpolation_norm_bound(theta=0.5, constant=4).value == 4


def test_fixed_function_deviation():
    bound = bounds.fixed_function_deviation(
        deviation=1, variancing=(1, 4), regularization_error=0.01, m=1000
    )
    assert bound.value == close(0.0309630130375)


def test_v_star():
    assert bounds.v_star(THREE, m=10**6) == close(0.00102861383455)
    assert bounds.v_star(INVERSE, m=10**6) == close(0.00638475375526)
    assert bounds.v_star(INVERSE, m=10**6, closed_form=True) == close(0.00894427191)


def test_iterated_radius():
    case = {"m": 10**8, "lam": 0.002, "y_bound": 1, "regularization_error": 0.0005}
    once, five, best = (bounds.iterated_radius_bound(THREE, **case, steps=j) for j in (1, 5, None))
    assert once.value == close(0.376162613938)
    assert once.value == close(bounds.ball_oracle_bound(THREE, **case, radius=0.002**-0.5).value)
    assert (five.details["radius"], five.value) == close((3.60479060661, 0.0121013204115))
    every = [bounds.iterated_radius_bound(THREE, **case, steps=j).value for j in range(1, 60)]
    assert best.value == min(every)


def test_least_squares_rate():
    rate = bounds.least_squares_rate(0.5, approximation_exponent=1, lam_exponent=0.6)
    assert (rate.exponent, rate.details["supremum"], rate.attained) == (0.6, close(2 / 3), True)
    smooth = bounds.least_squares_rate(THREE, approximation_exponent=1)
    assert (smooth.exponent, smooth.attained) == (1, False)


def test_capacity_free_bounds():
    case = {"kernel": UNIT_KERNEL, "lam": 0.1, "y_bound": 1}
    zhang = {**case, "regularization_error": 0.01, "bayes_risk": 0.25, "m": 10**4}
    mean = bounds.leave_one_out_bound(**zhang)
    assert (mean.value, mean.confidence) == (close(0.01052026), None)
    assert bounds.leave_one_out_bound(**zhang, delta=0.05).value == close(0.01052026 / 0.05)
    assert bounds.operator_stability_bound(**case, m=10**4).value == close(1.54678688586)
    assert bounds.integral_operator_bound(**case, m=10**4).value == close(2.21332767247)
    assert bounds.integral_operator_bound(**case, m=10**6, norm="l2").value == close(0.166286219197)


@pytest.mark.parametrize(
    ("method", "norm", "exponent", "lam"),
    [
        ("zhang", "l2", 1 / 2, 1000**-0.5),
        ("de_vito", "l2", 2 / 5, (log(40) / 1000) ** (1 / 5)),
        ("mcdiarmid", "rkhs", 1 / 3, (log(80) ** 2 / 1000) ** (1 / 3)),
        ("mcdiarmid", "l2", 1 / 2, (log(80) ** 2 / 1000) ** (1 / 4)),
        ("bennett", "l2", 2 / 3, log(80) / 10),
    ],
)
def test_capacity_free_rates(method, norm, exponent, lam):
    rate = bounds.capacity_free_rate(method, norm=norm)
    assert (rate.exponent, rate.lam(1000)) == close((exponent, lam))


@pytest.mark.parametrize(
    ("loss", "psi"),
    [
        (Hinge(), 0.6),
        (SquareMargin(), 0.36),
        (Hinge(2), 0.36),
        (Hinge(3), 13 / 45),
        (Exponential(), 0.2),
        (Logistic(), 0.192744757022),
    ],
)
def test_comparison(loss, psi):
    assert bounds.comparison_function(loss, 0.6) == close(psi)
    bound = bounds.comparison_bound(loss, psi)
    assert bound.value == close(0.6)
    assert bound.value <= bound.details["simple"]
    assert bounds.comparison_bound(loss, 0).value == 0
    assert bounds.comparison_bound(loss, 1).vacuous


def test_separable():
    case = {"margin": 0.5, "lam": 1e-4, "m": 10**5}
    strict = bounds.strictly_separable_bound(THREE, **case)
    assert (strict.details["e_star"], strict.value) == close((0.0281919221122, 0.0571838442244))
    weak, limit = (
        bounds.weakly_separable_bound(THREE, **case, separation_exponent=e, separation_constant=1)
        for e in (2, inf)
    )
    assert (weak.details["radius"], weak.value) == close((24.503680729, 0.633810439523))
    assert limit == strict
    rate = bounds.separable_rate(bounds.log_cover_model(log_power=3), separation_exponent=2)
    assert (rate.exponent, rate.lam_exponent, rate.log_power) == close((2 / 3, 4 / 3, 3))


def test_tsybakov():
    assert bounds.tsybakov_variancing(noise_exponent=1, constant=0.25) == close((0.5, 8 * sqrt(2)))
    assert bounds.tsybakov_variancing(noise_exponent=inf, constant=0.25) == (1, 16)
    assert bounds.tsybakov_constant([0.1, -0.1, 0.9, 1], noise_exponent=1) == close(0.2)
    rate = bounds.tsybakov_rate(noise_exponent=1, approximation_exponent=0.5, capacity_index=1)
    exponents = rate.exponent, rate.details["zhang"], rate.details["steinwart_scovel"]
    assert exponents == close((4 / 9, 1 / 3, 8 / 21))


@pytest.mark.parametrize(
    ("loss", "beta", "tau", "p", "expected"),
    [
        (Hinge(), 0.5, 0.5, 1, (8 / 9, 4 / 9, 4 / 9, False)),
        (Hinge(), 0.25, None, 0.1, (8 / 5, 2 / 5, 2 / 5, True)),
        (SquareMargin(), 1, None, 1, (2 / 3, 2 / 3, 1 / 3, False)),
    ],
)
def test_classifier_rate(loss, beta, tau, p, expected):
    rate = bounds.classifier_rate(
        loss, approximation_exponent=beta, capacity_index=p, variancing_exponent=tau
    )
    found = rate.lam_exponent, rate.exponent, rate.details["error_rate_exponent"], rate.attained
    assert found == close(expected)


def test_vapnik():
    bound = bounds.vapnik_relative_bound(0.1, **VAPNIK, m=10**5)
    assert bound.value == close(0.119057183873)
    assert bound.details == close(
        {
            "moment_factor": 1.13975352848,
            "capacity_term": 0.00493087910939,
            "relative_deviation": 0.160067483988,
        }
    )
    third = bounds.vapnik_relative_bound(0.1, **VAPNIK | {"moment_order": 3}, m=10**5)
    assert third.details["moment_factor"] == close(2 ** (1 / 3))
    small = bounds.vapnik_relative_bound(0.1, **VAPNIK, m=349)
    assert (small.value, small.vacuous) == (inf, True)
    assert bounds.vapnik_excess_bound(0.1, **VAPNIK, m=10**5).value == close(0.0231954797836)
    assert bounds.epsilon_complexity(0.01, least_risk=0.1, **VAPNIK).value == 496916


def test_leading_term_of_vapnik_excess_bound():
    assert bounds.vapnik_relative_bound(0.1, **VAPNIK, m=10**5).value - 0.1 == close(
        0.0190571838733
    )
    assert bounds.vapnik_relative_bound(0.1, **VAPNIK, error=0.11).m == 344218


def test_information_complexity():
    assert bounds.monte_carlo_lower_bound(0.01).value == close(2011.52912227)
    assert bounds.monte_carlo_lower_bound(0.01, problem="hinge").value == close(8046.92131536)
    rates = bounds.monte_carlo_rate(), bounds.polynomial_loss_rate(2)
    for rate, logarithms in zip((*rates, bounds.epsilon_complexity_rate()), (0, 0, 1), strict=True):
        assert (rate.sample_exponent, rate.log_power * rate.sample_exponent) == (2, logarithms)


def test_best_quadratic_for_the_hinge():
    polynomial, error = bounds.polynomial_surrogate(Hinge(), degree=2, interval=(0, 2))
    assert error == pytest.approx(1 / 16, rel=1e-6)
    for s in (-1, 0.2, 1):
        assert polynomial(1 - s) == pytest.approx((s**2 + s + 1 / 8) / 2, rel=1e-6)


def test_holdout_and_compression():
    assert bounds.holdout_bound(0, 100).value == close(1 - 0.05 ** (1 / 100))
    found = [bounds.compression_bound(k, 5000, delta=0.01).value for k in (50, 250, 1000)]
    assert [float(f"{value:.3g}") for value in found] == [0.0157, 0.0621, 0.222]
