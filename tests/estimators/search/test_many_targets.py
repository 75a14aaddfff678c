import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from search_support import assert_same_results
from sklearn.linear_model import RidgeCV
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, TimeSeriesSplit

import lt
from lt._solvers.ridge import paths as ridge_paths
from lt._solvers.ridge.paths import SpectralPath
from lt.estimators.search import ridge_tasks, targets

pytestmark = pytest.mark.filterwarnings("ignore:The best .* of its grid")
ALPHAS = [10.0, 0.01, 0.1, 1.0, 100.0, 1e3]
WEIGHTS = np.arange(40) % 4


def responses(n_targets, width=8):
    """Linear targets, from nearly exact to mostly noise."""
    rng = np.random.default_rng(0)
    X, noise = rng.standard_normal((40, width)), rng.standard_normal((40, n_targets))
    return X, X @ rng.standard_normal((width, n_targets)) + np.geomspace(0.1, 30, n_targets) * noise


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize(("n_targets", "width"), [(4, 8), (30, 8), (90, 8), (90, 60)])
def test_leave_one_out_agrees_with_ridge_cv(n_targets, width, fit_intercept):
    X, Y = responses(n_targets, width)
    options = {"alpha_per_target": True, "fit_intercept": fit_intercept}
    theirs = RidgeCV(ALPHAS, **options).fit(X, Y + 3)
    ours = lt.KernelRidgeCV(ALPHAS, kernel="linear", **options).fit(X, Y + 3)
    assert len(set(theirs.alpha_)) > 1
    assert_array_equal(ours.alpha_, theirs.alpha_)
    assert_allclose(ours.target_scores_, 1 + theirs.best_score_ / Y.var(axis=0), atol=1e-9)
    assert ours.best_score_ == pytest.approx(ours.target_scores_.mean())
    assert_allclose(ours.predict(X + 1), theirs.predict(X + 1), atol=1e-7)


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize("kernel", ["rbf", "sigmoid", "precomputed", "linear"])
def test_the_spectrum_changes_nothing(kernel, scoring, cv, monkeypatch):
    X, Y = responses(70)
    X = {"precomputed": X @ X.T, "linear": sparse.csr_array(X)}.get(kernel, X)
    options = {"kernel": kernel, "scoring": scoring, "cv": cv, "fit_intercept": True}

    def fit():
        return lt.KernelRidgeCV(ALPHAS, alpha_per_target=True, **options).fit(X, Y + 50, WEIGHTS)

    with monkeypatch.context() as patch:
        patch.setattr(ridge_paths, "path_predictions", None)
        patch.setattr(ridge_paths, "leave_one_out_predictions", None)
        found = fit()
    monkeypatch.setattr(ridge_tasks, "spectrum_pays", lambda *_: False)
    expected = fit()
    assert_allclose(found.target_scores_, expected.target_scores_, rtol=1e-7)
    assert_array_equal(found.alpha_, expected.alpha_)
    assert_allclose(found.predict(X), expected.predict(X), rtol=1e-7)
    assert found.convergence_.objective == pytest.approx(expected.convergence_.objective)
    assert vars(found.best_estimator_).keys() == vars(expected.best_estimator_).keys()
    ours, theirs = (dict(search.best_estimator_._problem) for search in (found, expected))
    assert_allclose(ours.pop("signals"), theirs.pop("signals"), rtol=1e-7)
    assert_allclose(ours.pop("residuals"), theirs.pop("residuals"), atol=1e-6)
    np.testing.assert_equal(ours, theirs)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize(
    ("cv", "gammas", "decompositions"),
    [
        (KFold(3, shuffle=True, random_state=0), [1.0, 0.1], 2),
        (ShuffleSplit(3, test_size=0.3, random_state=0), [0.1], 1),
        (KFold(3), ["scale"], 3),
        (TimeSeriesSplit(3), [0.1], 3),
    ],
)
def test_folds_share_a_decomposition(cv, gammas, decompositions, fit_intercept, monkeypatch):
    X, Y = responses(30)
    made, alphas = [], [1e-6, 0.1, 1.0, 10.0]

    def counted(*arguments, **options):
        made.append(SpectralPath(*arguments, **options))
        return made[-1]

    monkeypatch.setattr(ridge_tasks, "SpectralPath", counted)
    ridge = lt.KernelRidge(kernel="rbf", fit_intercept=fit_intercept)
    for scoring in "r2", "neg_mean_absolute_error":
        options = {"cv": cv, "scoring": scoring}
        ours = lt.KernelRidgeCV(alphas, gammas=gammas, fit_intercept=fit_intercept, **options)
        theirs = GridSearchCV(ridge, {"alpha": alphas, "gamma": gammas}, **options)
        theirs.fit(X, Y + 5, sample_weight=WEIGHTS + 1)
        assert_same_results(ours.fit(X, Y + 5, WEIGHTS + 1), theirs, atol=1e-9)
        assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7)
    assert len(made) == 2 * decompositions


def test_the_refit_does_not_use_another_gamma_s_decomposition():
    X, Y = responses(30)
    for gammas in [0.01, 50.0], [50.0, 0.01]:
        search = lt.KernelRidgeCV(ALPHAS, gammas=gammas).fit(X, Y)
        expected = lt.KernelRidge(kernel="rbf", fit_intercept=True, **search.best_params_).fit(X, Y)
        assert_allclose(search.predict(X), expected.predict(X), atol=1e-7)


