"""Gram matrices, which are computed piece by piece and on demand. Solvers see nothing else."""

from .interface import OVERFLOW, Gram, require_finite
from .kinds import callable_gram, combined_gram, native_gram, stored_gram

__all__ = [
    "OVERFLOW",
    "Gram",
    "callable_gram",
    "combined_gram",
    "native_gram",
    "require_finite",
    "stored_gram",
]
