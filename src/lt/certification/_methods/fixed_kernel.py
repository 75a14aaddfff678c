"""Fixes the kernel, and all else that a theorem needs in advance, on rows set aside.

Given those rows, the kernel is a constant and the other rows are still independent, so a theorem
holds on the others. The machine may be fitted on all rows: the ones set aside are then a fixed
term of its objective.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable

from ..._data import as_rows, dense, require_length
from ..._resources import thread_count
from ..._typing import Floats, Indices
from ...bounds import Bound
from ...kernels import reads_gamma
from .._certificate import CHOSEN_IN_ADVANCE, Certificate
from .._data import Data, Shuffle, count_rows
from .._fit_options import last_step

_ANY_MODEL = "method='holdout' serves any model."
_FIXED_KERNEL = (
    "the kernel is positive semidefinite, and nothing done to X beforehand used these rows"
)


@dataclass(frozen=True)
class Fixed:
    method: str
    estimator: Any  # a clone of the user's, with every step but the last fitted
    machine: Any  # that last step, whose kernel no longer depends on the rows that it is given
    data: Data  # all rows, as the machine sees them
    n_aside: int

    def fit(self) -> None:
        machine = self.machine.fit(self.data.X, self.data.y)
        if not machine.kernel_.positive_semidefinite or np.isnan(machine.convergence_.duality_gap):
            raise ValueError(
                f"method={self.method!r} needs a positive semidefinite kernel, but this one is "
                f"indefinite; {_ANY_MODEL}"
            )

    def certificate(self, bound: Bound, counted: Indices, wrong: Any, *assumed: str) -> Certificate:
        """For a `bound` on the `counted` rows. `wrong` marks the errors among all rows."""
        assumptions = (bound.assumptions[0], _FIXED_KERNEL, CHOSEN_IN_ADVANCE, *assumed)
        return Certificate(
            estimator=self.estimator,
            method=self.method,
            bound=replace(bound, assumptions=assumptions),
            empirical_risk=float(wrong[counted].mean()),
            train_rows=np.arange(len(self.data)),
            bound_rows=counted,
        )


def require_machine(estimator: Any, method: str, kinds: tuple[type, ...], reason: str) -> None:
    _, machine = last_step(estimator)
    # A subclass could fit or predict in another way.
    if type(machine) in kinds:
        if getattr(machine, "probability", False) == "calibrated":
            raise ValueError(
                f"method={method!r} bounds the errors of the machine's own boundary, but "
                "probability='calibrated' moves it. probability=True gives the same probabilities "
                f"and keeps the boundary; {_ANY_MODEL}"
            )
        return
    name = type(machine).__name__
    if name.endswith("CV"):
        reason = "it tunes its settings on the rows that the bound would count"
    elif name in [kind.__name__ for kind in kinds]:
        reason = f"it is not lt's {name}"
    accepted = ", ".join(f"lt.{kind.__name__}" for kind in kinds)
    raise ValueError(
        f"method={method!r} cannot certify {name}: {reason}. It takes {accepted}, alone or at the "
        f"end of a pipeline; {_ANY_MODEL}"
    )


def function_values(machine: Any, X: Any) -> Floats:
    """f(x) without the offset, whatever the machine's readout makes of it."""
    rows, expansion = machine._query_rows(X), machine._predictor.expansion
    return expansion.evaluate(rows, threads=thread_count(machine.n_jobs))[:, 0] - expansion.offsets


def require_two_classes(data: Data, method: str) -> None:
    data.require_one_label(f"method={method!r}")
    if (count := len(set(data.y.tolist()))) != 2:
        raise ValueError(
            f"method={method!r} is proved for two classes, but y has {count}; {_ANY_MODEL}"
        )


def fix(method: str, estimator: Any, data: Data, shuffle: Shuffle, *, class_weights: bool) -> Fixed:
    """Set rows aside only if something needs them. `class_weights` says whether those count."""
    estimator = clone(estimator)
    machine, heads = last_step(estimator)[1], _with_transformers(estimator)
    settings = machine.get_params(deep=False)
    scaled = reads_gamma(settings["kernel"]) and _is(settings["gamma"], "scale", "spread")
    balanced = class_weights and _is(settings.get("class_weight"), "balanced")
    if not (heads or scaled or balanced):
        return Fixed(method, estimator, machine, data, 0)
    if heads and get_tags(machine).input_tags.pairwise:
        raise ValueError(
            "A kernel matrix that a pipeline computes or transforms depends on every row; "
            + _ANY_MODEL
        )

    n_aside = shuffle.n_held
    if "class_weight" in settings:
        n_aside = max(n_aside, shuffle.until_both_labels())
    aside, _ = shuffle.split(n_aside)
    for pipeline in heads:
        data = _transformed(pipeline, data, aside)
    if scaled:
        rows = as_rows("X", _safe_indexing(data.X, aside))
        machine.set_params(gamma=machine._gamma_for(rows, np.ones(n_aside), settings["gamma"]))
    if balanced:
        labels, counts = np.unique(data.y[aside], return_counts=True)
        weights = (n_aside / (2 * counts)).tolist()
        machine.set_params(class_weight=dict(zip(labels.tolist(), weights, strict=True)))
    return Fixed(method, estimator, machine, data, n_aside)


def _is(setting: Any, *names: str) -> bool:
    return isinstance(setting, str) and setting in names


def _with_transformers(estimator: Any) -> list[Pipeline]:
    """The pipelines, outermost first, that do something before their last step."""
    if not isinstance(estimator, Pipeline):
        return []
    *steps, last = (step for _, step in estimator.steps)
    active = any(step is not None and not _is(step, "passthrough") for step in steps)
    return [estimator] * active + _with_transformers(last)


def _transformed(pipeline: Pipeline, data: Data, aside: Indices) -> Data:
    head = Pipeline(pipeline.steps[:-1]).fit(_safe_indexing(data.X, aside), data.y[aside])
    # One step at a time, since a pipeline that ends in "passthrough" does not count as fitted.
    X = data.X
    for name, step in head.steps:
        if step is None or _is(step, "passthrough"):
            continue
        alone = step.transform(_safe_indexing(X, aside[:2]))
        (X,) = indexable(step.transform(X))
        require_length("y", data.y, count_rows("X", X))
        if not _agree(alone, _safe_indexing(X, aside[:2])):
            raise ValueError(
                f"The step {name!r} transforms a row differently among other rows, so the kernel "
                "is not a fixed function of two rows, and no bound holds."
            )
    return Data(X, data.y)


def _agree(first: Any, second: Any) -> bool:
    """Whether two sets of rows are equal but for rounding; true if they are not numbers."""
    try:
        a, b = (np.asarray(dense(X), float) for X in (first, second))
    except (TypeError, ValueError):
        return True
    size = np.abs(b[np.isfinite(b)]).max(initial=0)
    return a.shape == b.shape and np.allclose(a, b, atol=1e-4 * size, equal_nan=True)
