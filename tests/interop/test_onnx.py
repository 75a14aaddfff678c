import subprocess
import sys

import numpy as np
import onnx
import pandas as pd
import pytest
import skl2onnx
from onnx.reference import ReferenceEvaluator
from onnx_support import assert_faithful, assert_same, run
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC as TheirSVC
from support import blobs, wave

import lt
from lt import kernels
from lt.certification import ClippedRegressor
from lt.compression import compress
from lt.interop.onnx import to_onnx
from lt.losses import Hinge, Square

NEW = blobs(300, 3, 4, seed=1)[0]
CALIBRATED = {"probability": "calibrated", "random_state": 0}
GAUSSIAN = kernels.Gaussian(2.0)


def classes(k):
    X, y = blobs(120, 3, k)
    return X, np.array(["ant", "bee", "čat", "dog"])[y]


def targets(k=1):
    X, y = wave(120)
    return X, y if k == 1 else np.column_stack([y, X[:, 0]])


ESTIMATORS = {
    "two classes": (lt.SVC(), classes(2)),
    "votes": (lt.SVC(gamma=3), classes(4)),
    "broken ties": (lt.SVC(gamma=3, break_ties=True), classes(4)),
    "pairs": (lt.SVC(decision_function_shape="ovo"), classes(4)),
    "two probabilities": (lt.SVC(probability=True, random_state=0), classes(2)),
    "four probabilities": (lt.SVC(probability=True, random_state=0), classes(4)),
    "two calibrated": (lt.SVC(class_weight={"ant": 5}, **CALIBRATED), classes(2)),
    "three calibrated": (lt.SVC(class_weight={"ant": 5}, **CALIBRATED), classes(3)),
    "linear": (lt.SVC(kernel="linear"), classes(3)),
    "sparse": (lt.SVC(), (sparse.csr_array(classes(3)[0]), classes(3)[1])),
    "NuSVC": (lt.NuSVC(nu=0.7, decision_function_shape="ovo", **CALIBRATED), classes(3)),
    "SVR": (lt.SVR(), targets()),
    "no centres": (lt.SVR(epsilon=10), targets()),
    "NuSVR": (lt.NuSVR(), targets(2)),
    "OneClassSVM": (lt.OneClassSVM(nu=0.2), targets()),
    "KernelRidge": (lt.KernelRidge(kernel="rbf", fit_intercept=True), targets(2)),
    "logistic": (lt.KernelLogisticRegression(), classes(2)),
    "softmax": (lt.KernelLogisticRegression(), classes(3)),
    "SubspaceRidge": (lt.SubspaceRidge(n_centers=40, random_state=0), targets()),
    "SubspaceSVC": (lt.SubspaceSVC(n_centers=40, random_state=0), classes(2)),
    "one against the rest": (lt.SubspaceSVC(n_centers=40, random_state=0), classes(3)),
    "SVCCV": (lt.SVCCV(Cs=[1.0], gammas=[0.3], cv=2), classes(3)),
    "SVRCV": (lt.SVRCV(Cs=[1.0], gammas=[0.3], cv=2), targets()),
    "KernelRidgeCV": (lt.KernelRidgeCV(kernel="rbf"), targets()),
    "clipped": (ClippedRegressor(lt.SVR(), (0, 0.5)), targets()),
    "GridSearchCV": (GridSearchCV(lt.SVC(), {"C": [1, 2]}, cv=2), classes(3)),
}
KERNELS = [
    kernels.Linear(),
    kernels.Polynomial(3, 0.3, -1.0),
    kernels.Polynomial(0),
    kernels.FractionalPolynomial(1.5, 0.3),
    kernels.Sigmoid(0.1, -0.3),
    kernels.Gaussian(0.7),
    kernels.Gaussian(np.inf),
    kernels.Laplacian(0.3),
    kernels.Cosine(),
    kernels.ChiSquared(0.7),
    kernels.AdditiveChiSquared(),
    0.1 * kernels.Linear(),
    0.3 * (GAUSSIAN * kernels.Polynomial(2) + kernels.Laplacian(1.0)),
]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator(name):
    estimator, data = ESTIMATORS[name]
    assert_faithful(estimator.fit(*data), NEW)


@pytest.mark.filterwarnings("ignore:The kernel matrix is indefinite")
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_every_kernel(kernel):
    (X, y), new = targets(), np.maximum(NEW, 0)  # with some rows of zeros
    X = np.maximum(X, 0)
    assert_faithful(lt.SVR(kernel=kernel).fit(X, y), np.vstack([new, X]))


def test_models():
    assert_faithful(lt.fit(*classes(2), kernel=GAUSSIAN, loss=Hinge(), lam=0.01).project(0.5), NEW)
    assert_faithful(lt.fit(*targets(2), kernel=GAUSSIAN, loss=Square(), lam=0.01), NEW)
    assert_faithful(lt.schemes.nu_svm(*classes(2), kernel=GAUSSIAN, nu=0.6), NEW)


@pytest.mark.parametrize("name", ["votes", "four probabilities", "NuSVR", "OneClassSVM"])
def test_compressed_machines(name):
    estimator, data = ESTIMATORS[name]
    assert_faithful(compress(estimator.fit(*data), NEW, n_centers=20, random_state=0), NEW)


