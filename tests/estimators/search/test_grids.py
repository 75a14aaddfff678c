"""Searches over kernels and epsilons, the edges of a grid, and the time limit."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from search_support import PATH, assert_same_results, both, every_search, make, problem
from sklearn.exceptions import FitFailedWarning
from sklearn.gaussian_process.kernels import RBF
from sklearn.model_selection import GridSearchCV, cross_val_score
from support import wave

import lt
from lt.estimators.search.edges import edge_advice
from lt.estimators.search.tasks import SearchData
from lt.kernels import Gaussian, Laplacian, Linear

pytestmark = pytest.mark.filterwarnings("ignore:The best .* of its grid")


@every_search
def test_kernel_objects(name):
    kernels = [Gaussian(3.0), Laplacian(0.5) + Linear(), RBF(0.7)]
    ours, theirs = both(name, gammas=["scale"], kernels=kernels)
    del theirs.param_grid["gamma"]
    theirs.param_grid["kernel"] = kernels
    assert_same_results(ours.fit(*problem(name)), theirs.fit(*problem(name)))
    assert ours.best_estimator_.kernel is ours.best_params_["kernel"]


@every_search
def test_only_kernels_that_read_gamma_get_one(name, tmp_path):
    X, y = problem(name)
    search = make(name, [1.0], kernels=[Gaussian(3.0), "laplacian", "linear"]).fit(X, y)
    results = search.cv_results_
    assert results["param_gamma"].tolist() == [None, 0.1, None, 1.0]
    for params, score in zip(results["params"], results["mean_test_score"], strict=True):
        expected = cross_val_score(search._template().set_params(**params), X, y, cv=3).mean()
        assert score == pytest.approx(expected, abs=1e-5)
    lt.save(search, tmp_path / "search.npz")
    assert_same_results(lt.load(tmp_path / "search.npz"), search)


@every_search
def test_a_kernel_that_refuses_the_rows_fails_alone(name):
    with pytest.warns(FitFailedWarning, match="negative"):
        search = make(name, kernels=["chi2", "rbf"]).fit(*problem(name))
    failed = np.isnan(search.cv_results_["mean_test_score"])
    assert list(failed) == list(search.cv_results_["param_kernel"] == "chi2")


@every_search
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernels": []}, "kernels is empty"),
        ({"kernels": ["rbf", "round"]}, "kernel must be one of"),
        ({"kernels": ["rbf", "precomputed"]}, "precomputed"),
        ({"kernels": ["rbf"], "kernel": "poly"}, "only one"),
        ({"kernels": [Gaussian(1.0), Linear()]}, "gammas would change nothing"),
    ],
)
def test_bad_kernels(name, options, message):
    with pytest.raises(ValueError, match=message):
        make(name, **options).fit(*problem(name))


@pytest.mark.parametrize("width", [3, 300], ids=["computed", "stored"])
def test_epsilons(width):
    grid = {"C": PATH, "epsilon": [0.5, 0.0], "gamma": [0.3 / width, 1 / width]}
    ours = make("SVRCV", epsilons=grid["epsilon"], gammas=grid["gamma"])
    theirs = GridSearchCV(lt.SVR(tol=1e-8), grid, cv=3)
    assert_same_results(ours.fit(*wave(60, width)), theirs.fit(*wave(60, width)))
    assert ours.best_estimator_.epsilon == theirs.best_params_["epsilon"]


@pytest.mark.parametrize("options", [{"epsilons": [-1]}, {"epsilons": [1], "epsilon": 2}])
def test_bad_epsilons(options):
    with pytest.raises(ValueError, match="epsilons"):
        lt.SVRCV(**options).fit(*wave())


@every_search
@pytest.mark.parametrize(("peak", "way"), [(0.01, "smaller"), (1, None), (100, "larger")])
def test_a_best_value_on_the_edge(name, peak, way):
    along = "alpha" if name == "KernelRidgeCV" else "C"

    def scorer(model, X, y):
        return -abs(np.log(getattr(model, along) / peak)) - abs(np.log(model.gamma / peak))

    with warnings.catch_warnings(record=True, action="always") as caught:
        make(name, gammas=PATH, scoring=scorer).fit(*problem(name))
    assert len(caught) == bool(way)
    for warning in caught:
        assert f"with {way} {along}s" in str(warning.message)
        assert f"with {way} gammas" in str(warning.message)


@pytest.mark.parametrize(
    ("values", "scores"),
    [([1.0, 2.0, 3.0], [5, 5, 1]), ([0.0, 1.0, 2.0], [5, 4, 1]), ([1.0, 2.0], [5, 4])],
    ids=["a-tie", "zero", "two-values"],
)
def test_no_advice_where_it_would_not_help(values, scores):
    candidates = [{"epsilon": value} for value in values]
    assert edge_advice("epsilon", candidates, np.array(scores), candidates[0]) == []


@every_search
def test_candidates_that_time_does_not_allow_score_nan(name, monkeypatch):
    X, y = problem(name)
    options = {"kernels": [Gaussian(1.0), Linear()], "gammas": ["scale"], "max_time": 1e6}
    expected = make(name, **options).fit(X, y).cv_results_["mean_test_score"]
    scored = []

    def scorer(model, X, y):
        scored.append(model)
        return model.score(X, y)

    monkeypatch.setattr(SearchData, "out_of_time", lambda _: len(scored) >= 9)
    with pytest.warns(lt.ConvergenceWarning, match="max_time"):
        search = make(name, scoring=scorer, **options).fit(X, y)
    expected[1::2] = np.nan
    assert_allclose(search.cv_results_["mean_test_score"], expected)
    assert search.kernel_ == Gaussian(1.0)


@every_search
def test_no_time_at_all_still_gives_a_model(name):
    X, y = problem(name)
    with pytest.warns(lt.ConvergenceWarning, match="max_time") as caught:
        search = make(name, max_time=0).fit(X, y)
    assert len(caught) == 1
    assert np.isnan(search.best_score_)
    assert search.predict(X).shape == y.shape
