"""scikit-learn's checks of its estimator contract."""

from sklearn.utils.estimator_checks import parametrize_with_checks

import lt


@parametrize_with_checks([lt.AutoKernelClassifier(), lt.AutoKernelRegressor(), lt.GradientMetric()])
def test_contract(estimator, check):
    check(estimator)
