"""What all of these schemes share with lt.fit: input forms, options and refusals."""

import copy
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression
from support import blobs

import lt
from lt import schemes
from lt.kernels import Custom, Gaussian, Linear, Polynomial, Precomputed, Sigmoid
from lt.losses import EpsilonInsensitive, Hinge, Logistic, Square

X, LABELS = blobs(40)
LABELS = (X[:, 0] + 0.3 * X[:, 1] ** 2 > 1).astype(int)
NEW = blobs(15, seed=1)[0]
KERNEL = Polynomial(2)


def best(X, y, *, kernel, **options):
    return schemes.multi_kernel_fit(X, y, kernels=[kernel], loss=Hinge(), lam=0.01, **options)


def hull(X, y, *, kernel, **options):
    family = [kernel] if kernel == Precomputed() else [kernel, kernel]
    return schemes.multi_kernel_fit(
        X, y, kernels=family, loss=Hinge(), lam=0.01, hull=True, **options
    )


SCHEMES = {
    "erm": partial(schemes.erm, loss=Square()),
    "erm_over_ball": partial(schemes.erm_over_ball, loss=Hinge(), radius=0.5),
    "hard_margin": schemes.hard_margin,
    "soft_margin": partial(schemes.soft_margin, C=10),
    "best": best,
    "hull": hull,
    "lp_svm": partial(schemes.lp_svm, lam=0.05),
    "vector_valued_fit": partial(schemes.vector_valued_fit, lam=0.01, A=[[2.0]]),
    "max_entropy": partial(schemes.max_entropy_discrimination, c=3),
}


def each_scheme(*left_out):
    names = [name for name in SCHEMES if name not in left_out]
    return pytest.mark.parametrize("scheme", [SCHEMES[name] for name in names], ids=names)


@each_scheme()
def test_every_form_of_input_gives_the_same_function(scheme):
    expected = scheme(X, LABELS, kernel=KERNEL).decision_function(NEW)
    forms = [
        (sparse.csr_array(X), sparse.coo_matrix(NEW), KERNEL),
        (pd.DataFrame(X), NEW.tolist(), KERNEL),
        (KERNEL(X), KERNEL(NEW, X), Precomputed()),
        (X, NEW, Custom(lambda a, b: (a @ b.T + 1) ** 2)),
    ]
    for train, new, kernel in forms:
        model = scheme(train, list(LABELS), kernel=kernel)
        assert_allclose(model.decision_function(new), expected, atol=1e-6)


@each_scheme()
def test_integer_weights_equal_repeated_rows(scheme):
    counts = np.arange(len(X)) % 3
    weighted = scheme(X, LABELS, kernel=KERNEL, sample_weight=counts)
    repeated = scheme(X.repeat(counts, axis=0), LABELS.repeat(counts), kernel=KERNEL)
    assert_allclose(weighted.decision_function(NEW), repeated.decision_function(NEW), atol=1e-6)
    assert_array_equal(weighted.centers, X[weighted.support])


@each_scheme("erm", "vector_valued_fit")
def test_any_two_labels(scheme):
    names = np.array(["no", "yes"])
    expected = names[scheme(X, LABELS, kernel=KERNEL).predict(NEW)]
    assert_array_equal(scheme(X, names[LABELS], kernel=KERNEL).predict(NEW), expected)
    with pytest.raises(ValueError, match="3 classes"):
        scheme(X, np.arange(len(X)) % 3, kernel=KERNEL)


@each_scheme("erm")
def test_a_warm_start_changes_nothing(scheme):
    cold = scheme(X, LABELS, kernel=KERNEL)
    for start in (cold, scheme(X, 1 - LABELS, kernel=Gaussian(1.0))):
        warm = scheme(X, LABELS, kernel=KERNEL, warm_start=start)
        assert_allclose(warm.decision_function(NEW), cold.decision_function(NEW), atol=1e-6)


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 0}], ids=["max_iter", "max_time"])
@each_scheme("erm", "vector_valued_fit")
def test_a_limit_gives_one_warning_a_model_and_a_true_gap(scheme, limit):
    with pytest.warns(lt.ConvergenceWarning, match=next(iter(limit))) as caught:
        model = scheme(X, LABELS, kernel=KERNEL, **limit)
    found, minimum = model.convergence, scheme(X, LABELS, kernel=KERNEL).convergence.objective
    assert [warning.filename for warning in caught] == [__file__]
    assert not found.converged
    assert found.duality_gap >= found.objective - minimum - 1e-9 >= -2e-9
    assert np.isfinite(model.decision_function(NEW)).all()


