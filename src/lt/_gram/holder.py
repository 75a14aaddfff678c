"""What lives on a Dask worker during an exact fit: the rows, and its shares of the products."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from .._ext import core
from .._resources import available_memory
from .._typing import Rows
from .interface import Gram

MakeGram = Callable[[Rows, Rows], Gram]
Share = tuple[int, int, int]  # which series of products, and a range within each of them


@dataclass(frozen=True)
class Preparation:
    """Stands for ``kind(gram, *arguments, threads)``, a native object that can `multiply`."""

    kind: str
    arguments: tuple[Any, ...]
    budget: float | None = None  # bytes for kernel values; if given, it precedes the arguments


@dataclass(frozen=True)
class Call:
    share: Share
    preparation: Preparation | None  # None if the holder has had it
    arguments: tuple[Any, ...]
    dtype: type  # of the answer
    obsolete: Sequence[Share]


class Holder:
    """A Dask actor. Its calls run in turn, and each uses all the worker's threads."""

    def __init__(self, make_gram: MakeGram, rows: Rows, threads: int) -> None:
        self._gram, self._threads = make_gram(rows, rows), threads
        self._prepared: dict[Share, Any] = {}
        self._stopped = False

    def multiply(self, call: Call) -> NDArray[Any] | None:
        """None once stopped. After an exception, Dask would list the thread as busy for ever."""
        with suppress(CancelledError):
            return self._multiply(call)
        return None

    def _multiply(self, call: Call) -> NDArray[Any]:
        self._poll()
        for share in call.obsolete:
            self._prepared.pop(share, None)
        if recipe := call.preparation:
            kind, arguments = getattr(core, recipe.kind), list(recipe.arguments)
            if recipe.budget is not None:
                # The client knows only its own memory. Later shares need room too.
                arguments.insert(0, min(recipe.budget, available_memory() / 3))
            self._prepared[call.share] = kind(self._gram.native, *arguments, self._threads)
        sums = self._prepared[call.share].multiply(*call.arguments, self._threads, self._poll)
        return sums.astype(call.dtype, copy=False)

    async def stop(self) -> None:
        """Dask runs a coroutine at once, and not after the product that it is to end."""
        self._stopped = True

    def _poll(self) -> None:
        if self._stopped:
            raise CancelledError
