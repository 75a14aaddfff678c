"""On a distribution with few points, where every risk is a finite sum, guarantees keep their δ.

Its scores tie all the time, and one class is rare. Each trial returns whether the guarantee
failed, whether the matching claim without its safeguard did, and whether it said anything.
`LT_DRAWS` sets the number of draws.
"""

import os

import numpy as np
import pytest
from scipy import stats
from sklearn.frozen import FrozenEstimator

import lt

DRAWS, DELTA = int(os.environ.get("LT_DRAWS", "60")), 0.1
POINTS = np.linspace(-3, 3, 25)[:, None]
SVC = lt.SVC(kernel="linear")


def joint_law(*logits):
    """The probability of each point and class."""
    odds = np.exp(np.column_stack(logits))
    return odds / odds.sum(axis=1, keepdims=True) / len(POINTS)


x = POINTS[:, 0]
TWO, RARE, THREE = (
    joint_law(0 * x, 1.5 * x),
    joint_law(0 * x, 2 * x - 5),
    joint_law(-x, x, 3 * x - 6),
)


def sample(law, size, rng):
    points, labels = np.divmod(rng.choice(law.size, size, p=law.ravel()), law.shape[1])
    return POINTS[points], labels


def confusion(law, fitted, where=slice(None)):
    """The probability of each true and predicted class."""
    return law[where].T @ np.eye(law.shape[1])[fitted.predict(POINTS)][where]


def error(matrix):
    return 1 - np.trace(matrix) / matrix.sum() if matrix.any() else 0


def per_class(rng):
    X, y = sample(THREE, 400, rng)
    report = lt.certify(SVC, X, y, per_class=True, delta=DELTA, random_state=rng)
    truth = confusion(THREE, report.estimator)
    right = np.diagonal(truth)
    recall, precision = right / truth.sum(axis=1), right / np.maximum(truth.sum(axis=0), 1e-300)
    failed = (
        any(recall[label] < bound for label, bound in report.recall_bounds.items())
        or any(precision[label] < bound for label, bound in report.precision_bounds.items())
        or 1 - recall.mean() > report.balanced_error_bound
        or error(truth) > report.risk_bound
    )
    return failed, error(truth) > report.empirical_risk, report.recall_bounds[0] > 0.5


def sibling(rng):
    (X, y), (pool, _) = sample(THREE, 200, rng), sample(THREE, 500, rng)
    report = lt.certify(SVC, X, y, method="sibling", unlabelled=pool, delta=DELTA, random_state=rng)
    risk = error(confusion(THREE, report.estimator))
    return (
        risk > report.risk_bound,
        risk > 1 - report.estimator.score(X, y),
        report.risk_bound < 0.5,
    )


def groups(rng):
    """The rows of a group are copies, and the groups of one class are larger."""
    X, y = sample(TWO, 120, rng)
    members = np.repeat(np.arange(120), 3 + 3 * y)
    X, y = X[members], y[members]
    report = lt.certify(SVC, X, y, groups=members, per_class=True, delta=DELTA, random_state=rng)
    truth, held = confusion(TWO, report.estimator), report.bound_rows
    recall = np.diagonal(truth) / truth.sum(axis=1)
    failed = error(truth) > report.risk_bound or any(recall < [*report.recall_bounds.values()])
    errors = np.sum(report.estimator.predict(X[held]) != y[held])
    as_rows = lt.bounds.holdout_bound(errors, len(held), delta=DELTA).value
    return failed, error(truth) > as_rows, report.risk_bound < 0.6


def weights(rng):
    X, y = sample(RARE, 300, rng)
    report = lt.certify(SVC, X, y, sample_weight=1 + 5 * y, delta=DELTA, random_state=rng)
    risk = error(confusion(RARE, report.estimator))
    return risk > report.risk_bound, risk > report.empirical_risk, report.risk_bound < 0.3


def alarm_rates(alarm, law, label):
    """The rate that is limited; the same if ties went the other way; and the other rate."""
    truth = confusion(law, alarm)
    rates = 1 - np.diagonal(truth) / truth.sum(axis=1)
    tied = np.isclose(alarm.estimator_.decision_function(POINTS), alarm.threshold_)
    return (
        rates[label],
        rates[label] + law[tied, label].sum() / law[:, label].sum(),
        rates[1 - label],
    )


def false_alarms(rng):
    svc = lt.SVC(kernel="linear", class_weight="balanced")
    alarm = lt.AlarmThreshold(svc, 0.1, delta=DELTA, random_state=rng)
    rate, careless, other = alarm_rates(alarm.fit(*sample(RARE, 300, rng)), RARE, 0)
    return rate > 0.1, careless > 0.1, other < 0.7


def misses(rng):
    frozen = FrozenEstimator(lt.SVC(kernel="linear").fit([[0], [1]], [0, 1]))
    alarm = lt.AlarmThreshold(frozen, 0.2, limit="misses", delta=DELTA, random_state=rng)
    rate, careless, other = alarm_rates(alarm.fit(*sample(RARE, 400, rng)), RARE, 1)
    return rate > 0.2, careless > 0.2, other < 0.7


def outliers(rng):
    masses = stats.norm.pdf(x) / stats.norm.pdf(x).sum()
    alarm = lt.AlarmThreshold(lt.OneClassSVM(), 0.1, delta=DELTA, random_state=rng)
    alarm.fit(rng.choice(POINTS, 400, p=masses))
    alarms = alarm.predict(POINTS) < 0
    tied = np.isclose(-alarm.estimator_.decision_function(POINTS), alarm.threshold_, atol=0)
    return masses @ alarms > 0.1, masses @ (alarms | tied) > 0.1, alarm.predict([[9]])[0] < 0


def selection(rng):
    careful = lt.SelectiveClassifier(SVC, 0.08, delta=DELTA, holdout_size=700, random_state=rng)
    careful.fit(*sample(TWO, 800, rng))
    risk = error(confusion(TWO, careful, careful.answers(POINTS)))
    share = careful.curve_[careful.curve_[:, 1] <= 0.08, 0].max(initial=0)
    confidence = careful.confidence(POINTS)
    by_eye = error(confusion(TWO, careful, confidence >= np.quantile(confidence, 1 - share)))
    return risk > 0.08, by_eye > 0.08, careful.answer_rate_ > 0.3


TRIALS = [per_class, sibling, groups, weights, false_alarms, misses, outliers, selection]


def simulate(trial, draws):
    rng = np.random.default_rng(0)
    return np.sum([trial(rng) for _ in range(draws)], axis=0)


@pytest.mark.parametrize("trial", TRIALS)
@pytest.mark.filterwarnings("ignore:No threshold")
def test_a_guarantee_fails_no_more_often_than_delta(trial):
    failures, careless_failures, useful = simulate(trial, DRAWS)
    # Some bounds are exact, so their counts of failures scatter on both sides of δ · draws.
    assert failures <= stats.binom.ppf(0.99, DRAWS, DELTA)
    assert careless_failures > max(failures, DELTA * DRAWS)
    assert useful > 0.7 * DRAWS
