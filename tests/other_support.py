"""One way to make the ridge, logistic, search and subspace estimators."""

import lt

SEARCHES = ["SVCCV", "SVRCV", "KernelRidgeCV"]
SUBSPACES = ["SubspaceRidge", "SubspaceSVC"]
NAMES = ["KernelRidge", "KernelLogisticRegression", *SEARCHES, *SUBSPACES]


def make(name, gamma=0.5, **options):
    """A search gets one candidate, so that its choice cannot hang on rounding or on its folds."""
    if name in SEARCHES:
        return getattr(lt, name)([1.0], gammas=[gamma], **{"tol": 1e-8, **options})
    if name in SUBSPACES:
        options["random_state"] = 0
    return getattr(lt, name)(**{"kernel": "rbf", "gamma": gamma, "tol": 1e-8, **options})
