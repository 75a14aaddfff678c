"""How scikit-learn's ensembles and other wrappers combine the answers of their members.

skl2onnx's own converters guess what a member's second output is, take hard votes from scores, and
refuse or miscount several of these ensembles at their default settings.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import calibration, ensemble, model_selection, multiclass, multioutput
from sklearn.base import is_classifier

from .answers import METHODS, exportable
from .graph import Tensor, as_matrix, joined

Columns = list[Tensor]  # one matrix, or a tensor for each column of a frame
# By the names of a graph's outputs. "position" stands for the label at that place in classes_.
Results = dict[str, Tensor]
Member = Callable[..., Results]


def _calibrated(wrapper: Any, columns: Columns, member: Member) -> Results:
    n_classes, parts = len(wrapper.classes_), []
    for fold in wrapper.calibrated_classifiers_:
        results = member(fold.estimator, columns, scores=True)
        scores = _confidences(results, n_classes)
        if wrapper.method == "temperature":
            if n_classes == 2:
                scores = scores * [-1, 1]
            elif "scores" not in results:
                scores = (scores + 1e-12).op("Log")
            parts.append((scores * fold.calibrators[0].beta_).op("Softmax", axis=1))
            continue
        curve = _sigmoid if wrapper.method == "sigmoid" else _isotonic
        each = joined([curve(fit, scores.take([i])) for i, fit in enumerate(fold.calibrators)])
        if n_classes > 2:
            each = _in_all_classes(each, fold.estimator.classes_, wrapper.classes_)
            each += each.reduce("Sum", 1, keep=True).op("Equal", 0, gives=bool).cast(each.dtype)
        parts.append(_normalised(each, n_classes == 2))
    return _most_probable(_mean(parts))


def _sigmoid(fit: Any, scores: Tensor) -> Tensor:
    return ((scores * fit.a_ + fit.b_).op("Exp") + 1).op("Reciprocal")


def _isotonic(fit: Any, scores: Tensor) -> Tensor:
    x, y = fit.X_thresholds_.astype(float), fit.y_thresholds_.astype(float)
    # The last segment is flat, so that a constant curve has one too.
    passed = ((scores - x) / np.append(np.diff(x), 1)).op("Clip", 0, 1)
    return passed @ np.append(np.diff(y), 0)[:, None] + y[0]


def _one_vs_rest(wrapper: Any, columns: Columns, member: Member) -> Results:
    members = [member(each, columns, scores=True) for each in wrapper.estimators_]
    scores, binary = joined([_confidences(each, 2) for each in members]), len(members) == 1
    above = (scores > (0 if "scores" in members[0] else 0.5)).cast(np.int64)
    if wrapper.multilabel_:
        results = {"label": above}
    else:
        results = {"position": above.take(0) if binary else scores.argmax()}
    if "scores" in members[0]:
        results["scores"] = scores.take(0) if binary else scores
    if "probabilities" in members[0]:
        each = joined([each["probabilities"].take([1]) for each in members])
        results["probabilities"] = each if wrapper.multilabel_ else _normalised(each, binary)
    return results


def _one_vs_one(wrapper: Any, columns: Columns, member: Member) -> Results:
    members = [member(each, columns, scores=True) for each in wrapper.estimators_]
    n_classes = len(wrapper.classes_)
    first, second = (np.eye(n_classes)[side] for side in np.triu_indices(n_classes, 1))
    second_wins = joined([each["position"].cast(np.float64).with_axis(1) for each in members])
    total = joined([_confidences(each, 2) for each in members]) @ (second - first)
    votes = second_wins @ (second - first) + first.sum(axis=0)
    scores = votes + total / ((total.op("Abs") + 1) * 3)
    return {"position": scores.argmax(), "scores": scores.take(1) if n_classes == 2 else scores}


def _voting(wrapper: Any, columns: Columns, member: Member) -> Results:
    members = [member(each, columns) for each in wrapper.estimators_]
    weights = wrapper._weights_not_none
    if not is_classifier(wrapper):
        return {"variable": _mean([each["variable"] for each in members], weights)}
    if wrapper.voting == "soft":
        return _most_probable(_mean([each["probabilities"] for each in members], weights))
    votes = [_one_hot(each["position"], len(wrapper.classes_)) for each in members]
    return {"position": _mean(votes, weights).argmax()}


def _bagging(wrapper: Any, columns: Columns, member: Member) -> Results:
    rows = as_matrix(columns)
    pairs = zip(wrapper.estimators_, wrapper.estimators_features_, strict=True)
    members = [member(each, [rows.take(features)]) for each, features in pairs]
    if not is_classifier(wrapper):
        return {"variable": _mean([each["variable"] for each in members])}
    parts, codes = [], np.arange(len(wrapper.classes_))
    for fitted, each in zip(wrapper.estimators_, members, strict=True):
        own = each.get("probabilities") or _one_hot(each["position"], len(fitted.classes_))
        parts.append(_in_all_classes(own, fitted.classes_, codes))
    results = _most_probable(_mean(parts))
    if "scores" in members[0] and all(
        len(each.classes_) == len(codes) for each in wrapper.estimators_
    ):
        results["scores"] = _mean([each["scores"] for each in members])
    return results


def _boosting(wrapper: Any, columns: Columns, member: Member) -> Results:
    n_classes = len(wrapper.classes_)
    votes = [_one_hot(member(each, columns)["position"], n_classes) for each in wrapper.estimators_]
    shares = _mean(votes, wrapper.estimator_weights_[: len(votes)])
    scores = (shares * n_classes - 1) / (n_classes - 1)
    return {
        "position": scores.argmax(),
        "probabilities": (scores / (n_classes - 1)).op("Softmax", axis=1),
        "scores": scores.take(1) * 2 if n_classes == 2 else scores,
    }


def _stacking(wrapper: Any, columns: Columns, member: Member) -> Results:
    features = []
    methods = [method for method in wrapper.stack_method_ if method != "drop"]
    for fitted, method in zip(wrapper.estimators_, methods, strict=True):
        results = member(fitted, columns, scores=method == METHODS["scores"])
        (name,) = (name for name in results if METHODS.get(name, "predict") == method)
        feature = results[name].cast(np.float64).op("Flatten")
        redundant = name == "probabilities" and len(wrapper.classes_) == 2
        features.append(feature.take([1]) if redundant else feature)
    rows = as_matrix(features + (columns if wrapper.passthrough else []))
    return member(wrapper.final_estimator_, [rows])


def _multioutput(wrapper: Any, columns: Columns, member: Member) -> Results:
    members = [member(each, columns) for each in wrapper.estimators_]
    if not is_classifier(wrapper):
        return {"variable": joined([each["variable"] for each in members])}
    labels = []
    for fitted, each in zip(wrapper.estimators_, members, strict=True):
        classes, position = exportable(fitted.classes_), each["position"].with_axis(1)
        labels.append(position.look_up(classes))
    return {"label": joined(labels)}


def _threshold(wrapper: Any, columns: Columns, member: Member) -> Results:
    fitted, method = getattr(wrapper, "estimator_", wrapper.estimator), wrapper.response_method
    by_scores = method == METHODS["scores"] or not hasattr(fitted, "predict_proba")
    if hasattr(wrapper, "best_threshold_"):
        threshold, positive = wrapper.best_threshold_, wrapper._curve_scorer._get_pos_label()
    else:
        threshold, positive = wrapper.threshold, wrapper.pos_label
        if threshold == "auto":
            threshold = 0 if by_scores else 0.5
    at = 1 if positive is None else fitted.classes_.tolist().index(positive)
    results = member(fitted, columns, scores=by_scores)
    values = results["scores"] * (2 * at - 1) if by_scores else results["probabilities"].take(at)
    return results | {"position": (values >= threshold).cast(np.int64) * (2 * at - 1) + (1 - at)}


def _confidences(results: Results, n_classes: int) -> Tensor:
    """Scores, or else probabilities or values. Of two classes, only those of the second."""
    name = next(name for name in ("scores", "probabilities", "variable") if name in results)
    values = results[name].op("Flatten")
    return values.take([-1]) if n_classes == 2 else values


def _normalised(each: Tensor, binary: bool) -> Tensor:
    return each * [-1, 1] + [1, 0] if binary else each / each.reduce("Sum", 1, keep=True)


def _in_all_classes(values: Tensor, own: Any, classes: Any) -> Tensor:
    """Zero for a class that the member has not seen."""
    return values @ np.equal.outer(own, classes)


def _one_hot(position: Tensor, n_classes: int) -> Tensor:
    return position.with_axis(1).op("Equal", np.arange(n_classes), gives=bool).cast(np.float64)


def _mean(parts: list[Tensor], weights: Any = None) -> Tensor:
    weights = np.ones(len(parts)) if weights is None else weights
    first, *rest = (part * weight for part, weight in zip(parts, weights, strict=True))
    return sum(rest, first) / np.sum(weights)


def _most_probable(probabilities: Tensor) -> Results:
    return {"position": probabilities.argmax(), "probabilities": probabilities}


ENSEMBLES: dict[type, Callable[[Any, Columns, Member], Results]] = {
    calibration.CalibratedClassifierCV: _calibrated,
    ensemble.AdaBoostClassifier: _boosting,
    ensemble.BaggingClassifier: _bagging,
    ensemble.BaggingRegressor: _bagging,
    ensemble.StackingClassifier: _stacking,
    ensemble.StackingRegressor: _stacking,
    ensemble.VotingClassifier: _voting,
    ensemble.VotingRegressor: _voting,
    model_selection.FixedThresholdClassifier: _threshold,
    model_selection.TunedThresholdClassifierCV: _threshold,
    multiclass.OneVsOneClassifier: _one_vs_one,
    multiclass.OneVsRestClassifier: _one_vs_rest,
    multioutput.MultiOutputClassifier: _multioutput,
    multioutput.MultiOutputRegressor: _multioutput,
}
