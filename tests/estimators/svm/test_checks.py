"""scikit-learn's checks of its estimator contract."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import lt


def expected_failures(estimator):
    if not isinstance(estimator, lt.NuSVC):
        return {}
    reason = "nu caps the share of errors, so no class weight can make a class disappear"
    return {"check_class_weight_classifiers": reason}


# The checks of sample weights use classes for which no nu above 0.352 is feasible.
@parametrize_with_checks(
    [lt.SVC(), lt.NuSVC(nu=0.3), lt.SVR(), lt.NuSVR(), lt.OneClassSVM()],
    expected_failed_checks=expected_failures,
)
@pytest.mark.filterwarnings("ignore:The margin is zero")  # some checks fit pure noise
def test_contract(estimator, check):
    check(estimator)
