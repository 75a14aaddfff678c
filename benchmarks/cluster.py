"""Exact fits on two one-thread Dask workers, beside the same fits on one thread."""

import tempfile
from contextlib import ExitStack

import dask.array as da
from distributed import Client, LocalCluster

import lt

from .data import regression, two_classes

FITS = {
    "svc": lambda: (lt.SVC(gamma=0.25, n_jobs=1), two_classes(150_000, 8)),
    "ridge": lambda: (lt.KernelRidge(kernel="rbf", tol=1e-6, n_jobs=1), regression(50_000, 8)),
}


class Cluster:
    params = (list(FITS), [0, 2])
    param_names = ("problem", "workers")
    number, repeat, rounds, warmup_time = 1, 2, 1, 0

    def setup(self, problem: str, workers: int) -> None:
        self.estimator, (self.X, self.y) = FITS[problem]()
        self.running = ExitStack()
        if workers:
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                local_directory=self.running.enter_context(tempfile.TemporaryDirectory()),
            )
            self.running.enter_context(Client(self.running.enter_context(cluster)))
            self.X = da.from_array(self.X, (50_000, -1)).persist()

    def teardown(self, problem: str, workers: int) -> None:
        self.running.close()

    def time_fit(self, problem: str, workers: int) -> None:
        self.estimator.fit(self.X, self.y)
