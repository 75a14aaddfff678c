"""A Dask cluster of two worker processes on loopback, which bears with a slow machine."""

import os
import time
from contextlib import contextmanager
from unittest import mock

import dask
from distributed import Client, LocalCluster

PATIENCE = 300  # seconds; only a hang should take so long


@contextmanager
def two_workers(directory):
    with (
        mock.patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS=1 in this process too
        dask.config.set({"distributed.comm.timeouts.connect": PATIENCE}),
        dask.config.set({"distributed.comm.timeouts.tcp": PATIENCE}),
        # Or the cluster gives up on a killed worker that takes long to start again.
        dask.config.set({"distributed.deploy.lost-worker-timeout": PATIENCE}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            memory_limit=0,  # or workers pause, at a size that depends on the machine
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(directory),
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client
        # A worker that is still restarting would not close in time.
        client.wait_for_workers(2, timeout=PATIENCE)


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def kill(client, pid):
    """Only ever a worker of this cluster."""
    assert pid in [nanny.pid for nanny in client.cluster.workers.values()]
    os.kill(pid, 9)
