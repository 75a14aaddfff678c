"""Whole fits, one for each path through the solvers."""

import lt

from .data import documents, many_classes, regression, two_classes

FITS = {
    "svc": lambda: (lt.SVC(C=10), two_classes(20_000, 8)),
    "svc, one thread": lambda: (lt.SVC(C=10, n_jobs=1), two_classes(20_000, 8)),
    "svc, large C": lambda: (lt.SVC(C=1000), two_classes(5000, 8)),
    "svc, 100 rows": lambda: (lt.SVC(), two_classes(100, 8)),
    "svc, 1000 rows": lambda: (lt.SVC(), two_classes(1000, 8)),
    "svc, many classes": lambda: (lt.SVC(C=10), many_classes(12_000, 16, 20)),
    "svc, many features": lambda: (lt.SVC(C=10), many_classes(8000, 500, 5)),
    "svc, sparse": lambda: (lt.SVC(gamma=0.5), documents(10_000, 10**6, 50)),
    "svc, linear": lambda: (lt.SVC(kernel="linear"), two_classes(50_000, 32)),
    "nu-svc": lambda: (lt.NuSVC(), two_classes(10_000, 8)),
    "svr": lambda: (lt.SVR(C=10), regression(10_000, 8)),
    "one class": lambda: (lt.OneClassSVM(nu=0.2), regression(20_000, 8)),
    "ridge, Cholesky": lambda: (lt.KernelRidge(kernel="rbf"), regression(2000, 8)),
    "ridge, CG": lambda: (lt.KernelRidge(kernel="rbf"), regression(12_000, 8)),
    "logistic": lambda: (lt.KernelLogisticRegression(), two_classes(8000, 8)),
    "subspace ridge": lambda: (
        lt.SubspaceRidge(n_centers=1000, random_state=0),
        regression(100_000, 8),
    ),
    "svc search": lambda: (
        lt.SVCCV(Cs=[0.1, 1, 10, 100], gammas=[0.03, 0.3]),
        two_classes(3000, 8),
    ),
    "ridge search": lambda: (lt.KernelRidgeCV(alphas=[0.01, 0.1, 1, 10]), regression(2000, 8)),
}


class Fit:
    params = (list(FITS),)
    param_names = ("problem",)
    repeat = (3, 10, 4.0)

    def setup(self, problem: str) -> None:
        self.estimator, self.data = FITS[problem]()

    def time_fit(self, problem: str) -> None:
        self.estimator.fit(*self.data)

    def peakmem_fit(self, problem: str) -> None:
        self.estimator.fit(*self.data)


class Predict:
    params = (["svc", "svc, many classes", "svc, many features", "svr"], [1, 5000])
    param_names = ("problem", "rows")

    def setup(self, problem: str, rows: int) -> None:
        estimator, (X, y) = FITS[problem]()
        self.estimator, self.X = estimator.fit(X, y), X[:rows]

    def time_predict(self, problem: str, rows: int) -> None:
        self.estimator.predict(self.X)
