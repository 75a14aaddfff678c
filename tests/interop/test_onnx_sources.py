"""Exports of machines that keep no support vectors, or that came from scikit-learn."""

import numpy as np
import pytest
from onnx_support import assert_faithful
from scipy import sparse
from sklearn import svm
from support import blobs

import lt


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 4])
def test_a_linear_svc(classes, form):
    X, y = blobs(80, k=classes)
    model = lt.LinearSVC(fit_intercept=classes > 2).fit(form(X), np.array(list("abcd"))[y])
    assert_faithful(model, np.vstack([X, np.zeros(3)]))


def test_an_imported_svc_keeps_its_ties():
    X, _ = blobs(120)
    y = np.random.default_rng(0).integers(5, size=120)
    assert_faithful(lt.from_sklearn(svm.SVC().fit(X, y)), blobs(300, seed=1)[0])


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_imported_probabilities_are_refused():
    X, y = blobs(k=3)
    imported = lt.from_sklearn(svm.SVC(probability=True, random_state=0).fit(X, y))
    with pytest.raises(ValueError, match="probabilities follow"):
        lt.to_onnx(imported, X[:1])
