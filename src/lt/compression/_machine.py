"""The estimator that `compress` returns."""

import dataclasses
from operator import attrgetter
from typing import Any, Self, cast

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import ClassifierTags, RegressorTags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._data import as_generator, integer, number
from .._data.stored import require, require_rows
from .._predictor import Member, Predictor
from .._resources import thread_count
from .._typing import Floats, Rows
from ..estimators.auto.base import BaseAuto
from ..estimators.base import BaseStored, all_or_nothing, keep_parameters, predicting
from ..estimators.inputs import query_rows
from ..estimators.scoring import Classifier, Regressor
from ..estimators.svm.quantile import KernelQuantileRegressor
from ..estimators.wrappers import predictor_of, unwrapped
from ._choice import Compression, choose, count_centers, sample_rows

# What it takes over from an estimator, and a Model's name for each.
_INHERITED = {
    "n_features_in_": "n_features",
    "feature_names_in_": "feature_names",
    "_row_hashes": "row_hashes",
    "quantile_": "quantile_",
}


def _delegated(name: str) -> Any:
    def method(self: "CompressedMachine", X: Any) -> Any:
        return self._answer(name, X)

    def offered(self: "CompressedMachine") -> bool:
        if self.estimator is None:  # a Model has these two
            return name in ("predict", "decision_function")
        return hasattr(self.estimator, name)

    method.__name__, method.__qualname__ = name, f"CompressedMachine.{name}"
    method.__doc__ = f"Like the original's ``{name}``, but computed from the kept centres."
    return available_if(offered)(predicting(method))


class CompressedMachine(BaseStored):
    """A kernel machine that keeps few centres. `lt.compress` makes one from a fitted machine.

    It has those of ``predict``, ``decision_function``, ``predict_proba``, ``predict_log_proba``,
    ``score_samples`` and ``score`` that the original has. It is not the result of a solver, so it
    has no ``convergence_``.

    Parameters
    ----------
    estimator : lt estimator
        What `fit` fits and then compresses. From `lt.compress` it is an unfitted copy of the
        original, or None for a Model.
    n_centers, max_disagreement, random_state
        As in `lt.compress`.
    n_jobs : int, optional
        Threads for compressing and predicting; by default every core that the process may use.

    Attributes
    ----------
    compression_ : lt.compression.Compression
    centers_, support_vectors_ : ndarray or sparse matrix of shape (n_centers, n_features)
        Two names for the centres that are kept.
    support_ : ndarray of shape (n_centers,)
        Each centre's index among the original's training rows, or −1 if it is not one of them.
    dual_coef_ : ndarray of shape (n_outputs, n_centers)
        Every output uses every centre. An SVC has an output for each pair of classes.
    intercept_ : ndarray of shape (n_outputs,)
    kernel_, classes_, quantile_, column_kinds_, n_features_in_, feature_names_in_
        The original's, if it has them. An automatic model has several kernels, each on features
        of its own, and so has no attributes for a kernel, centres or coefficients.
    """

    _compressed: Predictor
    _stored = ("_compressed", "_report", "_row_hashes")

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_centers: int | None = None,
        max_disagreement: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        keep_parameters(locals())

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit a clone of `estimator` anew, and compress it with the same rows."""
        if self.estimator is None:
            raise ValueError("There is no estimator to fit; a Model cannot be fitted again.")
        self._goal()
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        fitted = clone(self.estimator).fit(X, y, **options)
        return self._compress(unwrapped(fitted), X)

    def _goal(self) -> tuple[int | None, float | None]:
        if (self.n_centers is None) == (self.max_disagreement is None):
            raise ValueError("Give either n_centers or max_disagreement, and not both.")
        if self.n_centers is None:
            return None, number("max_disagreement", self.max_disagreement, least=0)
        return integer("n_centers", self.n_centers), None

    def _compress(self, fitted: Any, X: Any) -> Self:
        predictor = predictor_of(fitted, "compressed")
        if not hasattr(fitted, "_query_rows"):
            raise TypeError(f"Compress the estimator inside this {type(fitted).__name__} instead.")
        rng, threads = as_generator(self.random_state), thread_count(self.n_jobs)
        rows = fitted._query_rows(sample_rows(X, rng))
        self._compressed, report = choose(predictor, rows, *self._goal(), rng, threads)
        self._report = dataclasses.asdict(report)
        self._row_hashes = None
        self.__dict__.pop("quantile_", None)
        for own, models in _INHERITED.items():
            if (value := getattr(fitted, own, getattr(fitted, models, None))) is not None:
                setattr(self, own, np.array(value, object) if type(value) is tuple else value)
        return self

    predict = _delegated("predict")
    decision_function = _delegated("decision_function")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    score_samples = _delegated("score_samples")

    @available_if(lambda self: is_classifier(self) or is_regressor(self))
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of a classifier, the D² of quantiles, or the R² of another regressor."""
        if hasattr(self, "quantile_"):
            return KernelQuantileRegressor.score(cast(Any, self), X, y, sample_weight)
        return (Classifier if is_classifier(self) else Regressor).score(self, X, y, sample_weight)

    @property
    def compression_(self) -> Compression:
        return Compression(**self._report)

    @property
    def _predictor(self) -> Predictor:
        if "_compressed" not in vars(self):
            check_is_fitted(self, "_compressed")
        return self._compressed

    def __sklearn_is_fitted__(self) -> bool:
        return "_compressed" in vars(self)

    def _query_rows(self, X: Any) -> Rows:
        if self._predictor.maps:
            return BaseAuto._query_rows(cast(BaseAuto, self), X)
        return query_rows(self, X)

    @property
    def _encoding(self) -> Any:
        if not self._predictor.maps:
            raise AttributeError("Only an automatic model has kinds of column.")
        return self._predictor.maps[0]

    @property
    def _member(self) -> Member:
        if self._predictor.maps:
            raise AttributeError("An automatic model has no one kernel and set of centres.")
        return self._predictor.members[0]

    column_kinds_ = BaseAuto.column_kinds_
    kernel_ = property(attrgetter("_member.expansion.kernel"))
    centers_ = support_vectors_ = property(attrgetter("_member.expansion.centers"))
    intercept_ = property(attrgetter("_member.expansion.offsets"))
    support_ = property(attrgetter("_member.support"))

    @property
    def dual_coef_(self) -> Floats:
        return self._member.expansion.coef

    @dual_coef_.setter
    def dual_coef_(self, coef: Floats) -> None:
        expansion = dataclasses.replace(self._member.expansion, coef=coef)
        self._compressed = self._predictor.with_expansion(expansion, self.support_)

    @property
    def classes_(self) -> Any:
        if not is_classifier(self):
            raise AttributeError("Only a classifier has classes_.")
        return self._predictor.classes

    def __sklearn_tags__(self) -> Any:
        if self.estimator is not None:
            return get_tags(self.estimator)
        tags = super().__sklearn_tags__()
        if "_compressed" in vars(self) and self._compressed.classes is not None:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def _check_state(self) -> None:
        require(isinstance(self._compressed, Predictor), "it holds no predictor")
        count = self.compression_.n_centers
        if not self._compressed.maps:
            require_rows("centers_", self.centers_, count, self.n_features_in_)
        else:
            require(self._encoding.width == self.n_features_in_, "the encoding has the wrong width")
            require(count_centers(self._compressed) == count, "the centres are too few or too many")
