"""How many threads, and how much memory, a call may use."""

from .blas import allowed_threads, blas_threads, blas_work, safe_symmetric_products
from .memory import available_memory, dask_memory_limit, require_memory
from .sharing import READING_FLOPS, in_shares, on_threads
from .threads import thread_count

__all__ = [
    "READING_FLOPS",
    "allowed_threads",
    "available_memory",
    "blas_threads",
    "blas_work",
    "dask_memory_limit",
    "in_shares",
    "on_threads",
    "require_memory",
    "safe_symmetric_products",
    "thread_count",
]
