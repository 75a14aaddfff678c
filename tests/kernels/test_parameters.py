"""Searching over the parameters of a kernel, which nobody else may see change."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.base import clone
from sklearn.gaussian_process import kernels as gp
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support import wave

import lt
from lt.kernels import Gaussian, Linear, Matern

X, y = wave(80)


def test_a_grid_over_sigma_scores_as_one_over_gamma():
    sigmas = np.array([0.5, 2.0, 8.0])
    ours = GridSearchCV(lt.SVR(kernel=Gaussian(1.0)), {"kernel__sigma": sigmas}).fit(X, y)
    theirs = GridSearchCV(svm.SVR(tol=1e-8), {"gamma": sigmas**-2}).fit(X, y)
    scores = [search.cv_results_["mean_test_score"] for search in (ours, theirs)]
    np.testing.assert_allclose(*scores, atol=1e-4)
    assert ours.best_estimator_.kernel_ == Gaussian(sigmas[theirs.best_index_])


def test_a_grid_over_a_kernel_and_its_scales_in_a_pipeline():
    scales = [(9.0, 1.0, 1.0), (1.0, 9.0, 9.0)]
    grid = {"kernelridge__kernel": [Matern(nu=2.5)], "kernelridge__kernel__length_scale": scales}
    search = GridSearchCV(make_pipeline(lt.KernelRidge(0.1)), grid).fit(X, y)
    assert search.best_estimator_[0].kernel_ == Matern(scales[1], 2.5)  # y is mostly the first


@pytest.mark.parametrize("make", [Matern, gp.Matern, lambda scale: gp.Matern(scale, nu=0.8)])
@pytest.mark.parametrize("kind", [lt.SVR, lt.KernelRidge, lt.SubspaceRidge])
def test_setting_a_nested_parameter_changes_nothing_else(kind, make):
    kernel = make(1.0)
    fitted, other = kind(kernel=kernel).fit(X, y), kind(kernel=kernel)
    before = fitted.predict(X)
    assert fitted.set_params(kernel__length_scale=3.0) is fitted
    assert fitted.get_params()["kernel__length_scale"] == 3
    assert other.kernel is kernel and kernel == make(1.0)
    np.testing.assert_array_equal(fitted.predict(X), before)
    assert clone(fitted).kernel == make(3.0)


def test_a_fit_keeps_its_own_copy_of_a_kernel_that_can_change():
    kernel = gp.Matern(nu=0.8)
    fitted = lt.SVR(kernel=kernel).fit(X, y)
    before = fitted.predict(X)
    kernel.set_params(length_scale=5.0)
    np.testing.assert_array_equal(fitted.predict(X), before)


def test_the_parts_of_a_combination_have_names():
    estimator = clone(lt.SVR(kernel=2 * Gaussian(1.0) * Matern() + Linear()))
    assert estimator.get_params()["kernel__k1__k1__factor"] == 2
    estimator.set_params(kernel__k1__k1__kernel__sigma=3, kernel__k2=Matern(), kernel__k2__nu=0.5)
    assert estimator.kernel == 2 * Gaussian(3) * Matern() + Matern(nu=0.5)
    assert clone(estimator).set_params(**estimator.get_params()).kernel == estimator.kernel


@pytest.mark.parametrize(
    ("kernel", "params", "message"),
    [
        (Gaussian(1), {"kernel__gamma": 1}, r"Valid parameters are: \['sigma'\]"),
        (Gaussian(1), {"kernel__sigma__x": 1}, "Invalid parameter 'sigma__x'"),
        (Gaussian(1), {"kernel__sigma": -1}, "sigma must be"),
        (Gaussian(1), {"kernel__sigma": 2, "D": 1}, "Invalid parameter 'D'"),
        ("rbf", {"kernel__sigma": 1}, "kernel='rbf' has no parameters"),
    ],
)
def test_a_bad_name_or_value_is_refused_and_changes_nothing(kernel, params, message):
    estimator = lt.SVR(kernel=kernel)
    with pytest.raises(ValueError, match=message):
        estimator.set_params(**params)
    assert estimator.kernel is kernel
