"""The only classes that a file can name. A name is for ever; the module that holds it may move."""

import importlib

_Table = dict[str, tuple[str, ...]]  # names, by module

_RECORDS: _Table = {
    "lt": ("Model", "Convergence"),
    "lt.schemes.nu": ("MarginModel", "Ball"),
    "lt.kernels": (
        *("Linear", "Polynomial", "Gaussian", "Laplacian", "Sigmoid", "Precomputed"),
        *("Sum", "Product", "Scaled"),
    ),
    "lt.losses": (
        *("Hinge", "SquareMargin", "Logistic", "Exponential"),
        *("Square", "EpsilonInsensitive"),
    ),
}
_ESTIMATORS: _Table = {
    "lt": (
        *("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "KernelRidge", "KernelLogisticRegression"),
        *("SVCCV", "SVRCV", "KernelRidgeCV", "SubspaceRidge", "SubspaceSVC"),
    ),
    "lt.certification": ("ClippedRegressor",),
}
_SPLITTERS: _Table = {
    "sklearn.model_selection": (
        *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold"),
        *("RepeatedKFold", "RepeatedStratifiedKFold", "TimeSeriesSplit", "PredefinedSplit"),
        *("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit"),
        *("LeaveOneOut", "LeavePOut", "LeaveOneGroupOut", "LeavePGroupsOut"),
    ),
}
# By the type of their description: a record is a dataclass, which its constructor rebuilds.
_MODULES = {
    kind: {name: module for module, names in table.items() for name in names}
    for kind, table in [("record", _RECORDS), ("estimator", _ESTIMATORS), ("splitter", _SPLITTERS)]
}


def find_class(kind: str, name: str) -> type:
    if name not in _MODULES[kind]:
        raise ValueError(f"it names the class {name!r}, which this release of lt does not have")
    return getattr(importlib.import_module(_MODULES[kind][name]), name)


def kind_of(value: object) -> str | None:
    """Its kind in `_MODULES`; None for any other class, subclasses included."""
    name = type(value).__name__
    for kind, modules in _MODULES.items():
        if name in modules and type(value) is find_class(kind, name):
            return kind
    return None
