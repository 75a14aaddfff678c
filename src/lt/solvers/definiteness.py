"""Refuses an indefinite kernel where a method rests on a norm."""

from .._gram import Gram
from ..kernels import Kernel


def require_definite(kernel: Kernel, gram: Gram, reason: str) -> None:
    if not gram.definite:
        raise ValueError(f"kernel must be positive semidefinite {reason}, but {kernel!r} is not.")
