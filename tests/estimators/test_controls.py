"""What every estimator has in common: `kernel_`, the controls, and its public types."""

import copy
import inspect
import pickle
import typing

import numpy as np
import pytest
from other_support import NAMES, SEARCHES, SUBSPACES, make
from support import blobs
from svm_support import ESTIMATORS

import lt

every_estimator = pytest.mark.parametrize("name", [*ESTIMATORS, *NAMES])


def fitted(name, rows=60, **options):
    estimator = make(name, **options) if name in NAMES else getattr(lt, name)(gamma=0.5, **options)
    return estimator.fit(*blobs(rows))


@every_estimator
def test_the_resolved_kernel_is_public(name):
    assert fitted(name).kernel_ == lt.kernels.Gaussian.from_gamma(0.5)


@every_estimator
def test_the_controls_have_the_same_names(name):
    wanted = {"tol", "max_iter", "max_time", "n_jobs", "progress", "cache_size"}
    missing = wanted - getattr(lt, name)().get_params().keys()
    assert missing == ({"cache_size"} if name in SUBSPACES else set())  # those keep no values


@every_estimator
def test_progress_shows_a_bar(name, capsys):
    fitted(name)
    assert not capsys.readouterr().err
    fitted(name, progress=True)
    assert "lt: " in capsys.readouterr().err


@pytest.mark.parametrize("limit", [{"max_iter": 0}, {"max_time": 0}], ids=str)
@pytest.mark.parametrize("name", sorted({*ESTIMATORS, *NAMES} - {*SEARCHES}))
def test_a_limit_stops_the_fit_with_one_warning(name, limit):
    with pytest.warns(lt.ConvergenceWarning, match=next(iter(limit))) as caught:
        assert not fitted(name, 2100, **limit).convergence_.converged
    assert len(caught) == 1


@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_an_objective_that_is_worked_out_late_behaves_as_a_field(name, tmp_path):
    expected = fitted(name, 1500).convergence_
    assert expected.objective > expected.duality_gap > 0
    lt.save(fitted(name, 1500), tmp_path / "model.npz")
    assert lt.load(tmp_path / "model.npz").convergence_ == expected
    assert pickle.loads(pickle.dumps(fitted(name, 1500))).convergence_ == expected
    assert copy.deepcopy(fitted(name, 1500).convergence_) == expected
    X, y = blobs(1500)
    model = getattr(lt, name)(gamma=0.5).fit(X, y)
    report = model.convergence_
    model.fit(np.multiply(X, 2, out=X), y)
    assert repr(report) == repr(expected)


PACKAGES = [lt, lt.bounds, lt.certification, lt.datasets, lt.experiments, lt.schemes]


def own_classes(hint):
    own = isinstance(hint, type) and hint.__module__.partition(".")[0] == "lt"
    return {hint} if own else set().union(*map(own_classes, typing.get_args(hint)))


def test_every_returned_type_is_exported():
    public = [getattr(p, name) for p in [*PACKAGES, lt.kernels, lt.losses] for name in p.__all__]
    hints = [f.__annotations__.get("return") for f in filter(inspect.isfunction, public)]
    returned = set().union(*map(own_classes, hints))
    assert lt.Model in returned
    assert [kind for kind in returned if kind not in public or not kind.__doc__] == []
