"""Looks through an estimator for a part that was fitted earlier, and so may have seen any row."""

import dis
from collections.abc import Iterator
from functools import partial
from logging import Logger
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ..model import Model

# These hold no fit, or lead to the whole program.
_ENDS = (str, bytes, int, float, np.generic, type(None), type, ModuleType, Logger)


def require_estimator(estimator: Any, alternative: str) -> None:
    if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__"):
        raise TypeError(
            f"estimator must be a scikit-learn estimator such as lt.SVC(){alternative}, got "
            f"{estimator!r}."
        )


def contents(value: Any) -> list[Any]:
    """What a container, a function or any other object refers to directly, but for plain data."""
    found: list[Any] = []
    if isinstance(value, dict):
        found += value.values()
    elif isinstance(value, list | tuple | set | frozenset):
        found += value
    elif isinstance(value, np.ndarray) and value.dtype == object:
        found += value.flat
    elif isinstance(value, partial):
        found += [value.func, value.args, value.keywords]
    elif isinstance(value, MethodType):
        found += [value.__self__, value.__func__]
    elif isinstance(value, FunctionType):
        found += _captured(value)
    found += [getattr(value, name, None) for name in getattr(type(value), "__slots__", ())]
    found += getattr(value, "__dict__", {}).values()
    return [item for item in found if not isinstance(item, _ENDS)]


def _captured(function: FunctionType) -> Iterator[Any]:
    yield from (function.__defaults__, function.__kwdefaults__)
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # a variable that has no value yet
            continue
    for name in _global_names(function.__code__):
        value = function.__globals__.get(name)
        # Functions of other modules would lead through whole libraries.
        if not isinstance(value, FunctionType) or value.__globals__ is function.__globals__:
            yield value


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def parts(root: Any) -> Iterator[Any]:
    """`root` and all that it refers to at any depth, each once and the outermost first."""
    queue, seen = [root], {id(root)}
    for value in queue:
        yield value
        fresh = {id(item): item for item in contents(value) if id(item) not in seen}
        seen.update(fresh)
        queue += fresh.values()


def _learned(estimator: Any) -> set[str]:
    attributes = getattr(estimator, "__dict__", {})
    return {name for name in attributes if name.endswith("_") and not name.startswith("_")}


def _is_fitted(part: Any) -> bool:
    if isinstance(part, Model | FrozenEstimator):
        return True
    if not hasattr(type(part), "fit") or not (learned := _learned(part)):
        return False
    if not hasattr(part, "get_params"):
        return True
    # Some constructors set such names themselves.
    return bool(learned - _learned(type(part)(**part.get_params(deep=False))))


def refuse_earlier_fit(estimator: Any, remedy: str) -> None:
    """Raises if a clone of `estimator` would still hold something fitted."""
    for part in parts(clone(estimator, safe=False)):
        if _is_fitted(part):
            name = type(part).__name__
            raise ValueError(
                f"The estimator is or holds a fitted part ({name}) that cannot be fitted again, so "
                f"it may have seen the rows that the guarantee would count. {remedy}"
            )


def foreign_names(estimator: Any) -> str:
    """The estimators and functions in `estimator` that are not lt's, as a list in words."""
    names: dict[str, None] = {}
    queue = [estimator]
    for value in queue:
        kind = type(value)
        if isinstance(value, dict | list | tuple) or _is_open(kind):
            queue += _settings(value)
        elif hasattr(kind, "fit") or callable(value):
            names[getattr(value, "__name__", kind.__name__)] = None
    return ", ".join(names)


def _is_open(kind: type) -> bool:
    """Whether objects of this class are known to learn nothing but what their parts do."""
    return kind in (Pipeline, FrozenEstimator) or kind.__module__.partition(".")[0] == "lt"


def _settings(value: Any) -> list[Any]:
    return contents(value.get_params(deep=False) if hasattr(type(value), "get_params") else value)


def hidden_fit_assumption(estimator: Any) -> tuple[str, ...]:
    """What cannot be checked of code that is not lt's; nothing if there is none."""
    if not (names := foreign_names(estimator)):
        return ()
    return (f"no earlier fit on these rows is hidden in code that lt cannot check ({names})",)
