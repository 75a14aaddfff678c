"""Shares calls to BLAS among Python threads, where each is too short for the threads of BLAS.

These threads sleep when idle, and wait for each other only at the end.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .blas import allowed_threads, blas_threads

Job = TypeVar("Job")
Result = TypeVar("Result")

READING_FLOPS = 20  # take as long as reading one float64 from memory
_LEAST_FLOPS = 1.5e8  # of a share, against the cost of starting a thread


def in_shares(work: Callable[[int, int], Result], flops: float) -> list[Result]:
    """``work(index, count)`` for each index below a count that suits `flops` and `blas_threads`.

    The work must let go of the GIL, as NumPy's products do and SciPy's wrappers of BLAS do not.
    """
    count = int(min(allowed_threads(), flops / _LEAST_FLOPS))
    if count < 2:
        return [work(0, 1)]

    def on_one_thread(index: int) -> Result:
        with blas_threads(1):
            return work(index, count)

    with ThreadPoolExecutor(count - 1) as pool:
        others = pool.map(on_one_thread, range(1, count))
        return [on_one_thread(0), *others]


def on_threads(work: Callable[[Job], Result], jobs: Sequence[Job], threads: int) -> list[Result]:
    """Each job gets one thread, so that the results do not depend on how many there are."""

    def alone(job: Job) -> Result:
        with blas_threads(1):
            return work(job)

    with blas_threads(1), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(alone, jobs))  # which cancels the rest on Ctrl-C
