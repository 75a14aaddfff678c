"""Worked values of the guarantees that come from several counts, or from a rank."""

import pytest
from scipy import stats

from lt import bounds


def test_sibling_bound():
    assert bounds.sibling_bound(250, 1600, 140, 8000).value == pytest.approx(0.194192, abs=1e-6)
    assert bounds.sibling_bound(5, 10, 6, 10).value == 1


def test_class_bounds():
    confusion = [[90, 10], [15, 285]]
    two = bounds.class_bounds(confusion, delta_each=0.05 / 2)
    assert two.recall == pytest.approx((0.823777, 0.918873), abs=1e-6)
    assert two.balanced_error == pytest.approx(0.128675, abs=1e-6)
    three = bounds.class_bounds(confusion, delta_each=0.05 / 3)
    assert three.recall == pytest.approx((0.816921, 0.916028), abs=1e-6)
    assert three.precision[0] == pytest.approx(0.768140, abs=1e-6)


def test_a_class_without_rows_is_promised_nothing():
    found = bounds.class_bounds([[50, 0], [0, 0]], delta_each=0.01)
    assert found.recall[1] == found.precision[1] == 0 and found.balanced_error > 0.5


def test_rows_needed():
    assert [bounds.rows_needed(rate) for rate in (0.1, 0.05, 0.01)] == [29, 59, 299]


def test_threshold_rank():
    assert bounds.threshold_rank(1000, 0.05) == 962
    assert stats.binom.cdf(1000 - 962, 1000, 0.05) == pytest.approx(0.0433482, abs=1e-7)
    for m in range(29, 400):
        above = m - bounds.threshold_rank(m, 0.1)
        assert stats.binom.cdf(above, m, 0.1) <= 0.05 < stats.binom.cdf(above + 1, m, 0.1)


@pytest.mark.parametrize(
    ("delta", "passed"),
    [(0.05, 2), (0.002336, 0), (0.002337, 1), (0.009398, 1), (0.32779, 2), (0.32780, 3)],
)
def test_passes_in_order(delta, passed):
    """The three tests have probabilities 0.00233629, 0.00939860 and 0.327797."""
    assert bounds.passes_in_order([2, 10, 27], [200, 400, 600], 0.05, delta=delta) == passed


def test_no_rule_passes_after_one_has_failed():
    assert bounds.passes_in_order([0, 9, 9], [100, 150, 1000], 0.05) == 1
    assert bounds.passes_in_order([0, 0], [0, 1000], 0.05) == 0


def test_mean_loss_of_groups():
    assert bounds.holdout_loss_bound(0.1, 50).value == pytest.approx(0.233784, abs=1e-6)


@pytest.mark.parametrize(
    ("call", "condition"),
    [
        (lambda: bounds.threshold_rank(58, 0.05), "needs 59 rows"),
        (lambda: bounds.rows_needed(0), "rate must"),
        (lambda: bounds.sibling_bound(1, 10, 11, 10), "cannot exceed u"),
        (lambda: bounds.class_bounds([[1, 2]], delta_each=0.1), "square"),
        (lambda: bounds.class_bounds([[0.5]], delta_each=0.1), "counts"),
        (lambda: bounds.passes_in_order([3], [2], 0.1), "no more errors"),
    ],
)
def test_broken_conditions_are_named(call, condition):
    with pytest.raises(ValueError, match=condition):
        call()
