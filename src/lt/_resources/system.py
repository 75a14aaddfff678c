"""What lt's Python code does differently on Linux, macOS and Windows."""

import math
import os
import sys
from collections.abc import Callable
from contextlib import suppress

PROCESSORS = os.cpu_count() or 1


def allowed_processors() -> int:
    """How many this process may be scheduled on."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    if sys.platform == "win32" and PROCESSORS <= 64:  # an affinity mask holds no more
        import psutil

        return len(psutil.Process().cpu_affinity())
    return PROCESSORS


def spare_address_space() -> float:
    """Bytes left before the limit, which only Linux enforces; infinite if there is none."""
    if sys.platform == "linux":
        import psutil

        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            return limit - process.memory_info().vms
    return math.inf


def call_in_forked_children(function: Callable[[], object]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=function)


def try_to_set_owner(path: os.PathLike[str], user: int, group: int) -> None:
    if sys.platform != "win32":
        # One at a time: anyone may choose among their groups, but only root may give a file away.
        for ids in (-1, group), (user, -1):
            with suppress(OSError):
                os.chown(path, *ids)
