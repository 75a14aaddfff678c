"""The kernels that the tile engine computes."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data import integer, is_sparse, number
from .._ext import core
from .._gram import Gram, native_gram
from .._typing import Rows
from ._base import Kernel


class _Native(Kernel):
    @abstractmethod
    def _formula(self) -> core.Formula: ...

    def _gram(self, centers: Rows, X: Rows | None = None) -> Gram:
        others = centers if X is None else X
        return native_gram(self._formula(), centers, others, self.positive_semidefinite)

    def _radius(self, radius: float | None) -> float:
        if radius is None:
            raise ValueError(f"{self!r} is unbounded, so kappa needs a radius that holds the data.")
        return number("radius", radius, least=0)


@dataclass(frozen=True)
class Linear(_Native):
    """``x·y``."""

    def kappa(self, radius: float | None = None) -> float:
        return self._radius(radius)

    def dimension(self, n_features: int) -> int | None:
        return n_features

    def _formula(self) -> core.Formula:
        return core.Formula("linear", [])


@dataclass(frozen=True)
class Polynomial(_Native):
    """``(gamma · x·y + coef0) ** degree``, which is positive semidefinite for ``coef0 ≥ 0``.

    Parameters
    ----------
    degree : int
    gamma : float, default 1
    coef0 : float, default 1
    """

    degree: int
    gamma: float = 1.0
    coef0: float = 1.0

    def __post_init__(self) -> None:
        vars(self).update(
            degree=integer("degree", self.degree, least=0),
            gamma=number("gamma", self.gamma, least=0),
            coef0=number("coef0", self.coef0),
        )
        if self.degree >= 2**31:
            raise ValueError(f"degree={self.degree} would overflow.")

    @property
    def positive_semidefinite(self) -> bool:
        return self.coef0 >= 0 or self.degree == 0

    def kappa(self, radius: float | None = None) -> float:
        if not self.positive_semidefinite:
            return super().kappa(radius)
        return (self.gamma * self._radius(radius) ** 2 + self.coef0) ** (self.degree / 2)

    def dimension(self, n_features: int) -> int | None:
        # Without a constant term, only the monomials of the top degree remain.
        return math.comb(n_features + self.degree - (self.coef0 == 0), self.degree)

    def _formula(self) -> core.Formula:
        return core.Formula("polynomial", [self.degree, self.gamma, self.coef0])


@dataclass(frozen=True)
class Gaussian(_Native):
    """``exp(−‖x − y‖² / sigma²)``, with no factor 2: scikit-learn's gamma is ``1 / sigma²``.

    Parameters
    ----------
    sigma : float
        The width. Infinity gives the constant kernel 1.
    """

    sigma: float

    def __post_init__(self) -> None:
        vars(self)["sigma"] = number("sigma", self.sigma, above=1e-150, inf=True)

    @classmethod
    def from_gamma(cls, gamma: float) -> "Gaussian":
        """The kernel ``exp(−gamma · ‖x − y‖²)``."""
        return cls(float(gamma) ** -0.5 if number("gamma", gamma, least=0) else math.inf)

    @property
    def gamma(self) -> float:
        """``1 / sigma²``."""
        return self.sigma**-2

    def kappa(self, radius: float | None = None) -> float:
        return 1.0

    def _formula(self) -> core.Formula:
        return core.Formula("gaussian", [self.gamma])


@dataclass(frozen=True)
class Laplacian(_Native):
    """``exp(−gamma · ‖x − y‖₁)``.

    Parameters
    ----------
    gamma : float
    """

    gamma: float

    def __post_init__(self) -> None:
        vars(self)["gamma"] = number("gamma", self.gamma, least=0)

    def kappa(self, radius: float | None = None) -> float:
        return 1.0

    def _formula(self) -> core.Formula:
        return core.Formula("laplacian", [self.gamma])


@dataclass(frozen=True)
class Sigmoid(_Native):
    """``tanh(gamma · x·y + coef0)``.

    It is indefinite: a fit finds a stationary point, and its duality gap is NaN.

    Parameters
    ----------
    gamma : float, default 1
    coef0 : float, default 0
    """

    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        vars(self).update(
            gamma=number("gamma", self.gamma, least=0), coef0=number("coef0", self.coef0)
        )

    @property
    def positive_semidefinite(self) -> bool:
        return False

    def _formula(self) -> core.Formula:
        return core.Formula("sigmoid", [self.gamma, self.coef0])


@dataclass(frozen=True)
class Cosine(Kernel):
    """``x·y / (‖x‖·‖y‖)``, which is 0 for a row of zeros."""

    def kappa(self, radius: float | None = None) -> float:
        return 1.0

    def dimension(self, n_features: int) -> int | None:
        return n_features

    def _gram(self, centers: Rows, X: Rows | None = None) -> Gram:
        return Linear()._gram(_unit_rows(centers), None if X is None else _unit_rows(X))


def _unit_rows(X: Rows) -> Rows:
    lengths = np.sqrt(Linear()._diagonal(X))
    lengths[lengths == 0] = 1
    if not is_sparse(X):
        return X / lengths[:, None]
    return type(X)((X.data / lengths.repeat(np.diff(X.indptr)), X.indices, X.indptr), X.shape)


class _OnHistograms(_Native):
    def _rows(self, name: str, X: Any) -> Rows:
        rows = super()._rows(name, X)
        if (least := rows.min()) < 0:
            raise ValueError(
                f"{name} contains negative values, such as {least:g}, but a chi-squared kernel is "
                "for counts and histograms."
            )
        return rows


@dataclass(frozen=True)
class ChiSquared(_OnHistograms):
    """``exp(−gamma · Σ (x − y)² / (x + y))``, for rows with no negative entry.

    Parameters
    ----------
    gamma : float, default 1
    """

    gamma: float = 1.0

    def __post_init__(self) -> None:
        vars(self)["gamma"] = number("gamma", self.gamma, least=0)

    def kappa(self, radius: float | None = None) -> float:
        return 1.0

    def _formula(self) -> core.Formula:
        return core.Formula("chi2", [self.gamma])


@dataclass(frozen=True)
class AdditiveChiSquared(_OnHistograms):
    """``−Σ (x − y)² / (x + y)``, for rows with no negative entry. It is indefinite."""

    @property
    def positive_semidefinite(self) -> bool:
        return False

    def _formula(self) -> core.Formula:
        return core.Formula("additive_chi2", [])
