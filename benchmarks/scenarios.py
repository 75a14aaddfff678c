"""Times whole jobs side by side: searches, large fits, small fits and threads.

The data are generated, or read from an .npz file with arrays X_train, y_train, X_test and y_test.
Regressors fit y, and classifiers fit whether y is above zero. A job takes the first rows it needs.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib.externals.loky import get_reusable_executor
from sklearn import svm
from sklearn.base import is_classifier
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import lt

from . import data
from .measuring import in_new_process, median_seconds, peak_megabytes

CS, GAMMAS, ALPHAS = np.logspace(-1, 3, 5), np.logspace(-2, 0, 5), np.logspace(-3, 2, 30)
TEST_ROWS = 5000


class Contender(NamedTuple):
    make: Callable[[], Any]
    rows: int
    generate: Callable[[int], tuple] | None = None  # for a job that needs data of its own


def svc_pair(rows: int, generate: Callable | None = None, **settings: Any) -> dict[str, Contender]:
    return {
        "lt": Contender(lambda: lt.SVC(**settings), rows, generate),
        "sklearn": Contender(lambda: svm.SVC(cache_size=2000, **settings), rows, generate),
    }


def subspace_ridge() -> Any:
    return lt.SubspaceRidge(n_centers=2000, gamma=0.25, random_state=0)


def nystroem_ridge() -> Any:
    return make_pipeline(Nystroem(gamma=0.25, n_components=2000, random_state=0), Ridge())


def unequal_svcs(
    rows: int, peer_rows: int, generate: Callable | None = None
) -> dict[str, Contender]:
    pair = svc_pair(rows, generate, gamma=0.25)
    return pair | {"sklearn": pair["sklearn"]._replace(rows=peer_rows)}


SCENARIOS = {
    "svc-search": {
        "lt": Contender(lambda: lt.SVCCV(Cs=CS, gammas=GAMMAS, cv=5), 5000),
        "sklearn": Contender(
            lambda: GridSearchCV(svm.SVC(), {"C": CS, "gamma": GAMMAS}, cv=5, n_jobs=2), 5000
        ),
    },
    "ridge-search": {
        "lt": Contender(lambda: lt.KernelRidgeCV(alphas=ALPHAS, gammas=[0.25], cv=5), 5000),
        "sklearn": Contender(
            lambda: GridSearchCV(KernelRidge(kernel="rbf", gamma=0.25), {"alpha": ALPHAS}), 5000
        ),
    },
    "large-svc": unequal_svcs(300_000, 60_000),
    "million-svc": unequal_svcs(1_000_000, 100_000, partial(data.mislabelled, features=8)),
    "large-ridge": {
        "lt": Contender(lambda: lt.KernelRidge(kernel="rbf", gamma=0.25, tol=1e-6), 100_000),
    },
    "rough-ridge": {
        "lt": Contender(lambda: lt.KernelRidge(0.01, kernel="laplacian", tol=1e-6), 100_000),
    },
    "subspace": {
        "lt": Contender(subspace_ridge, 300_000),
        "sklearn": Contender(nystroem_ridge, 300_000),
    },
    "subspace-growth": {
        "lt": Contender(subspace_ridge, 300_000, partial(data.regression, features=8)),
        "lt, 10× rows": Contender(subspace_ridge, 3_000_000, partial(data.regression, features=8)),
    },
    "sparse": svc_pair(20_000, partial(data.documents, words=10**6, length=50), gamma=0.5),
    "threads": {
        "lt": Contender(lambda: lt.SVC(C=10, gamma=0.25, n_jobs=2), 40_000),
        "lt, 1 thread": Contender(lambda: lt.SVC(C=10, gamma=0.25, n_jobs=1), 40_000),
    },
    "100-rows": svc_pair(100),
    "1000-rows": svc_pair(1000),
}


def load(contender: Contender, file: Path | None) -> tuple:
    rows = contender.rows
    if file is None or contender.generate:
        X, y = (contender.generate or partial(data.regression, features=8))(rows + TEST_ROWS)
        return X[:rows], y[:rows], X[rows:], y[rows:]
    X, y, X_test, y_test = data.read(file)
    return X[:rows], y[:rows], X_test, y_test


def measure(scenario: str, name: str, file: Path | None) -> tuple[int, float, float, float]:
    """Rows, seconds a fit, peak megabytes, and the test error: a rate or a mean square."""
    contender = SCENARIOS[scenario][name]
    X, y, X_test, y_test = load(contender, file)
    estimator = contender.make()
    if is_classifier(estimator):
        y, y_test = (y > 0).astype(int), (y_test > 0).astype(int)
    seconds = median_seconds(lambda: estimator.fit(X, y), within=3)
    get_reusable_executor().shutdown()  # idle joblib workers would keep this process for minutes
    error = np.mean((estimator.predict(X_test) - y_test) ** 2)
    return len(y), seconds, peak_megabytes(), error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(SCENARIOS)}")
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(SCENARIOS):
        parser.error(f"no scenario is called {', '.join(sorted(unknown))}")
    print(f"{'':30}{'rows':>10}{'fit s':>10}{'peak MB':>9}{'error':>9}  time over lt's")
    for scenario in arguments.names or SCENARIOS:
        for name in SCENARIOS[scenario]:
            rows, seconds, peak, error = in_new_process(measure, scenario, name, arguments.data)
            if name == "lt":
                ours = seconds
            figures = f"{rows:10,}{seconds:10.4f}{peak:9.0f}{error:9.4f}  {seconds / ours:.2f}×"
            print(f"{scenario:17}{name:13}{figures}", flush=True)


if __name__ == "__main__":
    main()
