"""Every estimator, search and scheme behind one signature, for tests of what they all take."""

import numpy as np
import pytest
from support import blobs

import lt
from lt import schemes
from lt.kernels import Custom, Gaussian
from lt.losses import Hinge, Square

SEARCHES = ["SVCCV", "SVRCV", "KernelRidgeCV"]
CLASSIFIERS = ["SVC", "NuSVC", "KernelLogisticRegression", "SubspaceSVC", "SVCCV"]
REGRESSORS = ["SVR", "NuSVR", "KernelRidge", "SubspaceRidge", "SVRCV", "KernelRidgeCV"]
ESTIMATORS = [*CLASSIFIERS, *REGRESSORS, "OneClassSVM"]
# Their own options; each takes X, y, kernel and sample_weight.
SCHEMES = {
    "fit": (lt.fit, {"loss": Hinge(), "lam": 0.01}),
    "erm": (schemes.erm, {"loss": Square()}),
    "erm_over_ball": (schemes.erm_over_ball, {"loss": Hinge(), "radius": 0.5}),
    "hard_margin": (schemes.hard_margin, {}),
    "soft_margin": (schemes.soft_margin, {"C": 10}),
    "lp_svm": (schemes.lp_svm, {"lam": 0.01}),
    "nu_svm": (schemes.nu_svm, {"nu": 0.5}),
    "max_entropy": (schemes.max_entropy_discrimination, {"c": 3}),
    "vector_valued_fit": (schemes.vector_valued_fit, {"lam": 0.01}),
    "online_fit": (schemes.online_fit, {"loss": Hinge(), "lam": 0.01}),
    "subspace_fit": (schemes.subspace_fit, {"loss": Hinge(q=2), "lam": 0.01}),
    "multi_kernel_fit": (
        lambda X, y, kernel, **rest: schemes.multi_kernel_fit(X, y, kernels=[kernel], **rest),
        {"loss": Hinge(), "lam": 0.01},
    ),
    "one_class_svm": (lambda X, y, **rest: schemes.one_class_svm(X, **rest), {"nu": 0.5}),
    "ball": (lambda X, y, **rest: schemes.one_class_svm(X, **rest), {"nu": 0.5, "ball": True}),
}
LEARNERS = [*ESTIMATORS, *SCHEMES]
UNSUPERVISED = ["OneClassSVM", "one_class_svm", "ball"]
LABELLING = [
    *CLASSIFIERS,
    *(n for n in SCHEMES if n not in [*UNSUPERVISED, "erm", "vector_valued_fit"]),
]

X, Y = blobs(30)
X.flags.writeable = Y.flags.writeable = False


def each(names):
    return pytest.mark.parametrize("name", names)


def estimator(name, **options):
    """A search has one candidate, so that its choice cannot hang on rounding."""
    if name in SEARCHES:
        return getattr(lt, name)([1.0], **{"cv": 2, "kernel": "rbf", **options})
    return getattr(lt, name)(**{"kernel": "rbf", **options})


def learn(name, X, y, sample_weight=None, kernel=None):
    """`kernel` is a Kernel or a function of two sets of rows; by default it is Gaussian."""
    if name in ESTIMATORS and not (name.startswith("KernelRidge") and callable(kernel)):
        return estimator(name, kernel=kernel or "rbf").fit(X, y, sample_weight)
    if not isinstance(kernel, lt.kernels.Kernel):
        kernel = Custom(kernel, tables=True) if kernel else Gaussian(2.0)
    if name in ESTIMATORS:
        return estimator(name, kernel=kernel).fit(X, y, sample_weight)
    scheme, options = SCHEMES[name]
    return scheme(X, y, kernel=kernel, sample_weight=sample_weight, **options)


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)
