import math

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import PolynomialFeatures
from support import blobs, cvxpy_fit, features

from lt.datasets import GaussianClasses
from lt.losses import Square, SquareMargin
from lt.schemes import choose_degree, gaussian_separator, polynomial_family, polynomial_svm

MOMENTS = {"moment_order": 4, "moment_ratio": 2}
UNEQUAL = {"mean_positive": [0.5, 0, 0], "mean_negative": [0, 0, 0], "cov_negative": [4, 0.25, 1]}


def test_family_worked_values():
    assert [polynomial_family(d, 2).dimension for d in (3, 9)] == [10, 55]
    assert polynomial_family(9, 1).vc_dimension == 11


@pytest.mark.parametrize("d", [1, 4])
@pytest.mark.parametrize("degree", range(5))
def test_monomials_match_scikit_learn_and_span_the_kernels_space(degree, d):
    X, family = blobs(120, d)[0], polynomial_family(d, degree)
    X[X < -1] = 0
    expected = PolynomialFeatures(degree).fit_transform(X)
    np.testing.assert_allclose(family.transform(X), expected)
    np.testing.assert_allclose(family.transform(sparse.csr_matrix(X)).toarray(), expected)
    assert features(family.kernel(X)).shape[1] == family.dimension


def test_ratio_rule():
    assert [choose_degree(349, d).degree for d in (3, 9)] == [2, 1]
    assert [choose_degree(m, 3).degree for m in (99, 100, 219, 220, 420)] == [None, 1, 1, 2, 3]
    assert "degree 1 needs 100 rows" in str(choose_degree(99, 3))
    assert choose_degree(10**12, 1, ratio=1).degree == 10**12 - 2


def test_structural_rule():
    risks = {1: 0.30, 2: 0.12, 3: 0.11}
    choice = choose_degree(10**5, 3, empirical_risks=risks, **MOMENTS)
    expected = {1: 0.338925911286, 2: 0.142989777898, 3: 0.139822520905}
    assert choice.degree == 3
    assert choice.risk_bounds == pytest.approx(expected, rel=1e-9)
    hopeless = choose_degree(15, 3, empirical_risks=risks, **MOMENTS)
    assert hopeless.degree is None
    assert all(map(math.isinf, hopeless.risk_bounds.values()))


def test_unequal_covariances_lead_to_a_quadratic_near_the_bayes_risk():
    classes = GaussianClasses(**UNEQUAL)
    fit = polynomial_svm(*classes.sample(3000, 0), lam=1e-3)
    assert fit.degree == fit.model.kernel.degree == 2
    assert fit.test.p_value < 1e-10
    assert fit.test.permutation_p_value == 1 / 200
    assert "covariances differ" in str(fit)
    assert classes.risk(fit.model) < gaussian_separator(**UNEQUAL).risk + 0.01


def test_equal_covariances_lead_to_a_line():
    classes = GaussianClasses([1, 1, 0], [0, 0, 0])
    fit = polynomial_svm(*classes.sample(1000, 0), lam=1e-3)
    assert fit.degree == 1
    assert "not shown to differ" in fit.reason
    assert classes.excess_risk(fit.model) < 0.01


@pytest.mark.parametrize(("m", "degree"), [(60, 1), (150, 1), (220, 2)])
@pytest.mark.parametrize("rule", ["covariance", "ratio"])
def test_the_rows_limit_the_degree_and_the_fit_is_optimal(rule, m, degree):
    X, y = GaussianClasses(**UNEQUAL).sample(m, 0)
    fit = polynomial_svm(X, y, lam=0.01, rule=rule, tol=1e-7)
    assert fit.degree == degree
    least, _ = cvxpy_fit((1 + X @ X.T) ** degree, lambda f: cp.pos(1 - cp.multiply(y, f)), 0.01)
    assert fit.model.convergence.objective == pytest.approx(least, rel=1e-6)


def test_structural_rule_fits_the_degree_of_least_bound():
    X, y = GaussianClasses(**UNEQUAL).sample(6000, 0)
    moments = {"moment_order": 4, "moment_ratio": 1.2}
    fit = polynomial_svm(X, y, lam=0.01, rule="structural", degrees=[1, 2, 30], **moments)
    assert fit.degree == fit.model.kernel.degree == 2
    paid = np.maximum(1 - y * fit.model.decision_function(X), 0).mean()
    assert paid < fit.risk_bounds[2] < fit.risk_bounds[1] < fit.risk_bounds[30] == math.inf
    small = polynomial_svm(X[:50], y[:50], lam=0.01, rule="structural", **moments)
    assert small.degree == 1
    assert "every bound is infinite" in small.reason


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rule": "best"}, "rule must be"),
        ({"loss": Square()}, "classifying loss"),
        ({"rule": "structural"}, "needs moment_order"),
        ({"rule": "structural", "loss": SquareMargin()}, "a Hinge"),
        ({"rule": "structural", "degrees": []}, "degrees"),
        (MOMENTS, "used only by"),
        ({"n_permutations": 5}, "can never reject"),
        ({"ratio": 0}, "ratio"),
        ({"delta": 1}, "delta"),
    ],
)
def test_bad_options_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        polynomial_svm(*blobs(300), lam=0.1, **change)


def test_bad_data_are_refused():
    X, y = blobs(300)
    with pytest.raises(ValueError, match="use rule='ratio'"):
        polynomial_svm(X * [1, 1, 0], y, lam=0.1)
    with pytest.raises(ValueError, match="family has 2"):
        polynomial_family(2, 2).transform(X)
    with pytest.raises(ValueError, match="overflow"):
        polynomial_family(3, 4).transform(X * 1e100)
