"""The parts of a search that may run in another process, and what they report back."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from ..._typing import Floats, Indices, Rows
from ...solvers.control import Control, noting_endings
from ..base import ConvergenceWarning

Split = tuple[Indices, Indices]  # training rows, test rows


class _Answers:
    """Stands in for a fitted estimator before a scorer, with its outputs on the test rows."""

    def __init__(self, template: BaseEstimator, X: Rows, outputs: dict[str, Any]) -> None:
        self._template, self._X, self._outputs = template, X, outputs

    def __sklearn_tags__(self) -> Any:
        return get_tags(self._template)

    def __getattr__(self, name: str) -> Any:
        if name == "score":
            return partial(type(self._template).score, self)
        if name.startswith("_") or name not in self._outputs:
            offered = ", ".join([*self._outputs, "score"])
            raise AttributeError(f"In this search, scoring can use {offered}, but not {name}.")
        if name.endswith("_"):
            return self._outputs[name]

        def method(X: Rows) -> Any:
            if X is not self._X:
                raise ValueError(f"In this search, scoring can call {name} only on the X it gets.")
            return self._outputs[name]

        method.__name__ = name  # scikit-learn's scorers go by it
        return method


@dataclass(frozen=True)
class SearchData:
    """All that a task needs, in a form that can be sent to another process."""

    template: Any  # an unfitted estimator with the parameters that are not searched
    X: Rows
    y: NDArray[Any]
    weights: Floats
    given: tuple[Any, Any]  # X and y as the user passed them, which is how a scorer gets them
    scorer: Callable[..., float]
    weighted: bool  # whether the user gave weights, which the scorer then gets too
    error_score: float | str
    deadline: float  # on time.time, which machines share
    # The first message of each kind of trouble, so that the whole search warns of it once.
    notes: dict[str, tuple[str, type[Warning]]] = field(default_factory=dict)

    def training_weights(self, train: Indices) -> Floats:
        """For every row; zero outside `train`."""
        return self.weights * np.bincount(train, minlength=len(self.weights))

    def out_of_time(self) -> bool:
        return time.time() >= self.deadline

    def control(self) -> Control:
        """For one task, which counts the threads of its own machine."""
        deadline = time.monotonic() + self.deadline - time.time()
        return dataclasses.replace(self.template._control(), deadline=deadline)

    def note_endings(self, statuses: Sequence[str]) -> None:
        if stopped := set(statuses) - {"converged"}:
            cause = "stalled. Scale the features, or leave out the least regularised candidates"
            if "max_time" in stopped:
                cause = "terminated early (max_time), and candidates not finished score NaN"
            elif "max_iter" in stopped:
                cause = f"terminated early (max_iter={self.template.max_iter}). Raise max_iter"
            message = f"Some fits of the search did not converge: the solver {cause}."
            self.notes.setdefault("convergence", (message, ConvergenceWarning))

    def failed(self, stage: str, error: Exception) -> float:
        """The score of a candidate whose "fit" or "scoring" raised this."""
        if self.error_score == "raise" or isinstance(error, MemoryError):
            raise error
        message = (
            f"Some candidates' {stage} failed, and their score is error_score={self.error_score}; "
            f"'raise' gives a traceback. The first error was {type(error).__name__}: {error}"
        )
        self.notes.setdefault(stage, (message, FitFailedWarning if stage == "fit" else UserWarning))
        return float(self.error_score)

    def scoring_on(self, test: Indices) -> Callable[[dict[str, Any]], float]:
        """Scores a candidate by its outputs on these rows.

        They are named as on an estimator: predict, and decision_function and classes_ if need be.
        """
        X, y = (_safe_indexing(part, test) for part in self.given)

        def score(outputs: dict[str, Any]) -> float:
            try:
                return float(self._score(_Answers(self.template, X, outputs), X, y, test))
            except Exception as error:
                return self.failed("scoring", error)

        return score

    def _score(self, answers: _Answers, X: Any, y: Any, test: Indices) -> float:
        if self.weighted and "weights" not in self.notes:
            try:
                return self.scorer(answers, X, y, sample_weight=self.weights[test])
            except TypeError as error:  # a scorer has no public way to say what its metric takes
                if "sample_weight" not in str(error):
                    raise
            message = "The scoring does not support sample_weight, so only the fits are weighted."
            self.notes["weights"] = message, UserWarning
        return self.scorer(answers, X, y)


def _with_notes(
    function: Callable[..., Floats], data: SearchData, *task: Any
) -> tuple[Floats, Any]:
    with noting_endings() as statuses:
        cells = function(data, *task)
    data.note_endings(statuses)
    return cells, data.notes


def run_tasks(
    function: Callable[..., Floats],
    data: SearchData,
    tasks: Sequence[tuple[Any, ...]],
    *,
    progress: bool,
) -> list[Floats]:
    """``function(data, *task)`` for each task, on joblib's active backend."""
    parallel = Parallel(prefer="threads", return_as="generator" if progress else "list")
    done = parallel(delayed(_with_notes)(function, data, *task) for task in tasks)
    results = list(tqdm(done, desc="lt", total=len(tasks), unit=" tasks", disable=not progress))
    for _, notes in results:
        data.notes.update(notes | data.notes)
    return [cells for cells, _ in results]
