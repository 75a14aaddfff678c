"""Bad files, things that cannot be saved, and writes that fail."""

import dataclasses
import io
import json
import os

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from support import blobs

import lt

X, y = blobs(30, k=3)
MODEL = lt.fit(X, y > 0, loss=lt.losses.Hinge(), kernel=lt.kernels.Gaussian(1.0), lam=0.01)
SVC = lt.SVC(probability=True, random_state=0).fit(X, y)
SPARSE = lt.SVC().fit(sparse.csr_matrix(X), y)
PRECOMPUTED = lt.SVC(kernel="precomputed").fit(X @ X.T, y)
RIDGE = lt.KernelRidge(kernel="rbf").fit(X, y)
LOGISTIC = lt.KernelLogisticRegression().fit(X, y)
SUBSPACE = lt.SubspaceSVC(n_centers=5, random_state=0).fit(X, y)


def saved(model):
    stream = io.BytesIO()
    lt.save(model, stream)
    return stream.getvalue()


class Edited:
    """A saved file, opened with NumPy and json alone."""

    def __init__(self, model):
        self.arrays = dict(np.load(io.BytesIO(saved(model)), allow_pickle=False))
        self.header = json.loads(self.arrays.pop("header").tobytes())
        self.content = self.header["content"]
        self.parts = self.content.get("fields") or self.content["state"]

    def change(self, entry, function):
        array = self.arrays[entry["name"]] = function(self.arrays[entry["name"]])
        entry.update(shape=list(array.shape), dtype=array.dtype.str)

    def load(self):
        stream = io.BytesIO()
        header = np.frombuffer(json.dumps(self.header).encode(), np.uint8)
        np.savez(stream, header=header, **self.arrays)
        return lt.load(stream)


def test_a_file_cut_anywhere_is_refused():
    data = saved(MODEL)
    for size in [*range(0, len(data), 7), len(data) - 1]:
        with pytest.raises(ValueError, match="truncated"):
            lt.load(io.BytesIO(data[:size]))


@pytest.mark.parametrize(
    ("old", "new"),
    [('["pos", 624]', '["pos", 625]'), ('"MT19937"', '"seed"'), ('"KFold"', '"GridSearchCV"')],
)
def test_a_damaged_generator_or_splitter_is_refused(old, new):
    file = Edited(lt.SVCCV(cv=KFold(shuffle=True, random_state=np.random.RandomState(0))))
    file.header = json.loads(json.dumps(file.header).replace(old, new))
    with pytest.raises(ValueError, match=r"random generator|names the class"):
        file.load()


def test_a_flipped_bit_is_refused_or_harmless():
    data, expected, refused = saved(MODEL), MODEL.decision_function(X), 0
    for place in range(0, len(data), 5):
        damaged = bytearray(data)
        damaged[place] ^= 1 << place % 8
        try:
            loaded = lt.load(io.BytesIO(damaged))
        except ValueError as error:
            refused += "damaged" in str(error)
        else:
            np.testing.assert_array_equal(loaded.decision_function(X), expected)
    assert refused > len(data) / 10


def test_other_files_are_refused_by_name(tmp_path):
    np.savez(tmp_path / "plain.npz", X=X)
    with pytest.raises(ValueError, match=r"plain\.npz.*no header"):
        lt.load(tmp_path / "plain.npz")
    with pytest.raises(FileNotFoundError):
        lt.load(tmp_path / "absent.npz")
    with pytest.raises(TypeError, match="path or a binary file"):
        lt.load(io.StringIO())


def test_a_newer_file_asks_for_an_upgrade():
    file = Edited(MODEL)
    file.header.update(version=9, written_by="9.0", content="anything")
    with pytest.raises(ValueError, match=r"version 9, from lt 9\.0.*Upgrade"):
        file.load()


@pytest.mark.parametrize("name", ["Custom", "fit", "pathlib.Path"])
def test_only_listed_classes_are_built(name):
    file = Edited(MODEL)
    file.parts["kernel"]["class"] = name
    with pytest.raises(ValueError, match="does not have"):
        file.load()


def test_a_pickled_array_is_not_read():
    file = Edited(MODEL)
    file.change(file.parts["classes"], lambda classes: classes.astype(object))
    with pytest.raises(ValueError, match="damaged or inconsistent"):
        file.load()


def shorter(array):
    return array[:-1]


def narrower(array):
    return array[:, :-1]


