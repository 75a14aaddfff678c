"""The only classes that a file can name, each by the public name that it has for ever."""

import importlib
from dataclasses import is_dataclass

from ..kernels import Custom, Kernel
from ..losses import Loss
from ..model import Convergence, Model

_SPLITTERS = (
    *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold"),
    *("RepeatedKFold", "RepeatedStratifiedKFold", "TimeSeriesSplit", "PredefinedSplit"),
    *("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit"),
    *("LeaveOneOut", "LeavePOut", "LeaveOneGroupOut", "LeavePGroupsOut"),
)
# By the type of their description: a record is a dataclass, which its constructor rebuilds.
_MODULES = {
    "record": ("lt.kernels", "lt.losses", "lt", "lt.schemes"),
    "estimator": ("lt", "lt.certification"),
    "splitter": ("sklearn.model_selection",),
}


def _is_of_kind(cls: object, kind: str) -> bool:
    if not isinstance(cls, type):
        return False
    if kind == "record":
        return (
            issubclass(cls, Model | Convergence | Kernel | Loss)
            and is_dataclass(cls)
            and cls is not Custom
        )
    return hasattr(cls, "_file_state") if kind == "estimator" else cls.__name__ in _SPLITTERS


def _public_class(kind: str, name: str) -> type | None:
    for module in map(importlib.import_module, _MODULES[kind]):
        if name in module.__all__ and _is_of_kind(found := getattr(module, name), kind):
            return found
    return None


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
