"""Real data to try things on, and distributions on which the true risk can be measured."""

import lazy_loader

# Loading a table should not import the bounds and their share of SciPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
