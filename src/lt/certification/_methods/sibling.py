"""The guarantee for a classifier that is fitted on all rows, through one that is not.

Where the first errs, its sibling errs too or the two differ. Held-out rows measure the sibling.
They cannot measure the difference, since the first has seen them; that takes fresh rows.
"""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from ..._data.hashes import hash_rows
from ...bounds import sibling_bound
from .._certificate import Certificate
from .._data import Data, Shuffle, count_rows, new_inputs
from .._seen.fits import is_training_matrix
from .._seen.overlap import overlaps
from .._split import Split
from .holdout import classifies, differ, predictions


def by_sibling(
    estimator: Any, data: Data, shuffle: Shuffle, delta: float, unlabelled: Any
) -> Certificate:
    if not classifies(estimator):
        raise ValueError(f"method='sibling' takes a classifier, got {estimator!r}.")
    if unlabelled is None:
        raise ValueError(
            "method='sibling' needs unlabelled=, fresh rows from the same distribution. Without "
            "them, nothing bounds a model that has seen every row."
        )
    pool = Data.checked(unlabelled, np.zeros(count_rows("unlabelled", unlabelled)))
    counted, every = pool.originals, np.arange(len(data))
    pairwise = get_tags(estimator).input_tags.pairwise
    known, merged = hash_rows(data.X, every), pool.inputs(counted, estimator, every[:0])
    # Copies would make the matches look like chance.
    seen = overlaps(known, pool.X) or (pool.copies is not None and overlaps(known, merged))
    if seen or (pairwise and is_training_matrix(pool.X)):
        raise ValueError(
            "unlabelled holds rows of X, which the estimator is fitted on. Held-out rows will not "
            "do either: pass rows that are not in X."
        )
    split = Split.held_out(shuffle)
    sibling, y = split.fit(estimator), data.y[split.unseen]
    errors = int(differ(predictions(sibling, split.inputs(sibling, split.unseen), y), y).sum())
    inputs = new_inputs("unlabelled", unlabelled, sibling, split.train, len(data))
    fitted = data.fit(clone(estimator), every)
    differing = differ(np.asarray(fitted.predict(unlabelled)), np.asarray(sibling.predict(inputs)))
    disagreements, size = int(differing[counted].sum()), len(counted)

    bound = sibling_bound(errors, len(y), disagreements, size, delta=delta)
    fresh = bound.assumptions[-1]
    if pool.copies is not None:
        fresh += f"; {len(pool) - size:,} of them are copies, which count once"
    return Certificate(
        estimator=fitted,
        method="sibling",
        bound=split.stated(bound, "the error rate", fresh, of="sibling"),
        empirical_risk=min(1.0, errors / len(y) + disagreements / size),
        train_rows=every,
        bound_rows=split.unseen,
    )
