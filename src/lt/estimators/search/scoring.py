"""Reads `scoring`, and scores a candidate on the test rows of a split."""

import time
from collections.abc import Callable
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from .grid import Params
from .stand_in import StandIn
from .tasks import Cell, Outcome, SearchData

Scorer = Callable[..., Any]
SEVERAL = list | tuple | set | dict


def named_scorings(estimator: Any, scoring: Any) -> dict[str, str | Scorer]:
    """A scorer or its name for each score, under that score's name in `cv_results_`."""
    check_scoring(estimator, scoring)
    if isinstance(scoring, SEVERAL):
        named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    else:
        named = {"score": scoring}
    usual = "accuracy" if is_classifier(estimator) else "r2"
    return {name: usual if each is None else each for name, each in named.items()}


class HeldOut:
    """The test rows of a cell, in the form that the user gave them."""

    def __init__(self, data: SearchData, cell: Cell) -> None:
        self.data, self.cell = data, cell
        self.weights = data.weights[cell.test]
        self._scorers = {name: get_scorer(scoring) for name, scoring in data.scorings.items()}

    @cached_property
    def X(self) -> Any:
        return self._rows(self.cell.test)

    @cached_property
    def y(self) -> Any:
        return _safe_indexing(self.data.given[1], self.cell.test)

    def score(self, step: Params, outputs: dict[str, Any], fit_seconds: float) -> Outcome:
        """Of the candidate at this `step` of the cell's path, which has these `outputs`."""
        params = self.cell.setting | step
        fit = partial(self._fit, params, self.data.y)
        stand_in = StandIn(self.data.estimator(params), self.X, outputs, fit)
        return self.outcome(lambda name: self.ask(name, stand_in, self.y), fit_seconds)

    def outcome(self, find: Callable[[str], Any], fit_seconds: float) -> Outcome:
        """``find(name)`` gives each score; one that fails does not end the others."""
        outcome, start = Outcome(fit_seconds=fit_seconds), time.perf_counter()
        for name in self._scorers:
            try:
                if not self.weights.any():
                    raise ValueError("cv gives a split whose test rows have zero weight.")
                found = find(name)
            except Exception as error:
                outcome.otherwise = self.data.failed("scoring", error)
            else:
                several = isinstance(found, dict) and name == "score"
                for key, value in (found if several else {name: found}).items():
                    outcome.scores[key] = as_number(value)
        outcome.score_seconds = time.perf_counter() - start
        return outcome

    def weighs(self, name: str) -> bool:
        """Whether this score is weighted."""
        if not self.data.weighted or f"weights of {name}" in self.data.notes:
            return False
        if not get_config()["enable_metadata_routing"]:
            return True
        request = get_routing_for_object(self._scorers[name])
        stated = request.score.requests if isinstance(request, MetadataRequest) else {}
        return stated.get("sample_weight") is not False

    def ask(self, name: str, estimator: Any, y: Any) -> Any:
        scorer = self._scorers[name]
        if self.weighs(name):
            try:
                return scorer(estimator, self.X, y, sample_weight=self.weights)
            except TypeError as error:  # a scorer has no public way to say what its metric takes
                if "sample_weight" not in str(error):
                    raise
            self.note_unweighted(name)
        return scorer(estimator, self.X, y)

    def note_unweighted(self, name: str) -> None:
        message = (
            f"The scoring {self.data.scorings[name]!r} does not support sample_weight, so the "
            "fits are weighted but this score is not."
        )
        self.data.notes[f"weights of {name}"] = message, UserWarning

    def _rows(self, rows: Any) -> Any:
        if get_tags(self.data.template).input_tags.pairwise:
            return self.data.X[np.ix_(rows, self.cell.train)]
        return _safe_indexing(self.data.given[0], rows)

    def _fit(self, params: Params, y: Any) -> Any:
        train = self.cell.train
        if self.cell.leaves_one_out:
            raise ValueError(
                "Leave-one-out has no one fitted estimator, so scoring can call predict only on "
                "the X that it gets. Use folds, such as cv=5."
            )
        estimator = self.data.estimator(params | {"max_time": self.data.control().seconds_left()})
        return estimator.fit(self._rows(train), y[train], self.data.weights[train])


def as_number(score: Any) -> float:
    value = score.item() if hasattr(score, "item") and np.size(score) == 1 else score
    if not isinstance(value, Real):
        raise ValueError(f"scoring must return a number, got {score!r}.")
    return float(value)
