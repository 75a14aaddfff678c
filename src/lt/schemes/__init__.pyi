from .regularized import fit as fit
