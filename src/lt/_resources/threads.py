"""How many threads a call may use, in lt's own pool and in BLAS."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from numbers import Integral
from typing import Any

import threadpoolctl

from .._ext import core
from .container import processor_quota
from .system import PROCESSORS, allowed_processors, call_in_forked_children

_MOST_THREADED_ROWS = 10_000


def _available_threads() -> int:
    count = int(min(allowed_processors(), processor_quota()))
    # joblib sets this in its workers, so that together they do not oversubscribe the machine.
    requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(count, int(requested)) if requested.isdigit() and int(requested) else count


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: None and -1 are every core that the process may use, -2 all but one."""
    n_jobs = -1 if n_jobs is None else n_jobs
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, got {n_jobs!r}.")
    count = min(n_jobs, 256) if n_jobs > 0 else max(_available_threads() + 1 + n_jobs, 1)
    return int(min(count, core.thread_limit() or count))


class _PoolController(threadpoolctl.LibController):
    user_api = internal_api = "lt"
    filename_prefixes = ("_ltcore",)
    check_symbols = ("lt_get_thread_limit", "lt_set_thread_limit")

    def get_num_threads(self) -> int:
        return self.dynlib.lt_get_thread_limit() or _available_threads()

    def set_num_threads(self, num_threads: int) -> None:
        # threadpoolctl ends a limit by setting the number that it found, which must lift it.
        self.dynlib.lt_set_thread_limit(0 if num_threads >= _available_threads() else num_threads)

    def get_version(self) -> None:
        return None


threadpoolctl.register(_PoolController)


@cache
def _blas_libraries(with_scipy: bool) -> dict[str, Any]:
    """By path. Finding them is slow, and only importing SciPy adds one that lt calls."""
    found = threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers
    return {library.filepath: library for library in found}


class _BlasLimits:
    """BLAS has one thread count for the whole process, so the least of all open limits holds."""

    def __init__(self) -> None:
        self._lock, self._open = threading.Lock(), list[int]()
        self._before: dict[str, int] = {}

    @contextmanager
    def limit(self, threads: int) -> Iterator[None]:
        try:
            with self._lock:
                self._open.append(threads)
                self._apply()
            yield
        finally:
            with self._lock:
                self._open.remove(threads)
                self._apply()

    def _apply(self) -> None:
        for path, library in _blas_libraries("scipy.linalg" in sys.modules).items():
            before = self._before.setdefault(path, library.num_threads)
            library.set_num_threads(min([before, *self._open]))
        if not self._open:
            self._before.clear()

    def renew_lock(self) -> None:
        """For a forked child, which lacks the thread that may have held it."""
        self._lock = threading.Lock()


_BLAS = _BlasLimits()
call_in_forked_children(_BLAS.renew_lock)


def blas_threads(threads: int) -> AbstractContextManager[None]:
    """Keep BLAS to at most this many threads."""
    return nullcontext() if threads >= PROCESSORS else _BLAS.limit(threads)


def safe_symmetric_products(size: int) -> AbstractContextManager[None]:
    """Keep BLAS to one thread while it forms or factorises a large symmetric matrix.

    OpenBLAS's threaded ``dsyrk`` overruns its buffer, from 16,000 rows on with AVX-512. NumPy calls
    it for ``A.T @ A``, and LAPACK for Cholesky factors.
    """
    return nullcontext() if size <= _MOST_THREADED_ROWS else _BLAS.limit(1)