def test_sums_of_squares_that_would_cancel_are_not_trusted():
    path = SpectralPath.__new__(SpectralPath)
    path._targets = np.array([[1.0], [-1.0]])
    assert path._by_symmetry(np.array([[1, 1 + 1e-7], [1, 1.0]])) is None
    assert path._by_symmetry(np.array([[3, 1], [0, 1.0]])) == pytest.approx([5])


@pytest.mark.parametrize("scoring", targets._FROM_SQUARES)
def test_one_alpha_for_many_targets(scoring):
    X, Y = responses(30)
    Y[:, :2] = 0, 4
    grid, options = {"alpha": ALPHAS, "gamma": [0.125]}, {"cv": 2, "scoring": scoring}
    ours = lt.KernelRidgeCV(ALPHAS, gammas=[0.125], fit_intercept=False, **options)
    ours.fit(X, Y, WEIGHTS)
    theirs = GridSearchCV(lt.KernelRidge(kernel="rbf"), grid, **options)
    assert_same_results(ours, theirs.fit(X, Y, sample_weight=WEIGHTS), atol=1e-9)


@pytest.mark.filterwarnings("ignore:The scoring .* sample_weight")
@pytest.mark.parametrize("scoring", [*targets._FROM_SQUARES, *targets._BY_COLUMN, "neg_max_error"])
def test_each_target_is_scored_as_if_alone(scoring):
    X, Y = responses(2)
    Y, options = Y + 200, {"cv": 2, "fit_intercept": True, "refit": False}
    alone = [lt.KernelRidgeCV(scoring=scoring, **options).fit(X, y, WEIGHTS) for y in Y.T]
    for form in scoring, get_scorer(scoring):
        search = lt.KernelRidgeCV(scoring=form, alpha_per_target=True, **options).fit(X, Y, WEIGHTS)
        assert_allclose(search.target_scores_, [each.best_score_ for each in alone])
        assert_array_equal(search.alpha_, [each.alpha_ for each in alone])


def test_a_target_without_a_score_has_no_say():
    def scorer(model, X, y):
        return {"own": model.score(X, y) if np.ptp(y) else np.nan}

    X, Y = responses(3)
    options = {"alpha_per_target": True, "kernel": "linear"}
    expected = lt.KernelRidgeCV(ALPHAS, **options).fit(X, Y)
    search = lt.KernelRidgeCV(ALPHAS, scoring=scorer, refit="own", **options)
    search.fit(X, np.c_[Y, np.ones(40)])
    assert_array_equal(search.alpha_[:3], expected.alpha_)
    assert search.best_score_ == pytest.approx(expected.best_score_)


def test_targets_share_the_best_gamma_and_are_saved(tmp_path):
    X, Y = responses(5)
    gammas, options = [1.0, 0.01, 0.1], {"alpha_per_target": True, "cv": 2}
    each = [lt.KernelRidgeCV(ALPHAS, gammas=[gamma], **options).fit(X, Y) for gamma in gammas]
    expected = max(each, key=lambda search: search.best_score_)
    search = lt.KernelRidgeCV(ALPHAS, gammas=gammas, **options).fit(X, Y)
    lt.save(search, tmp_path / "search.npz")
    loaded = lt.load(tmp_path / "search.npz")
    np.testing.assert_equal(loaded.best_params_, expected.best_params_)
    assert_allclose(loaded.predict(X), expected.predict(X))
    assert isinstance(search.fit(X, Y[:, 0]).alpha_, float)
    assert not hasattr(search, "target_scores_")


def test_the_edge_warning_counts_targets():
    X, Y = responses(30)
    count = np.sum(RidgeCV([0.01, 0.1, 1], alpha_per_target=True).fit(X, Y).alpha_ == 1)
    search = lt.KernelRidgeCV([0.01, 0.1, 1], kernel="linear", fit_intercept=True)
    with pytest.warns(UserWarning, match=f"of {count} of the 30 targets, 1, is the largest"):
        search.set_params(alpha_per_target=True).fit(X, Y)


@pytest.mark.parametrize("options", [{"alpha_per_target": "yes"}, {"refit": np.argmax}])
def test_bad_options(options):
    with pytest.raises(ValueError, match="alpha_per_target"):
        lt.KernelRidgeCV(**{"alpha_per_target": True, **options}).fit(*responses(2))


@pytest.mark.parametrize("cv", [None, 2, 3])
@pytest.mark.parametrize("n_targets", [2, 30])
def test_linear_rows_far_from_the_origin(n_targets, cv):
    X, Y = responses(n_targets)
    far = X + 1e6 * np.eye(8)[0]
    options = {"kernel": "linear", "fit_intercept": True, "alpha_per_target": True, "cv": cv}
    expected = lt.KernelRidgeCV(ALPHAS, **options).fit(X, Y)
    search = lt.KernelRidgeCV(ALPHAS, **options).fit(far, Y)
    assert_allclose(search.target_scores_, expected.target_scores_, atol=1e-7)
    assert_allclose(search.predict(far), expected.predict(X), atol=1e-4)


def test_the_refit_has_deviations_but_no_guaranteed_intervals():
    X, Y = responses(30)
    search = lt.KernelRidgeCV(ALPHAS, alpha_per_target=True).fit(X, Y)
    alone = lt.KernelRidge(kernel="rbf", fit_intercept=True, **search.best_params_)
    expected = alone.fit(X, Y).predict(X, return_std=True)
    assert_allclose(search.predict(X, return_std=True), expected, atol=1e-8)
    with pytest.raises(ValueError, match="a search chose"):
        search.best_estimator_.predict_interval(X)
