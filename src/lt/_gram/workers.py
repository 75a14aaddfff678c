"""Divides products among the workers that a Dask cluster has at the moment.

Each worker gets a `Holder`. A product is one call to each, since the scheduler takes about as long
over a task as a worker does over its share of a round. Dask does not repeat a call that fails, so
that is done here: the others divide the share of a worker that is lost.
"""

import asyncio
import concurrent.futures
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

import dask
import distributed
from distributed.actor import ProxyRPC
from distributed.protocol import to_serialize

from .._data import is_sparse
from .._data.lazy import shared
from .._resources import dask_memory_limit
from .._resources.reservation import Reservation
from .._typing import Floats, Rows
from .holder import Call, Holder, MakeGram, Preparation, Share

_MOMENT = 0.04  # seconds that a wait lasts before the caller can look up
_REVIEW = 1.0  # seconds between two looks at which workers there are
_LOADING = 10.0  # seconds for which a long product waits for a new worker; a busy one joins later
_LONG = 100  # workers that a product could keep busy; a shorter one is done before any has loaded
_COPIES = 4  # of the rows that a worker may hold at once: as received, aligned, and packed twice
_NUMBERS = itertools.count()

Pending = concurrent.futures.Future[Any]


@dataclass(frozen=True, eq=False)
class Series:
    """Products with the same columns, whose work is spread evenly over ``range(size)``."""

    size: int
    preparation: Callable[[int, int], Preparation]  # of a range
    dtype: type = float  # in which the sums come back
    number: int = field(default_factory=_NUMBERS.__next__)


@dataclass(eq=False)
class _Worker:
    address: str
    threads: int
    holder: Any  # Dask's future of it
    since: float = field(default_factory=time.monotonic)
    shares: set[Share] = field(default_factory=set)  # that the holder has prepared
    calls: set[Pending] = field(default_factory=set)
    lost: bool = False

    @property
    def ready(self) -> bool:
        return not self.lost and self.holder.status == "finished"

    @property
    def loading(self) -> bool:
        young = time.monotonic() < self.since + _LOADING
        return young and not self.lost and self.holder.status == "pending"


