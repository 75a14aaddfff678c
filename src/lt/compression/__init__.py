"""Predictors with far fewer centres: a fitted function, projected on the span of a few of them."""

from ._choice import Compression
from ._compress import compress
from ._machine import CompressedMachine

__all__ = ["CompressedMachine", "Compression", "compress"]
