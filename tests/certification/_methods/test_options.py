"""Bounds for each class, for groups, with weights, and through a sibling."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import blobs

import lt
from lt import bounds

X, y = blobs(600, k=3)
X, y, POOL = X[:300], y[:300], X[300:]
GROUPS = np.random.default_rng(0).integers(80, size=300)
WEIGHTS = 1 + np.arange(300) % 5


def certify(estimator=None, X=X, y=y, **options):
    estimator = lt.SVC() if estimator is None else estimator
    return lt.certify(estimator, X, y, **{"random_state": 0, **options})


def test_each_class_gets_its_share_of_delta():
    names = np.array(["a", "b", "c"])[y]
    report = certify(y=names, per_class=True, delta=0.07)
    held = report.bound_rows
    counts = confusion_matrix(names[held], report.estimator.predict(X[held]))
    right = np.diagonal(counts)
    for found, totals in (
        (report.recall_bounds, counts.sum(1)),
        (report.precision_bounds, counts.sum(0)),
    ):
        assert list(found) == ["a", "b", "c"]
        assert_allclose(list(found.values()), stats.beta.ppf(0.01, right, totals - right + 1))
    assert report.balanced_error_bound == pytest.approx(
        1 - np.mean([*report.recall_bounds.values()])
    )
    assert stats.binom.cdf(75 - right.sum(), 75, report.risk_bound) == pytest.approx(0.01)
    assert report.delta == 0.07 and "class 'b' has recall at least" in str(report)
    assert_array_equal(held, certify(y=np.sort(y), per_class=True).bound_rows)  # not stratified
    assert certify().recall_bounds is None


def test_the_classes_are_fixed_before_the_unseen_labels_are_read():
    fitted, labels = lt.SVC().fit(X[y < 2], y[y < 2]), np.zeros(300, int)
    absent = certify(fitted, POOL, labels, method="test", per_class=True)
    assert absent.recall_bounds[1] == 0 and absent.balanced_error_bound > 0.5
    labels[0] = 7
    novel = certify(fitted, POOL, labels, method="test", per_class=True)
    assert novel.recall_bounds[7] == novel.precision_bounds[7] == 0
    errors = np.sum(fitted.predict(POOL) != labels)
    assert stats.binom.cdf(errors, 300, novel.risk_bound) == pytest.approx(0.05 / 5)


def test_each_group_counts_once_whatever_its_size():
    # In each of 50 groups of unequal size, a tenth of the rows is wrong.
    groups = np.repeat(np.arange(50), 10 * (1 + np.arange(50) % 3))
    labels = (np.arange(len(groups)) % 10 == 0).astype(int)
    rows = np.zeros((len(groups), 1))
    fitted = DummyClassifier().fit(rows, labels)
    report = certify(fitted, rows, labels, method="test", groups=groups)
    assert report.risk_bound == pytest.approx(0.233784, abs=1e-6) and report.bound.m == 50
    assert "new group" in str(report) and "groups are drawn independently" in str(report)
    one_bad_group = certify(fitted, rows, groups == 2, method="test", groups=groups)
    assert one_bad_group.empirical_risk == 1 / 50


def test_no_group_is_on_both_sides():
    names = pd.Series([f"patient {group}" for group in GROUPS])
    report = certify(groups=names, holdout_size=30, per_class=True)
    assert set(GROUPS[report.train_rows]).isdisjoint(GROUPS[report.bound_rows])
    assert len(set(GROUPS[report.bound_rows])) == report.bound.m == 30
    assert len(report.train_rows) + len(report.bound_rows) == 300


def test_regression_by_groups():
    report = certify(lt.SVR(), y_range=(0, 2), groups=GROUPS)
    held = report.bound_rows
    losses = pd.Series((report.estimator.predict(X[held]) - y[held]) ** 2)
    means = losses.groupby(GROUPS[held]).mean()
    expected = bounds.holdout_loss_bound(means.mean(), len(means), loss_bound=4)
    assert report.risk_bound == pytest.approx(expected.value)


@pytest.mark.parametrize(
    "search",
    [
        lt.SVCCV([1], cv=GroupKFold(2)),
        make_pipeline(StandardScaler(), GridSearchCV(lt.SVC(), {"C": [1]}, cv=GroupKFold(2))),
        lt.SVCCV([1], cv=2),
    ],
)
@pytest.mark.filterwarnings("error")
def test_groups_reach_a_search_that_splits_by_them(search):
    assert certify(search, groups=GROUPS, holdout_size=20).bound.m == 20


@pytest.mark.parametrize(
    "wrap",
    [
        lambda svc: svc,
        lambda svc: make_pipeline("passthrough", make_pipeline(svc)),
        lambda svc: GridSearchCV(make_pipeline(svc), {}, cv=2),
    ],
)
def test_weights_shape_the_fit_and_not_the_count(wrap):
    report = certify(wrap(lt.SVC(tol=1e-8)), sample_weight=WEIGHTS)
    train, held = report.train_rows, report.bound_rows
    fitted = lt.SVC(tol=1e-8).fit(X[train], y[train], WEIGHTS[train])
    assert_allclose(report.estimator.decision_function(X), fitted.decision_function(X), atol=1e-6)
    assert report.empirical_risk == np.mean(fitted.predict(X[held]) != y[held])
    assert "unweighted" in str(report)


def test_weights_follow_metadata_routing():
    expected = certify(sample_weight=WEIGHTS).estimator.decision_function(X)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(lt.SVC().set_fit_request(sample_weight=True))
        assert_allclose(
            certify(pipeline, sample_weight=WEIGHTS).estimator.decision_function(X), expected
        )


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_sibling_bounds_the_fit_on_all_rows(weights):
    report = certify(method="sibling", unlabelled=POOL, sample_weight=weights)
    whole, sibling = lt.SVC().fit(X, y, weights), certify(sample_weight=weights)
    assert_array_equal(report.estimator.dual_coef_, whole.dual_coef_)
    errors = round(75 * sibling.empirical_risk)
    differences = np.sum(whole.predict(POOL) != sibling.estimator.predict(POOL))
    expected = stats.beta.ppf(0.96, errors + 1, 75 - errors)
    expected += stats.beta.ppf(0.99, differences + 1, 300 - differences)
    assert differences and report.risk_bound == pytest.approx(expected)
    assert "the rows played no part in fitting or choosing the sibling" in report.bound.assumptions
    assert len(report.train_rows) == 300 and "unlabelled rows" in str(report)


def test_sibling_with_a_precomputed_kernel():
    kernel, svc = lt.kernels.Gaussian(2.0), lt.SVC(kernel="precomputed", tol=1e-8)
    expected = certify(clone(svc).set_params(kernel=kernel), method="sibling", unlabelled=POOL)
    report = certify(svc, kernel(X), method="sibling", unlabelled=kernel(POOL, X))
    assert report.risk_bound == expected.risk_bound


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"method": "sibling"}, "needs unlabelled"),
        ({"method": "sibling", "unlabelled": X}, "holds rows of X"),
        ({"method": "sibling", "unlabelled": X[certify().bound_rows]}, "Held-out rows"),
        ({"method": "sibling", "unlabelled": np.vstack([POOL, X[::3]])}, "holds rows of X"),
        ({"method": "sibling", "unlabelled": POOL[:0]}, "at least one row"),
        ({"method": "sibling", "unlabelled": POOL, "estimator": lt.SVR()}, "takes a classifier"),
        ({"method": "sibling", "unlabelled": POOL, "groups": GROUPS}, "groups is for"),
        ({"method": "sibling", "unlabelled": POOL, "per_class": True}, "per_class is for"),
        ({"unlabelled": POOL}, "unlabelled is for"),
        *[
            ({"method": method, name: value}, f"{name} is for")
            for method in ("compression", "pac_bayes")
            for name, value in [("groups", GROUPS), ("sample_weight", WEIGHTS), ("per_class", True)]
        ],
        ({"method": "test", "sample_weight": WEIGHTS}, "only shape a fit"),
        ({"estimator": lt.SVR(), "per_class": True, "y_range": (0, 2)}, "for classifiers"),
        ({"per_class": "yes"}, "True or False"),
        ({"estimator": KNeighborsClassifier(), "sample_weight": WEIGHTS}, "takes no sample_weight"),
        ({"sample_weight": WEIGHTS[1:]}, "300 rows"),
        ({"groups": GROUPS[1:]}, "300 rows"),
        ({"groups": np.where(GROUPS, GROUPS, np.nan)}, "groups has missing"),
        ({"groups": np.zeros(300)}, "all 1 groups"),
    ],
)
def test_what_cannot_be_valid_is_refused_with_the_reason(options, reason):
    with pytest.raises(ValueError, match=reason):
        certify(**options)
