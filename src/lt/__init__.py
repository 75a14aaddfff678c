"""Fast kernel machines with duality gaps and error bounds."""

import lazy_loader

# Loaded at once, because threadpoolctl can limit only the libraries that are in memory.
from . import _resources  # noqa: F401

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
