from . import bounds as bounds
from . import datasets as datasets
from . import kernels as kernels
from . import losses as losses
from . import schemes as schemes
from ._config import show_config as show_config
from .exceptions import ConvergenceWarning as ConvergenceWarning
from .exceptions import NotSeparableError as NotSeparableError
from .model import Convergence as Convergence
from .model import Model as Model
from .schemes import fit as fit

__version__: str