@pytest.mark.parametrize(
    ("model", "part", "change", "fault"),
    [
        (MODEL, "coef", shorter, "one entry for each centre"),
        (MODEL, "coef", lambda coef: coef * np.nan, "NaN"),
        (MODEL, "centers", narrower, "centers has shape"),
        (MODEL, "centers", np.float32, "not float64"),
        (MODEL, "classes", shorter, "classes"),
        (SVC, "dual_coef_", narrower, "dual_coef_ has shape"),
        (SVC, "support_vectors_", shorter, "support_vectors_ has shape"),
        (SVC, "n_support_", lambda counts: counts + 1, "add up"),
        (SVC, "intercept_", shorter, "intercept_ has shape"),
        (SVC, "classes_", shorter, "has shape"),
        (SVC, "_slopes", shorter, "slopes"),
        (PRECOMPUTED, "support_", lambda rows: rows + 30, "out of range"),
        (SPARSE, "support_vectors_.indices", lambda columns: columns + 1, "sparse"),
        (SPARSE, "support_vectors_.indices", lambda columns: columns[::-1], "unordered"),
        (SPARSE, "support_vectors_.indptr", lambda starts: starts[::-1], "sparse"),
        (RIDGE, "X_fit_", shorter, "dual_coef_ has shape"),
        (RIDGE, "X_fit_", narrower, "X_fit_ has shape"),
        (LOGISTIC, "classes_", shorter, "dual_coef_ has shape"),
        (SUBSPACE, "classes_", shorter, "has shape"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(model, part, change, fault):
    file = Edited(model)
    file.load()
    name, _, inner = part.partition(".")
    file.change(file.parts[name][inner] if inner else file.parts[name], change)
    with pytest.raises(ValueError, match=f"inconsistent.*{fault}"):
        file.load()


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (lambda file: file.parts.pop("dual_coef_"), "dual_coef_"),
        (lambda file: file.parts.update(predict=1), "no fitted attribute"),
        (lambda file: file.parts.update(kernel_=None), "kernel"),
        (lambda file: file.parts["kernel_"]["fields"].update(sigma=-1), "sigma"),
        (lambda file: file.parts["support_"].update(shape=[1]), "the header says"),
        (lambda file: file.parts["support_"].update(type="other"), "unknown entry"),
        (lambda file: file.arrays.popitem(), "is missing"),
        (lambda file: file.content["parameters"].update(colour=1), "colour"),
        (lambda file: file.header.update(content=3), "no model"),
    ],
)
def test_a_wrong_header_is_refused(edit, fault):
    file = Edited(SVC)
    edit(file)
    with pytest.raises(ValueError, match=fault):
        file.load()


def test_a_parameter_that_the_file_lacks_takes_its_default():
    file = Edited(SVC)
    del file.content["parameters"]["max_time"]
    assert file.load().max_time is None


def test_a_file_of_the_other_byte_order_loads():
    file = Edited(MODEL)
    for part in ("coef", "centers", "support"):
        file.change(file.parts[part], lambda array: array.astype(array.dtype.newbyteorder()))
    np.testing.assert_array_equal(file.load().decision_function(X), MODEL.decision_function(X))


class Hinge(lt.losses.Hinge):
    """A user's own, under the name of lt's."""


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (lt.SVC(kernel=lambda A, B: A @ B.T).fit(X, y), r"SVC\.kernel .* function"),
        (dataclasses.replace(MODEL, kernel=2 * lt.kernels.Custom(np.inner)), "function"),
        (dataclasses.replace(MODEL, loss=Hinge()), r"Model\.loss .* loss of your own"),
        (lt.SVCCV(cv=iter([])), r"cv .* set_params"),
        (svm.SVC(), "lt's own estimators"),
        (make_pipeline(lt.SVC()), "pipeline"),
        ("model.npz", "model must be"),
    ],
)
def test_what_cannot_be_saved_is_named_and_leaves_no_file(model, reason, tmp_path):
    with pytest.raises(TypeError, match=reason):
        lt.save(model, tmp_path / "model.npz")
    assert list(tmp_path.iterdir()) == []


def test_what_could_not_be_loaded_is_not_saved():
    with pytest.raises(ValueError, match="could not be loaded again"):
        saved(dataclasses.replace(MODEL, n_features=7))


@pytest.mark.parametrize("failure", [OSError("No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file(failure, tmp_path, monkeypatch):
    def half_written(stream, **arrays):
        stream.write(b"PK")
        raise failure

    lt.save(MODEL, path := tmp_path / "model")
    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", half_written)
    with pytest.raises(type(failure)):
        lt.save(SVC, path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before


@pytest.mark.skipif(os.name != "posix", reason="links and permission bits")
def test_overwriting_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "model.npz", tmp_path / "latest.npz"
    lt.save(MODEL, path)
    path.chmod(0o600)
    link.symlink_to(path)
    lt.save(SVC, str(link))
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert isinstance(lt.load(path), lt.SVC)


def test_a_bad_destination_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="directory does not exist"):
        lt.save(MODEL, tmp_path / "absent" / "model.npz")
    with pytest.raises(ValueError, match="not a regular file"):
        lt.save(MODEL, tmp_path)
