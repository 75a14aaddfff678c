"""The estimator that `compress` returns."""

import dataclasses
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._data import as_generator, integer, number
from .._data.stored import require, require_floats, require_indices, require_rows, require_same
from .._resources import thread_count
from .._typing import Floats, Indices, Rows
from ..estimators.base import FEATURE_ATTRIBUTES, BaseStored, all_or_nothing, predicting
from ..estimators.wrappers import unwrapped
from ..model import Expansion, Model
from ._choice import Compression, choose
from ._shell import MACHINES, emptied, expansion_of, filled, support_of


def _delegated(name: str) -> Any:
    def method(self: "CompressedMachine", X: Any) -> Any:
        machine = self._machine()
        options = {"n_jobs": self.n_jobs} if isinstance(machine, Model) else {}
        return getattr(machine, name)(X, **options)

    method.__name__, method.__qualname__ = name, f"CompressedMachine.{name}"
    method.__doc__ = f"Like the original's ``{name}``, but computed from the kept centres."
    return available_if(lambda self: hasattr(self._original(), name))(predicting(method))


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
    kernel_, classes_, n_features_in_, feature_names_in_
        The original's, if it has them.
    """

    _shell: Any  # the original, without its centres
    support_: Indices
    _stored = ("_shell", "_report", "kernel_", "centers_", "support_", "dual_coef_")
    _derived = ("_expansion",)

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_centers: int | None = None,
        max_disagreement: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_centers = n_centers
        self.max_disagreement = max_disagreement
        self.random_state = random_state
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit a clone of `estimator` anew, and compress it with the same rows."""
        if self.estimator is None:
            raise ValueError("There is no estimator to fit; a Model cannot be fitted again.")
        self._goal()
        fitted = clone(self.estimator).fit(X, y, sample_weight=sample_weight)
        return self._compress(unwrapped(fitted), X)

    def _goal(self) -> tuple[int | None, float | None]:
        if (self.n_centers is None) == (self.max_disagreement is None):
            raise ValueError("Give either n_centers or max_disagreement, and not both.")
        if self.n_centers is None:
            return None, number("max_disagreement", self.max_disagreement, least=0)
        return integer("n_centers", self.n_centers), None

    def _compress(self, fitted: Any, X: Any) -> Self:
        if isinstance(fitted, CompressedMachine):
            machine, shell, support = fitted._machine(), fitted._shell, fitted.support_
        else:
            require_machine(fitted)
            machine, shell, support = fitted, emptied(fitted), support_of(fitted)
        rng, threads = as_generator(self.random_state), thread_count(self.n_jobs)
        picked, self.dual_coef_, report = choose(machine, X, *self._goal(), rng, threads)
        self.centers_, self.support_ = expansion_of(machine).centers[picked], support[picked]
        self.kernel_ = expansion_of(shell).kernel
        self._shell, self._report = shell, dataclasses.asdict(report)
        self.__dict__.update({k: v for k, v in vars(shell).items() if k in FEATURE_ATTRIBUTES})
        if isinstance(shell, Model) and shell.n_features is not None:
            self.n_features_in_ = shell.n_features
        self._finish_fit()
        return self

    predict = _delegated("predict")
    decision_function = _delegated("decision_function")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    score_samples = _delegated("score_samples")

    @available_if(lambda self: is_classifier(self) or is_regressor(self))
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of a classifier, or the R² of a regressor."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    @property
    def compression_(self) -> Compression:
        return Compression(**self._report)

    @property
    def support_vectors_(self) -> Rows:
        return self.centers_

    @property
    def intercept_(self) -> Floats:
        return self._expansion.offsets

    @property
    def classes_(self) -> Any:
        if isinstance(self._shell, Model) and self._shell.classes is not None:
            return self._shell.classes
        return self._shell.classes_

    def __sklearn_tags__(self) -> Any:
        if not isinstance(original := self._original(), Model | None):
            return get_tags(original)
        tags = super().__sklearn_tags__()
        if hasattr(self, "classes_"):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def _original(self) -> Any:
        return vars(self).get("_shell", self.estimator)

    def _machine(self) -> Any:
        """An object of the original's class that gives the answers; only those are true of it."""
        if "_shell" not in vars(self):
            check_is_fitted(self, "_shell")
        return filled(self._shell, self._expansion, n_jobs=self.n_jobs)

    def _expand(self) -> Expansion:
        offsets = expansion_of(self._shell).offsets
        return Expansion(self.kernel_, self.centers_, self.dual_coef_, offsets)

    @cached_property
    def _expansion(self) -> Expansion:
        return self._expand()

    def _finish_fit(self) -> None:
        self._expansion = self._expand()

    def _check_state(self) -> None:
        require(isinstance(self._shell, MACHINES), "the original is no kernel machine")
        size, empty = self.compression_.n_centers, expansion_of(self._shell)
        require_same("kernel_", self.kernel_, "the original's kernel", empty.kernel)
        require_rows("centers_", self.centers_, size, self.n_features_in_)
        require(empty.centers.shape[1] == self.n_features_in_, "the original has other features")
        require(type(self.dual_coef_) is np.ndarray, "dual_coef_ is not an array")
        require_floats("dual_coef_", self.dual_coef_, (len(empty.offsets), size))
        require_indices("support_", self.support_, size, -1, np.inf)


def require_machine(fitted: Any) -> None:
    if not isinstance(fitted, (*MACHINES, CompressedMachine)):
        raise TypeError(
            "Only lt's Models and estimators with one set of centres can be compressed, alone or "
            "at the end of a pipeline or a search, but got "
            f"{type(fitted).__module__}.{type(fitted).__name__}. lt.from_sklearn converts "
            "scikit-learn's kernel machines."
        )
    if not isinstance(fitted, Model):
        check_is_fitted(fitted)
