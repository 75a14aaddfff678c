"""What every solver is told about when to stop and what it may use, and how it says why it did."""

import inspect
import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .._resources import thread_count
from .._validation import integer, number
from ..exceptions import ConvergenceWarning

Report = Callable[[int, float], None]


def warn_caller(message: str, category: type[Warning]) -> None:
    """Warn at the line that called lt, however deep the solver lies below it."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("lt."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@dataclass(frozen=True)
class Control:
    tol: float | None = None  # None leaves it to the solver
    max_iter: int | None = None
    deadline: float = math.inf  # on time.monotonic
    threads: int = 1
    progress: bool = False
    memory: float | None = None  # bytes for kernel values; None leaves it to the solver
    shrinking: bool = True
    warning: type[Warning] = ConvergenceWarning

    @classmethod
    def checked(
        cls,
        *,
        tol: float | None = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
        cache_size: float | None = None,
        shrinking: bool = True,
        warning: type[Warning] = ConvergenceWarning,
    ) -> "Control":
        """From a user's options. The clock starts now."""
        seconds = math.inf if max_time is None else number("max_time", max_time, least=0, inf=True)
        return cls(
            None if tol is None else number("tol", tol, above=0),
            None if max_iter is None else min(integer("max_iter", max_iter, least=0), 2**62),
            time.monotonic() + seconds,
            thread_count(n_jobs),
            bool(progress),
            None if cache_size is None else 2**20 * number("cache_size", cache_size, above=0),
            bool(shrinking),
            warning,
        )

    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)

    def limit_reached(self, iterations: int) -> str | None:
        """The status to stop with, if any."""
        if self.max_iter is not None and iterations >= self.max_iter:
            return "max_iter"
        return None if self.seconds_left() else "max_time"

    @contextmanager
    def reporter(self) -> Iterator[Report]:
        """Gives report(steps so far, violation), which feeds a progress bar if one is wanted."""
        if not self.progress:
            yield lambda steps, violation: None
            return
        from tqdm.auto import tqdm

        with tqdm(desc="lt", unit=" steps") as bar:

            def report(steps: int, violation: float) -> None:
                bar.set_postfix_str(f"violation {violation:.1e}", refresh=False)
                bar.update(steps - bar.n)

            yield report

    def warn_unless_converged(self, status: str, violation: float, resumes: bool = True) -> None:
        """`resumes` says whether the fit takes a warm start."""
        if status == "converged":
            return
        remedy = "warm_start resumes from it" if resumes else "a higher limit gives a better one"
        resume = f"The model is usable, and {remedy}."
        conditioning = (
            "The likely cause is unscaled features, or too little regularisation (a large C, a "
            "small alpha or lam) or too small a tol."
        )
        cause, advice = {
            "max_iter": (f"terminated early (max_iter={self.max_iter})", resume),
            "max_time": ("terminated early (max_time)", resume),
            "stalled": ("stalled", conditioning),
            "imprecise": ("reached the limit of float64 precision", conditioning),
        }[status]
        message = f"Solver {cause} at a violation of {violation:.2g}. {advice}"
        warn_caller(message, self.warning)
