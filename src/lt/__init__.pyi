from . import bounds as bounds
from . import datasets as datasets
from . import kernels as kernels
from . import losses as losses
from .exceptions import ConvergenceWarning as ConvergenceWarning
from .exceptions import NotSeparableError as NotSeparableError

__version__: str
