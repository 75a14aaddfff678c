"""Makes the clock tick 64 times a second, as on Windows, in the Python that is tested under Wine.

Dask starts by waiting for several readings to be equal, which Wine's finer clock never gives it.
"""

import time
from functools import partial

# A partial, like the built-in, does not become a method when a class holds it.
time.time = partial(lambda fine: int(fine() * 64) / 64, time.time)
