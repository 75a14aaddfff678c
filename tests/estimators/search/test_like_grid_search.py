"""Every search against GridSearchCV over the estimator that it tunes."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from search_support import PATH, assert_same_results, both, every_search, make, problem
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, cross_validate
from sklearn.utils.validation import check_is_fitted

import lt

pytestmark = [every_search, pytest.mark.filterwarnings("ignore:The best .* of its grid")]
WEIGHTS = 1.0 + np.arange(60) % 3


def strength(model):
    return model.alpha if isinstance(model, lt.KernelRidge) else model.C


def compare(name, X=None, y=None, fit=None, **options):
    rows, target = problem(name)
    arguments = rows if X is None else X, target if y is None else y
    ours, theirs = both(name, **options)
    with warnings.catch_warnings(action="ignore"):
        theirs.fit(*arguments, **fit or {})
    assert_same_results(ours.fit(*arguments, **fit or {}), theirs)
    return ours, theirs


def test_a_score_that_takes_no_weights(name):
    with pytest.warns(UserWarning, match="does not support sample_weight") as caught:
        compare(name, scoring="neg_max_error", fit={"sample_weight": WEIGHTS})
    assert sum("sample_weight" in str(each.message) for each in caught) == 1


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_scorers_and_splitters_get_the_frame(name, frame):
    class ByColumn(KFold):
        def split(self, X, y=None, groups=None):
            side = np.asarray(X["c"]) > 0
            yield np.flatnonzero(side), np.flatnonzero(~side)
            yield np.flatnonzero(~side), np.flatnonzero(side)

    def scorer(model, rows, y):
        return -np.mean(np.asarray(rows["b"]) ** 2 * (model.predict(rows) - y) ** 2)

    X = frame(dict(zip("abc", problem(name)[0].T, strict=True)))
    compare(name, X, scoring=scorer, cv=ByColumn(2))


def test_a_series_keeps_its_index(name):
    def scorer(model, rows, y):
        return -np.average((model.predict(rows) - y) ** 2, weights=y.index)

    compare(name, y=pd.Series(problem(name)[1], np.arange(60, 0, -1)), scoring=scorer)


@pytest.mark.parametrize("form", [np.ndarray.tolist, sparse.coo_matrix, np.float32])
def test_forms_of_input(name, form):
    X, y = problem(name)
    compare(name, form(X), y.tolist(), {"sample_weight": WEIGHTS.tolist()})


@pytest.mark.parametrize(
    "cv",
    [
        ShuffleSplit(2, train_size=30, test_size=10, random_state=0),
        [(np.arange(60) < 40, np.arange(60) >= 40)],
        [(np.arange(70) ** 2 % 47, np.arange(-13, 0))],
    ],
    ids=["shuffled", "masks", "repeats"],
)
def test_kinds_of_split(name, cv):
    X, y = problem(name)
    # With noise, no two values of C give the same machine, and so a tie for the best.
    noisy = y if name == "SVCCV" else y + np.cos(np.arange(60))
    compare(name, X, noisy, cv=cv, gammas=["scale", 1.0])


def test_a_generator_of_splits(name):
    X, y = problem(name)
    search = make(name, cv=KFold(3).split(X)).fit(X, y)
    assert_same_results(search, both(name, cv=KFold(3))[1].fit(X, y))
    with pytest.raises(ValueError, match="used up"):
        search.fit(X, y)


@pytest.mark.parametrize(
    "scorer",
    [
        lambda model, X, y: model.score(X, y) - 1e-3 * np.abs(model.dual_coef_).sum(),
        lambda model, X, y: model.score(X[::2] + 0.1, y[::2]),
        lambda model, X, y: model.score(X, y) - strength(model) * model.get_params()["gamma"],
        lambda model, X, y: check_is_fitted(model) or pickle.loads(pickle.dumps(model)).score(X, y),
        lambda model, X, y: np.array([model.score(X, y)]),
    ],
    ids=["attributes", "other-rows", "parameters", "pickle", "array"],
)
def test_a_scorer_may_ask_the_estimator_anything(name, scorer):
    compare(name, scoring=scorer, error_score="raise")


def test_usual_scorers_cost_no_further_fit(name, monkeypatch):
    search = make(name, scoring=lambda model, X, y: model.score(X, y), refit=False)
    monkeypatch.setattr(search._tuned, "fit", lambda *_: pytest.fail("fitted"))
    assert np.isfinite(search.fit(*problem(name)).cv_results_["mean_test_score"]).all()


def test_a_precomputed_kernel_is_cut_to_the_training_columns(name):
    def scorer(model, K, y):
        return model.score(K.copy(), y) + K.shape[1]

    K = lt.kernels.Gaussian(2.0)(problem(name)[0])
    compare(name, K, kernel="precomputed", gammas=[1.0], scoring=scorer)


def picky(model, X, y):
    if strength(model) == PATH[0]:
        raise KeyError("not this one")
    return model.score(X, y)


@pytest.mark.parametrize("error_score", [np.nan, -7])
def test_a_scorer_that_raises_for_one_candidate(name, error_score):
    with pytest.warns(UserWarning, match="scoring failed.*not this one") as caught:
        ours, _ = compare(name, scoring=picky, error_score=error_score)
    assert len(caught) == 1
    assert_array_equal(ours.cv_results_["mean_test_score"][:2], error_score)
    with pytest.raises(KeyError, match="not this one"):
        ours.set_params(error_score="raise").fit(*problem(name))


def test_a_score_must_be_a_number(name):
    with pytest.raises(ValueError, match="must return a number"):
        make(name, scoring=lambda *_: "0.5", error_score=0).fit(*problem(name))


def test_an_infinite_score_is_reported(name):
    with pytest.warns(UserWarning, match="2 candidate.* non-finite"):
        compare(name, scoring=lambda m, X, y: -np.inf if strength(m) == 1 else m.score(X, y))


def test_fits_that_fail(name):
    options = {"kernel": "poly", "degree": 40, "gammas": [1e-3, 1e30]}
    with pytest.warns(FitFailedWarning, match="overflow"):
        ours, _ = compare(name, **options)
    assert np.isnan(ours.cv_results_["mean_test_score"][1::2]).all()
    with pytest.raises(ValueError, match=r"^The kernel's values overflow"):
        ours.set_params(error_score="raise").fit(*problem(name))
    with pytest.raises(ValueError, match=r"All the 9 fits failed.*overflow"):
        ours.set_params(error_score=0, gammas=[1e30]).fit(*problem(name))


def test_a_split_without_weight_fails_alone(name):
    rows = np.arange(60)
    cv, fit = [(rows[:10], rows[10:]), (rows[:40], rows[40:])], {"sample_weight": rows >= 10}
    with pytest.warns(FitFailedWarning, match="zero weight"):
        compare(name, cv=cv, fit=fit, error_score=0)


def test_fits_that_do_not_converge_give_one_warning(name):
    # Only a large ridge problem is solved by steps.
    X, y = problem(name, 4200 if name == "KernelRidgeCV" else 60)
    with pytest.warns(lt.ConvergenceWarning, match="max_iter=1.*Raise max_iter") as caught:
        make(name, [1e-3], gammas=[5.0], cv=2, max_iter=1).fit(X, y)
    assert len(caught) == 1
    assert "warm_start" not in str(caught[0].message)
    assert caught[0].filename == __file__


def test_gammas_are_never_ignored_in_silence(name):
    X, y = problem(name)
    with pytest.raises(ValueError, match="gammas would change nothing"):
        make(name, kernel=lt.kernels.Gaussian(1.0)).fit(X, y)
    with pytest.warns(UserWarning, match="gammas would change nothing"):
        make(name, kernel=lt.kernels.Gaussian(1.0), gammas=[0.1]).fit(X, y)
    with pytest.warns(UserWarning, match="gammas would change nothing"):
        compare(name, kernel="linear")


def test_an_integer_is_one_value(name):
    with warnings.catch_warnings(record=True, action="always") as caught:
        search = make(name, 10, gammas=[1.0]).fit(*problem(name))
    assert strength(search.best_estimator_) == 10
    # RidgeCV reads an integer as one value too.
    expected = [] if name == "KernelRidgeCV" else [True]
    assert ["LogisticRegressionCV" in str(each.message) for each in caught] == expected


def two_scores(model, X, y):
    return {"usual": model.score(X, y), "error": -mean_absolute_error(y, model.predict(X))}


@pytest.mark.parametrize(
    ("scoring", "refit"),
    [
        (["r2", "neg_mean_absolute_error"], "r2"),
        ({"a": "r2", "b": lambda model, X, y: -model.score(X, y)}, "b"),
        (two_scores, "error"),
        ("r2", "r2"),
    ],
)
def test_several_scores(name, scoring, refit):
    ours, theirs = compare(name, scoring=scoring, refit=refit)
    X, y = problem(name)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-5)
    assert ours.multimetric_ == theirs.multimetric_
    assert repr(ours.scorer_) == repr(theirs.scorer_)


def test_each_score_is_weighted_and_fails_on_its_own(name):
    scoring = {"max": "neg_max_error", "r2": "r2", "broken": make_scorer(lambda y, values: 1 / 0)}
    with pytest.warns(UserWarning, match="sample_weight|scoring failed"):
        compare(name, scoring=scoring, refit="r2", fit={"sample_weight": WEIGHTS})


@pytest.mark.parametrize("scoring", [["r2", "neg_max_error"], two_scores])
def test_several_scores_need_one_that_decides(name, scoring):
    ours, _ = compare(name, scoring=scoring, refit=False)
    assert not hasattr(ours, "best_params_")
    for refit in True, "f1":
        with pytest.raises(ValueError, match="refit must name"):
            ours.set_params(refit=refit).fit(*problem(name))


@pytest.mark.parametrize("refit", [False, "neg_max_error"])
def test_several_scores_are_saved(name, refit, tmp_path):
    search = make(name, scoring=["r2", "neg_max_error"], refit=refit).fit(*problem(name))
    lt.save(search, tmp_path / "search.npz")
    assert_same_results(lt.load(tmp_path / "search.npz"), search)


def test_a_function_may_choose(name):
    ours, _ = compare(name, refit=lambda results: results["mean_test_score"].argmin())
    for rule, error in (lambda _: 0.5, TypeError), (lambda _: -1, IndexError):
        with pytest.raises(error, match="best_index_"):
            ours.set_params(refit=rule).fit(*problem(name))


def test_metadata_routing(name):
    X, y = problem(name)
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(mean_absolute_error, greater_is_better=False)
        scorer.set_score_request(sample_weight=False)
        ours, theirs = both(name, cv=GroupKFold(3), scoring=scorer)
        ours.set_fit_request(sample_weight=True)
        theirs.estimator.set_fit_request(sample_weight=True)
        options = {"cv": 2, "scoring": scorer, "return_estimator": True}
        options["params"] = {"groups": np.arange(60) // 5, "sample_weight": WEIGHTS}
        found, expected = (cross_validate(each, X, y, **options) for each in (ours, theirs))
    assert_same_results(found["estimator"][0], expected["estimator"][0])
    assert_allclose(found["test_score"], expected["test_score"], atol=1e-5)
