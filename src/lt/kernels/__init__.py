"""Kernels. Call one for a Gram block; add, multiply and scale them to make others."""

from ._base import Kernel, Product, Scaled, Sum
from ._formulas import Gaussian, Laplacian, Linear, Polynomial, Sigmoid
from ._supplied import Custom, Precomputed

__all__ = [
    "Custom",
    "Gaussian",
    "Kernel",
    "Laplacian",
    "Linear",
    "Polynomial",
    "Precomputed",
    "Product",
    "Scaled",
    "Sigmoid",
    "Sum",
]
