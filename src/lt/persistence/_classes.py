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
# Every public dataclass of these is a record.
_GUARANTEES = ("lt.bounds", "lt.certification")
# By the type of their description: a record is a dataclass, which its constructor rebuilds.
_MODULES = {
    "record": ("lt.kernels", "lt.losses", "lt", "lt.schemes", *_GUARANTEES),
    "estimator": ("lt", "lt.certification"),
    "splitter": ("sklearn.model_selection",),
}


def _is_of_kind(cls: object, kind: str) -> bool:
    if not isinstance(cls, type):
        return False
    if kind == "record":
        part_of_model = issubclass(cls, Model | Convergence | Kernel | Loss) and cls is not Custom
        return is_dataclass(cls) and (part_of_model or cls.__module__ in _GUARANTEES)
    return hasattr(cls, "_file_state") if kind == "estimator" else cls.__name__ in _SPLITTERS


def _public_class(kind: str, name: str) -> type | None:
    for module in map(importlib.import_module, _MODULES[kind]):
        if name in module.__all__ and _is_of_kind(found := getattr(module, name), kind):
            return found
    return None


def trusted_types() -> list[str]:
    """The names of lt's own classes that hold no code, for ``skops.io.load(file, trusted=...)``.

    They are the estimators, models, kernels, losses and certificates that `lt.save` can write.
    """
    found = (
        _public_class(kind, name)
        for kind in ("record", "estimator")
        for module in _MODULES[kind]
        for name in importlib.import_module(module).__all__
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
