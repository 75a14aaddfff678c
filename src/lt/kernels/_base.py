"""What every kernel offers, and the algebra that combines kernels."""

import copy
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, is_dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._data import as_rows, number
from .._data.numbers import require_precision
from .._gram import Gram, combined_gram, require_finite
from .._resources import thread_count
from .._state import Public
from .._typing import Floats, Indices, Rows

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


class Kernel(Public, ABC):
    """A function K(x, y) of two rows. For a formula of your own, use `Custom`.

    ``a + b``, ``a * b`` and ``2 * a`` are kernels too, also if one of `a` and `b` is a
    Gaussian-process kernel of scikit-learn's.
    """

    __array_ufunc__ = None  # so that a NumPy scalar times a kernel comes to __rmul__

    def __call__(
        self, X: Any, Y: Any = None, *, dtype: DTypeLike = np.float64, n_jobs: int | None = None
    ) -> NDArray[Any]:
        """Compute a Gram block.

        Parameters
        ----------
        X, Y : array-like or sparse matrix
            Rows; `Y` defaults to `X`.
        dtype : float64 or float32
            The precision of the arithmetic and of the result.
        n_jobs : int, optional
            Threads; by default every core that the process may use.

        Returns
        -------
        ndarray of shape (len(X), len(Y))
        """
        require_precision(dtype)
        X, others = self._row_pair(X, Y)
        gram = self._gram(X, others)
        block = gram.block(threads=thread_count(n_jobs), dtype=dtype)
        require_finite(block)
        if others is X:
            np.fill_diagonal(block, self._diagonal(X))
        return block

    def operator(
        self, X: Any, Y: Any = None, *, dtype: DTypeLike = np.float64, n_jobs: int | None = None
    ) -> "LinearOperator":
        """The Gram block ``kernel(X, Y)`` as a SciPy `LinearOperator`, which never stores it.

        Each product computes the kernel's values afresh, so many vectors at once cost far less
        than one at a time. The arguments are those of calling the kernel, but `dtype` is only the
        precision of the kernel's values: sums and results are float64. The rows are copied.

        Examples
        --------
        >>> import lt
        >>> lt.kernels.Linear().operator([[1, 0], [1, 2]]) @ [1, 1]
        array([2., 6.])
        """
        from ._operator import KernelOperator  # which brings in SciPy, and builds on this file

        require_precision(dtype)
        return KernelOperator(self, *self._row_pair(X, Y), dtype, thread_count(n_jobs))

    def diagonal(self, X: Any) -> Floats:
        """K(x, x) for each row of `X`."""
        return self._diagonal(self._rows("X", X))

    @property
    def positive_semidefinite(self) -> bool:
        """False if the formula is known to be indefinite, so that no duality gap or bound holds.

        Any other kernel is taken on trust here, and a fit tests a sample of its values.
        """
        return True

    def kappa(self, radius: float | None = None) -> float:
        """The supremum of √K(x, x) over ``‖x‖ ≤ radius``, or over all x."""
        raise ValueError(f"kappa is not known for {self!r}; state it yourself.")

    def dimension(self, n_features: int) -> int | None:
        """An upper bound on the dimension of the kernel's space; None if infinite or unknown."""
        return None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name and, if `deep`, those of the kernels inside, as ``k1__sigma``.

        The parts of a sum or a product are called k1, k2 and so on.
        """
        params = self._parameters()
        for name, inner in list(params.items()):
            if deep and isinstance(inner, Kernel):
                params |= {f"{name}__{key}": value for key, value in inner.get_params().items()}
        return params

    def with_params(self, **params: Any) -> Self:
        """A copy with other values for some names of `get_params`. A kernel never changes."""
        values = self._parameters()
        nested: dict[str, dict[str, Any]] = {}
        for key, value in params.items():
            name, goes_deeper, rest = key.partition("__")
            owner = params.get(name, values.get(name))
            if name not in values or (goes_deeper and not isinstance(owner, Kernel)):
                raise ValueError(
                    f"Invalid parameter {key!r} for the kernel {self!r}. "
                    f"Valid parameters are: {list(self.get_params())}."
                )
            if goes_deeper:
                nested.setdefault(name, {})[rest] = value
            else:
                values[name] = value
        for name, inner in nested.items():
            values[name] = values[name].with_params(**inner)
        return self._from_parameters(values)

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    def __add__(self, other: Any) -> "Kernel":
        if not isinstance(other := _operand(other), Kernel):
            return NotImplemented
        return Sum((*_parts(self, Sum), *_parts(other, Sum)))

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(kernel := _operand(other), Kernel):
            return Product((*_parts(self, Product), *_parts(kernel, Product)))
        return Scaled(self, other) if isinstance(other, Real) else NotImplemented

    __rmul__ = __mul__

    # The rest is for lt's own layers.

    _native = True  # whether its values need no block of memory

    def _parameters(self) -> dict[str, Any]:
        declared: Any = fields(self) if is_dataclass(self) else ()
        return {field.name: getattr(self, field.name) for field in declared if field.init}

    def _from_parameters(self: Any, values: dict[str, Any]) -> Any:
        return replace(self, **values)

    def _rows(self, name: str, X: Any) -> Rows:
        """Check a user's data."""
        return as_rows(name, X)

    def _row_pair(self, X: Any, Y: Any) -> tuple[Rows, Rows]:
        X = self._rows("X", X)
        others = X if Y is None else self._rows("Y", Y)
        if X.shape[1:] != others.shape[1:]:
            raise ValueError(f"X has shape {X.shape} and Y {others.shape}: their features differ.")
        return X, others

    def _centers(self, X: Rows, support: Indices) -> Rows:
        """What a model keeps of these training rows; never a view of them."""
        return X[support]

    def _subset(self, X: Rows, rows: Indices) -> Rows:
        """The training data of a problem on these rows alone."""
        return X[rows]

    @abstractmethod
    def _gram(self, centers: Rows, X: Rows | None = None) -> Gram:
        """K(centre, row) on checked rows; without `X`, a training set's own Gram matrix."""

    def _diagonal(self, X: Rows) -> Floats:
        return self._gram(X).diagonal()


