"""What the least-squares and Newton solvers return."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from .._typing import Floats
from ..model import Convergence


@dataclass(frozen=True)
class Solution:
    """Scalars are summed over the outputs, in the units of the solver's own problem."""

    coef: Floats  # rows × outputs
    offsets: Floats
    norm: float
    objective: float
    gap: float
    violation: float
    iterations: int
    status: str

    @property
    def converged(self) -> bool:
        return self.status == "converged"


def joint_convergence(
    parts: Sequence[Solution], *, scale: float = 1.0, definite: bool = True
) -> Convergence:
    """One report for independent problems, with their objectives multiplied by `scale`."""
    return Convergence(
        objective=float(scale * sum(part.objective for part in parts)),
        duality_gap=float(scale * sum(part.gap for part in parts)) if definite else math.nan,
        violation=max(part.violation for part in parts),
        converged=all(part.converged for part in parts),
        iterations=sum(part.iterations for part in parts),
    )
