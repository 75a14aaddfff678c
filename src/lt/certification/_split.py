"""Which rows fit an estimator and which stay unseen, and what a guarantee from those assumes."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_is_fitted

from .._typing import Indices
from ..bounds import Bound
from ._certificate import CHOSEN_IN_ADVANCE
from ._data import Data, Shuffle
from ._seen.fits import refuse_seen_rows
from ._seen.parts import is_estimator


def classes_of(fitted: Any) -> NDArray[Any]:
    if (classes := _listed_classes(fitted)) is None:
        raise ValueError(f"The fitted {type(fitted).__name__} does not list its classes_.")
    return np.asarray(classes)


def _listed_classes(fitted: Any) -> Any:
    return getattr(fitted, "classes_", None) if is_estimator(fitted) else fitted._predictor.classes


@dataclass(frozen=True)
class Split:
    data: Data
    train: Indices  # none if the estimator was fitted elsewhere
    unseen: Indices  # without copies, unless there are groups
    draws: Indices  # unseen rows that are independent: one of each group

    @classmethod
    def held_out(cls, shuffle: Shuffle) -> Self:
        unseen, train = shuffle.split(shuffle.n_held)
        data, draws = shuffle.data, shuffle.order[: shuffle.n_held]
        return cls(data, train, np.sort(draws) if data.groups is None else unseen, draws)

    @classmethod
    def fresh(cls, data: Data, draws: Indices, fitted: Any, remedy: str) -> Self:
        """All rows, if nothing shows that `fitted` has seen them."""
        if is_estimator(fitted):
            message = f"A test needs a fitted %(name)s. Fit it on other rows, or {remedy}."
            check_is_fitted(fitted, msg=message)
        if data.weights is not None:
            raise ValueError(
                "sample_weight only shapes a fit, and this estimator is fitted already. The "
                "guarantee counts every row alike."
            )
        refuse_seen_rows(fitted, data.X, remedy)
        if data.copies is not None:  # which would make the matches look like chance
            refuse_seen_rows(fitted, data.inputs(data.originals, fitted, np.arange(0)), remedy)
        unseen = data.originals if data.groups is None else np.arange(len(data))
        return cls(data, np.arange(0), unseen, draws)

    @property
    def method(self) -> str:
        return "holdout" if len(self.train) else "test"

    def fit(self, estimator: Any, *, labelled: bool = True) -> Any:
        """A clone that is fitted on the training rows or, without any, a copy of `estimator`."""
        if len(self.train):
            y, trained = self.data.y, self.data.y[self.train]
            if is_classifier(estimator) and (trained == trained[0]).all() and (y != y[0]).any():
                raise ValueError(
                    "The random split left only one class for the fit, since the others have so "
                    "few rows. Give more rows of those, or lower holdout_size."
                )
            return self.data.fit(clone(estimator), self.train, labelled=labelled)
        classes, y = _listed_classes(estimator), self.data.y
        if labelled and classes is not None and y.ndim == 1 and set(classes).isdisjoint(y):
            known = np.asarray(classes).tolist()
            raise ValueError(f"y has none of the estimator's labels, {known}.")
        return copy.deepcopy(estimator)  # which a later fit of the user's cannot change

    def inputs(self, fitted: Any, rows: Indices) -> Any:
        return self.data.inputs(rows, fitted, self.train)

    def stated(self, bound: Bound, quantity: str, *more: str, of: str = "predictor") -> Bound:
        """`bound`, saying what it limits and assumes on these rows."""
        assumed = [
            "the rows are drawn independently from one distribution",
            f"the rows played no part in fitting or choosing the {of}",
        ]
        if self.data.groups is not None:
            quantity += " on a random row of a new group"
            assumed = [line.replace("the rows", "the groups") for line in assumed]
        if self.data.weights is not None:
            quantity += ", unweighted,"
            assumed.append("the weights of the training rows do not depend on the rows held out")
        assumed += [*more, CHOSEN_IN_ADVANCE] if len(self.train) else more
        return self.data.noting_copies(replace(bound, quantity=quantity, assumptions=(*assumed,)))
