"""The native core: C++ for kernels and solvers, Cython for LAPACK work and online learning."""

import os

from . import _ltcore as core

__all__ = ["core"]

if os.environ.get("LT_SIMD"):
    core.use_instruction_set(os.environ["LT_SIMD"])
