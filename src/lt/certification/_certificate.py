"""What `certify` returns."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from .._state import Public
from .._typing import Indices
from ..bounds import Bound

CHOSEN_BLIND = (
    "the estimator's settings, the method and the seed were not chosen by trying them on these rows"
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Certificate(Public):
    """A predictor and the guarantee on it. It prints as a sentence, with its assumptions.

    Attributes
    ----------
    estimator : estimator or Model
        The predictor that the guarantee is about. Fitting it again voids the guarantee.
    method : str
    bound : lt.bounds.Bound
        The theorem's own value, what it limits, and its intermediate quantities.
    empirical_risk : float
        The same quantity, measured on `bound_rows`. It guarantees nothing.
    train_rows : ndarray of int
        Which rows of X the predictor was fitted on, ascending; none for "test". With a
        precomputed kernel, these are the columns that `estimator` expects.
    bound_rows : ndarray of int
        Which rows of X the theorem was applied to, ascending.
    """

    estimator: Any
    method: str
    bound: Bound
    empirical_risk: float
    train_rows: Indices = field(repr=False)
    bound_rows: Indices = field(repr=False)

    @property
    def risk_bound(self) -> float:
        """The limit on the risk on new rows; never above the largest possible risk."""
        return min(self.bound.value, self.bound.trivial)

    @property
    def delta(self) -> float | None:
        """The probability, over samples, that the risk exceeds `risk_bound`."""
        return self.bound.delta

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What must be true, and could not be checked."""
        return self.bound.assumptions

    @property
    def vacuous(self) -> bool:
        """Whether `risk_bound` is the largest possible risk."""
        return self.bound.vacuous

    def _assuming(self, *more: str) -> Self:
        return replace(self, bound=replace(self.bound, assumptions=(*self.assumptions, *more)))

    def __str__(self) -> str:
        return (
            f"{self.bound}\nMethod: {self.method}. On the rows counted: {self.empirical_risk:.4g}."
        )
