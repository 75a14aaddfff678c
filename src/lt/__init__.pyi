from . import bounds as bounds
from . import datasets as datasets
from . import experiments as experiments
from . import kernels as kernels
from . import losses as losses
from . import plot as plot
from . import schemes as schemes
from ._config import show_config as show_config
from .certification import Certificate as Certificate
from .certification import certify as certify
from .estimators.kernel_ridge import KernelRidge as KernelRidge
from .estimators.subspace import SubspaceRidge as SubspaceRidge
from .estimators.subspace import SubspaceSVC as SubspaceSVC
from .estimators.svm_classifiers import SVC as SVC
from .estimators.svm_classifiers import NuSVC as NuSVC
from .estimators.svm_outliers import OneClassSVM as OneClassSVM
from .estimators.svm_regressors import SVR as SVR
from .estimators.svm_regressors import NuSVR as NuSVR
from .exceptions import ConvergenceWarning as ConvergenceWarning
from .exceptions import NotSeparableError as NotSeparableError
from .model import Convergence as Convergence
from .model import Model as Model
from .schemes import fit as fit

__version__: str
