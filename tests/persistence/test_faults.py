"""Bad files, and things that cannot be saved."""

import dataclasses
import io
import json
import re
import tracemalloc
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from fixtures.make_fixtures import FILES, cases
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
        data = model.read_bytes() if isinstance(model, Path) else saved(model)
        self.arrays = dict(np.load(io.BytesIO(data), allow_pickle=False))
        self.header = json.loads(self.arrays.pop("header").tobytes())
        self.content = self.header["content"]
        self.parts = self.content.get("fields") or self.content["state"]

    def change(self, entry, function):
        array = self.arrays[entry["name"]] = function(self.arrays[entry["name"]])
        entry.update(shape=list(array.shape), dtype=array.dtype.str)

    def load(self, rewrite=str, write=np.savez):
        stream = io.BytesIO()
        header = np.frombuffer(rewrite(json.dumps(self.header)).encode(), np.uint8)
        write(stream, header=header, **self.arrays)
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
        (MODEL, "coef", lambda coef: coef[:, None], "coef has shape"),
        (MODEL, "coef", lambda coef: np.c_[coef, coef], "coef has shape"),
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
        (lambda file: file.content["parameters"].pop("break_ties"), "break_ties is missing"),
        (lambda file: file.parts.update(_function_centers=[[0]]), "no fitted attribute"),
        (lambda file: file.parts.update(_kernel=file.parts["kernel_"]), "no fitted attribute"),
        (lambda file: file.parts.update(n_features_in_=4), "disagree"),
        (lambda file: file.parts.update(fit_status_=1), "disagree"),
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
        (make_pipeline(lt.SVC()), "pipeline.*skops"),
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


def entries(description, kind):
    """All of this type, however deep."""
    if isinstance(description, dict):
        if description.get("type") == kind:
            yield description
        description = list(description.values())
    if isinstance(description, list):
        for part in description:
            yield from entries(part, kind)


@pytest.fixture(scope="module")
def files():
    """Of today and of every release; searches only repeat what their estimators hold."""
    found = [Edited(model) for model in [*FILES, *(model for _, model, _ in cases())]]
    return [file for file in found if "best_estimator_" not in file.parts]


def test_every_field_of_every_record_is_needed(files):
    tried = set()
    for file in files:
        for record in entries(file.content, "record"):
            for name in list(record["fields"]):
                if (case := (file.header["version"], record["class"], name)) not in tried:
                    tried.add(case)
                    value = record["fields"].pop(name)
                    with pytest.raises(ValueError, match=name):
                        file.load()
                    record["fields"][name] = value
    assert {(1, "Polynomial", "gamma"), (2, "Polynomial", "gamma"), (2, "Ball", "clip")} <= tried


@pytest.mark.parametrize("change", [lambda a: np.concatenate([a, a]), lambda a: a[..., None]])
def test_coefficients_and_intercepts_of_any_other_shape_are_refused(files, change):
    tried = 0
    for file in files:
        for name in "dual_coef_", "intercept_", "offset":
            if isinstance(entry := file.parts.get(name), dict) and entry["type"] == "array":
                array = file.arrays[entry["name"]]
                file.change(entry, change)
                with pytest.raises(ValueError, match="inconsistent"):
                    file.load()
                file.change(entry, lambda _, array=array: array)
                tried += 1
    assert tried > 40


@pytest.mark.parametrize(
    ("model", "old", "new"),
    [
        (MODEL, '"sigma": 1.0', '"sigma": 1.0, "sigma": 2.0'),
        (MODEL, '"format": "lt"', '"format": "lt", "version": 1'),
        (lt.SVC(class_weight={1: 2}), "[[1, 2]]", "[[1, 2], [1, 3]]"),
    ],
)
def test_a_key_that_occurs_twice_is_refused(model, old, new):
    with pytest.raises(ValueError, match="occurs 2 times"):
        Edited(model).load(lambda text: text.replace(old, new))


def test_a_member_that_occurs_twice_is_refused():
    stream = io.BytesIO(saved(MODEL))
    with zipfile.ZipFile(stream, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("array_1.npy", archive.read("array_1.npy")[:-8] + bytes(8))
    with pytest.raises(ValueError, match=r"'array_1\.npy' occurs 2 times"):
        lt.load(stream)


@pytest.mark.parametrize("name", ["dual_coef_", "centers_", "intercept_", "kernel_"])
def test_two_copies_of_a_value_must_agree(name):
    file = Edited(SUBSPACE)
    if name == "kernel_":
        file.parts[name]["fields"]["sigma"] *= 2
    else:
        file.arrays["copy"] = file.arrays[file.parts[name]["name"]] + 1
        file.parts[name]["name"] = "copy"
    with pytest.raises(ValueError, match=f"{name} and model_ disagree"):
        file.load()


@contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 2e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("dtype", "shape", "lying", "fault"),
    [
        ("<f8", (10**8,), False, "wrong length"),
        ("<f8", (10**8,), True, "declares 800,"),
        ("<f8", (10**12,), True, "declares 8,000,"),
        ("<U0", (10**12,), False, "an array of"),
        ("<f8", (0, 10**12), False, "is empty"),
    ],
)
def test_a_huge_declared_array_is_refused_before_it_is_made(dtype, shape, lying, fault):
    file, stream = Edited(MODEL), io.BytesIO()
    file.parts["coef"].update(name="huge", dtype=dtype, shape=shape)

    def write(target, **arrays):
        np.savez(target, **arrays)
        np.lib.format.write_array_header_1_0(
            stream, {"descr": dtype, "fortran_order": False, "shape": shape}
        )
        with zipfile.ZipFile(target, "a") as archive:
            archive.writestr("huge.npy", stream.getvalue())
            archive.getinfo("huge.npy").file_size += lying * 8 * shape[0]

    with little_memory(), pytest.raises(ValueError, match=fault):
        file.load(write=write)


def test_a_compressed_member_is_refused_before_it_is_unpacked():
    file = Edited(MODEL)
    file.change(file.parts["coef"], lambda _: np.zeros(10**6))
    stream = io.BytesIO()
    header = np.frombuffer(json.dumps(file.header).encode(), np.uint8)
    np.savez_compressed(stream, header=header, **file.arrays)
    with little_memory(), pytest.raises(ValueError, match="is compressed"):
        lt.load(stream)


@pytest.mark.parametrize(
    "fit",
    [
        lt.SVC(kernel="linear").fit,
        lt.KernelRidge().fit,
        lambda X, y: lt.fit(X, y, loss=lt.losses.Square(), kernel=lt.kernels.Linear(), lam=1),
    ],
)
def test_a_declared_width_takes_no_memory(fit):
    file = Edited(fit(sparse.csr_array(np.pad(X, [(0, 0), (0, 4318)])), y))

    def widened(width, count):
        return file.load(lambda text: re.sub(r"(?<= )4321\b", str(width), text, count=count))

    with little_memory():
        widened(10**8, count=0)  # hashed features can be this many
        with pytest.raises(ValueError, match="inconsistent"):
            widened(10**8, count=1)
        with pytest.raises(ValueError, match="the limit is"):
            widened(10**12, count=0)


@pytest.mark.parametrize("order", [[0, 0, 1], [0, 1, 3], [0, 1]])
def test_an_imported_model_needs_a_true_order_of_its_classes(order):
    file = Edited(lt.from_sklearn(svm.SVC().fit(X, y)))
    file.change(file.parts["_source_order"], lambda _: np.array(order))
    with pytest.raises(ValueError, match="the source's order"):
        file.load()