def test_a_worked_value_in_the_reference_runtime():
    # f(x) = x₀ − 1, which is positive for the second class.
    svc = lt.SVC(kernel="poly", degree=1, gamma=1, C=100).fit([[0.0], [2.0]], ["no", "yes"])
    X = np.array([[-1.0], [1.5]])
    label, scores = ReferenceEvaluator(to_onnx(svc, X)).run(None, {"X": X})
    assert label.tolist() == ["no", "yes"]
    np.testing.assert_allclose(scores, [-2, 0.5], atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("estimator", [lt.SVC(), lt.KernelLogisticRegression()])
def test_exact_ties_fall_as_in_lt(estimator, n_classes):
    fitted = estimator.fit(*classes(n_classes))
    fitted.intercept_ = np.zeros_like(fitted.intercept_)
    assert_faithful(fitted, np.full((2, 3), 1e3), [np.float64])


@pytest.mark.parametrize("labels", [[False, True], [-3, 2**40], [1.0, 5.0], np.uint8([3, 200])])
def test_labels_keep_their_values(labels):
    X, y = blobs()
    assert_faithful(lt.SVC().fit(X, np.array(labels)[y]), NEW, [np.float32])


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_features_far_from_zero(kernel):
    X, y = classes(3)
    svc = lt.SVC(kernel=kernel, gamma=0.5)
    assert_faithful(svc.fit(X + 1e6, y), NEW + 1e6, [np.float64])
    assert_faithful(svc.fit(X + 1e3, y), NEW + 1e3, [np.float32])


def test_clusters_far_from_each_other():
    X, y = targets()
    for distance, dtype in (1e5, np.float64), (1e3, np.float32):
        rows = X + distance * (np.arange(len(X)) % 2)[:, None]
        assert_faithful(lt.SVR(gamma=0.5).fit(rows, y), rows + 0.1, [dtype])


def test_float32_is_used_only_where_it_is_accurate():
    X, y = wave(500, 20)
    rows = X.astype(np.float32)

    def size(fitted):
        return to_onnx(fitted, rows[:1]).ByteSize() / X.size

    assert size(lt.KernelRidge(kernel="rbf").fit(X + 1e3, y)) < 6
    delicate = lt.KernelRidge(kernel="rbf", gamma=1e-3, alpha=1e-6).fit(X, y)
    assert size(delicate) > 8
    assert_faithful(delicate, X + 0.1, [np.float32])


def test_any_number_of_rows():
    X, y = blobs(1500, 20, 3)
    svc = lt.SVC(kernel="laplacian", gamma=0.1).fit(X, y)  # some 80 rows fill a batch
    model = to_onnx(svc, X[:1])
    for n_rows in 1, 2, 331:
        assert_same(run(model, X[:n_rows]), svc, X[:n_rows], 1e-9)
    assert [value.shape for value in run(model, X[:0]).values()] == [(0,), (0, 3)]
    with pytest.raises(Exception, match="invalid dimensions"):
        run(model, X[:, :10])


def test_forms_of_x():
    X, y = targets()
    svr, whole = lt.SVR().fit(X, y), np.rint(3 * NEW).astype(np.int64)
    for example, rows in [
        (sparse.coo_matrix(X), NEW),
        (X[:1].tolist(), NEW),
        (X.astype(np.float16), NEW),
        (whole, whole),
    ]:
        assert_same(run(to_onnx(svr, example), rows), svr, rows, 1e-9)


def test_pipelines_within_searches_and_around_them():
    X, y = classes(3)
    search = lt.SVCCV(Cs=[1.0], gammas=[0.3], cv=2)
    pipeline = make_pipeline(make_pipeline(StandardScaler(), "passthrough"), PCA(2), search)
    fitted = GridSearchCV(pipeline, {"pca__n_components": [1, 2]}, cv=2).fit(X, y)
    assert_faithful(fitted, NEW)
    assert_faithful(compress(fitted, NEW, n_centers=10, random_state=0), NEW)
    X, y = targets(2)
    assert_faithful(
        make_pipeline(StandardScaler(), lt.SVR()).fit(X + 1e6, y), NEW + 1e6, [np.float64]
    )


def columns(frame):
    return {name: frame[[name]].to_numpy() for name in frame}


def test_a_data_frame_gives_an_input_for_each_column():
    X, y = classes(3)
    frame = pd.DataFrame({"a": X[:, 0], "b": (3 * X[:, 1]).astype(np.int64)})
    svc = lt.SVC().fit(frame, y)
    assert_same(run(to_onnx(svc, frame[:1]), columns(frame)), svc, frame, 1e-9)
    with pytest.raises(ValueError, match="feature names"):
        to_onnx(svc, frame[["b", "a"]])

    frame["b"] = np.where(X[:, 1] > 0, "north", "south")
    encoder = make_column_transformer((StandardScaler(), ["a"]), (OneHotEncoder(), ["b"]))
    pipeline = make_pipeline(encoder, lt.SVC(**CALIBRATED)).fit(frame, y)
    assert_same(run(to_onnx(pipeline, frame[:1]), columns(frame)), pipeline, frame, 1e-4)


def test_skl2onnx_then_accepts_lt():
    X, y = classes(3)
    to_onnx(lt.SVR().fit(*targets()), X)
    for estimator in make_pipeline(StandardScaler(), lt.SVC()), ESTIMATORS["GridSearchCV"][0]:
        model = skl2onnx.to_onnx(estimator.fit(X, y), X[:1])
        assert_same(run(model, NEW), estimator, NEW, 1e-9)
    with pytest.raises(ValueError, match="target_opset"):
        skl2onnx.to_onnx(estimator, X[:1], target_opset=15)


def test_a_text_pipeline_with_options():
    texts = ["a good film", "a bad film", "very good indeed", "so very bad", "good and bad"]
    pipeline = make_pipeline(CountVectorizer(), lt.SVC()).fit(texts, [1, 0, 1, 0, 1])
    model = to_onnx(pipeline, texts[:1], options={CountVectorizer: {"locale": "C"}})
    assert_same(run(model, np.array(texts, object)), pipeline, texts, 1e-4)


def test_skl2onnx_takes_ensembles_of_regressors_and_refuses_those_of_classifiers():
    (X, y), rows = targets(2), NEW.astype(np.float32)
    to_onnx(lt.SVR().fit(*targets()), X)
    ensemble = MultiOutputRegressor(lt.SVR()).fit(X, y)
    assert_same(run(skl2onnx.to_onnx(ensemble, rows[:1]), rows), ensemble, rows, 1e-4)
    calibrated = CalibratedClassifierCV(make_pipeline(StandardScaler(), lt.SVC()), cv=2)
    with pytest.raises(ValueError, match="inside a CalibratedClassifierCV"):
        skl2onnx.to_onnx(calibrated.fit(*blobs()), rows[:1])


def test_a_step_that_converts_wrongly_is_refused():
    class Doubler(FunctionTransformer):
        pass

    def copy_rows(scope, operator, container):
        container.add_node("Identity", operator.input_full_names, operator.output_full_names)

    skl2onnx.update_registered_converter(Doubler, "Doubler", lambda operator: None, copy_rows)
    pipeline = make_pipeline(Doubler(lambda X: 2 * X), lt.SVR()).fit(*targets())
    with pytest.raises(ValueError, match=r"not faithful.*Doubler"):
        to_onnx(pipeline, NEW[:1])


class Cautious(lt.SVC):
    def predict(self, X):
        return np.where(self.decision_function(X) > 1, *self.classes_[::-1])


class Renamed(lt.SVC):
    pass


def test_a_subclass_that_answers_as_its_base():
    assert_faithful(Renamed().fit(*classes(2)), NEW)


def test_refusals_give_the_reason():
    X, y = blobs()
    wide = sparse.eye_array(60, 10**7, format="csr")
    days = np.array(["2020-01-01", "2021-01-01"], "datetime64[D]")[y]
    logarithms = make_pipeline(FunctionTransformer(np.tanh), lt.SVC())
    for fitted, rows, error, message in [
        (lt.SVC(), X, NotFittedError, "not fitted"),
        (lt.SVCCV(refit=False), X, ValueError, "refit=False"),
        (TheirSVC().fit(X, y), X, TypeError, "from_sklearn"),
        (Cautious().fit(X, y), X, ValueError, "its own predict"),
        (lt.SVC(kernel=lambda A, B: A @ B.T).fit(X, y), X, ValueError, "Python code"),
        (lt.SVC(kernel="precomputed").fit(X @ X.T, y), X @ X.T, ValueError, "precomputed"),
        (lt.fit(X, days, kernel=GAUSSIAN, loss=Hinge(), lam=1), X, ValueError, "Labels such as"),
        (lt.SVC().fit(wide, y), wide, ValueError, "2 GB"),
        (logarithms.fit(X, y), X, ValueError, "FunctionTransformer"),
        (lt.SVC().fit(X, y), X[:, :2], ValueError, "features"),
        (lt.SVC().fit(X, y), X[0], ValueError, "2D array"),
        (lt.SVC().fit(X, y), None, ValueError, "one row or more"),
    ]:
        with pytest.raises(error, match=message):
            to_onnx(fitted, rows)


def test_the_file_needs_only_standard_operators(tmp_path):
    onnx.save(to_onnx(lt.SVC().fit(*classes(3)), NEW[:1]), tmp_path / "svc.onnx")
    model = onnx.load(tmp_path / "svc.onnx")
    assert {opset.domain: opset.version for opset in model.opset_import}[""] == 18
    (scan,) = (node for node in model.graph.node if node.op_type == "Scan")
    body = onnx.helper.get_node_attr_value(scan, "body")
    assert {node.domain for node in [*model.graph.node, *body.node]} == {""}


def test_a_missing_package_is_named():
    code = "import sys; sys.modules['onnx'] = None; import lt.interop.onnx as o; o.to_onnx(0, 0)"
    stderr = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "lt.to_onnx needs onnx. In a clone of lt: pip install '.[onnx]'" in stderr
