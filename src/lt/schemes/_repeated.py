"""For schemes that call a solver many times, and judge the outcome themselves."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._typing import Floats
from ..exceptions import ConvergenceWarning
from ..solvers.control import Control, warn_caller
from ._sample import Sample

_OPTIONS = ("tol", "max_iter", "max_time", "cache_size", "n_jobs", "progress")


def checked_control(scheme: str, options: dict[str, Any]) -> Control:
    """From the options that a scheme shares with `lt.fit`."""
    if unknown := [name for name in options if name not in _OPTIONS]:
        raise TypeError(f"{scheme}() got an unexpected keyword argument {unknown[0]!r}")
    return Control.checked(**options)


@dataclass(frozen=True)
class QuietControl(Control):
    """Notes how each fit ended, in place of a warning about a model that no user will see."""

    statuses: list[str] = field(default_factory=list)

    @classmethod
    def like(cls, control: Control) -> "QuietControl":
        return cls(**{**vars(control), "progress": False})

    def warn_unless_converged(self, status: str, violation: float, resumes: bool = True) -> None:
        self.statuses.append(status)

    def limit(self) -> str | None:
        """The user's limit that ends the search, if any does."""
        if "max_iter" in self.statuses:
            return "max_iter"
        return None if self.seconds_left() else "max_time"


def warn_unconverged(scheme: str, status: str, gap: float) -> None:
    """For schemes that judge their answer by its duality gap."""
    cause = f"terminated early ({status})" if status.startswith("max_") else "stalled"
    advice = "" if status.startswith("max_") else " Scale the features, or regularise more."
    message = f"{scheme} {cause} at a duality gap of {gap:.2g}. The model is usable.{advice}"
    warn_caller(message, ConvergenceWarning)


def training_values(sample: Sample, coef: Floats, threads: int) -> Floats:
    """``K @ coef`` in float64, at the cost of the rows whose coefficients are not zero."""
    used = np.flatnonzero(coef.reshape(len(coef), -1).any(axis=1))
    if len(used) == 0:
        return np.zeros_like(coef)
    return sample.gram.apply(coef[used], used, threads=threads)


def mean_loss(sample: Sample, losses: Floats) -> float:
    """The weighted mean over the rows, summed over the targets."""
    return float(np.sum(sample.weights @ losses) / sample.weights.sum())
