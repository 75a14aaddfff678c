"""Times lt beside scikit-learn, and scikit-learn-intelex if it is installed.

Without a folder, the data are generated. With one, each NAME.npz in it is a problem: arrays
X_train, y_train, X_test and y_test, used as they are. NAME.json beside it may say what to fit, as
in {"estimator": "SVR", "C": 10, "gamma": 0.25}; the default is SVC(), or SVR() for fractional y.
"""

import argparse
import importlib
import importlib.util
import json
import time
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import data
from .measuring import in_new_process, median_seconds, peak_megabytes

GENERATED = {
    "two-classes": (data.two_classes, (25_000, 8), {"C": 10}),
    "many-classes": (data.many_classes, (20_000, 16, 20), {"C": 10}),
    "many-features": (data.many_classes, (8000, 500, 5), {"C": 10}),
    "regression": (data.regression, (15_000, 8), {"estimator": "SVR", "C": 10}),
    "ridge": (data.regression, (15_000, 8), {"estimator": "KernelRidge", "kernel": "rbf"}),
}


class Timing(NamedTuple):
    fit: float
    predict: float
    peak_mb: float
    score: float


def load(problem: str | Path) -> tuple[dict[str, Any], list[NDArray]]:
    """What to fit, and X_train, y_train, X_test, y_test."""
    if isinstance(problem, str):
        generate, shape, settings = GENERATED[problem]
        X, y = generate(*shape)
        split = len(y) * 4 // 5
        return {"estimator": "SVC", **settings}, [X[:split], y[:split], X[split:], y[split:]]
    X, y, X_test, y_test = data.read(problem)
    beside = problem.with_suffix(".json")
    settings = json.loads(beside.read_text("utf-8")) if beside.exists() else {}
    default = "SVR" if y.dtype.kind == "f" and (y % 1).any() else "SVC"
    return {"estimator": default, **settings}, [
        np.asarray(X, float),
        y,
        np.asarray(X_test, float),
        y_test,
    ]


def measure(library: str, problem: str | Path) -> Timing | None:
    """None if the library has no such estimator."""
    settings, (X, y, X_test, y_test) = load(problem)
    name, module = settings.pop("estimator"), library
    if library != "lt" and name == "KernelRidge":
        if library != "sklearn":
            return None
        module = "sklearn.kernel_ridge"
    elif library != "lt":
        module = f"{library}.svm"
        settings.setdefault("cache_size", 2000)  # their default of 200 MB would slow them down
    estimator = getattr(importlib.import_module(module), name)(**settings)
    fit = median_seconds(lambda: estimator.fit(X, y), within=5, most=3)
    start = time.perf_counter()
    score = estimator.score(X_test, y_test)
    predict = time.perf_counter() - start
    return Timing(fit, predict, peak_megabytes(), score)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    problems = sorted(folder.glob("*.npz")) if folder else list(GENERATED)
    if not problems:
        parser.error(f"{folder} holds no .npz file")
    libraries = [name for name in ("lt", "sklearn", "sklearnex") if importlib.util.find_spec(name)]
    print(f"{'':30}{'fit s':>8}{'predict s':>11}{'peak MB':>9}{'score':>8}  lt is faster by")
    for problem in problems:
        for library in libraries:
            label = f"{Path(problem).stem:20}{library:10}"
            try:
                timing = in_new_process(measure, library, problem)
            except BrokenProcessPool:
                if library == "lt":
                    raise
                print(f"{label}crashed, or ran out of memory", flush=True)
                continue
            if timing is None:
                continue
            row = "{:8.2f}{:11.3f}{:9.0f}{:8.4f}".format(*timing)
            if library == "lt":
                ours = timing
            else:
                row += f"  {timing.fit / ours.fit:.1f}× fit"
                row += f", {timing.predict / ours.predict:.1f}× predict"
            print(label + row, flush=True)


if __name__ == "__main__":
    main()
