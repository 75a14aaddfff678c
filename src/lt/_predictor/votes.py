"""From the values of all pairs of classes, as pairs × queries, to a class for each query."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.labels import tournament
from .._typing import Floats, Indices


def margins_by_class(values: Floats, n_classes: int) -> Floats:
    """How far each of three or more classes beats each other: classes × opponents × queries."""
    _, _, pair, side = tournament(n_classes)
    return values[pair] * side[:, :, None]


def _votes(first_wins: NDArray[np.bool_], n_classes: int) -> NDArray[Any]:
    _, _, pair, side = tournament(n_classes)
    wins = first_wins.take(pair, axis=0) == (side[:, :, None] > 0)
    # The narrower the sums, the more of them fit in a vector register.
    return wins.view(np.uint8).sum(axis=1, dtype=np.min_scalar_type(n_classes))


def winners(values: Floats, n_classes: int) -> Indices:
    """The class with the most votes, or the first such."""
    if n_classes == 2:
        return (values[0] >= 0).astype(np.intp)
    return _votes(values > 0, n_classes).argmax(axis=0)


def vote_scores(values: Floats, n_classes: int) -> Floats:
    """Votes, plus less than a third either way for the summed margins: classes × queries."""
    total = margins_by_class(values, n_classes).sum(axis=1)
    return _votes(values >= 0, n_classes) + total / (3 * (np.abs(total) + 1))
