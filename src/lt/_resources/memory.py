"""How much memory is left, by the machine's size and by the limits on this process."""

from .container import spare_memory
from .system import spare_address_space


def available_memory() -> int:
    """Bytes that can be had without swapping, or passing a limit."""
    import psutil

    spare = min(psutil.virtual_memory().available, spare_memory(), spare_address_space())
    return max(int(spare), 0)


def require_memory(n_bytes: float, what: str, alternative: str) -> None:
    """Raise now, rather than be killed by the system halfway."""
    if n_bytes > 2**26 and n_bytes > (available := available_memory()):
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, but {available / 1e9:,.1f} GB are available. "
            f"{alternative}"
        )
