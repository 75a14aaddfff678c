"""What a scorer gets in place of a fitted estimator, which the shared work does not make."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

_RESPONSES = ("predict", "decision_function", "predict_proba", "predict_log_proba")


class StandIn:
    """Answers about the test rows `X` from `outputs`, which are named as on an estimator.

    Only if a scorer asks for more is the candidate really fitted, by `fit`.
    """

    def __init__(
        self, unfitted: Any, X: Any, outputs: dict[str, Any], fit: Callable[[], Any]
    ) -> None:
        self._unfitted, self._X, self._outputs, self._fitted = unfitted, X, outputs, cache(fit)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._unfitted)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._fitted().__reduce_ex__(protocol)

    def __getattr__(self, name: str) -> Any:
        if name == "score":
            return partial(type(self._unfitted).score, self)
        if name.endswith("_") and not name.startswith("_"):
            return self._outputs[name] if name in self._outputs else getattr(self._fitted(), name)
        found = getattr(self._unfitted, name)
        if name not in _RESPONSES:
            return found

        def respond(X: Any, **options: Any) -> Any:
            if X is self._X and name in self._outputs and not options:
                return self._outputs[name].copy()  # a scorer may write to it
            return getattr(self._fitted(), name)(X, **options)

        respond.__name__ = name  # scikit-learn's scorers go by it
        return respond
