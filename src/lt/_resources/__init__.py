"""How many threads, and how much memory, a call may use."""

from .memory import available_memory, require_memory
from .threads import blas_threads, safe_symmetric_products, thread_count

__all__ = [
    "available_memory",
    "blas_threads",
    "require_memory",
    "safe_symmetric_products",
    "thread_count",
]
