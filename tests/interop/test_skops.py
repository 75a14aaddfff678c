"""skops stores pipelines without pickle, and needs to trust only lt's public names."""

import pkgutil

import numpy as np
import pytest
import skops.io
from fixtures.make_fixtures import answers, cases
from scipy import sparse
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skops.io.exceptions import UntrustedTypesFoundException
from support import blobs

import lt

X, y = blobs(k=3)


def round_trip(model, *others):
    return skops.io.loads(skops.io.dumps(model), trusted=[*lt.trusted_types(), *others])


def test_the_trusted_names_are_public_classes():
    names = lt.trusted_types()
    assert {"lt.SVC", "lt.Convergence", "lt.kernels.Gaussian", "lt.losses.Hinge"} <= set(names)
    for name in names:
        assert name.startswith("lt.") and "._" not in name
        assert isinstance(pkgutil.resolve_name(name), type)


def test_a_pipeline_keeps_its_answers():
    pipeline = make_pipeline(StandardScaler(), lt.SVC(probability=True, random_state=0)).fit(X, y)
    np.testing.assert_equal(answers(round_trip(pipeline), X), answers(pipeline, X))


def test_every_model_and_estimator_keeps_its_answers():
    for name, model, rows in cases():
        twin = round_trip(model, KFold, sparse.csr_array, sparse.csr_matrix)  # the user's own
        np.testing.assert_equal(answers(twin, rows), answers(model, rows), name)


def test_a_kernel_function_is_not_trusted():
    svc = lt.SVC(kernel=lt.kernels.Custom(np.inner)).fit(X, y)
    with pytest.raises(UntrustedTypesFoundException, match="Custom"):
        round_trip(svc)
