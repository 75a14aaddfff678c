from .nu import nu_svm as nu_svm
from .nu import one_class_svm as one_class_svm
from .regularized import fit as fit