def _divided(
    series: Series, first: int, last: int, team: list[_Worker]
) -> Iterator[tuple[_Worker, Share]]:
    """A range, in proportion to the workers' threads."""
    totals = [0, *itertools.accumulate(worker.threads for worker in team)]
    ends = [first + (last - first) * total // totals[-1] for total in totals]
    for worker, (begin, end) in zip(team, itertools.pairwise(ends), strict=True):
        if begin < end:
            yield worker, (series.number, begin, end)


def _size(rows: Any) -> int:
    """In bytes."""
    return rows.data.nbytes + rows.indices.nbytes if is_sparse(rows) else rows.nbytes


class Workers:
    """Safe to use from several threads. No row is sent before the first product."""

    def __init__(self, client: Any, make_gram: MakeGram, rows: Rows) -> None:
        self._client, self._make_gram, self._rows = client, make_gram, rows
        self._shared_rows: Any = None
        self._workers: dict[str, _Worker] = {}
        self._reservation, self._too_small = Reservation(client), set[str]()
        self._series: WeakValueDictionary[int, Series] = WeakValueDictionary()
        self._lock, self._next_review = threading.Lock(), 0.0
        self._closed = False
        # A firewall may leave only the scheduler in reach, so elsewhere the user has to say.
        direct = client.direct_to_workers
        local = isinstance(client.cluster, distributed.LocalCluster)
        self.direct: bool = local if direct is None else direct
        self.failure: BaseException | None = None  # the first that was not the death of a worker

    def reserve(self) -> int:
        """Keeps the cluster from shrinking or closing until `close`. Returns its threads."""
        with self._lock:
            return sum(self._reservation.renew().values())

    def multiply(
        self, series: Series, arguments: tuple[Any, ...], most: int
    ) -> Iterator[list[Floats] | None]:
        """One product, on up to `most` workers. Yields None now and then while it waits.

        At last it yields the results of successive ranges, or none if no worker is left.
        """
        pieces: dict[Share, Floats] = {}
        unsent = [(0, series.size)]
        sent: dict[Pending, tuple[_Worker, Share]] = {}
        while unsent or sent:
            with self._lock:
                self._review()
                loading = most >= _LONG and any(each.loading for each in self._workers.values())
                while unsent and not loading and (team := self._team(series, most)):
                    for worker, share in _divided(series, *unsent.pop(), team):
                        sent[self._send(worker, series, share, arguments)] = worker, share
            if unsent and not loading:
                break
            if sent:
                concurrent.futures.wait(sent, _MOMENT)
            else:
                time.sleep(_MOMENT / 4)
            with self._lock:
                for call, (worker, share) in list(sent.items()):
                    if call.done() or worker.lost:
                        del sent[call]
                        if (result := self._result(worker, call)) is None:
                            unsent.append(share[1:])
                        else:
                            pieces[share] = result
                            worker.shares.add(share)
            if unsent or sent:
                yield None
        yield [] if unsent else [pieces[share] for share in sorted(pieces)]

    def close(self) -> None:
        """Ends the products that still run, and frees all that the workers hold."""
        with self._lock:
            workers, self._workers, self._closed = list(self._workers.values()), {}, True
            rows, self._shared_rows = self._shared_rows, None
            self._reservation.release()
        if rows is None or self._client.status != "running":
            return
        try:
            for worker in workers:
                if worker.ready:
                    self._call(worker, "stop")
            concurrent.futures.wait([call for each in workers for call in each.calls], _REVIEW)
        finally:
            for worker in workers:
                self._dismiss(worker)
            rows.release()

    def _review(self) -> None:
        """Dismisses the workers that have gone, and hands the rows to those that have come."""
        now, running = time.monotonic(), self._client.status == "running"
        if self._closed or (running and now < self._next_review):
            return
        self._next_review = now + _REVIEW
        try:
            present = self._reservation.renew()
            for address in self._workers.keys() - present.keys():
                self._dismiss(self._workers.pop(address))
            for address in self._with_room(present.keys() - self._workers.keys() - self._too_small):
                self._workers[address] = self._hire(address, present[address])
        # The scheduler has gone or the kernel cannot be pickled, and the client can still finish.
        except Exception as error:
            self.failure, self._closed = self.failure or error, True
            self._reservation.release()
            for worker in self._workers.values():
                self._dismiss(worker)

    def _with_room(self, addresses: set[str]) -> list[str]:
        """Those of these workers that the rows would not kill."""
        if not addresses:
            return []
        needed = _COPIES * _size(self._rows)
        known = self._client.sync(self._client.scheduler.identity)["workers"]
        for address in addresses & known.keys():
            worker = known[address]
            limit = dask_memory_limit(worker["memory_limit"], worker["nanny"])
            if needed > (spare := limit - worker["metrics"].get("memory", 0)):
                self._too_small.add(address)
                self.failure = self.failure or MemoryError(
                    f"The rows need {needed / 1e6:,.0f} MB on each worker, but the memory_limit "
                    f"of {address} leaves {max(spare, 0) / 1e6:,.0f} MB."
                )
        return sorted(addresses - self._too_small)

    def _hire(self, address: str, threads: int) -> _Worker:
        if self._shared_rows is None:
            with dask.annotate(workers=[address], allow_other_workers=True):
                (self._shared_rows,) = distributed.futures_of(shared(self._rows, self._client))
        arguments = self._make_gram, self._shared_rows, threads
        holder = self._client.submit(Holder, *arguments, actor=True, workers=[address], pure=False)
        return _Worker(address, threads, holder)

    def _dismiss(self, worker: _Worker) -> None:
        worker.lost = True
        if self._client.status == "running":
            for call in worker.calls:
                call.cancel()
        worker.holder.release()

    def _team(self, series: Series, most: int) -> list[_Worker]:
        for worker in self._workers.values():
            if not worker.lost and worker.holder.status == "error":
                self.failure = self.failure or worker.holder.exception()
                self._dismiss(worker)
        ready = [worker for worker in self._workers.values() if worker.ready]
        if len(ready) <= most:
            return ready
        # Problems that are solved side by side should not all get the same few.
        return [ready[(series.number * most + place) % len(ready)] for place in range(most)]

    def _send(
        self, worker: _Worker, series: Series, share: Share, arguments: tuple[Any, ...]
    ) -> Pending:
        self._series[series.number] = series
        obsolete = [held for held in worker.shares if held[0] not in self._series]
        worker.shares.difference_update(obsolete)
        preparation = None if share in worker.shares else series.preparation(*share[1:])
        call = Call(share, preparation, arguments, series.dtype, obsolete)
        return self._call(worker, "multiply", call)

    def _call(self, worker: _Worker, method: str, *arguments: Any) -> Pending:
        """What `distributed.Actor` does, but with a choice of route and a future that cancels."""
        client, address = self._client, worker.address
        route = client.rpc(address) if self.direct else ProxyRPC(client.scheduler, address)
        request = route.actor_execute(
            actor=worker.holder.key, function=method, args=list(map(to_serialize, arguments))
        )
        call = asyncio.run_coroutine_threadsafe(request, client.loop.asyncio_loop)
        worker.calls.add(call)
        return call

    def _result(self, worker: _Worker, call: Pending) -> Floats | None:
        """None if the call failed, and then the worker gets no other."""
        worker.calls.discard(call)
        if worker.lost:
            return None
        if (error := call.exception()) is None:
            if (reply := call.result())["status"] == "OK":
                return reply["result"]
            self.failure = self.failure or reply["exception"]
        elif not isinstance(error, OSError):
            self.failure = self.failure or error
        self._dismiss(worker)
        return None
