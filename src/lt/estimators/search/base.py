"""What every search estimator shares: grids, splits, scores, results, the refit and its methods.

A subclass names the estimator that it tunes, and gives `_grid` and `_search`.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from inspect import signature
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import check_scoring, get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils import get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..._data import gathered, number, unmasked
from ..._data.stored import require, require_same
from ..._typing import Floats
from ...exceptions import warn_caller
from ...kernels import Kernel, reads_gamma
from ...solvers.control import noting_endings
from .._inputs import require_y
from .._scoring import scored_targets
from ..base import FEATURE_ATTRIBUTES, BaseStored, all_or_nothing, require_flags
from .results import tabulate
from .tasks import SearchData, Split

# The share of max_time that is kept for the refit.
_REFIT_SHARE = 0.25

SEARCH_PARAMETERS = """refit : bool, default True
        Whether to fit the best candidate on all rows.
    error_score : float or "raise", default NaN
        The score of a candidate whose fit or scoring fails, with a warning.
    max_time : float, optional
        Seconds for the whole search, of which a quarter is kept for the refit. Candidates that are
        not finished by then score NaN, with a warning.
    progress : bool, default False
        Whether to show a progress bar."""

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
    kernel_, convergence_, n_iter_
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


def check_gammas(gammas: Any, kernel: Any) -> list[Any]:
    listed = check_grid("gammas", gammas, words=("scale", "auto", None), least=0)
    if len(set(listed)) > 1 and not reads_gamma(kernel):
        fault = (
            f"kernel={kernel!r} does not take its width from gamma, so gammas would change nothing."
        )
        if not isinstance(kernel, str):
            raise ValueError(f"{fault} Name the kernel, as in kernel='rbf', or leave gammas out.")
        warn_caller(fault, UserWarning)  # GridSearchCV takes such a grid
    return listed


def _note_missing_scores(data: SearchData, missing: NDArray[np.bool_]) -> None:
    if missing.any() and data.out_of_time():
        data.note_endings(["max_time"])
    elif missing.all():
        causes = [data.notes[stage][0] for stage in ("fit", "scoring") if stage in data.notes]
        cause = causes[0] if causes else "Are the test sets too small for scoring?"
        raise ValueError(f"Every candidate's score is NaN. {cause}")
    elif missing.any() and not {"fit", "scoring"} & data.notes.keys():
        data.notes["NaN"] = (
            f"{missing.sum()} candidate(s) have a score of NaN, and rank last.",
            UserWarning,
        )


def _refitted_has(name: str) -> Callable[["BaseSearch"], bool]:
    def check(search: "BaseSearch") -> bool:
        if not search.refit:
            raise AttributeError(f"{name} needs refit=True; or fit an estimator with best_params_.")
        getattr(getattr(search, "best_estimator_", None) or search._template(), name)
        return True

    return check


class BaseSearch(BaseStored, ABC):
    """It has the tags of the estimator that it tunes.

    Parameters that the tuned estimator has too are passed on to it.
    """

    _tuned: ClassVar[type[BaseEstimator]]
    cv: Any
    scoring: Any
    refit: bool
    progress: bool
    error_score: float | str
    max_time: float | None
    gammas: Any
    _stored = ("cv_results_", "n_splits_", "best_index_", "best_params_", "best_score_")

    @abstractmethod
    def _grid(self) -> dict[str, list[Any]]:
        """The checked values of each searched parameter, under the tuned estimator's names."""

    @abstractmethod
    def _targets(self, y: Any, weights: Floats) -> NDArray[Any]:
        """Checked targets or labels."""

    @abstractmethod
    def _search(self, data: SearchData, grid: dict[str, list[Any]], splits: list[Split]) -> Floats:
        """Score every candidate on every split, in the form that `tabulate` takes."""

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
        if not isinstance(self.error_score, Real) and self.error_score != "raise":
            raise ValueError(f"error_score must be a number or 'raise', got {self.error_score!r}.")
        grid, reader = self._grid(), self._template()
        seconds, started = reader._control().seconds_left(), time.time()
        require_y(self, y)
        X, y, groups = map(gathered, (X, y, groups))
        rows, weights = reader._training_data(X, sample_weight)
        targets = self._targets(y, weights)
        data = SearchData(
            self._template(),
            rows,
            targets,
            weights,
            tuple(
                indexable(
                    X, scored_targets(y) if getattr(y, "shape", None) == targets.shape else targets
                )
            ),
            self._scorer(),
            sample_weight is not None,
            self.error_score,
            started + seconds * (1 - _REFIT_SHARE * self.refit),
        )
        splits = self._splits(data, groups)
        results = tabulate(grid, self._search(data, grid, splits), len(splits))
        _note_missing_scores(data, np.isnan(results["mean_test_score"]))

        for name in "best_estimator_", "convergence_", "refit_time_":
            self.__dict__.pop(name, None)
        self.__dict__.update({k: v for k, v in vars(reader).items() if k in FEATURE_ATTRIBUTES})
        self.cv_results_, self.n_splits_ = results, len(splits)
        self.best_index_ = int(results["rank_test_score"].argmin())
        self.best_params_ = results["params"][self.best_index_]
        self.best_score_ = float(results["mean_test_score"][self.best_index_])
        if self.refit:
            left = max(started + seconds - time.time(), _REFIT_SHARE * seconds)
            self._refit(X, data, left)  # the user's own X, so that its column names are kept
        for message, category in data.notes.values():
            warn_caller(message, category)
        return self

    def _refit(self, X: Any, data: SearchData, seconds: float) -> None:
        start = time.perf_counter()
        best = self._template().set_params(**self.best_params_, max_time=seconds)
        with noting_endings() as statuses:  # so that the whole search warns once
            best.fit(X, data.y, sample_weight=data.weights)
        data.note_endings(statuses)
        self.best_estimator_ = best.set_params(max_time=self.max_time)
        self.convergence_, self.refit_time_ = best.convergence_, time.perf_counter() - start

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
        if self.scoring is None:
            return self._best().score(X, y, sample_weight)
        weights = unmasked("sample_weight", sample_weight)
        options = {} if weights is None else {"sample_weight": weights}
        return float(self._scorer()(self._best(), gathered(X), scored_targets(y), **options))

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, for a classifier."""
        return self.best_estimator_.classes_

    @property
    def kernel_(self) -> Kernel:
        """The kernel of `best_estimator_`."""
        return self.best_estimator_.kernel_

    @property
    def n_iter_(self) -> Any:
        """The solver's steps for `best_estimator_`."""
        return self.best_estimator_.n_iter_

    def _check_state(self) -> None:
        results, index = self.cv_results_, self.best_index_
        require(results["params"][index] == self.best_params_, "best_params_ is not the best")
        require_same(
            "best_score_", self.best_score_, "cv_results_", results["mean_test_score"][index]
        )
        if hasattr(self, "convergence_") or hasattr(self, "best_estimator_"):
            best = self.best_estimator_
            require(type(best) is self._tuned, "best_estimator_ is of another kind")
            for name in "n_features_in_", "convergence_":
                require_same(name, getattr(self, name), "best_estimator_", getattr(best, name))

    def _best(self) -> Any:
        if not hasattr(self, "best_estimator_"):
            check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def _template(self) -> Any:
        shared = signature(self._tuned).parameters.keys() & vars(self).keys() - {"progress"}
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
            splits = [(every[a], every[b]) for a, b in splitter.split(*data.given, groups)]
        except IndexError as error:
            raise ValueError(f"cv must give indices of the {len(every)} rows: {error}") from error
        if not splits:
            raise ValueError("cv gives no splits. Is it a generator that has been used up?")
        if not all(data.weights[part].any() for split in splits for part in split):
            raise ValueError("cv gives a split whose training or test rows have zero weight.")
        return splits
