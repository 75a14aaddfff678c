"""Reports how lt was built and what it runs on."""

import platform
from importlib.metadata import version

from . import __version__
from ._ext import core
from ._resources import thread_count


def show_config() -> None:
    """Print the instruction set in use, the number of threads, and the versions of libraries.

    The environment variable ``LT_SIMD``, read at import, overrides the instruction set.
    """
    facts = {
        "lt": __version__,
        "instruction set": core.instruction_set(),
        "can run": ", ".join(core.runnable_instruction_sets()),
        "threads": thread_count(None),
        "compiler": core.compiler,
        "machine": platform.machine(),
        "python": platform.python_version(),
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }
    for name, value in facts.items():
        print(f"{name + ':':17}{value}")
