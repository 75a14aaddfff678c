"""The SVMs among signals, threads, forks and worker processes."""

import multiprocessing
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from joblib.externals.loky import get_reusable_executor
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from support import blobs
from svm_support import every_estimator, every_machine, fit, values

import lt
from lt._resources import thread_count


@contextmanager
def interrupted():
    """Raises KeyboardInterrupt from a signal, and checks how much work was done after it."""
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    # Processor time, unlike the clock, does not depend on what else the machine is doing.
    start, delay = time.process_time(), 0.1
    signal.setitimer(signal.ITIMER_VIRTUAL, delay)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert time.process_time() - start < delay + 2


@every_machine
def test_ctrl_c_during_a_fit_leaves_the_estimator_as_it_was(name):
    X, y = blobs()
    model = fit(name, X, y, n_jobs=2)
    before, state = values(model, X), dict(vars(model))
    many = blobs(150_000, 20)
    with interrupted():
        fit(name, *many, n_jobs=2) if isinstance(model, lt.Model) else model.fit(*many)
    assert vars(model).keys() == state.keys()
    assert_array_equal(values(model, X), before)


@pytest.mark.parametrize("name", ["SVC", "hinge"])
def test_ctrl_c_during_a_prediction(name):
    model = fit(name, *blobs(6000, 8), gamma=50, n_jobs=2)
    many = np.zeros((1_500_000, 8))
    with interrupted():
        model.predict(many, n_jobs=2) if name == "hinge" else model.predict(many)


@every_estimator
def test_a_failed_fit_leaves_the_estimator_as_it_was(name):
    X, y = blobs()
    model = fit(name, X, y)
    before = values(model, X)
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(X[:, :2], y, sample_weight=[1, 2])
    assert_array_equal(values(model, X), before)


def fitted_values(name):
    X, y = blobs(1500, 10)
    return values(fit(name, X, y, n_jobs=2), X)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", ["SVC", "hinge"])
def test_fit_fork_fit(name):
    expected = fitted_values(name)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fitted_values, [name]).get(timeout=120), expected)
    assert_array_equal(fitted_values(name), expected)


@every_machine
def test_two_threads_fit_at_once(name):
    together = threading.Barrier(2)

    def run(_):
        together.wait(timeout=120)
        return fitted_values(name)

    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(list(pool.map(run, range(2))), [fitted_values(name)] * 2)


def test_grid_search_in_workers_shares_out_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    X, y = blobs(300, k=3)
    scoring = {"score": "accuracy", "threads": lambda model, X, y: thread_count(model.n_jobs)}
    try:
        serial, parallel = (
            GridSearchCV(lt.SVC(), {"C": [0.1, 10]}, scoring=scoring, refit=False, n_jobs=n_jobs)
            .fit(X, y)
            .cv_results_
            for n_jobs in (1, 2)
        )
    finally:
        get_reusable_executor().shutdown()
    assert_array_equal(parallel["mean_test_score"], serial["mean_test_score"])
    assert parallel["mean_test_threads"].max() <= max(thread_count(None) // 2, 1)


@pytest.mark.parametrize("name", ["SVC", "hinge"])
def test_memory_stays_flat_over_many_fits(name):
    X, y = blobs(300, 200)  # keeping these rows, or their Gram matrix, would cost 100 MB in all
    process, sizes = psutil.Process(), []
    for _ in range(220):
        fit(name, X.copy(), y, gamma=0.01).predict(X[:10])
        sizes.append(process.memory_info().rss)
    assert sizes[-1] - sizes[20] < 20e6