def check_kernel(kernel: Any) -> Kernel:
    if not isinstance(kernel, Kernel):
        raise ValueError(
            f"kernel must be an lt.kernels object such as Gaussian(sigma=1.0), got {kernel!r}. "
            "Wrap a function in lt.kernels.Custom."
        )
    return kernel


def require_definite(kernel: Kernel, gram: Gram, reason: str) -> None:
    if not gram.definite:
        raise ValueError(f"kernel must be positive semidefinite {reason}, but {kernel!r} is not.")


def _operand(other: Any) -> Any:
    from ._scikit_learn import as_operand, is_from_scikit_learn  # which builds on this file

    return as_operand(other) if is_from_scikit_learn(other) else other


def _parts(kernel: Kernel, kind: "type[Sum] | type[Product]") -> tuple[Kernel, ...]:
    return kernel.parts if isinstance(kernel, kind) else (kernel,)


class _Combination(Kernel):
    parts: tuple[Kernel, ...]

    def __post_init__(self) -> None:
        vars(self)["parts"] = tuple(self.parts)
        if not self.parts:
            raise ValueError("parts must hold at least one kernel.")
        for part in self.parts:
            if type(check_kernel(part))._centers is not Kernel._centers:
                raise ValueError(f"{part!r} cannot be combined; combine the matrices instead.")

    @property
    def positive_semidefinite(self) -> bool:
        return all(part.positive_semidefinite for part in self.parts)

    def _rows(self, name: str, X: Any) -> Rows:
        for part in self.parts:
            X = part._rows(name, X)
        return X

    def _gram(self, centers: Rows, X: Rows | None = None) -> Gram:
        return combined_gram([part._gram(centers, X) for part in self.parts], self._weights())

    def _dimensions(self, n_features: int) -> list[int]:
        """Those of the parts, or none at all unless each has one."""
        known = [size for part in self.parts if (size := part.dimension(n_features)) is not None]
        return known if len(known) == len(self.parts) else []

    @abstractmethod
    def _weights(self) -> list[float] | None:
        """Of the parts in a sum; None for a product."""


class _OfNumberedParts(_Combination):
    def _parameters(self) -> dict[str, Any]:
        return {f"k{index}": part for index, part in enumerate(self.parts, 1)}

    def _from_parameters(self, values: dict[str, Any]) -> Any:
        return super()._from_parameters({"parts": tuple(values.values())})


@dataclass(frozen=True)
class Sum(_OfNumberedParts):
    """The sum of `parts`, as made by ``a + b``."""

    parts: tuple[Kernel, ...]

    def kappa(self, radius: float | None = None) -> float:
        return math.hypot(*(part.kappa(radius) for part in self.parts))

    def dimension(self, n_features: int) -> int | None:
        return sum(self._dimensions(n_features)) or None

    def _weights(self) -> list[float] | None:
        return [1.0] * len(self.parts)


@dataclass(frozen=True)
class Product(_OfNumberedParts):
    """The product of `parts`, as made by ``a * b``."""

    parts: tuple[Kernel, ...]

    def kappa(self, radius: float | None = None) -> float:
        return math.prod(part.kappa(radius) for part in self.parts)

    def dimension(self, n_features: int) -> int | None:
        sizes = self._dimensions(n_features)
        return math.prod(sizes) if sizes else None

    def _weights(self) -> list[float] | None:
        return None


@dataclass(frozen=True)
class Scaled(_Combination):
    """`kernel` times a positive `factor`, as made by ``2 * a``."""

    kernel: Kernel
    factor: float

    def __post_init__(self) -> None:
        vars(self).update(factor=number("factor", self.factor, above=0), parts=(self.kernel,))
        super().__post_init__()

    def kappa(self, radius: float | None = None) -> float:
        return math.sqrt(self.factor) * self.kernel.kappa(radius)

    def dimension(self, n_features: int) -> int | None:
        return self.kernel.dimension(n_features)

    def _weights(self) -> list[float] | None:
        return [self.factor]
