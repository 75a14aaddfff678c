"""The only classes that a file can name, each by the public name that it has for ever."""

import importlib
import pkgutil
from dataclasses import is_dataclass

from .. import __path__
from .._state import Public
from ..kernels import Custom

_SPLITTERS = (
    *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold"),
    *("RepeatedKFold", "RepeatedStratifiedKFold", "TimeSeriesSplit", "PredefinedSplit"),
    *("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit"),
    *("LeaveOneOut", "LeavePOut", "LeaveOneGroupOut", "LeavePGroupsOut"),
)
# A Model's parts come first, so that loading one imports little.
_OWN: tuple[str, ...] = ("lt.kernels", "lt.losses", "lt", "lt.schemes")
_OWN += tuple(
    f"lt.{package.name}"
    for package in pkgutil.iter_modules(__path__)
    if package.ispkg and not package.name.startswith("_") and f"lt.{package.name}" not in _OWN
)
# By the type of their description: a record is a dataclass, which its constructor rebuilds.
_MODULES = {
    "record": _OWN,
    "estimator": _OWN,
    "splitter": ("sklearn.model_selection",),
    "frozen": ("sklearn.frozen",),
}


def _is_of_kind(cls: object, kind: str) -> bool:
    if not isinstance(cls, type):
        return False
    if kind == "record":
        return issubclass(cls, Public) and is_dataclass(cls) and cls is not Custom
    if kind == "frozen":
        return cls.__name__ == "FrozenEstimator"
    return hasattr(cls, "_file_state") if kind == "estimator" else cls.__name__ in _SPLITTERS


def _public_class(kind: str, name: str) -> type | None:
    for module in map(importlib.import_module, _MODULES[kind]):
        public = name in getattr(module, "__all__", ())
        if public and _is_of_kind(found := getattr(module, name), kind):
            return found
    return None


def trusted_types() -> list[str]:
    """The names of lt's own public classes, for ``skops.io.load(file, trusted=...)``.

    They are its estimators, models, kernels, losses and reports.
    """
    found = (
        _public_class(kind, name)
        for kind in ("record", "estimator")
        for module in _MODULES[kind]
        for name in getattr(importlib.import_module(module), "__all__", ())
    )
    return sorted({f"{cls.__module__}.{cls.__name__}" for cls in found if cls is not None})


def find_class(kind: str, name: str) -> type:
    if (found := _public_class(kind, name)) is None:
        raise ValueError(f"it names the class {name!r}, which this release of lt does not have")
    return found


def kind_of(value: object) -> str | None:
    """Its kind in `_MODULES`; None for any other class, subclasses included."""
    cls = type(value)
    return next(
        (
            kind
            for kind in _MODULES
            if _is_of_kind(cls, kind) and cls is _public_class(kind, cls.__name__)
        ),
        None,
    )
