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


def shaped(rows, features, density=1.0, classes=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features)) * (rng.random((rows, features)) < density)
    scores = X @ rng.normal(size=(features, classes))
    return X, (scores + scores.std() * rng.normal(size=scores.shape) / 2).argmax(axis=1)


def optimum(X, signs, C, w):
    """By exact least squares on the rows inside the margin, until those stay the same."""
    inside = None
    for _ in range(20):
        before, inside = inside, signs * (X @ w) < 1
        if np.array_equal(before, inside):
            return w
        system = np.vstack([X[inside], np.eye(X.shape[1]) / np.sqrt(2 * C)])
        lengths = np.linalg.norm(system, axis=0)
        targets = np.append(signs[inside], np.zeros(X.shape[1]))
        w = np.linalg.lstsq(system / lengths, targets)[0] / lengths
    raise AssertionError("the weights are far from the optimum")


def objective(X, signs, C, w):
    return w @ w / 2 + C * np.sum(np.maximum(1 - signs * (X @ w), 0) ** 2)


SHAPES = {
    "tall": (3000, 7),
    "many features": (1500, 250),
    "sparse": (2000, 60, 0.1),
    "wide and sparse": (300, 700, 0.02),
    "wide": (60, 300),
}


def test_the_hinge_loss_on_a_few_documents_is_solved_exactly():
    X, y = shaped(300, 2000, 0.01)
    model = lt.LinearSVC(loss="hinge", fit_intercept=False).fit(sparse.csr_array(X), y)
    w = cp.Variable(X.shape[1])
    primal = cp.sum_squares(w) / 2 + cp.sum(cp.pos(1 - cp.multiply(2.0 * y - 1, X @ w)))
    best = cp.Problem(cp.Minimize(primal)).solve("CLARABEL")
    assert model.convergence_.objective == pytest.approx(best, rel=1e-6)
    assert_allclose(model.coef_[0], w.value, atol=1e-4)


@pytest.mark.parametrize("cache_size", [200, 0.01], ids=["factor", "no room for a factor"])
@pytest.mark.parametrize("largest", [1, 1e4, 1e12])
@pytest.mark.parametrize("shape", SHAPES)
def test_it_reaches_the_optimum_at_any_scale_of_the_columns(shape, largest, cache_size):
    X, y = shaped(*SHAPES[shape])
    X[:, :4] *= np.geomspace(largest, 1 / largest, 4)
    X[:, 0] += 10 * largest * (X[:, 0] != 0)
    model = lt.LinearSVC(cache_size=cache_size).fit(X, y)
    X, signs = np.column_stack([X, np.ones(len(X))]), 2.0 * y - 1
    w = np.append(model.coef_, model.intercept_)
    best, report = optimum(X, signs, 1, w), model.convergence_
    assert report.converged
    assert_allclose(X @ w, X @ best, atol=3e-4)
    assert report.objective == pytest.approx(objective(X, signs, 1, w), rel=1e-6)
    assert report.duality_gap <= 1e-4 * report.objective


@pytest.mark.parametrize("steps", [0, 1])
def test_the_gap_of_an_unfinished_fit_bounds_its_excess(steps):
    X, y = shaped(3000, 7)
    least = lt.LinearSVC(C=1e-3, fit_intercept=False).fit(X, y).convergence_.objective
    with pytest.warns(lt.ConvergenceWarning):
        model = lt.LinearSVC(C=1e-3, fit_intercept=False, max_iter=steps).fit(X, y)
    report = model.convergence_
    assert report.objective == pytest.approx(objective(X, 2.0 * y - 1, 1e-3, model.coef_[0]))
    assert 0 < report.objective - least <= report.duality_gap


@pytest.mark.parametrize("C", [1e3, 1e7])
def test_separable_classes_with_a_large_C_take_few_steps(C):
    X, _ = shaped(1200, 150)
    signs = np.sign(X[:, 0])
    model = lt.LinearSVC(C=C, fit_intercept=False, max_iter=200).fit(X, signs)
    assert model.convergence_.converged
    assert_allclose(X @ model.coef_[0], X @ optimum(X, signs, C, model.coef_[0]), atol=1e-4)


def test_large_columns_that_repeat_each_other():
    X, y = shaped(3000, 7)
    X[:, 0] *= 1e9
    twice = lt.LinearSVC().fit(X[:, [0, *range(7)]], y)
    assert twice.convergence_.converged
    expected = lt.LinearSVC().fit(X, y).decision_function(X)
    assert_allclose(twice.decision_function(X[:, [0, *range(7)]]), expected, atol=1e-4)


def test_tiny_features_still_give_a_classifier():
    X, y = shaped(3000, 7)
    model = lt.LinearSVC(fit_intercept=False).fit(1e-9 * X, y)
    assert_allclose(model.coef_[0], 2e-9 * (2.0 * y - 1) @ X, rtol=1e-6)


def test_empty_columns_get_no_weight():
    X, y = shaped(300, 700, 0.002, classes=3)
    model = lt.LinearSVC().fit(sparse.csr_array(X), y)
    assert_allclose(model.coef_, lt.LinearSVC().fit(X, y).coef_, atol=1e-8)


def test_features_that_overflow_are_refused():
    X, y = shaped(100, 3)
    with pytest.raises(ValueError, match="overflow"):
        lt.LinearSVC().fit(1e200 * X, y)


def test_max_time_stops_it():
    with pytest.warns(lt.ConvergenceWarning, match="max_time"):
        assert not lt.LinearSVC(max_time=0).fit(*shaped(3000, 7)).convergence_.converged


@pytest.mark.parametrize("shape", [(40_000, 20, 1, 3), (6000, 1500, 0.05)], ids=str)
def test_any_number_of_threads_gives_one_result(shape):
    X, y = shaped(*shape)
    one, three = (lt.LinearSVC(C=0.01, n_jobs=n).fit(X, y) for n in (1, 3))
    assert_array_equal(one.coef_, three.coef_)


def test_a_score_of_zero_is_the_first_class():
    model = lt.LinearSVC(fit_intercept=False).fit([[-1], [1]], ["no", "yes"])
    assert_array_equal(model.predict([[0], [0.1]]), ["no", "yes"])


def test_it_stores_weights_and_no_rows(tmp_path):
    X, y = blobs(3000, k=3)
    model = lt.LinearSVC(C=0.01).fit(X, y)
    stored, of_more = pickle.dumps(model), pickle.dumps(lt.LinearSVC(C=0.01).fit(*blobs(9000, k=3)))
    assert len(of_more) <= len(stored) + 8  # the count of steps may take more bytes
    assert len(stored) - model._row_hashes.nbytes < 2000
    assert not any(entry.tobytes() in stored for entry in X.ravel())
    lt.save(model, tmp_path / "model.npz")
    assert_array_equal(lt.load(tmp_path / "model.npz").predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("name", "value"), [("penalty", "l1"), ("multi_class", "crammer_singer"), ("loss", "log")]
)
def test_what_it_lacks_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=f"has no {name}='{value}'"):
        lt.LinearSVC(**{name: value}).fit(*blobs())


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_max_iter_counts_passes(loss):
    with pytest.warns(lt.ConvergenceWarning, match=r"max_iter=1\)"):
        model = lt.LinearSVC(loss=loss, C=100, max_iter=1).fit(*blobs(1500))
    assert (model.n_iter_, model.convergence_.iterations) == (1, 1500)


@parametrize_with_checks([lt.LinearSVC()])
def test_estimator_checks(estimator, check):
    check(estimator)