@pytest.mark.parametrize("loss", [EpsilonInsensitive(0.1), Logistic()])
def test_erm_stops_at_a_limit(loss):
    with pytest.warns(lt.ConvergenceWarning, match="max_iter"):
        assert not schemes.erm(X, LABELS, loss=loss, max_iter=1).convergence.converged


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 0}], ids=["max_iter", "max_time"])
@pytest.mark.parametrize("loss", [Hinge(), EpsilonInsensitive(0.1)])
@pytest.mark.parametrize("width", [3, 120], ids=["simplex", "interior point"])
def test_erm_gives_least_squares_when_highs_is_stopped(width, loss, limit):
    rows = np.random.default_rng(0).standard_normal((400, width))
    y = np.sign(rows[:, 0] + rows[:, 1] ** 2 - 1)
    with pytest.warns(lt.ConvergenceWarning, match=f"{next(iter(limit))}.*usable"):
        model = schemes.erm(rows, y, loss=loss, **limit)
    expected = LinearRegression().fit(rows, y).predict(rows)
    assert_allclose(model.decision_function(rows), expected, atol=1e-9)
    assert model.convergence.objective == pytest.approx(loss(y, expected).mean())
    assert not model.convergence.converged


@each_scheme("erm", "hard_margin", "soft_margin", "vector_valued_fit", "max_entropy")
def test_a_model_that_learned_nothing_is_not_called_usable(scheme):
    with pytest.warns(lt.ConvergenceWarning, match="max_iter.*still constant"):
        model = scheme(X, LABELS, kernel=KERNEL, max_iter=0)
    assert np.ptp(model.decision_function(NEW)) == 0


@each_scheme()
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"X": np.where(X > 2, np.nan, X)}, ValueError, "X contains NaN"),
        ({"y": LABELS[1:]}, ValueError, "X has 40 rows"),
        ({"kernel": "rbf"}, ValueError, "kernel must be"),
        ({"tol": -1}, ValueError, "tol"),
        ({"sample_weight": [1, 2]}, ValueError, "sample_weight"),
        ({"tolerance": 1}, TypeError, "tolerance"),
    ],
)
def test_bad_input(scheme, change, error, message):
    with pytest.raises(error, match=message):
        scheme(**{"X": X, "y": LABELS, "kernel": KERNEL, **change})


@each_scheme("erm", "soft_margin", "lp_svm", "vector_valued_fit")
def test_a_scheme_that_needs_a_norm_refuses_an_indefinite_kernel(scheme):
    with pytest.raises(ValueError, match="positive semidefinite"):
        scheme(X, LABELS, kernel=Sigmoid())


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("erm", {"loss": "hinge"}, "loss must be"),
        ("erm_over_ball", {"radius": 0}, "radius"),
        ("soft_margin", {"C": 0}, "C must be"),
        ("lp_svm", {"lam": 0}, "lam"),
        ("max_entropy", {"c": 1}, "c must be a finite number above 1"),
        ("vector_valued_fit", {"A": np.eye(2)}, r"A must have shape \(1, 1\)"),
        ("vector_valued_fit", {"A": [[-1]]}, "A must be positive semidefinite"),
        ("vector_valued_fit", {"y": X[:, :2], "A": [[1, 1], [0, 1]]}, "A must be symmetric"),
        ("best", {"sigma_range": (0, 1)}, "sigma_range"),
        ("best", {"sigma_range": (2, 1)}, "sigma_range"),
        ("best", {"degrees": 3}, "degrees must be a list"),
        ("best", {"degrees": [1.5]}, "degree must be an integer"),
        ("best", {"degrees": [2], "kernel": Precomputed()}, "cannot be combined"),
        ("hull", {"hull_tol": 0}, "hull_tol"),
    ],
)
def test_bad_parameters(name, options, message):
    with pytest.raises(ValueError, match=message):
        SCHEMES[name](**{"X": X, "y": LABELS, "kernel": Linear(), **options})


