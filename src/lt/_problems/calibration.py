"""Class probabilities for one-vs-one machines.

Each pair's odds are ``exp(slope · value)``, with a positive slope and no intercept, so that they
are even exactly where the pair's decision changes.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logsumexp

from .._gram import Gram
from .._typing import Floats, Indices
from ..solvers.control import Control
from ..solvers.dual import solve_duals
from .duals import hinge_problem
from .pairs import Pair
from .votes import margins_by_class

_FOLDS = 5
# Values are in units of the margin, so these run from no information to near certainty.
_LEAST_SLOPE, _GREATEST_SLOPE = 1e-3, 1e3


def draw_folds(members: Sequence[Indices], n_rows: int, random: np.random.RandomState) -> Indices:
    """A fold for each row, spread evenly in each class; −1 for a row that cannot be spared."""
    folds = np.full(n_rows, -1)
    for rows in members:
        if len(rows) > 1:
            folds[random.permutation(rows)] = np.arange(len(rows)) % _FOLDS
    return folds


def fit_slopes(
    gram: Gram,
    pairs: Sequence[Pair],
    costs: Sequence[Floats | None],
    coefs: Sequence[Floats],
    weights: Floats,
    folds: Indices,
    control: Control,
) -> Floats:
    """A slope for each pair, whose hinge problem has these costs and this solution.

    A pair without costs has no margin, so its values say nothing and get the least slope.
    """
    problems, held_out = [], []
    for index, (pair, cost, coef) in enumerate(zip(pairs, costs, coefs, strict=True)):
        if cost is None:
            continue
        own = folds[pair.rows]
        for fold in range(own.max() + 1):
            kept = own != fold
            problems.append(
                hinge_problem(
                    gram, pair.signs[kept], cost[kept], rows=pair.rows[kept], guess=coef[kept]
                )
            )
            held_out.append((index, kept))

    # A row that is never held out keeps the value 0, which has no say in the slope.
    values = [np.zeros(len(pair.rows)) for pair in pairs]
    solutions = solve_duals(problems, control, exact_objective=False) if problems else []
    for (index, kept), solution in zip(held_out, solutions, strict=True):
        rows, used = pairs[index].rows, solution.coef != 0
        values[index][~kept] = solution.offsets[0] + gram.apply(
            solution.coef[used], rows[kept][used], rows[~kept], threads=control.threads
        )
    return np.array(
        [
            _slope(pair, value * pair.signs, weights[pair.rows])
            for pair, value in zip(pairs, values, strict=True)
        ]
    )


def _slope(pair: Pair, margins: Floats, weights: Floats) -> float:
    """Minimises the log loss against Platt's softened labels, which keep the slope finite."""
    counts = np.array([pair.split, len(margins) - pair.split])
    targets = np.repeat((counts + 1) / (counts + 2), counts)

    def derivative(slope: float) -> float:
        return float(np.sum(weights * margins * (expit(slope * margins) - targets)))

    if derivative(_LEAST_SLOPE) >= 0:
        return _LEAST_SLOPE
    if derivative(_GREATEST_SLOPE) <= 0:
        return _GREATEST_SLOPE
    return brentq(derivative, _LEAST_SLOPE, _GREATEST_SLOPE)


def log_probabilities(values: Floats, slopes: Floats, n_classes: int) -> Floats:
    """Classes × queries, from pairs × queries.

    If the pairs' odds ``p_j / p_i`` were consistent, ``1 / p_i`` would be their sum over all j.
    They seldom quite are, so the result is normalised.
    """
    log_odds = values * slopes[:, None]
    if n_classes == 2:
        return -np.logaddexp(0, np.concatenate([log_odds, -log_odds]))
    scores = -np.logaddexp(0, logsumexp(-margins_by_class(log_odds, n_classes), axis=1))
    return scores - logsumexp(scores, axis=0)
