"""What every search estimator shares: grids, splits, scores, results, the refit and its methods.

A subclass names the estimator that it tunes, and gives `_grid` and `_search`.
"""

import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import check_scoring, get_scorer
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from .._typing import Floats, Indices, Rows
from .._validation import number
from ._common import all_or_nothing, require_flags
from ._inputs import FEATURE_ATTRIBUTES, forget

Result = TypeVar("Result")
Split = tuple[Indices, Indices]  # training rows, test rows

SEARCH_ATTRIBUTES = """best_params_ : dict
    best_score_ : float
        The mean test score of those parameters.
    best_index_ : int
        Their position in `cv_results_`; the first, if several tie.
    cv_results_ : dict
        Laid out as in ``GridSearchCV``. Candidates that share work split its time equally.
    n_splits_ : int
    best_estimator_ : estimator
        Fitted on all rows with `best_params_`, if `refit`. It makes the predictions.
    convergence_ : lt.Convergence
        Of `best_estimator_`.
    refit_time_ : float
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        If X had column names."""


def check_grid(
    name: str, values: Any, *, words: Sequence[str | None] = (), **limits: Any
) -> list[Any]:
    """One value or several, as a list of numbers within `limits` (see `number`) and `words`."""
    listed = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    if not listed:
        raise ValueError(f"{name} is empty; it needs at least one value.")
    return [
        value
        if isinstance(value, str | None) and value in words
        else number(f"Each value of {name}", value, **limits)
        for value in listed
    ]


def check_gammas(gammas: Any) -> list[Any]:
    return check_grid("gammas", gammas, words=("scale", "auto", None), least=0)


def run_tasks(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], *, progress: bool
) -> list[Result]:
    """``function(*task)`` for each task, on joblib's active backend.

    A task may run on another machine, so it should count its own threads.
    """
    parallel = Parallel(prefer="threads", return_as="generator" if progress else "list")
    results: Iterable[Result] = parallel(delayed(function)(*task) for task in tasks)
    return list(tqdm(results, desc="lt", total=len(tasks), unit=" tasks") if progress else results)


class _Answers:
    """Stands in for a fitted estimator before a scorer, with its outputs on the test rows."""

    def __init__(self, template: BaseEstimator, X: Rows, outputs: dict[str, Any]) -> None:
        self._template, self._X, self._outputs = template, X, outputs

    def __sklearn_tags__(self) -> Any:
        return get_tags(self._template)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._outputs:
            offered = ", ".join(self._outputs)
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
    scorer: Callable[..., float]
    weighted: bool  # whether the user gave weights, which the scorer then gets too

    def training_weights(self, train: Indices) -> Floats:
        """For every row; zero outside `train`."""
        return self.weights * np.bincount(train, minlength=len(self.weights))

    def scores(self, test: Indices, candidates: Iterable[dict[str, Any]]) -> Floats:
        """Score each candidate's outputs on the rows `test`.

        They are named as on an estimator: predict, and decision_function and classes_ if need be.
        """
        X, y = self.X[test], self.y[test]
        options = {"sample_weight": self.weights[test]} if self.weighted else {}
        answers = (_Answers(self.template, X, outputs) for outputs in candidates)
        return np.array([float(self.scorer(each, X, y, **options)) for each in answers])


@dataclass(frozen=True)
class SearchScores:
    """Each has one axis for each parameter of the grid, in order of name, then one for splits."""

    scores: Floats
    fit_seconds: Floats
    score_seconds: Floats

    @classmethod
    def from_cells(cls, cells: Sequence[Floats], n_splits: int) -> Self:
        """From one 3 × (Cs or alphas) array for each gamma and split, with splits innermost."""
        return cls(*np.reshape(cells, (-1, n_splits, *cells[0].shape)).transpose(2, 3, 0, 1))


def _refitted_has(name: str) -> Callable[["BaseSearch"], bool]:
    def check(search: "BaseSearch") -> bool:
        if not search.refit:
            raise AttributeError(f"{name} needs refit=True; or fit an estimator with best_params_.")
        getattr(getattr(search, "best_estimator_", None) or search._template(), name)
        return True

    return check


