"""How many threads, and how much memory, a call may use."""

import os
from contextlib import AbstractContextManager, nullcontext
from numbers import Integral

import threadpoolctl

from ._ext import core

_MOST_THREADED_ROWS = 10_000


def _available_threads() -> int:
    has_affinity = hasattr(os, "sched_getaffinity")  # macOS has none
    count = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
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


def safe_symmetric_products(size: int) -> AbstractContextManager[object]:
    """Keep BLAS to one thread while it forms or factorises a large symmetric matrix.

    OpenBLAS's threaded ``dsyrk`` overruns its buffer, from 16,000 rows on with AVX-512. NumPy calls
    it for ``A.T @ A``, and LAPACK for Cholesky factors.
    """
    if size <= _MOST_THREADED_ROWS:
        return nullcontext()
    return threadpoolctl.threadpool_limits(1, user_api="blas")


def available_memory() -> int:
    """Bytes that can be had without swapping."""
    import psutil

    return psutil.virtual_memory().available


def require_memory(n_bytes: float, what: str, alternative: str) -> None:
    """Raise now, rather than be killed by the system halfway."""
    if n_bytes > 2**26 and n_bytes > (available := available_memory()):
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, but {available / 1e9:,.1f} GB are available. "
            f"{alternative}"
        )
