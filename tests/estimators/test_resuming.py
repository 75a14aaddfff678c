"""A fit that a limit stopped is saved, loaded and taken up where it was."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from support import blobs, wave

import lt

# So small a budget makes conjugate gradients take many steps.
RIDGE = {"alpha": 0.1, "kernel": "rbf", "tol": 1e-6, "cache_size": 1}
FITS = {
    "SVC": (lt.SVC(tol=1e-4), blobs),
    "NuSVC": (lt.NuSVC(nu=0.6, gamma=2, tol=1e-4), blobs),
    "SVR": (lt.SVR(tol=1e-4), wave),
    "NuSVR": (lt.NuSVR(tol=1e-4), wave),
    "OneClassSVM": (lt.OneClassSVM(tol=1e-4), blobs),
    "KernelRidge": (lt.KernelRidge(**RIDGE), wave),
    "KernelRidge, intercept": (lt.KernelRidge(**RIDGE, fit_intercept=True), wave),
    "KernelLogisticRegression": (lt.KernelLogisticRegression(tol=1e-6), blobs),
}


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("name", FITS)
def test_a_saved_fit_goes_on_with_the_steps_that_were_left(name, tmp_path):
    estimator, data = FITS[name]
    X, y = data(2500)
    whole = clone(estimator).fit(X, y)
    steps = whole.convergence_.iterations
    with pytest.warns(lt.ConvergenceWarning, match="warm_start resumes"):
        stopped = clone(estimator).set_params(max_iter=int(0.7 * steps)).fit(X, y)
    lt.save(stopped, tmp_path / "stopped.npz")

    resumed = lt.load(tmp_path / "stopped.npz")
    resumed.set_params(max_iter=estimator.max_iter, warm_start=True).fit(X, y)
    assert resumed.convergence_.converged
    assert resumed.convergence_.iterations < 0.75 * steps
    np.testing.assert_allclose(values(resumed, X), values(whole, X), atol=2e-3)


@pytest.mark.parametrize("rows", [50, 2500])
def test_ridge_is_right_from_a_guess_for_other_data(rows):
    X, y = wave(rows)
    targets, weights = np.column_stack([y, y**2]), np.arange(rows) % 3
    options = {"alpha": [0.01, 0.1], "kernel": "rbf"}
    expected = KernelRidge(**options).fit(X, targets, weights).predict(X)
    ridge = lt.KernelRidge(**options, cache_size=2, warm_start=True)
    for earlier in (y, targets[::-1]):
        ridge.set_params(alpha=1).fit(X[:40], earlier[:40])
        ridge.set_params(**options).fit(X, targets, weights)
        np.testing.assert_allclose(ridge.predict(X), expected, atol=1e-6)


@pytest.mark.parametrize("change", [0, 1e-5, 1e-2, 100])
def test_a_resumed_intercept_is_optimal_however_good_the_guess(change):
    X, y = wave(2500)
    ridge = lt.KernelRidge(**RIDGE, fit_intercept=True, warm_start=True)
    ridge.fit(X, y + change * X[:, 1] ** 2).fit(X, y)
    assert abs(ridge.dual_coef_.sum()) < 1e-8
    residual = y - ridge.predict(X) - RIDGE["alpha"] * ridge.dual_coef_
    assert np.linalg.norm(residual) < RIDGE["tol"] * np.linalg.norm(y - ridge.intercept_)


@pytest.mark.parametrize("level", [0, 0.1])
def test_a_guess_leaves_no_trace_in_the_fit_of_a_constant(level):
    X, y = wave(2500)
    ridge = lt.KernelRidge(**RIDGE, fit_intercept=level > 0, warm_start=True).fit(X, y)
    np.testing.assert_allclose(ridge.fit(X, 0 * y + level).predict(X), level, atol=1e-12)


def test_saving_a_fit_that_ran_out_of_time_takes_no_pass(monkeypatch, tmp_path):
    X, y = blobs(3000)
    with pytest.warns(lt.ConvergenceWarning, match="max_iter"):
        model = lt.SVC(max_iter=300, warm_start=True).fit(X, y)
    exact = model.convergence_.objective
    monkeypatch.delattr(lt.model.Expansion, "squared_norm")
    with pytest.warns(lt.ConvergenceWarning, match="max_time"):
        model.set_params(max_iter=-1, max_time=0).fit(X, y)
    lt.save(model, tmp_path / "stopped.npz")
    saved = lt.load(tmp_path / "stopped.npz")
    assert saved.convergence_.objective == pytest.approx(exact, rel=1e-4)
