"""Guarantees that follow from several binomial counts on unseen rows, or from a rank among them."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .._data import failure_probability, within
from .._state import Public
from ._checks import finite_array, whole
from ._fitted import holdout_bound
from ._results import IID, Bound

# The share of δ that goes to the sibling's errors; the rest goes to the disagreements.
_SIBLING_SHARE = 0.8


def sibling_bound(errors: int, m: int, disagreements: int, u: int, *, delta: float = 0.05) -> Bound:
    """Bound the error rate of a classifier that was fitted on all rows (Kääriäinen).

    Its sibling was fitted without `m` of them, and makes `errors` mistakes on those. The two
    differ on `disagreements` of `u` unlabelled rows that neither has seen. The `details` hold the
    two terms of the sum, "sibling_error" and "disagreement".
    """
    delta, u = failure_probability(delta), whole("u", u)
    if whole("disagreements", disagreements, 0) > u:
        raise ValueError(f"disagreements cannot exceed u={u}, got {disagreements}.")
    own = holdout_bound(errors, m, delta=_SIBLING_SHARE * delta)
    apart = holdout_bound(disagreements, u, delta=(1 - _SIBLING_SHARE) * delta)
    assumed = (
        IID,
        "the rows that are counted played no part in fitting or choosing the sibling",
        "the unlabelled rows come from the same distribution, and played no part in either fit",
    )
    return replace(
        own,
        value=min(1.0, own.value + apart.value),
        delta=delta,
        assumptions=assumed,
        details={"sibling_error": own.value, "disagreement": apart.value},
    )


@dataclass(frozen=True)
class ClassBounds(Public):
    """What `class_bounds` returns.

    Attributes
    ----------
    recall, precision : tuple of float
        A limit from below for each class.
    balanced_error : float
        A limit from above on the mean of the classes' error rates.
    """

    recall: tuple[float, ...]
    precision: tuple[float, ...]
    balanced_error: float


def class_bounds(confusion: ArrayLike, *, delta_each: float) -> ClassBounds:
    """Bound each class's recall and precision, from the confusion matrix of unseen rows.

    ``confusion[i, j]`` counts the rows of class i that were predicted as j. Each recall and each
    precision fails with probability at most `delta_each`, so n of them hold together at
    ``n · delta_each``. The balanced error holds whenever all the recalls do. Precision needs rows
    that were not stratified by class.
    """
    counts = finite_array("confusion", confusion, 2)
    delta = within("delta_each", delta_each, 0, 1, "()")
    if counts.shape[0] != counts.shape[1] or counts.min() < 0 or (counts % 1).any():
        raise ValueError("confusion must be a square matrix of counts.")

    def right_shares(totals: list[float]) -> tuple[float, ...]:
        return tuple(
            1 - holdout_bound(total - right, int(total), delta=delta).value if total else 0.0
            for right, total in zip(np.diagonal(counts), totals, strict=True)
        )

    recall = right_shares(counts.sum(axis=1).tolist())
    precision = right_shares(counts.sum(axis=0).tolist())
    return ClassBounds(recall, precision, 1 - sum(recall) / len(recall))


def rows_needed(rate: float, *, delta: float = 0.05) -> int:
    """The fewest unseen rows that can show an error rate of at most `rate`, if none is wrong."""
    rate, delta = within("rate", rate, 0, 1, "()"), failure_probability(delta)
    return math.ceil(math.log(delta) / math.log1p(-rate))


def _passes(errors: int, m: int, rate: float, delta: float) -> bool:
    """Whether so few errors have a probability of at most δ, at any error rate above `rate`."""
    if errors == 0:  # so that rounding cannot set this at odds with `rows_needed`
        return m >= rows_needed(rate, delta=delta)
    return errors < m and bool(special.betaincc(errors + 1, m - errors, rate) <= delta)


def threshold_rank(m: int, rate: float, *, delta: float = 0.05) -> int:
    """Which of `m` unseen scores to take as a threshold, counting the smallest as 1 (Wilks).

    With probability at least ``1 − delta``, a share of at most `rate` of new scores lies strictly
    above that one. With ties, nothing holds for the scores that equal it.
    """
    m, needed = whole("m", m, 0), rows_needed(rate, delta=delta)
    if m < needed:
        raise ValueError(f"A rate of {rate:g} at delta={delta:g} needs {needed} rows, but m={m}.")
    return m - bisect_left(
        range(1, m), True, key=lambda errors: not _passes(errors, m, rate, delta)
    )


def passes_in_order(
    errors: ArrayLike, sizes: ArrayLike, rate: float, *, delta: float = 0.05
) -> int:
    """How many rules pass a binomial test before the first one fails (Learn then Test).

    Rule j makes ``errors[j]`` mistakes on the ``sizes[j]`` unseen rows that it answers. With
    probability at least ``1 − delta``, every rule that passes has an error rate of at most `rate`.
    The rules and their order must be chosen without looking at those rows.
    """
    rate, delta = within("rate", rate, 0, 1, "()"), failure_probability(delta)
    wrong, answered = finite_array("errors", errors), finite_array("sizes", sizes)
    if wrong.shape != answered.shape or (wrong > answered).any():
        raise ValueError("errors and sizes must be equally long, with no more errors than rows.")
    for index, (k, m) in enumerate(zip(wrong, answered, strict=True)):
        if not _passes(whole("errors", k, 0), whole("sizes", m, 0), rate, delta):
            return index
    return len(wrong)
