"""What a program sees of the native core besides its results: imports, threads and forks."""

import os
import platform
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import threadpoolctl
from numpy._core._multiarray_umath import __cpu_features__
from support import blobs, wave
from system_support import needs_fork

import lt
from lt._resources import safe_symmetric_products, thread_count


def run(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=120, env=os.environ | environment
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_hinge_fit_imports_nothing_heavy():
    loaded = run("""
        import sys, lt
        lt.fit([[0], [1]], [0, 1], loss=lt.losses.Hinge(), kernel=lt.kernels.Gaussian(1), lam=1)
        print(*sys.modules)
    """).split()
    assert "lt._solvers.dual.solver" in loaded
    assert not {"sklearn", "scipy", "tqdm", "matplotlib", "dask", "numpy.random"} & set(loaded)


def test_no_fit_imports_scikit_learn():
    loaded = run("""
        import sys, lt
        for loss in lt.losses.Square(), lt.losses.Logistic(), lt.losses.EpsilonInsensitive(0.1):
            lt.fit([[0], [1]], [0, 1], loss=loss, kernel=lt.kernels.Linear(), lam=1)
        print(*sys.modules)
    """).split()
    assert "lt._solvers.ridge.least_squares" in loaded
    assert "sklearn" not in loaded


def test_the_environment_chooses_instruction_set_and_threads():
    name = lt._ext.core.runnable_instruction_sets()[0]
    shown = run("import lt; lt.show_config()", LT_SIMD=name, OMP_NUM_THREADS="1")
    assert f"instruction set: {name}\n" in shown
    assert "threads:         1\n" in shown


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="only x86 has a choice")
def test_the_instruction_sets_are_those_that_numpy_finds():
    found = {name for name, present in __cpu_features__.items() if present}
    needs = {"baseline": set(), "avx2": {"AVX2", "FMA3"}}
    needs["avx512"] = needs["avx2"] | {"AVX512F", "AVX512DQ", "AVX512VL"}
    expected = [name for name, features in needs.items() if features <= found]
    assert lt._ext.core.runnable_instruction_sets() == expected


def test_only_large_symmetric_products_lose_their_blas_threads():
    blas = threadpoolctl.ThreadpoolController().select(threading_layer="pthreads")
    if not len(blas):
        pytest.skip("no threaded OpenBLAS is loaded")
    with blas.limit(limits=2):
        pool_threads = thread_count(None)
        for size, threads in [(16_000, 1), (2_000, 2)]:
            with safe_symmetric_products(size):
                assert {library["num_threads"] for library in blas.info()} == {threads}
                assert thread_count(None) == pool_threads


def test_threadpoolctl_limits_the_pool():
    with threadpoolctl.threadpool_limits(1):
        assert thread_count(None) == thread_count(4) == 1
    assert thread_count(4) == 4


@pytest.mark.parametrize(
    ("data", "loss"),
    [
        (blobs(4000, 5), lt.losses.Hinge()),
        (blobs(1500, 120), lt.losses.Hinge()),
        (wave(3000), lt.losses.EpsilonInsensitive(0.1)),
    ],
)
def test_the_dual_solver_gives_the_same_bits_on_any_number_of_threads(data, loss):
    kernel = lt.kernels.Gaussian(data[0].shape[1] ** 0.5)
    one, *more = (lt.fit(*data, loss=loss, kernel=kernel, lam=1e-5, n_jobs=n) for n in (1, 2, 5))
    for model in more:
        np.testing.assert_array_equal(model.coef, one.coef)
        assert model.offset == one.offset


@needs_fork
def test_a_forked_child_has_a_working_pool():
    printed = run("""
        import os, numpy as np, lt
        X = np.random.default_rng(0).standard_normal((2000, 5))
        total = lambda: lt.kernels.Gaussian(2.0)(X, n_jobs=2).sum()
        before = total()
        if os.fork() == 0:
            os._exit(int(total() != before))
        print(os.wait()[1])
    """)
    assert printed.strip() == "0"


@pytest.mark.parametrize(
    ("kernel", "n_rows"),
    [
        ("Gaussian(2.0)", 5000),
        ("Gaussian(2.0)", 200_000),  # the exit comes in the middle of one call
        ("Custom(lambda X, Y: np.exp(-abs(X[:, :1] - Y[:, 0])))", 5000),
    ],
)
def test_exit_is_clean_while_daemon_threads_are_in_native_code(kernel, n_rows):
    code = f"""
        import sys, threading, time, numpy as np, lt
        X = np.random.default_rng(0).standard_normal(({n_rows}, 5))
        gram, started = lt.kernels.{kernel}._gram(X, X), threading.Barrier(4)
        def work():
            started.wait()
            while True:
                gram.apply(np.ones((len(X), 1)), threads=4)
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        started.wait()
        time.sleep(0.2)
        class Slow:  # holds finalisation open until the threads want the GIL
            def __del__(self, now=time.monotonic):
                end = now() + 0.5
                while now() < end:  # on some systems, sleeps and locks no longer work by now
                    pass
        sys.modules["slow"] = Slow()
    """
    command = [sys.executable, "-c", textwrap.dedent(code)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")


def test_ctrl_c_under_joblibs_threads_exits_cleanly():
    code = """
        import signal, threading, joblib, numpy as np, lt
        X = np.random.default_rng(0).standard_normal((20_000, 5))
        def fit():
            threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
            while True:
                lt.fit(X, X[:, 0] * X[:, 1] > 0, loss=lt.losses.Hinge(), kernel=kernel, lam=1e-6)
        kernel = lt.kernels.Gaussian(1)
        try:
            joblib.Parallel(2, backend="threading")([joblib.delayed(fit)()])
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run(code).strip() == "interrupted"


@pytest.mark.parametrize("module", ["", "bounds", "datasets", "kernels", "losses", "schemes"])
def test_every_public_name_loads_and_is_documented(module):
    package = getattr(lt, module) if module else lt
    assert package.__all__
    assert [name for name in package.__all__ if not getattr(package, name).__doc__] == []