class BaseSearch(ABC):
    """A mixin that goes before scikit-learn's, whose tags and score it replaces.

    Parameters that the tuned estimator has too are passed on to it.
    """

    _tuned: ClassVar[type[BaseEstimator]]
    cv: Any
    scoring: Any
    refit: bool
    progress: bool

    @abstractmethod
    def _grid(self) -> dict[str, list[Any]]:
        """The checked values of each searched parameter, under the tuned estimator's names."""

    @abstractmethod
    def _checked(
        self, reader: Any, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Rows, NDArray[Any], Floats]:
        """Rows, targets or labels, and weights. The features are noted on `reader`."""

    @abstractmethod
    def _search(
        self, data: SearchData, grid: dict[str, list[Any]], splits: list[Split]
    ) -> SearchScores:
        """Score every candidate on every split."""

    def __sklearn_tags__(self) -> Any:
        return get_tags(self._template())

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Score every candidate and, if `refit`, fit the best on all rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like
        sample_weight : array-like of shape (n_rows,), optional
            Weighs rows in the fits and in the scores.
        groups : array-like of shape (n_rows,), optional
            For a `cv` such as ``GroupKFold``.

        Returns
        -------
        self
        """
        require_flags(self, "refit", "progress")
        grid, scorer, reader = self._grid(), self._scorer(), self._template()
        rows, targets, weights = self._checked(reader, X, y, sample_weight)
        data = SearchData(
            self._template(), rows, targets, weights, scorer, sample_weight is not None
        )
        splits = self._splits(data, groups)
        results = _results(grid, self._search(data, grid, splits))

        forget(self, "best_estimator_", "convergence_", "refit_time_", *FEATURE_ATTRIBUTES)
        vars(self).update({k: v for k, v in vars(reader).items() if k in FEATURE_ATTRIBUTES})
        self.cv_results_, self.n_splits_ = results, len(splits)
        self.best_index_ = int(results["rank_test_score"].argmin())
        self.best_params_ = results["params"][self.best_index_]
        self.best_score_ = float(results["mean_test_score"][self.best_index_])
        if self.refit:
            start, best = time.perf_counter(), self._template().set_params(**self.best_params_)
            # The user's own X, so that its column names are kept.
            self.best_estimator_ = best.fit(X, targets, sample_weight=weights)
            self.convergence_, self.refit_time_ = best.convergence_, time.perf_counter() - start
        return self

    @available_if(_refitted_has("predict"))
    def predict(self, X: Any) -> Any:
        """Call ``predict`` on `best_estimator_`."""
        return self._best().predict(X)

    @available_if(_refitted_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        """Call ``decision_function`` on `best_estimator_`."""
        return self._best().decision_function(X)

    @available_if(_refitted_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """Call ``predict_proba`` on `best_estimator_`."""
        return self._best().predict_proba(X)

    @available_if(_refitted_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Any:
        """Call ``predict_log_proba`` on `best_estimator_`."""
        return self._best().predict_log_proba(X)

    @available_if(_refitted_has("score"))
    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Score `best_estimator_` by `scoring`."""
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(self._scorer()(self._best(), X, y, **options))

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, for a classifier."""
        return self.best_estimator_.classes_

    def _best(self) -> Any:
        if not hasattr(self, "best_estimator_"):
            check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def _template(self) -> Any:
        shared = signature(self._tuned).parameters.keys() & vars(self).keys()
        return self._tuned(**{name: getattr(self, name) for name in shared})

    def _scorer(self) -> Callable[..., float]:
        if self.scoring is None:
            return get_scorer("accuracy" if is_classifier(self) else "r2")
        if not (isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be one name or one callable, got {self.scoring!r}.")
        return check_scoring(self._template(), self.scoring)

    def _splits(self, data: SearchData, groups: ArrayLike | None) -> list[Split]:
        splitter = check_cv(self.cv, data.y, classifier=is_classifier(self))
        every = np.arange(len(data.y))
        try:
            # Indexing turns masks and negative positions into row numbers.
            splits = [(every[a], every[b]) for a, b in splitter.split(data.X, data.y, groups)]
        except IndexError as error:
            raise ValueError(f"cv must give indices of the {len(every)} rows: {error}") from error
        if not splits:
            raise ValueError("cv gives no splits. Is it a generator that has been used up?")
        if not all(data.weights[part].any() for split in splits for part in split):
            raise ValueError("cv gives a split whose training or test rows have zero weight.")
        return splits


def _results(grid: dict[str, list[Any]], found: SearchScores) -> dict[str, Any]:
    candidates = list(ParameterGrid(grid))
    results: dict[str, Any] = {}

    def summarise(name: str, values: Floats) -> None:
        values = np.broadcast_to(values, found.scores.shape).reshape(len(candidates), -1)
        results[f"mean_{name}"], results[f"std_{name}"] = values.mean(axis=1), values.std(axis=1)

    summarise("fit_time", found.fit_seconds)
    summarise("score_time", found.score_seconds)
    for name in sorted(grid):
        numeric = all(isinstance(value, float) for value in grid[name])
        column = [candidate[name] for candidate in candidates]
        results[f"param_{name}"] = np.ma.array(
            column, dtype=float if numeric else object, mask=False
        )
    results["params"] = candidates
    for index, scores in enumerate(found.scores.reshape(len(candidates), -1).T):
        results[f"split{index}_test_score"] = scores.copy()
    summarise("test_score", found.scores)

    failed = np.isnan(results["mean_test_score"])
    if failed.all():
        raise ValueError("Every candidate's score is NaN. Are the test sets too small for scoring?")
    if failed.any():
        message = f"{failed.sum()} candidate(s) have a score of NaN, and rank last."
        warnings.warn(message, UserWarning, stacklevel=4)
    losses = np.where(failed, np.inf, -results["mean_test_score"])
    results["rank_test_score"] = rankdata(losses, method="min").astype(np.int32)
    return results
