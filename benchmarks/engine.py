"""The tile engine: Gram blocks and fused K·v."""

import timeit

import numpy as np

from lt import kernels
from lt._resources import thread_count

from .data import regression

KERNELS = {
    "linear": kernels.Linear(),
    "polynomial": kernels.Polynomial(3, 0.01),
    "gaussian": kernels.Gaussian(10.0),
    "laplacian": kernels.Laplacian(0.01),
    "sigmoid": kernels.Sigmoid(0.01),
}


class GramBlock:
    params = (list(KERNELS), ["float32", "float64"])
    param_names = ("kernel", "dtype")

    def setup(self, kernel: str, dtype: str) -> None:
        self.X, _ = regression(3000, 32)

    def time_block(self, kernel: str, dtype: str) -> None:
        KERNELS[kernel](self.X, dtype=dtype)


class FusedProduct:
    params = ([8, 32, 128], ["float32", "float64"])
    param_names = ("features", "dtype")

    def setup(self, features: int, dtype: str) -> None:
        self.X, self.weights = regression(8000, features)
        self.gram = KERNELS["gaussian"]._gram(self.X)

    def time_product(self, features: int, dtype: str) -> None:
        self.gram.apply(self.weights, threads=thread_count(None), dtype=dtype)


def track_share_of_matmul_rate(dtype: str) -> float:
    """Flops a second of Gaussian K·v at 128 features, over those of a square matrix product."""
    product = FusedProduct()
    product.setup(128, dtype)
    ours = min(timeit.repeat(lambda: product.time_product(128, dtype), number=1, repeat=15))
    square = np.random.default_rng(0).standard_normal((2000, 2000)).astype(dtype)
    theirs = min(timeit.repeat(lambda: square @ square, number=1, repeat=15))
    return (product.X.size * len(product.X) / ours) / (2000**3 / theirs)


track_share_of_matmul_rate.params = ["float32", "float64"]
track_share_of_matmul_rate.unit = "ratio"
