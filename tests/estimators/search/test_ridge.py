import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneOut, ShuffleSplit
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import wave

import lt
from lt._solvers.ridge import paths as ridge_paths
from lt._solvers.ridge.band_reduction import BandReduction, refined_solve

pytestmark = pytest.mark.filterwarnings("ignore:The best .* of its grid")
X, y = wave(70)
ALPHAS = [1.0, 1e-4, 0.01, 0.1, 30.0]


@parametrize_with_checks([lt.KernelRidgeCV(), lt.KernelRidgeCV(cv=3, fit_intercept=False)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", [lt.kernels.Gaussian(2.0), lt.kernels.Sigmoid()], ids=repr)
@pytest.mark.parametrize("size", [1, 15, 16, 17, 32, 33, 81, 610])
def test_band_reduction_across_block_edges(size, kernel):
    rows, target = wave(size)
    scale, ridges = 1 + np.arange(size) % 3 / 2, np.array([0.03, 2.0])
    reduction = BandReduction(kernel._gram(rows), scale, 1)
    solved = reduction.solve(target[:, None], ridges)
    for index, ridge in enumerate(ridges):
        inverse = np.linalg.inv(scale[:, None] * kernel(rows) * scale + ridge * np.eye(size))
        assert_allclose(solved[:, index, 0], inverse @ target, rtol=1e-6, atol=1e-7)
        assert_allclose(reduction.inverse_diagonal(ridge), inverse.diagonal(), rtol=1e-6)


@pytest.mark.parametrize(("sigma", "unit"), [(0.05, 1.0), (2.0, 1e-30), (2.0, 1e30)])
def test_a_float32_reduction_is_refined_to_float64_answers(sigma, unit):
    rows, target = wave(610)
    kernel, scale = lt.kernels.Gaussian(sigma), 1 + np.arange(610) % 3 / 2
    targets, ridges = np.c_[unit * target, np.zeros(610)], np.array([1e-3, 0.03, 2.0])
    solved = refined_solve(kernel._gram(rows), scale, targets, ridges, 1)
    for index, ridge in enumerate(ridges):
        matrix = scale[:, None] * kernel(rows) * scale + ridge * np.eye(610)
        residuals = matrix @ solved[:, index] - targets
        assert np.linalg.norm(residuals) < 2e-9 * np.linalg.norm(targets)
    assert refined_solve(kernel._gram(rows), scale, targets, ridges * 1e-5, 1) is None


def assert_same_search(ours, theirs):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, expected in theirs.cv_results_.items():
        if name.startswith("param"):
            assert list(ours.cv_results_[name]) == list(expected)
        elif name.endswith("test_score"):
            assert_allclose(ours.cv_results_[name], expected, atol=1e-8, err_msg=name)
    assert ours.best_params_ == theirs.best_params_
    assert ours.best_score_ == pytest.approx(theirs.best_score_)


@pytest.mark.parametrize("alphas", [ALPHAS, ALPHAS[:2]], ids=["one-reduction", "one-solve-each"])
@pytest.mark.parametrize(
    "options",
    [{"cv": 4}, {"cv": ShuffleSplit(2, random_state=0), "scoring": "neg_mean_absolute_error"}],
)
def test_folds_match_grid_search(alphas, options):
    grid = {"alpha": alphas, "gamma": [0.1, 1.0, None]}
    ours = lt.KernelRidgeCV(alphas, gammas=grid["gamma"], fit_intercept=False, **options).fit(X, y)
    theirs = GridSearchCV(KernelRidge(kernel="rbf"), grid, **options).fit(X, y)
    assert_same_search(ours, theirs)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize(
    ("kernel", "rows"),
    [("rbf", sparse.csr_array(X)), ("precomputed", rbf_kernel(X)), ("sigmoid", X), ("linear", X)],
    ids=["sparse", "precomputed", "indefinite", "linear"],
)
def test_weights_groups_intercept_and_several_targets(kernel, rows):
    shared = {"kernel": kernel, "fit_intercept": True}
    Y, extras = (
        np.c_[y + 50, y**2],
        {"sample_weight": np.arange(70) % 4, "groups": np.arange(70) // 9},
    )
    ours = lt.KernelRidgeCV(ALPHAS, gammas=["scale"], cv=GroupKFold(3), **shared)
    grid = {"alpha": ALPHAS, "gamma": ["scale"]}
    theirs = GridSearchCV(lt.KernelRidge(**shared), grid, cv=GroupKFold(3))
    assert_same_search(ours.fit(rows, Y, **extras), theirs.fit(rows, Y, **extras))


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("cv", [None, LeaveOneOut()])
def test_leave_one_out_equals_refitting(cv, fit_intercept):
    rows, Y, weights = X[:24], np.c_[y + 2, y**2][:24], np.arange(24) % 4
    options = {"kernel": "rbf", "fit_intercept": fit_intercept}
    search = lt.KernelRidgeCV(ALPHAS[:3], cv=cv, **options).fit(rows, Y, weights)
    for alpha, score in zip(ALPHAS[:3], search.cv_results_["mean_test_score"], strict=True):
        ridge = lt.KernelRidge(alpha, gamma=search.best_params_["gamma"], **options)
        left_out = [
            ridge.fit(rows, Y, weights * (np.arange(24) != i)).predict(rows)[i] for i in range(24)
        ]
        assert score == pytest.approx(r2_score(Y, left_out, sample_weight=weights))


def test_a_scorer_of_ones_own_and_no_refit():
    def worst_error(estimator, rows, targets):
        return -np.abs(estimator.predict(rows) - targets).max()

    search = lt.KernelRidgeCV(ALPHAS, cv=3, scoring="neg_max_error").fit(X, y)
    expected = search.cv_results_["mean_test_score"]
    search.set_params(scoring=worst_error, refit=False).fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], expected)
    assert not hasattr(search, "predict")
    assert not hasattr(search, "best_estimator_")


def test_column_names_and_progress(capsys):
    frame = pd.DataFrame(X, columns=list("abc"))
    search = lt.KernelRidgeCV(gammas=[0.1, 1], cv=3, progress=True).fit(frame, y)
    assert "6/6" in capsys.readouterr().err
    assert_array_equal(search.feature_names_in_, list("abc"))
    with pytest.raises(ValueError, match="feature names"):
        search.predict(frame[list("cba")])


def test_tasks_go_to_the_active_joblib_backend():
    submitted = []

    class Recording(joblib.parallel.ThreadingBackend):
        def submit(self, function, callback=None):
            submitted.append(len(function))
            return super().submit(function, callback)

    search = lt.KernelRidgeCV(gammas=[0.1, 1], cv=3)
    expected = search.fit(X, y).cv_results_["mean_test_score"]
    with joblib.parallel_config(Recording(), n_jobs=2):
        assert_allclose(search.fit(X, y).cv_results_["mean_test_score"], expected)
    assert sum(submitted) == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alphas": []}, "alphas is empty"),
        ({"alphas": [1, 0]}, "alphas must be a finite number above 0"),
        ({"gammas": ["wide"]}, "gammas"),
        ({"scoring": ["r2", "neg_max_error"]}, "refit must name"),
        ({"scoring": lambda model, rows, y: model.predict(rows[:2])}, "only on the X"),
        ({"scoring": lambda model, rows, y: np.nan}, "NaN"),
        ({"cv": []}, "no splits"),
        ({"cv": [([0, 1], [99])]}, "indices of the 70 rows"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        lt.KernelRidgeCV(**options).fit(X, y)


@pytest.mark.resources
@pytest.mark.parametrize("cv", [None, 2])
def test_memory_does_not_grow_with_the_alphas(cv):
    rows, Y = wave(300)[0], np.random.default_rng(0).standard_normal((300, 400))
    search = lt.KernelRidgeCV(np.logspace(-2, 2, 100), cv=cv)
    tracemalloc.start()
    try:
        search.fit(rows, Y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100 * Y.nbytes / 2  # half of one array of all predictions


@pytest.mark.parametrize(("cv", "alphas"), [(None, ALPHAS), (3, ALPHAS), (3, ALPHAS[:3])])
def test_batches_of_alphas_change_nothing(cv, alphas, monkeypatch):
    search = lt.KernelRidgeCV(alphas, cv=cv, fit_intercept=True)
    expected = search.fit(X, y).cv_results_["mean_test_score"]
    monkeypatch.setattr(ridge_paths, "_BATCH_ENTRIES", 150)
    assert_allclose(search.fit(X, y).cv_results_["mean_test_score"], expected)