def test_an_empty_family_is_refused():
    with pytest.raises(ValueError, match="no kernel to choose"):
        schemes.multi_kernel_fit(X, LABELS, loss=Hinge(), lam=1)


@each_scheme("erm")
def test_progress_shows_one_bar(scheme, capsys):
    scheme(X, LABELS, kernel=KERNEL, progress=True)
    assert capsys.readouterr().err.count("\n") == 1


def continued(X, y, **options):
    start = schemes.online_fit(X, y, loss=Hinge(), lam=0.01, **options)
    return schemes.online_fit(X, y, loss=Hinge(), lam=0.01, budget=9, warm_start=start, **options)


EVERY_SCHEME = SCHEMES | {
    "fit, square": partial(lt.fit, loss=Square(), lam=0.01),
    "fit, logistic": partial(lt.fit, loss=Logistic(), lam=0.01),
    "nu_svm": partial(schemes.nu_svm, nu=0.5),
    "one_class_svm": lambda X, y, kernel: schemes.one_class_svm(X, kernel=kernel, nu=1.0),
    "ball": lambda X, y, kernel: schemes.one_class_svm(X, kernel=kernel, nu=1.0, ball=True),
    "online_fit": partial(schemes.online_fit, loss=Square(), lam=0.01),
    "continued": continued,
    "subspace_fit": partial(schemes.subspace_fit, lam=0.01),
    "given centres": lambda X, y, kernel: schemes.subspace_fit(
        X, y, kernel=kernel, lam=1, centers=X
    ),
    "learn_gradient": lambda X, y, kernel: schemes.learn_gradient(X, y, kernel=kernel, lam=1).model,
    "polynomial_svm": lambda X, y, kernel: schemes.polynomial_svm(X, y, lam=0.01).model,
}


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    "kernel", [Linear(), Gaussian(1.0), Custom(Linear())], ids=["linear", "gaussian", "custom"]
)
@pytest.mark.parametrize("name", EVERY_SCHEME)
def test_changing_the_data_after_a_fit_changes_no_model(name, kernel, form):
    rows, y = form(X), np.sign(X[:, 0] - 1)
    model = EVERY_SCHEME[name](rows, y, kernel=kernel)
    # A copy gives the answer, so that the model itself has cached nothing from the old rows.
    expected = copy.deepcopy(model).decision_function(NEW)
    (rows.data if sparse.issparse(rows) else rows)[:] = 7
    y[:] = 0
    assert_array_equal(model.decision_function(NEW), expected)


@each_scheme()
def test_models_can_be_saved(scheme, tmp_path):
    model = scheme(X, LABELS, kernel=KERNEL)
    lt.save(model, tmp_path / "model.npz")
    loaded = lt.load(tmp_path / "model.npz")
    assert_array_equal(loaded.decision_function(NEW), model.decision_function(NEW))
    assert (loaded.candidates, loaded.margin) == (model.candidates, model.margin)
    assert_array_equal(loaded.kernel_weights, model.kernel_weights)


@each_scheme()
def test_rows_need_not_be_numbers(scheme):
    words = ["aab", "aaa", "abb", "bbb", "a", "bab"]
    counts = np.array([[word.count("a"), word.count("b")] for word in words], float)

    def shared_letters(left, right):
        return [[sum(b.count(letter) for letter in a) for b in right] for a in left]

    labels = counts[:, 0] > counts[:, 1]
    expected = scheme(counts, labels, kernel=Linear()).decision_function(counts)
    model = scheme(words, labels, kernel=Custom(shared_letters))
    assert_allclose(model.decision_function(words), expected, atol=1e-6)
