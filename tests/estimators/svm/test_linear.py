"""LinearSVC against scikit-learn's, and against cvxpy."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import blobs

import lt

WEIGHTS = np.random.default_rng(0).integers(0, 3, 1500)


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize(("rows", "classes"), [(90, 2), (90, 4), (1500, 2), (1500, 3)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss": "hinge", "C": 0.1},
        {"fit_intercept": False},
        {"intercept_scaling": 3, "class_weight": {0: 2.5, 1: 0.5}},
        {"class_weight": "balanced"},
    ],
    ids=str,
)
def test_the_model_of_scikit_learn(options, rows, classes, form):
    X, y = blobs(rows, k=classes)
    X, weights = form(X), WEIGHTS[:rows]
    ours = lt.LinearSVC(**options).fit(X, y, weights)
    theirs = svm.LinearSVC(tol=1e-9, max_iter=10**6, **options).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-3, strict=True)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=3e-3)
    assert np.mean(ours.predict(X) == theirs.predict(X)) > 0.98  # the hinge leaves some ties


def test_the_objective_is_the_minimum():
    X, y = blobs(80)
    w, signs = cp.Variable(4), 2.0 * y - 1
    slacks = cp.pos(1 - cp.multiply(signs, X @ w[:3] + 2 * w[3]))
    least = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 5 * cp.sum_squares(slacks))).solve()
    report = lt.LinearSVC(C=5, intercept_scaling=2).fit(X, y).convergence_
    assert report.objective == pytest.approx(least, rel=1e-6)


def test_a_score_of_zero_is_the_first_class():
    model = lt.LinearSVC(fit_intercept=False).fit([[-1], [1]], ["no", "yes"])
    assert_array_equal(model.predict([[0], [0.1]]), ["no", "yes"])


def test_it_stores_weights_and_no_rows(tmp_path):
    X, y = blobs(3000, k=3)
    model = lt.LinearSVC(C=0.01).fit(X, y)
    assert len(pickle.dumps(model)) < 2000
    lt.save(model, tmp_path / "model.npz")
    assert_array_equal(lt.load(tmp_path / "model.npz").predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("name", "value"), [("penalty", "l1"), ("multi_class", "crammer_singer"), ("loss", "log")]
)
def test_what_it_lacks_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=f"has no {name}='{value}'"):
        lt.LinearSVC(**{name: value}).fit(*blobs())


def test_max_iter_counts_passes():
    with pytest.warns(lt.ConvergenceWarning, match=r"max_iter=1\)"):
        model = lt.LinearSVC(C=100, max_iter=1).fit(*blobs(1500))
    assert (model.n_iter_, model.convergence_.iterations) == (1, 1500)


@parametrize_with_checks([lt.LinearSVC()])
def test_estimator_checks(estimator, check):
    check(estimator)
