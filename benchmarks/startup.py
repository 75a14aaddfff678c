"""What a new process pays before its first result."""


def timeraw_import_numpy() -> str:
    return "import numpy"


def timeraw_import_and_fit() -> str:
    return """
    import lt
    lt.fit([[0], [1]], [0, 1], loss=lt.losses.Hinge(), kernel=lt.kernels.Gaussian(1), lam=1)
    """
