import numpy as np
import pytest
from scipy import sparse, stats
from support import blobs

from lt.datasets import GaussianClasses
from lt.schemes import covariance_difference_test, gaussian_separator


def random_classes(d, seed=0):
    rng = np.random.default_rng(seed)
    first, second = rng.standard_normal((2, d, 2 * d))
    return rng.standard_normal((2, d)), {
        "cov_positive": first @ first.T,
        "cov_negative": second @ second.T,
        "prior": 0.3,
    }


def test_separator_worked_values():
    narrow = gaussian_separator(0, 0, cov_negative=4)
    edge = 1.35955598689
    assert narrow.decision_function([[-edge], [edge]]) == pytest.approx([0, 0], abs=1e-10)
    assert narrow.predict([[-1.4], [0], [1.4]]).tolist() == [-1, 1, -1]
    assert narrow.risk == pytest.approx(0.338662715583, rel=1e-9)
    shifted = gaussian_separator([1.2, 1.6], [0, 0], prior=0.8)
    assert not shifted.quadratic.any()
    assert shifted.model.weights == pytest.approx([1.2, 1.6])
    assert shifted.risk == pytest.approx(0.112066522456, rel=1e-9)


@pytest.mark.parametrize("d", [1, 2, 5])
def test_separator_is_the_log_odds_and_has_the_bayes_risk(d):
    means, rest = random_classes(d)
    rule, X = gaussian_separator(*means, **rest), blobs(20, d)[0]
    expected = np.log(0.3 / 0.7) + stats.multivariate_normal(means[0], rest["cov_positive"]).logpdf(
        X
    )
    expected -= stats.multivariate_normal(means[1], rest["cov_negative"]).logpdf(X)
    by_formula = np.sum(X @ rule.quadratic * X, axis=1) + X @ rule.linear + rule.offset
    np.testing.assert_allclose([rule.decision_function(X), by_formula], [expected] * 2, atol=1e-9)
    assert rule.risk == pytest.approx(GaussianClasses(*means, **rest).bayes_risk, abs=2e-4)


def test_risk_of_concentric_classes_follows_the_chi_squared_law():
    radius_squared = 6 * np.log(3) / (1 - 1 / 3)
    exact = (stats.chi2.sf(radius_squared, 6) + stats.chi2.cdf(radius_squared / 3, 6)) / 2
    assert gaussian_separator([0] * 6, [0] * 6, cov_negative=3).risk == pytest.approx(
        exact, abs=2e-4
    )


def test_separator_does_not_depend_on_units():
    means, rest = random_classes(3)
    units, X = np.array([1e-6, 1, 1e6]), blobs()[0]
    rescaled = {name: rest[name] * np.outer(units, units) for name in rest if name != "prior"}
    plain, other = (
        gaussian_separator(*means, **rest),
        gaussian_separator(*means * units, **rest | rescaled),
    )
    np.testing.assert_allclose(other.decision_function(X * units), plain.decision_function(X))


@pytest.mark.parametrize("prior", [0.2, 0.5, 0.9])
def test_identical_classes_leave_only_the_prior(prior):
    assert gaussian_separator([1, 2], [1, 2], prior=prior).risk == min(prior, 1 - prior)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mean_negative": [0]}, "one length"),
        ({"mean_negative": [0, np.nan]}, "mean_negative contains NaN"),
        ({"cov_positive": [[1, 2], [2, 1]]}, "cov_positive is not positive definite"),
        ({"cov_negative": [[1, 0.5], [0, 1]]}, "cov_negative is not symmetric"),
        ({"cov_negative": [1, 1, 1]}, "2 features"),
        ({"prior": 1}, "prior"),
    ],
)
def test_separator_refuses_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        gaussian_separator(**{"mean_positive": [1, 1], "mean_negative": [0, 0]} | change)


def test_box_m_worked_values():
    rows = blobs(50, 2)[0]
    white = 7 * np.linalg.qr(rows - rows.mean(axis=0))[0]
    X, y = np.vstack([white, white * [2, 1] + 5]), np.repeat(["a", "b"], 50)
    for form in (X, X @ [[1e6, 1e-6], [0, 1e-6]], sparse.csr_array(X)):
        test = covariance_difference_test(form, y)
        assert (test.box_m, test.statistic, test.p_value, test.effect_size) == pytest.approx(
            (21.8680680288, 21.3845903343, 8.75851436003e-5, 1.2), rel=1e-9
        )
        assert (test.degrees_of_freedom, test.permutation_p_value) == (3, None)


def test_box_m_with_unequal_class_sizes():
    X, y = blobs(70)[0], np.arange(70) < 20
    first, second = np.cov(X[y].T), np.cov(X[~y].T)
    logs = np.linalg.slogdet([(19 * first + 49 * second) / 68, first, second])[1]
    assert covariance_difference_test(X, y).box_m == pytest.approx(logs @ [68, -19, -49])


def test_only_the_permutation_test_keeps_its_level_on_heavy_tails():
    rng, y = np.random.default_rng(0), np.arange(100) % 2
    normal = [covariance_difference_test(X, y) for X in rng.standard_normal((400, 100, 3))]
    heavy = [
        covariance_difference_test(X + 3 * y[:, None], y, n_permutations=39, random_state=rng)
        for X in rng.standard_t(5, (250, 100, 3))
    ]
    assert 0.02 < np.mean([test.p_value <= 0.05 for test in normal]) < 0.08
    assert np.mean([test.p_value <= 0.05 for test in heavy]) > 0.15
    assert 0.015 < np.mean([test.permutation_p_value <= 0.05 for test in heavy]) < 0.1


def test_singular_covariances_are_refused():
    X, y = blobs()
    for data, message in [
        ((X[:6], y[:6]), "needs at least 4"),
        ((np.column_stack([X, y * X[:, 0] ** 2 + 0.1]), y), "class 0 is singular: feature 3"),
        ((np.column_stack([X, X.sum(axis=1)]), y), "combinations of others"),
        ((X, 0 * y), "one class"),
    ]:
        with pytest.raises(ValueError, match=message):
            covariance_difference_test(*data)


@pytest.mark.parametrize(
    "draw",
    [
        lambda seed: GaussianClasses([1], [0]).sample(5, seed)[0].tolist(),
        lambda seed: covariance_difference_test(*blobs(), n_permutations=99, random_state=seed),
    ],
    ids=["sample", "permutations"],
)
def test_seeds_are_checked_and_may_be_random_states(draw):
    assert draw(np.random.RandomState(0)) == draw(np.random.RandomState(0))
    for seed in (-1, "a"):
        with pytest.raises(ValueError, match="random_state must be"):
            draw(seed)
